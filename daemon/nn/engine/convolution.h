/*
 * A convolution layer with its weights packed, run directly or by Winograd's method, whichever is
 * quicker. It never changes once made; each thread brings its own scratch space.
 */
#pragma once

#include "nn/architecture.h"
#include "nn/kernels/kernels.h"

struct convolution;

/* `filters` is in PyTorch's order. Keeps `kernels` and `layer`. */
struct convolution *convolution_create(const struct kernels *kernels, const struct layer *layer,
                                       const float *filters, enum number number);
void convolution_destroy(struct convolution *convolution);

size_t convolution_scratch_bytes(const struct convolution *convolution);

/* For integers the input must lie in [0, peak]. The output may overlap it. Adds the output's
 * sums to `moments`. */
void convolution_run(const struct convolution *convolution, const float *input, float peak,
                     float *output, struct moments moments, char *scratch);
