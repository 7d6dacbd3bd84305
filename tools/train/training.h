/* All of `bearingctl train`: from a manifest to a scored model file with its fit gate. */
#pragma once

#include "train/blueprint.h"

#include <signal.h>

struct training_options {
    const char *out;
    struct blueprint blueprint;
    struct manifest_options manifest;
    int split; /* enum split_kind */
    double test_share;
    int64_t windows, batch, seed, threads;
    double epochs, learning_rate, weight_decay;
    int optimiser; /* enum optimiser */
    double jitter, colour_db, noise_share, mix_share, crop;
    bool flip, unbalanced, gate_only, int8, resume;
    const char *credit;
};

extern const struct bd_setting training_settings[];

/*
 * Writes the model and returns it, with its held-out scores if any signal was held out. Tells its
 * progress on standard error. Once `*stop` is set, it leaves a checkpoint and fails.
 */
struct model *training_run(const char *manifest_path, const struct training_options *options,
                           const volatile sig_atomic_t *stop, struct bd_error *error);
