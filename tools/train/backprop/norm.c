#include "backprop/norm.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr float RUNNING_SHARE =
    0.1F; /* of each batch in BatchNorm's running statistics, as in PyTorch */

/* What is kept for each channel of each window. With n the normalised input and y = n * weight +
 * bias, the output before the residual is y * GATE, or SimAM of y. */
enum row {
    SUM,
    SQUARES,
    MEAN, /* n = (x - MEAN) * GAIN */
    GAIN,
    SCALE, /* y * GATE = x * SCALE + SHIFT */
    SHIFT,
    LEVEL, /* y's mean */
    GATE,  /* ECA's; for SimAM, its sharpness */
    SLOPE, /* sums of the gradient and of the gradient times x; then of y's, and of that times n */
    TILT,
    OF_INPUT, /* with SCALE and CONSTANT, a `struct blend` */
    CONSTANT,
    ROW_COUNT,
};

struct norm_pass {
    struct model *model;
    const struct layer *layer;
    bool of_stem;
    int channels;
    int together; /* channels that share their statistics */
    float pixels;
    const float *weights, *biases, *eca;
    float *rows; /* [window][ROW_COUNT][channel] */
};

/* Windows of the batch. */
struct span {
    int first, end;
};

struct norm_pass *norm_pass_create(struct model *model, const struct layer *layer, int batch_size)
{
    struct norm_pass *self = memory_new(1, sizeof *self);
    *self = (struct norm_pass){
        .model = model,
        .layer = layer,
        .of_stem = layer == &model->architecture->layers[1],
        .channels = layer->channels,
        .together = layer->groups ? layer->channels / layer->groups : 1,
        .pixels = (float)(layer->side * layer->side),
        .weights = model_tensor(model, layer->weight),
        .biases = model_tensor(model, layer->bias),
        .eca = model_tensor(model, layer->eca),
        .rows = memory_new((size_t)batch_size * ROW_COUNT * layer->channels, sizeof(float))};
    return self;
}

void norm_pass_destroy(struct norm_pass *norm)
{
    if (norm)
        free(norm->rows);
    free(norm);
}

static float *row(const struct norm_pass *self, int window, enum row which)
{
    return self->rows + ((size_t)window * ROW_COUNT + which) * self->channels;
}

/* A row and the one after it. */
static struct moments clear_two(struct norm_pass *self, int window, enum row first)
{
    memset(row(self, window, first), 0, 2 * sizeof(float) * self->channels);
    return (struct moments){row(self, window, first), row(self, window, first + 1)};
}

struct moments norm_clear_moments(struct norm_pass *norm, int window)
{
    return clear_two(norm, window, SUM);
}

struct blend norm_blend(const struct norm_pass *norm, int window)
{
    return (struct blend){row(norm, window, SCALE), row(norm, window, OF_INPUT),
                          row(norm, window, CONSTANT)};
}

/* For each channel, the mean of a row times `weights` over all that shares its statistics. */
static void average(const struct norm_pass *self, struct span span, enum row which,
                    const float *weights, double *means)
{
    const int channels = self->channels, together = self->together;
    const double share = 1 / ((double)self->pixels * together * (span.end - span.first));
    memset(means, 0, sizeof(double) * channels);
    for (int window = span.first; window < span.end; window++) {
        const float *values = row(self, window, which);
        for (int c = 0; c < channels; c++)
            means[c] += values[c];
    }
    for (int first = 0; first < channels; first += together) {
        double sum = 0;
        for (int c = first; c < first + together; c++)
            sum += weights ? weights[c] * means[c] : means[c];
        for (int c = first; c < first + together; c++)
            means[c] = sum * share;
    }
}

static bool spans_batch(const struct norm_pass *self, const struct share *share)
{
    return !self->layer->groups && share->training;
}

/* ---- Forward ---- */

struct statistics {
    double means[MAX_CHANNELS], variances[MAX_CHANNELS];
};

static void gather_statistics(const struct norm_pass *self, struct span span,
                              struct statistics *out)
{
    average(self, span, SUM, nullptr, out->means);
    average(self, span, SQUARES, nullptr, out->variances);
    for (int c = 0; c < self->channels; c++) {
        double variance = out->variances[c] - out->means[c] * out->means[c];
        out->variances[c] = variance < 0 ? 0 : variance;
    }
}

static void recall_statistics(const struct norm_pass *self, struct statistics *out)
{
    for (int c = 0; c < self->channels; c++) {
        out->means[c] = model_tensor(self->model, self->layer->mean)[c];
        out->variances[c] = model_tensor(self->model, self->layer->variance)[c];
    }
}

static void remember_statistics(struct norm_pass *self, const struct statistics *batch, int windows)
{
    float *means = model_tensor(self->model, self->layer->mean);
    float *variances = model_tensor(self->model, self->layer->variance);
    const double count = (double)self->pixels * windows;
    for (int c = 0; c < self->channels; c++) {
        float unbiased = (float)(batch->variances[c] * count / (count - 1));
        if (!isfinite(unbiased))
            continue;
        means[c] += RUNNING_SHARE * ((float)batch->means[c] - means[c]);
        variances[c] += RUNNING_SHARE * (unbiased - variances[c]);
    }
}

/* ECA's convolution across channels at `c`; with `direction` -1, its adjoint. */
static float across_channels(const struct norm_pass *self, const float *values, int c,
                             int direction)
{
    float sum = 0;
    for (int k = 0; k < self->layer->kernel; k++) {
        int neighbour = c + direction * (k - self->layer->kernel / 2);
        if (neighbour >= 0 && neighbour < self->channels)
            sum += self->eca[k] * values[neighbour];
    }
    return sum;
}

static void set_coefficients(struct norm_pass *self, int window,
                             const struct statistics *statistics)
{
    const float *sum = row(self, window, SUM), *squares = row(self, window, SQUARES);
    float *mean = row(self, window, MEAN), *gain = row(self, window, GAIN);
    float *scale = row(self, window, SCALE), *shift = row(self, window, SHIFT);
    float *level = row(self, window, LEVEL), *gate = row(self, window, GATE);
#pragma omp simd
    for (int c = 0; c < self->channels; c++) {
        mean[c] = (float)statistics->means[c];
        gain[c] = 1 / sqrtf((float)statistics->variances[c] + NORM_EPSILON);
        scale[c] = gain[c] * self->weights[c];
        shift[c] = self->biases[c] - mean[c] * scale[c];
        level[c] = sum[c] / self->pixels * scale[c] + shift[c];
    }
    for (int c = 0; self->eca && c < self->channels; c++) {
        gate[c] = 1 / (1 + expf(-across_channels(self, level, c, 1)));
        scale[c] *= gate[c];
        shift[c] *= gate[c];
    }
    for (int c = 0; self->layer->attention == ATTENTION_SPATIAL && c < self->channels; c++) {
        float spread = (float)(squares[c] - (double)sum[c] * sum[c] / self->pixels);
        spread = spread < 0 ? 0 : spread * scale[c] * scale[c];
        gate[c] = 0.25F / (spread / (self->pixels - 1) + SIMAM_LAMBDA);
    }
}

static struct affine affine_of(const struct norm_pass *self, int window)
{
    bool simam = self->layer->attention == ATTENTION_SPATIAL;
    return (struct affine){.scales = row(self, window, SCALE),
                           .shifts = row(self, window, SHIFT),
                           .means = simam ? row(self, window, LEVEL) : nullptr,
                           .sharpness = simam ? row(self, window, GATE) : nullptr,
                           .relu = self->layer->relu};
}

static void measure(struct norm_pass *self, const struct share *share, const struct norm_maps *maps,
                    int own)
{
    const float *map = maps->inputs + (size_t)own * maps->pixels * self->channels;
    if (!self->of_stem)
        share->engine.kernels->sum_products(map, map, maps->pixels, self->channels,
                                            norm_clear_moments(self, share->first + own));
}

void norm_forward(struct norm_pass *norm, const struct share *share, const struct norm_maps *maps)
{
    struct statistics statistics;
    if (spans_batch(norm, share)) {
        for (int own = 0; own < share->count; own++)
            measure(norm, share, maps, own);
        team_meet(share->team);
        gather_statistics(norm, (struct span){0, share->total}, &statistics);
        if (share->first == 0 && share->count)
            remember_statistics(norm, &statistics, share->total);
    } else if (!norm->layer->groups) {
        recall_statistics(norm, &statistics);
    }
    for (int own = 0; own < share->count; own++) {
        const int window = share->first + own;
        const size_t at = (size_t)own * maps->pixels * norm->channels;
        if (!spans_batch(norm, share))
            measure(norm, share, maps, own);
        if (norm->layer->groups)
            gather_statistics(norm, (struct span){window, window + 1}, &statistics);
        set_coefficients(norm, window, &statistics);
        struct affine affine = affine_of(norm, window);
        affine.residual = maps->residuals ? maps->residuals + at : nullptr;
        share->engine.inference->apply(maps->inputs + at, maps->pixels, norm->channels, &affine,
                                       maps->outputs + at);
    }
}

/* ---- Backward ---- */

static float *gradient_of(const struct norm_pass *self, float *weight_gradients, int parameter)
{
    return weight_gradients + self->model->architecture->parameters[parameter].offset;
}

/* Turns SLOPE and TILT into y's. Leaves in CONSTANT what the gate adds to y's gradient at each
 * place, since it depends on y's mean. */
static void undo_eca(struct norm_pass *self, int window, float *eca_gradient)
{
    const float *gate = row(self, window, GATE), *level = row(self, window, LEVEL);
    const float *sum = row(self, window, SUM), *mean = row(self, window, MEAN);
    const float *gain = row(self, window, GAIN);
    float *slope = row(self, window, SLOPE), *tilt = row(self, window, TILT);
    float *before_gate = row(self, window, OF_INPUT), *constant = row(self, window, CONSTANT);
    const int channels = self->channels, kernel = self->layer->kernel;
    for (int c = 0; c < channels; c++)
        before_gate[c] =
            (self->weights[c] * tilt[c] + self->biases[c] * slope[c]) * gate[c] * (1 - gate[c]);
    for (int k = 0; k < kernel; k++) {
        const int shift = k - kernel / 2;
        float total = 0;
        for (int c = shift < 0 ? -shift : 0; c < channels && c + shift < channels; c++)
            total += before_gate[c] * level[c + shift];
        eca_gradient[k] += total;
    }
    for (int c = 0; c < channels; c++) {
        float of_level = across_channels(self, before_gate, c, -1);
        constant[c] = of_level / self->pixels;
        slope[c] = gate[c] * slope[c] + of_level;
        tilt[c] = gate[c] * tilt[c] + of_level * (sum[c] / self->pixels - mean[c]) * gain[c];
    }
}

/* One call of norm_backward(). */
struct backward {
    const struct backprop_kernels *kernels;
    const struct norm_maps *maps;
    float *gradient, *weight_gradients, *input_gradient;
};

/* The first pass over a window, which ends with its SLOPE and TILT. */
static void sum_gradient(struct norm_pass *self, const struct backward *call, int window, size_t at)
{
    const struct backprop_kernels *kernels = call->kernels;
    const int pixels = call->maps->pixels, channels = self->channels;
    const float *input = call->maps->inputs + at;
    float *gradient = call->gradient + at;
    struct moments sums = clear_two(self, window, SLOPE);
    if (self->layer->relu)
        kernels->mask_and_sum(gradient, call->maps->outputs + at, input, pixels, channels, sums);
    else
        kernels->sum_products(gradient, input, pixels, channels, sums);
    if (self->layer->attention == ATTENTION_SPATIAL) {
        const struct affine affine = affine_of(self, window);
        float *before = call->input_gradient + at;
        kernels->simam_backward(gradient, input, pixels, channels, &affine, before);
        kernels->sum_products(before, input, pixels, channels, clear_two(self, window, SLOPE));
    }

    const float *mean = row(self, window, MEAN), *gain = row(self, window, GAIN);
    float *slope = sums.sums, *tilt = sums.squares;
#pragma omp simd
    for (int c = 0; c < channels; c++)
        tilt[c] = (tilt[c] - mean[c] * slope[c]) * gain[c];
    if (self->eca)
        undo_eca(self, window, gradient_of(self, call->weight_gradients, self->layer->eca));
    else
        memset(row(self, window, CONSTANT), 0, sizeof(float) * channels);
    kernels->add_scaled(gradient_of(self, call->weight_gradients, self->layer->bias), slope, 1,
                        channels);
    kernels->add_scaled(gradient_of(self, call->weight_gradients, self->layer->weight), tilt, 1,
                        channels);
}

/* Of weight * SLOPE and weight * TILT, over all that shares its statistics. */
struct pulls {
    double slopes[MAX_CHANNELS], tilts[MAX_CHANNELS];
};

static void gather_pulls(const struct norm_pass *self, struct span span, struct pulls *pulls)
{
    average(self, span, SLOPE, self->weights, pulls->slopes);
    average(self, span, TILT, self->weights, pulls->tilts);
}

/* x's gradient is GAIN * (weight * y's gradient - slopes - n * tilts). */
static void set_blend(struct norm_pass *self, int window, const struct pulls *pulls)
{
    const float *mean = row(self, window, MEAN), *gain = row(self, window, GAIN);
    float *of_input = row(self, window, OF_INPUT), *constant = row(self, window, CONSTANT);
#pragma omp simd
    for (int c = 0; c < self->channels; c++) {
        of_input[c] = -gain[c] * gain[c] * (float)pulls->tilts[c];
        constant[c] = gain[c] * (self->weights[c] * constant[c] - (float)pulls->slopes[c]) -
                      of_input[c] * mean[c];
    }
}

void norm_backward(struct norm_pass *norm, const struct share *share, const struct norm_maps *maps,
                   float *gradient, float *weight_gradients, float *input_gradient, bool add)
{
    const struct backward call = {share->engine.kernels, maps, gradient, weight_gradients,
                                  input_gradient};
    const size_t size = (size_t)maps->pixels * norm->channels;
    const float *source = norm->layer->attention == ATTENTION_SPATIAL ? input_gradient : gradient;
    struct pulls pulls;
    if (spans_batch(norm, share)) {
        for (int own = 0; own < share->count; own++)
            sum_gradient(norm, &call, share->first + own, own * size);
        team_meet(share->team);
        gather_pulls(norm, (struct span){0, share->total}, &pulls);
    }
    for (int own = 0; own < share->count; own++) {
        const int window = share->first + own;
        const size_t at = own * size;
        if (!spans_batch(norm, share)) {
            sum_gradient(norm, &call, window, at);
            gather_pulls(norm, (struct span){window, window + 1}, &pulls);
        }
        set_blend(norm, window, &pulls);
        struct blend blend = norm_blend(norm, window);
        if (norm->of_stem && norm->model->architecture->design.stem_pool)
            blend.of_input = blend.constant = blend_zeros;
        call.kernels->blend_gradient(source + at, maps->inputs + at, maps->pixels, norm->channels,
                                     blend, add, input_gradient + at);
    }
}
