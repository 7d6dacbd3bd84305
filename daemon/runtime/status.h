/* The `status` of points: health, counters and standing alarms. Main thread only. */
#pragma once

#include "runtime/runtime.h"

/* The fields of a point's `status` message. The caller holds its lock, and releases the object. */
json_t *status_fields(struct runtime *runtime, struct point *point);

struct status_totals {
    size_t degraded, alarms;
};

struct status_totals status_publish(struct runtime *runtime);

/* Says that a point is watched no more. It suits `runtime_reload`. */
void status_publish_removed(struct runtime *runtime, struct point *point);

/* Says that the daemon is going down. It suits `runtime_stop`. */
void status_publish_down(struct runtime *runtime);
