/*
 * A norm layer with its attention, residual and ReLU, forward and backward. Two sums for each
 * channel of each window settle everything else, so each direction passes over a map twice: once
 * to sum, and once to apply a few coefficients.
 *
 * All threads share one norm for a layer. Each works on windows of its own, and a BatchNorm makes
 * them meet so that its statistics are the whole batch's.
 */
#pragma once

#include "backprop/kernels/kernels.h"
#include "base/team.h"
#include "nn/model.h"

/* One thread's windows of a batch. */
struct share {
    struct engine engine;
    struct team *team;
    bool training;
    int first, count, total;
};

/* A share's maps around a norm. The stem's norm has pooled ones, of fewer pixels than its layer. */
struct norm_maps {
    int pixels;
    const float *inputs, *residuals;
    float *outputs;
};

struct norm_pass;

struct norm_pass *norm_pass_create(struct model *model, const struct layer *layer, int batch_size);
void norm_pass_destroy(struct norm_pass *norm);

/* Where a window's sums go, cleared. The stem fills them for its norm; the others measure. */
struct moments norm_clear_moments(struct norm_pass *norm, int window);

void norm_forward(struct norm_pass *norm, const struct share *share, const struct norm_maps *maps);

/*
 * Masks `gradient` by the ReLU, which makes it the residual's. Adds to `weight_gradients`, which is
 * laid out as the weights are. Adds to `input_gradient` if `add`, and otherwise replaces it;
 * without attention it may be `gradient` itself.
 */
void norm_backward(struct norm_pass *norm, const struct share *share, const struct norm_maps *maps,
                   float *gradient, float *weight_gradients, float *input_gradient, bool add);

/* After a pool, the stem's norm applies only `of_gradient`, and leaves the rest of this to the
 * stem. */
struct blend norm_blend(const struct norm_pass *norm, int window);
