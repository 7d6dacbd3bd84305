#include "nn/engine/network.h"

#include "base/memory.h"
#include "nn/engine/convolution.h"
#include "nn/engine/norm.h"
#include "nn/engine/stem.h"

#include <stdlib.h>
#include <string.h>

enum { STEM, STEM_NORM }; /* the first layers of every network */

struct step {
    struct convolution *convolution;
    size_t offset, count; /* of the layer's value, in floats */
};

struct network {
    const struct model *model;
    const struct layer *layers;
    int layer_count;
    const struct kernels *kernels;
    struct stem *stem;
    struct step *steps;
    size_t value_count, scratch_bytes;
};

struct network_state {
    struct norm_terms terms;
    float sums[MAX_CHANNELS], squares[MAX_CHANNELS];
    int measured; /* the layer whose value those describe */
    const struct network *network;
    float *values;
    float *peaks; /* bounds of the values of norms and pools */
    char *scratch;
};

/* ---- Preparing ---- */

/* A max pool always follows a norm that nothing else reads, and is done before that norm. */
static bool is_pooled(const struct network *network, int norm)
{
    return norm + 1 < network->layer_count && network->layers[norm + 1].kind == LAYER_MAX_POOL;
}

static bool is_alive(const struct network *network, int value, int now)
{
    return network->layers[value].last_use >= now ||
           value == network->model->architecture->features;
}

/* The lowest place that is free, as the memory used last is the likeliest to be in the cache. */
static size_t place_value(const struct network *network, int index)
{
    const struct layer *layer = &network->layers[index];
    const struct step *steps = network->steps;
    if (layer->kind == LAYER_NORM && !is_alive(network, layer->input, index + 1))
        return steps[layer->input].offset;
    /* A convolution copies its input before it writes. */
    const int now = layer->kind == LAYER_CONVOLUTION ? index + 1 : index;
    size_t offset = 0;
    for (int other = 0; other < index; other++) {
        size_t end = steps[other].offset + steps[other].count;
        if (is_alive(network, other, now) && offset < end &&
            steps[other].offset < offset + steps[index].count) {
            offset = end;
            other = -1;
        }
    }
    return offset;
}

static void prepare_stem(struct network *network, enum number number)
{
    const struct layer *layer = network->layers;
    float *filters =
        memory_new((size_t)layer->channels * layer->kernel * layer->kernel, sizeof *filters);
    model_fold_stem(network->model, filters);
    network->stem = stem_create(network->kernels, layer, filters,
                                number == NUMBER_FLOAT ? NUMBER_FLOAT : NUMBER_WORD);
    network->scratch_bytes = stem_scratch_bytes(network->stem);
    free(filters);
}

static void prepare_layer(struct network *network, int index, enum number number)
{
    const struct layer *layer = &network->layers[index];
    struct step *step = &network->steps[index];
    const int rows =
        index <= STEM_NORM && is_pooled(network, STEM_NORM) ? STEM_BAND + 1 : layer->side;
    size_t count = (size_t)rows * layer->side * layer->channels;
    step->count = (count + CHANNEL_MULTIPLE - 1) / CHANNEL_MULTIPLE * CHANNEL_MULTIPLE;
    step->offset = place_value(network, index);
    if (step->offset + step->count > network->value_count)
        network->value_count = step->offset + step->count;
    if (layer->kind != LAYER_CONVOLUTION)
        return;

    step->convolution = convolution_create(network->kernels, layer,
                                           model_tensor(network->model, layer->weight), number);
    if (convolution_scratch_bytes(step->convolution) > network->scratch_bytes)
        network->scratch_bytes = convolution_scratch_bytes(step->convolution);
}

struct network *network_create(const struct model *model, const struct kernels *kernels,
                               enum number number)
{
    struct network *network = memory_new(1, sizeof *network);
    network->model = model;
    network->layers = model->architecture->layers;
    network->layer_count = model->architecture->layer_count;
    network->kernels = kernels;
    network->steps = memory_new(network->layer_count, sizeof *network->steps);
    prepare_stem(network, number);
    for (int index = 0; index < network->layer_count; index++)
        prepare_layer(network, index, number);
    return network;
}

void network_destroy(struct network *network)
{
    if (!network)
        return;
    for (int index = 0; index < network->layer_count; index++)
        convolution_destroy(network->steps[index].convolution);
    stem_destroy(network->stem);
    free(network->steps);
    free(network);
}

struct network_state *network_state_create(const struct network *network)
{
    struct network_state *state = memory_new(1, sizeof *state);
    state->network = network;
    state->values = memory_new(network->value_count, sizeof *state->values);
    state->peaks = memory_new(network->layer_count, sizeof *state->peaks);
    state->scratch = memory_new(network->scratch_bytes, 1);
    return state;
}

void network_state_destroy(struct network_state *state)
{
    if (!state)
        return;
    free(state->values);
    free(state->peaks);
    free(state->scratch);
    free(state);
}

/* ---- Running ---- */

static float *value_of(const struct network_state *state, int index)
{
    return index == ABSENT ? nullptr : state->values + state->network->steps[index].offset;
}

static struct moments start_moments(struct network_state *state, int index)
{
    const size_t bytes = state->network->layers[index].channels * sizeof(float);
    state->measured = index;
    return (struct moments){memset(state->sums, 0, bytes), memset(state->squares, 0, bytes)};
}

/* Passes over the value, unless its maker has just gathered them. */
static struct moments moments_of(struct network_state *state, int index)
{
    const struct layer *layer = &state->network->layers[index];
    if (state->measured != index)
        state->network->kernels->measure(value_of(state, index), layer->side * layer->side,
                                         layer->channels, start_moments(state, index));
    return (struct moments){state->sums, state->squares};
}

static struct pool pool_of(const struct network_state *state, int norm)
{
    const struct layer *layer = &state->network->layers[norm];
    return (struct pool){.map = value_of(state, layer->input),
                         .side = layer->side,
                         .channels = layer->channels,
                         .kept_rows = layer->side,
                         .signs = model_tensor(state->network->model, layer->weight),
                         .out = value_of(state, norm + 1)};
}

static void run_stem(struct network_state *state, const struct field *field)
{
    const bool pooled = is_pooled(state->network, STEM_NORM);
    struct pool pool = pooled ? pool_of(state, STEM_NORM) : (struct pool){};
    stem_run(state->network->stem, field, value_of(state, STEM), start_moments(state, STEM),
             pooled ? &pool : nullptr, state->scratch);
}

static void run_norm(struct network_state *state, int index)
{
    const struct network *network = state->network;
    const struct layer *layer = &network->layers[index];
    struct moments moments = {};
    if (norm_needs_moments(layer))
        moments = moments_of(state, layer->input);
    struct affine affine = norm_reduce(network->model, layer, moments, &state->terms);
    affine.residual = value_of(state, layer->other);
    const float *input = value_of(state, layer->input);
    if (is_pooled(network, index)) {
        const struct pool pool = pool_of(state, index);
        if (index != STEM_NORM)
            network->kernels->max_pool(&pool, 0, pool.side);
        input = pool.out;
        layer = &network->layers[++index];
    }
    state->peaks[index] = network->kernels->apply(input, layer->side * layer->side, layer->channels,
                                                  &affine, value_of(state, index));
}

static void concatenate(const struct layer *layer, const float *first, const float *second,
                        float *out)
{
    const size_t own = layer->input_channels, added = layer->channels - own;
    for (int pixel = 0; pixel < layer->side * layer->side; pixel++, out += layer->channels) {
        memcpy(out, first + pixel * own, own * sizeof *out);
        memcpy(out + own, second + pixel * added, added * sizeof *out);
    }
}

static void pool_globally(const struct layer *layer, struct moments moments, float *out)
{
    const float share = 1.0F / (float)(layer->input_side * layer->input_side);
    for (int c = 0; c < layer->channels; c++)
        out[c] = moments.sums[c] * share;
}

static void run_linear(const struct network *network, const struct layer *layer, const float *input,
                       float *out)
{
    const float *weights = model_tensor(network->model, layer->weight);
    const float *biases = model_tensor(network->model, layer->bias);
    for (int c = 0; c < layer->channels; c++, weights += layer->input_channels) {
        float sum = network->kernels->dot(weights, input, layer->input_channels) + biases[c];
        out[c] = layer->relu && sum < 0 ? 0 : sum;
    }
}

static void run_layer(struct network_state *state, int index, const struct field *field)
{
    const struct network *network = state->network;
    const struct layer *layer = &network->layers[index];
    const float *input = value_of(state, layer->input);
    float *out = value_of(state, index);
    switch (layer->kind) {
    case LAYER_STEM:
        run_stem(state, field);
        break;
    case LAYER_CONVOLUTION:
        convolution_run(network->steps[index].convolution, input, state->peaks[layer->input], out,
                        start_moments(state, index), state->scratch);
        break;
    case LAYER_NORM:
        run_norm(state, index);
        break;
    case LAYER_MAX_POOL:
        break;
    case LAYER_AVERAGE_POOL:
        network->kernels->average_pool(input, layer->input_side, layer->channels, out);
        state->peaks[index] = state->peaks[layer->input];
        break;
    case LAYER_CONCATENATE:
        concatenate(layer, input, value_of(state, layer->other), out);
        break;
    case LAYER_GLOBAL_POOL:
        pool_globally(layer, moments_of(state, layer->input), out);
        break;
    case LAYER_LINEAR:
        run_linear(network, layer, input, out);
        break;
    }
}

struct network_output network_run(struct network_state *state, const struct field *field)
{
    const struct network *network = state->network;
    for (int index = 0; index < network->layer_count; index++)
        run_layer(state, index, field);
    const int last = network->layer_count - 1;
    return (struct network_output){
        .features = value_of(state, network->model->architecture->features),
        .head_inputs = value_of(state, network->layers[last].input),
        .logits = value_of(state, last),
    };
}
