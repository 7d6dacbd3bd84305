/*
 * One thread's walk through a network's layers with its share of a batch: forward, keeping every
 * value, then backward.
 */
#pragma once

#include "backprop/norm.h"

struct pass;

/* `norms` has an entry for each layer, and is shared between the passes. */
struct pass *pass_create(const struct model *model, struct norm_pass *const *norms,
                         int most_windows);
void pass_destroy(struct pass *pass);

/* `fields` are the share's own, and must last until any pass_backward(). */
void pass_forward(struct pass *pass, const struct share *share, const struct field *fields);

/* Of the last forward pass: [windows][classes]. */
const float *pass_logits(const struct pass *pass);

/* From the logits' gradient, adds to `weight_gradients`, which is laid out as the weights are. */
void pass_backward(struct pass *pass, const float *logit_gradient, float *weight_gradients);
