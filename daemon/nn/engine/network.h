/*
 * A model's layers, prepared in one precision, with a place in memory planned for every value.
 * A network never changes once made. Each thread runs it in a `struct network_state` of its own.
 */
#pragma once

#include "nn/kernels/kernels.h"
#include "nn/model.h"

struct network;
struct network_state;

/* All point into the state, and last until its next run. */
struct network_output {
    const float *features;
    const float *head_inputs; /* of the last layer: the features, or the hidden layer's value */
    const float *logits;
};

/*
 * `number` is that of the convolutions; the stem takes words in place of bytes. Every convolution
 * of every preset reads a ReLU's output, or a pool of one. Keeps `model` and `kernels`.
 */
struct network *network_create(const struct model *model, const struct kernels *kernels,
                               enum number number);
void network_destroy(struct network *network);

struct network_state *network_state_create(const struct network *network);
void network_state_destroy(struct network_state *state);

struct network_output network_run(struct network_state *state, const struct field *field);
