/*
 * A convolution layer over a batch of maps, forward and backward. A 3x3 one of stride 1 goes
 * through Winograd's F(4x4, 3x3), with a quarter of the multiplications; the others multiply
 * patches. One thread uses a convolver at a time.
 */
#pragma once

#include "backprop/kernels/kernels.h"

struct convolver;

struct convolver *convolver_create(void);
void convolver_destroy(struct convolver *convolver);

struct convolution {
    struct engine engine;
    const struct layer *layer;
    const float *weights;
    const float *inputs;
    int count; /* of maps */
};

void convolve(struct convolver *convolver, const struct convolution *convolution, float *outputs);

/* Adds to `weight_gradient`. Adds to `input_gradient` if `add`, and otherwise replaces it. */
void convolve_backward(struct convolver *convolver, const struct convolution *convolution,
                       const float *output_gradient, float *weight_gradient, float *input_gradient,
                       bool add);
