/* The threads that serve the points, in turn, each point by one of them at a time. Main thread
 * only. */
#pragma once

#include "base/thread.h"
#include "runtime/point.h"

struct workers;

/* `points` must stay as it is until they stop. With nothing to do, they sleep on `bell`. */
struct workers *workers_start(size_t count, struct point *const *points, size_t point_count,
                              struct publisher *publisher, struct bell *bell);

/* Takes nullptr too. */
void workers_stop(struct workers *workers);

/* The longest that any of them has gone without progress, in seconds. */
double workers_silent_s(const struct workers *workers);
