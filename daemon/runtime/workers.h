/* The threads that serve the points, in turn, each point by one of them at a time. Main thread
 * only. */
#pragma once

#include "base/thread.h"
#include "runtime/point.h"

struct workers;

/* Each worker leads a team, itself included, which shares out the windows of the point in hand. */
struct staffing {
    size_t workers, team_size;
};

/* Threads become helpers only where there are more of them than points. */
struct staffing workers_staffing(size_t threads, size_t point_count);

/* `points` must stay as it is until they stop. With nothing to do, they sleep on `bell`. */
struct workers *workers_start(struct staffing staffing, struct point *const *points,
                              size_t point_count, struct publisher *publisher, struct bell *bell);

/* Takes nullptr too. */
void workers_stop(struct workers *workers);

/* The longest that any of them has gone without progress, in seconds. */
double workers_silent_s(const struct workers *workers);
