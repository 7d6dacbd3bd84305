/*
 * The classifier's branch of a point: resamples to the model's rate, cuts windows, publishes their
 * labels and tallies them for the diagnosis. One thread at a time.
 */
#pragma once

#include "base/team.h"
#include "diagnosis/monitor.h"
#include "runtime/loaded_model.h"
#include "runtime/outbox.h"

struct labeller;

/* How the waiting windows are to be treated. */
struct labelling {
    struct team *team;      /* shares out the windows */
    size_t first_workspace; /* that of its member 0 */
    double share;           /* of the windows to classify, evenly spread; the rest are skipped */
    bool distrusted;        /* the sensor is at fault, so no label may be other than `unknown` */
};

struct window_counts {
    uint64_t due, skipped;
};

/* `network`, `outbox` and `counts` must outlive it. */
struct labeller *labeller_create(const struct loaded_model *network, double rate_hz,
                                 struct outbox *outbox, struct window_counts *counts,
                                 struct bd_error *error);
void labeller_destroy(struct labeller *labeller);

/* Carries on with another network. False, changing nothing, if that cuts other windows. */
bool labeller_switch(struct labeller *labeller, const struct loaded_model *network);

/* Takes the samples that end at the outbox's present moment. */
void labeller_push(struct labeller *labeller, const float *samples, size_t count);

/* Labels every whole window that is waiting. */
void labeller_run(struct labeller *labeller, const struct labelling *how);

/* The same at a gap or the end, after which it starts anew, so that no window spans the gap. */
void labeller_finish(struct labeller *labeller, const struct labelling *how);

/* The tally since the last call. Its label lasts as long as the network. */
struct votes labeller_take_votes(struct labeller *labeller);
