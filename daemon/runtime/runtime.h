/*
 * The pipeline, from sources to sinks, as one configuration describes it. The daemon and
 * `bearingctl analyze` both run this. Main thread only.
 */
#pragma once

#include "runtime/source.h"
#include "runtime/workers.h"

/* The parts that a reload replaces or carries over. */
struct assembly {
    struct config *config;
    struct loaded_model **networks;
    size_t network_count;
    struct source **sources; /* one for each of the configuration's */
    struct point **points;
    size_t point_count;
    struct staffing staffing;
};

struct runtime {
    struct site site;
    struct bell bell; /* wakes the workers */
    struct assembly assembly;
    struct workers *workers;
    struct problem reload_problem;
};

/* Loads the models and opens the recordings, and starts nothing. */
bool runtime_check(struct config *config, struct bd_error *error);

/* `runtime` is zeroed, but for the site's observer, and must not move. On failure nothing is left
 * to stop. */
bool runtime_start(struct runtime *runtime, struct config *config, struct bd_error *error);

/* Is called for each point that a reload removes, before it goes. */
typedef void point_farewell(struct runtime *runtime, struct point *point);

/*
 * Moves to another configuration, and reads every model again. Unchanged sources and sinks run on
 * and lose nothing. On failure the old configuration runs on.
 */
bool runtime_reload(struct runtime *runtime, struct config *config, point_farewell *farewell,
                    struct bd_error *error);

/* `last_words`, which may be nullptr, is called between stopping the points and closing the sinks.
 */
void runtime_stop(struct runtime *runtime, void (*last_words)(struct runtime *runtime));

/* The daemon calls this several times a second. */
void runtime_tick(struct runtime *runtime);

/* Whether every source has ended, and the sinks have taken all of it. */
bool runtime_has_ended(const struct runtime *runtime);

/* False, with the reason, if a source or a point's model is failing. */
bool runtime_check_points(struct runtime *runtime, struct bd_error *error);

/*
 * The longest that a source or worker has gone without progress, in seconds. A stuck sink or disk
 * does not count: a restart would not mend it, and would silence the other sinks.
 */
double runtime_silent_s(const struct runtime *runtime);

/* Letter case does not matter. nullptr, with the nearest name in `error`, if there is none. */
struct point *runtime_point(const struct runtime *runtime, const char *name,
                            struct bd_error *error);
