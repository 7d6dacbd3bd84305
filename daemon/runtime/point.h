/*
 * One sensor channel on one bearing: takes chunks from its feed, and hands windows to the labeller
 * and seconds to the diagnosis. It lives across reloads. Whoever holds its lock may touch it.
 */
#pragma once

#include "runtime/feed.h"
#include "runtime/labeller.h"
#include "runtime/verdicts.h"

/* What a worker thread brings along. */
struct worker_tools {
    struct team *team;
    size_t first_workspace;
    struct monitor_scratch *scratch;
};

struct point_counts {
    uint64_t samples, lost, gaps;
    struct window_counts windows;
};

struct point {
    pthread_mutex_t lock;
    atomic_bool wanted; /* the main thread waits for the lock, so workers leave it */
    atomic_bool ended;  /* its source has no more to give */

    struct outbox outbox;
    struct verdicts verdicts;
    struct capture_settings captures;
    struct feed *feed;
    bool new_feed;                      /* its stream may be under way, with no restart to come */
    const struct loaded_model *network; /* or nullptr */
    struct labeller *labeller;
    struct labelling labelling;
    struct problem model_problem;
    struct point_counts counts;

    struct monitor_stream stream; /* its rate is zero until the first chunk */
    double stream_offset_s;       /* where the stream started */
    uint64_t stream_samples;      /* since then, with those lost */
    double wrong_rate_hz;
    double commanded_rpm; /* or NaN */

    float *second[LANES]; /* the one being gathered */
    size_t gathered, second_size;
    uint64_t lost_before_second;

    double fed_s, judged_s; /* monotonic: the last chunk, and the last condition */
    double arrived_s;       /* when its source read that chunk, if live; or zero */
    bool silent;
};

struct point *point_create(struct site *site, const struct point_config *config);
void point_destroy(struct point *point);

/* At the start and at each reload, while no worker runs. The three arguments must outlive their
 * use. */
void point_configure(struct point *point, const struct point_config *config,
                     const struct capture_settings *captures, struct feed *feed,
                     const struct loaded_model *network);

/* Tells a new monitor of the stream and speed that the point already has. */
void point_start_monitor(struct point *point);

/* A worker's turn: a short run of chunks, or a condition if none come. False if it had nothing to
 * do. */
bool point_step(struct point *point, const struct worker_tools *tools);

/* For the main thread, which must not wait behind a busy worker's every turn. */
void point_lock(struct point *point);
void point_unlock(struct point *point);
