#include "backprop/pass.h"

#include "backprop/convolution.h"
#include "backprop/stem.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { STEM, STEM_NORM, STEM_POOL };

/* A layer's value for every window of the share. */
struct value {
    int pixels;
    size_t size; /* floats for one window */
    float *maps;
    uint8_t *picks;  /* of a max pool */
    float *gradient; /* from its last reader's backward step until its own; else nullptr */
};

struct pass {
    const struct model *model;
    const struct layer *layers;
    int layer_count;
    bool stem_pools;
    struct norm_pass *const *norms;
    struct value *values;
    struct stem_pass *stem;
    float *unpooled; /* the stem's whole maps */
    struct convolver *convolver;
    float *ones;

    /* Few gradients are alive at once, so they take turns in buffers of the largest size. */
    float **spare;
    int spare_count;
    size_t largest;

    struct share share;
    const struct field *fields;
    float *weight_gradients;
};

/* The stem takes its max pool early, so that layer only passes its input on. */
static bool is_taken_early(const struct pass *self, int index)
{
    return self->stem_pools && index == STEM_POOL;
}

static size_t size_of(const struct layer *layer)
{
    return (size_t)layer->side * layer->side * layer->channels;
}

struct pass *pass_create(const struct model *model, struct norm_pass *const *norms,
                         int most_windows)
{
    struct pass *self = memory_new(1, sizeof *self);
    self->model = model;
    self->layers = model->architecture->layers;
    self->layer_count = model->architecture->layer_count;
    self->stem_pools = model->architecture->design.stem_pool;
    self->norms = norms;
    self->values = memory_new(self->layer_count, sizeof *self->values);
    self->spare = memory_new(self->layer_count, sizeof *self->spare);
    self->stem = stem_pass_create(model);
    if (self->stem_pools)
        self->unpooled = memory_new(size_of(&self->layers[STEM]) * most_windows, sizeof(float));
    self->convolver = convolver_create();
    self->ones = memory_new(MAX_CHANNELS, sizeof(float));
    for (int c = 0; c < MAX_CHANNELS; c++)
        self->ones[c] = 1;

    for (int i = 0; i < self->layer_count; i++) {
        const struct layer *shape =
            &self->layers[self->stem_pools && i < STEM_POOL ? STEM_POOL : i];
        struct value *value = &self->values[i];
        value->pixels = shape->side * shape->side;
        value->size = size_of(shape);
        const size_t count = value->size * most_windows;
        self->largest = count > self->largest ? count : self->largest;
        value->maps = is_taken_early(self, i) ? self->values[STEM_NORM].maps
                                              : memory_new(count, sizeof(float));
        if (i == STEM || (self->layers[i].kind == LAYER_MAX_POOL && !is_taken_early(self, i)))
            value->picks = memory_new(count, 1);
    }
    return self;
}

void pass_destroy(struct pass *pass)
{
    for (int i = 0; i < pass->layer_count; i++) {
        if (!is_taken_early(pass, i))
            free(pass->values[i].maps);
        free(pass->values[i].picks);
    }
    for (int i = 0; i < pass->spare_count; i++)
        free(pass->spare[i]);
    convolver_destroy(pass->convolver);
    stem_pass_destroy(pass->stem);
    free(pass->unpooled);
    free(pass->ones);
    free(pass->spare);
    free(pass->values);
    free(pass);
}

const float *pass_logits(const struct pass *pass)
{
    return pass->values[pass->layer_count - 1].maps;
}

/* A layer, with its own value and those that it reads. */
struct step {
    int index;
    const struct layer *layer;
    struct value *out, *in, *other;
};

static struct step step_at(const struct pass *self, int index)
{
    const struct layer *layer = &self->layers[index];
    return (struct step){index, layer, &self->values[index],
                         layer->input == ABSENT ? nullptr : &self->values[layer->input],
                         layer->other == ABSENT ? nullptr : &self->values[layer->other]};
}

static float *take_buffer(struct pass *self)
{
    return self->spare_count ? self->spare[--self->spare_count]
                             : memory_new(self->largest, sizeof(float));
}

/* Gives a value a gradient if it has none. True if it had one, which must then be added to. */
static bool open_gradient(struct pass *self, struct value *value)
{
    if (value->gradient)
        return true;
    value->gradient = take_buffer(self);
    return false;
}

static void open_cleared(struct pass *self, struct value *value)
{
    if (!open_gradient(self, value))
        memset(value->gradient, 0, sizeof(float) * value->size * self->share.count);
}

/* For a layer that is the last reader of `to`, and gives it its own gradient unchanged. */
static void hand_over(struct value *from, struct value *to)
{
    to->gradient = from->gradient;
    from->gradient = nullptr;
}

static float *gradient_of(const struct pass *self, int parameter)
{
    return self->weight_gradients + self->model->architecture->parameters[parameter].offset;
}

/* ---- Stem, convolution and norm ---- */

/* `maps` is the stem's value or its gradient. */
static struct stem_maps stem_maps_of(const struct pass *self, struct step step, float *maps, int n)
{
    const size_t at = n * step.out->size;
    if (!self->stem_pools)
        return (struct stem_maps){.whole = maps + at};
    return (struct stem_maps){self->unpooled + n * size_of(step.layer), maps + at,
                              step.out->picks + at};
}

static void forward_stem(struct pass *self, struct step step)
{
    stem_begin(self->stem, self->share.engine.kernels);
    for (int n = 0; n < self->share.count; n++)
        stem_forward(self->stem, &self->fields[n], stem_maps_of(self, step, step.out->maps, n),
                     norm_clear_moments(self->norms[STEM_NORM], self->share.first + n));
}

static void backward_stem(struct pass *self, struct step step)
{
    for (int n = 0; n < self->share.count; n++)
        stem_backward(self->stem, &self->fields[n], stem_maps_of(self, step, step.out->gradient, n),
                      norm_blend(self->norms[STEM_NORM], self->share.first + n));
    stem_finish(self->stem, gradient_of(self, step.layer->weight));
}

static struct convolution convolution_of(const struct pass *self, struct step step)
{
    return (struct convolution){self->share.engine, step.layer,
                                model_tensor(self->model, step.layer->weight), step.in->maps,
                                self->share.count};
}

static void forward_convolution(struct pass *self, struct step step)
{
    const struct convolution convolution = convolution_of(self, step);
    convolve(self->convolver, &convolution, step.out->maps);
}

static void backward_convolution(struct pass *self, struct step step)
{
    const struct convolution convolution = convolution_of(self, step);
    bool add = open_gradient(self, step.in);
    convolve_backward(self->convolver, &convolution, step.out->gradient,
                      gradient_of(self, step.layer->weight), step.in->gradient, add);
}

static struct norm_maps maps_of(struct step step)
{
    return (struct norm_maps){step.out->pixels, step.in->maps,
                              step.other ? step.other->maps : nullptr, step.out->maps};
}

static void forward_norm(struct pass *self, struct step step)
{
    const struct norm_maps maps = maps_of(step);
    norm_forward(self->norms[step.index], &self->share, &maps);
}

static void backward_norm(struct pass *self, struct step step)
{
    const struct norm_maps maps = maps_of(step);
    float *gradient = step.out->gradient;
    bool add = step.in->gradient;
    if (step.other)
        hand_over(step.out, step.other);
    else if (!add)
        hand_over(step.out, step.in);
    open_gradient(self, step.in);
    norm_backward(self->norms[step.index], &self->share, &maps, gradient, self->weight_gradients,
                  step.in->gradient, add);
}

/* ---- Pools and concatenation ---- */

static void forward_max_pool(struct pass *self, struct step step)
{
    for (int n = 0; !is_taken_early(self, step.index) && n < self->share.count; n++)
        self->share.engine.kernels->pick(
            step.in->maps + n * step.in->size, step.layer->input_side, step.layer->channels,
            self->ones, step.out->maps + n * step.out->size, step.out->picks + n * step.out->size);
}

static void backward_max_pool(struct pass *self, struct step step)
{
    if (is_taken_early(self, step.index)) {
        hand_over(step.out, step.in);
        return;
    }
    open_cleared(self, step.in);
    for (int n = 0; n < self->share.count; n++)
        self->share.engine.kernels->unpick(
            step.out->gradient + n * step.out->size, step.out->picks + n * step.out->size,
            step.layer->input_side, step.layer->channels, step.in->gradient + n * step.in->size);
}

static void forward_average_pool(struct pass *self, struct step step)
{
    for (int n = 0; n < self->share.count; n++)
        self->share.engine.inference->average_pool(step.in->maps + n * step.in->size,
                                                   step.layer->input_side, step.layer->channels,
                                                   step.out->maps + n * step.out->size);
}

static void forward_global_pool(struct pass *self, struct step step)
{
    const size_t channels = step.layer->channels;
    memset(step.out->maps, 0, sizeof(float) * channels * self->share.count);
    for (int pixel = 0; pixel < step.in->pixels * self->share.count; pixel++)
        self->share.engine.kernels->add_scaled(step.out->maps + pixel / step.in->pixels * channels,
                                               step.in->maps + pixel * channels,
                                               1.0F / (float)step.in->pixels, channels);
}

/* Of the average pool and the global one. */
static void backward_mean(struct pass *self, struct step step)
{
    const int side = step.layer->side, input_side = step.layer->input_side;
    const int kernel = step.layer->kind == LAYER_GLOBAL_POOL ? input_side : step.layer->kernel;
    const size_t channels = step.layer->channels;
    open_cleared(self, step.in);
    for (int n = 0; n < self->share.count; n++) {
        const float *from = step.out->gradient + n * step.out->size;
        float *to = step.in->gradient + n * step.in->size;
        for (int y = 0; y < side * kernel; y++)
            for (int x = 0; x < side * kernel; x++)
                self->share.engine.kernels->add_scaled(to + (y * input_side + x) * channels,
                                                       from + (y / kernel * side + x / kernel) *
                                                                  channels,
                                                       1.0F / (float)(kernel * kernel), channels);
    }
}

/* Copies between a joined map and its two parts. */
static void join(const struct pass *self, struct step step, float *whole, float *const parts[2],
                 bool split)
{
    const size_t widths[2] = {step.layer->input_channels,
                              step.layer->channels - step.layer->input_channels};
    for (int pixel = 0; pixel < step.out->pixels * self->share.count; pixel++) {
        for (int i = 0; i < 2; whole += widths[i++]) {
            float *part = parts[i] + pixel * widths[i];
            memcpy(split ? part : whole, split ? whole : part, sizeof(float) * widths[i]);
        }
    }
}

static void forward_concatenate(struct pass *self, struct step step)
{
    join(self, step, step.out->maps, (float *[]){step.in->maps, step.other->maps}, false);
}

/* A concatenation is the last reader of both its parts. */
static void backward_concatenate(struct pass *self, struct step step)
{
    open_gradient(self, step.in);
    open_gradient(self, step.other);
    join(self, step, step.out->gradient, (float *[]){step.in->gradient, step.other->gradient},
         true);
}

/* ---- Linear ---- */

static void forward_linear(struct pass *self, struct step step)
{
    const int inputs = step.layer->input_channels, outputs = step.layer->channels;
    const float *weights = model_tensor(self->model, step.layer->weight);
    const float *biases = model_tensor(self->model, step.layer->bias);
    for (int o = 0; o < outputs; o++, weights += inputs) {
        for (int n = 0; n < self->share.count; n++) {
            float sum = biases[o] + self->share.engine.inference->dot(
                                        weights, step.in->maps + n * step.in->size, inputs);
            step.out->maps[n * outputs + o] = step.layer->relu && sum < 0 ? 0 : sum;
        }
    }
}

static void backward_linear(struct pass *self, struct step step)
{
    const struct backprop_kernels *kernels = self->share.engine.kernels;
    const size_t inputs = step.layer->input_channels, outputs = step.layer->channels;
    const float *weights = model_tensor(self->model, step.layer->weight);
    float *of_weights = gradient_of(self, step.layer->weight);
    float *of_biases = gradient_of(self, step.layer->bias);
    open_cleared(self, step.in);
    for (size_t o = 0; o < outputs; o++) {
        for (int n = 0; n < self->share.count; n++) {
            if (step.layer->relu && step.out->maps[n * outputs + o] == 0)
                continue;
            const float slope = step.out->gradient[n * outputs + o];
            of_biases[o] += slope;
            kernels->add_scaled(of_weights + o * inputs, step.in->maps + n * inputs, slope, inputs);
            kernels->add_scaled(step.in->gradient + n * inputs, weights + o * inputs, slope,
                                inputs);
        }
    }
}

/* ---- The walk ---- */

static const struct {
    void (*forward)(struct pass *self, struct step step);
    void (*backward)(struct pass *self, struct step step);
} kinds[] = {
    [LAYER_STEM] = {forward_stem, backward_stem},
    [LAYER_CONVOLUTION] = {forward_convolution, backward_convolution},
    [LAYER_NORM] = {forward_norm, backward_norm},
    [LAYER_MAX_POOL] = {forward_max_pool, backward_max_pool},
    [LAYER_AVERAGE_POOL] = {forward_average_pool, backward_mean},
    [LAYER_CONCATENATE] = {forward_concatenate, backward_concatenate},
    [LAYER_GLOBAL_POOL] = {forward_global_pool, backward_mean},
    [LAYER_LINEAR] = {forward_linear, backward_linear},
};

void pass_forward(struct pass *pass, const struct share *share, const struct field *fields)
{
    pass->share = *share;
    pass->fields = fields;
    for (int i = 0; i < pass->layer_count; i++)
        kinds[pass->layers[i].kind].forward(pass, step_at(pass, i));
}

void pass_backward(struct pass *pass, const float *logit_gradient, float *weight_gradients)
{
    struct value *logits = &pass->values[pass->layer_count - 1];
    pass->weight_gradients = weight_gradients;
    open_gradient(pass, logits);
    memcpy(logits->gradient, logit_gradient, sizeof(float) * logits->size * pass->share.count);
    for (int i = pass->layer_count - 1; i >= 0; i--) {
        kinds[pass->layers[i].kind].backward(pass, step_at(pass, i));
        if (pass->values[i].gradient)
            pass->spare[pass->spare_count++] = pass->values[i].gradient;
        pass->values[i].gradient = nullptr;
    }
}
