/*
 * Reduces a norm layer, attention included, to a scale and a shift for each channel. The sums that
 * the convolution gathered are enough for that, so the map itself is passed over only once.
 * Any thread.
 */
#pragma once

#include "nn/kernels/kernels.h"
#include "nn/model.h"

struct norm_terms {
    alignas(64) float scales[MAX_CHANNELS];
    float shifts[MAX_CHANNELS], means[MAX_CHANNELS], sharpness[MAX_CHANNELS];
};

bool norm_needs_moments(const struct layer *layer);

/* The result points into `terms`, and has no residual yet. */
struct affine norm_reduce(const struct model *model, const struct layer *layer,
                          struct moments moments, struct norm_terms *terms);
