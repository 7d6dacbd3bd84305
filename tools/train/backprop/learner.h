/*
 * Gradient descent on a model: forward pass, cross-entropy, backward pass and optimiser.
 *
 * A learner borrows its model and changes the weights in place, so between calls the model can be
 * saved, read or changed. One thread calls a learner; it spreads each batch over threads of its
 * own. It draws no random numbers: the same weights, batches and options give the same bits on one
 * machine.
 */
#pragma once

#include "nn/classifier.h"
#include "nn/model.h"
#include "signal/field.h"

enum optimiser { OPTIMISER_ADAM, OPTIMISER_ADAMW, OPTIMISER_SGD };
extern const char *const optimiser_names[]; /* ends with nullptr */

/* Zero is a good value for everything but `batch_size`. */
struct learner_options {
    int batch_size;          /* the most windows in one call */
    int threads;             /* 0 means 1 */
    bool exact;              /* float32 throughout, even where bfloat16 would be faster */
    enum classifier_isa isa; /* the most that it may use */
    enum optimiser optimiser;
    float momentum;        /* of SGD */
    float weight_decay;    /* on filters and matrices only; decoupled for AdamW, else L2 */
    float gradient_limit;  /* the gradient's norm is clipped to this, unless it is 0 */
    float label_smoothing; /* the share of each target that is spread evenly over the classes */
};

struct batch {
    int count;
    const struct field *fields; /* [count], each of the design's side */
    const int *labels;          /* [count] */
};

struct learner;

struct learner *learner_create(struct model *model, const struct learner_options *options,
                               struct bd_error *error);
void learner_destroy(struct learner *learner);

/* The mean loss of a batch, as PyTorch's cross_entropy gives it, and its gradient. BatchNorm uses
 * the batch's statistics and updates its running ones. */
float learner_backward(struct learner *learner, const struct batch *batch);

/* learner_backward(), then one update of the weights. If the loss or the gradient is not finite,
 * the result is NaN and the weights stay as they were. */
float learner_step(struct learner *learner, const struct batch *batch, float learning_rate);

/* The forward pass alone, in float32: BatchNorm uses its running statistics. */
void learner_forward(struct learner *learner, const struct field *fields, int count);

/* Results of the last pass, valid until the next. */
const float *learner_logits(const struct learner *learner);    /* [count][classes] */
const float *learner_gradients(const struct learner *learner); /* laid out as the weights are */

/* A checkpoint is a model with the optimiser's state among its extra tensors: store the state,
 * model_save(), then drop it. Restoring drops it too, and fails if the model has none that fits. */
void learner_store_state(struct learner *learner);
void learner_drop_state(struct learner *learner);
bool learner_restore_state(struct learner *learner, struct bd_error *error);
