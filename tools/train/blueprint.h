/* From a user's choices to the model that training starts with. */
#pragma once

#include "train/manifest.h"

/* nullptr and zero leave a choice to the preset, or to the model that `from` names. */
struct blueprint {
    const char *from, *preset;
    const char *norm, *attention;
    int64_t groups, width, stem_kernel, stem_stride;
    struct bd_numbers blocks;
    const char *encoding, *range;
    int64_t window, step, field, resize;
    bool one_turn;
    double model_rate;
};

extern const struct bd_setting blueprint_settings[];

/* A model with the manifest's classes and its first weights. */
struct model *blueprint_build(const struct blueprint *blueprint, const struct manifest *manifest,
                              uint64_t seed, struct bd_error *error);
