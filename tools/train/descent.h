/* The training loop: batches, the learning rate's schedule, curves, progress and checkpoints. */
#pragma once

#include "backprop/learner.h"
#include "train/sampler.h"

#include <signal.h>

struct descent {
    const char *title; /* in progress lines */
    const struct dataset *dataset;
    const struct selection *train;
    const struct selection *test; /* only drawn on the curves: nothing is chosen by it */
    struct augmentation augmentation;
    bool balanced;
    struct learner_options learner;
    double learning_rate; /* at its peak */
    /* This run's place among all the windows of the training, which may have several. */
    int64_t first_window, end_window;
    uint64_t seed;
    const char *checkpoint;
    const volatile sig_atomic_t *stop; /* once set, a checkpoint is written and the run fails */
};

/* The windows that a checkpoint has been trained on; 0 for any other model. */
int64_t descent_position(const struct model *model);

/*
 * Trains the model up to `end_window`, from its position if it is a checkpoint. Resuming gives the
 * same weights as never stopping. Adds points to the list "curve" in the model's scores.
 */
bool descent_run(struct model *model, const struct descent *descent, struct bd_error *error);
