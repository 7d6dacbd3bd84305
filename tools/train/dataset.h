/*
 * A manifest's signals in memory, at one model's rate, and selections of stretches of them. A data
 * set never changes once loaded, so any thread may read it.
 */
#pragma once

#include "train/manifest.h"

/* The signal of one row. */
struct take {
    const struct manifest_row *row;
    float *samples;
    size_t count;
    size_t offset;     /* of the first sample within the whole recording, at the model's rate */
    uint64_t checksum; /* of the whole recording, which tells it under any name */
};

struct dataset {
    const struct manifest *manifest;
    struct take *takes; /* one for each row */
    size_t take_count;
    double rate_hz;
    size_t window, step;
};

/* Samples [start, end) of a take; never fewer than a window. */
struct stretch {
    const struct take *take;
    size_t start, end;
};

/* Starts zeroed. Its owner frees `items`. */
struct selection {
    struct stretch *items;
    size_t count;
};

/* The lowest sample rate of the recordings: the highest at which none has a band missing. */
bool dataset_lowest_rate(const struct manifest *manifest, double *rate_hz, struct bd_error *error);

/* Refuses a signal that is shorter than a window, has a dead stretch or is not finite. */
struct dataset *dataset_load(const struct manifest *manifest, const struct model *model,
                             struct bd_error *error);
void dataset_free(struct dataset *dataset);

/* Adds the stretch, unless it is shorter than a window. */
void selection_add(struct selection *selection, const struct dataset *dataset,
                   struct stretch stretch);

/* Every take, whole. */
struct selection selection_of_all(const struct dataset *dataset);

/* The windows that fit into a stretch, a step apart. */
size_t stretch_windows(const struct dataset *dataset, const struct stretch *stretch);
size_t selection_windows(const struct dataset *dataset, const struct selection *selection);
