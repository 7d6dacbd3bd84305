#include "backprop/stem.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { RANK = 2, PADDED_SIZE = FIELD_MOST_SIZE + 2 * MAX_STEM_KERNEL };

struct stem_pass {
    const struct backprop_kernels *kernels;
    const struct model *model;
    const struct layer *layer;
    bool pools;
    int depth;   /* RANK * kernel */
    size_t line; /* floats in a row of the map */

    float *filters, *gradient; /* [i][j][c] */
    float *signs;              /* of the norm's scales */
    float columns[RANK][PADDED_SIZE];
    float *rows;   /* [y][depth] patches of the row vectors, padded to whole groups with ones */
    float *gram;   /* [depth][row_width]: the patches' products, summed over y */
    int row_width; /* depth + 1, in whole groups */
    float *folded; /* [depth + 1][line] */
    float *folded_gradient;
    float *map;
};

struct stem_pass *stem_pass_create(const struct model *model)
{
    struct stem_pass *self = memory_new(1, sizeof *self);
    const struct layer *layer = &model->architecture->layers[0];
    const size_t weights = (size_t)layer->kernel * layer->kernel * layer->channels;
    self->model = model;
    self->layer = layer;
    self->pools = model->architecture->design.stem_pool;
    self->depth = RANK * layer->kernel;
    self->line = (size_t)layer->side * layer->channels;
    self->row_width = (self->depth / GROUP + 1) * GROUP;
    self->filters = memory_new(weights, sizeof(float));
    self->gradient = memory_new(weights, sizeof(float));
    self->signs = memory_new(layer->channels, sizeof(float));
    self->rows = memory_new((size_t)layer->side * self->row_width, sizeof(float));
    self->gram = memory_new((size_t)self->depth * self->row_width, sizeof(float));
    self->folded = memory_new((self->depth + 1) * self->line, sizeof(float));
    self->folded_gradient = memory_new(self->depth * self->line, sizeof(float));
    self->map = memory_new(layer->side * self->line, sizeof(float));
    for (int i = 0; i < layer->side * self->row_width; i++)
        self->rows[i] = 1;
    return self;
}

void stem_pass_destroy(struct stem_pass *stem)
{
    free(stem->filters);
    free(stem->gradient);
    free(stem->signs);
    free(stem->rows);
    free(stem->gram);
    free(stem->folded);
    free(stem->folded_gradient);
    free(stem->map);
    free(stem);
}

void stem_begin(struct stem_pass *stem, const struct backprop_kernels *kernels)
{
    const int taps = stem->layer->kernel * stem->layer->kernel, channels = stem->layer->channels;
    const float *scales = model_tensor(stem->model, stem->layer[1].weight);
    float *by_channel = stem->gradient;
    stem->kernels = kernels;
    model_fold_stem(stem->model, by_channel);
    for (int c = 0; c < channels; c++) {
        stem->signs[c] = scales[c] < 0 ? -1 : 1;
        for (int tap = 0; tap < taps; tap++)
            stem->filters[tap * channels + c] = by_channel[c * taps + tap];
    }
    memset(stem->gradient, 0, sizeof(float) * taps * channels);
}

void stem_finish(const struct stem_pass *stem, float *weight_gradient)
{
    const struct layer *layer = stem->layer;
    for (int c = 0; c < layer->channels; c++)
        for (int colour = 0; colour < layer->input_channels; colour++)
            for (int tap = 0; tap < layer->kernel * layer->kernel; tap++)
                *weight_gradient++ += stem->gradient[tap * layer->channels + c];
}

/* Fills `rows`, `columns` and `folded` for a window. */
static void fold(struct stem_pass *self, const struct field *field)
{
    const struct layer *layer = self->layer;
    const int kernel = layer->kernel, channels = layer->channels;
    const size_t bytes = sizeof(float) * layer->input_side;
    for (int r = 0; r < RANK; r++) {
        float *padded = self->columns[r];
        memcpy(padded + layer->padding, field->row[r], bytes);
        for (int y = 0; y < layer->side; y++)
            memcpy(self->rows + y * self->row_width + r * kernel, padded + y * layer->stride,
                   sizeof(float) * kernel);
        memcpy(padded + layer->padding, field->column[r], bytes);
    }
    for (int d = 0; d < self->depth; d++)
        self->kernels->multiply_operands(
            &(struct multiplication){.rows = layer->side,
                                     .columns = channels,
                                     .depth = kernel,
                                     .left = self->columns[d / kernel],
                                     .left_row = layer->stride,
                                     .left_step = 1,
                                     .right = self->filters + d % kernel * kernel * channels,
                                     .layout = {channels, GROUP},
                                     .out = self->folded + d * self->line,
                                     .out_row = channels});
}

void stem_forward(struct stem_pass *stem, const struct field *field, struct moments moments,
                  float *out, uint8_t *picks)
{
    const int side = stem->layer->side, channels = stem->layer->channels;
    float *map = stem->pools ? stem->map : out;
    fold(stem, field);
    stem->kernels->multiply_operands(&(struct multiplication){.rows = side,
                                                              .columns = (int)stem->line,
                                                              .depth = stem->depth,
                                                              .left = stem->rows,
                                                              .left_row = stem->row_width,
                                                              .left_step = 1,
                                                              .right = stem->folded,
                                                              .layout = {stem->line, GROUP},
                                                              .out = map,
                                                              .out_row = stem->line});
    stem->kernels->sum_products(map, map, side * side, channels, moments);
    if (stem->pools)
        stem->kernels->pick(map, side, channels, stem->signs, out, picks);
}

/* out = rows' * right, for a matrix with a row for each y. */
static void sum_over_rows(const struct stem_pass *self, const float *right, size_t width,
                          float *out)
{
    self->kernels->multiply_operands(&(struct multiplication){.rows = self->depth,
                                                              .columns = (int)width,
                                                              .depth = self->layer->side,
                                                              .left = self->rows,
                                                              .left_row = 1,
                                                              .left_step = self->row_width,
                                                              .right = right,
                                                              .layout = {width, GROUP},
                                                              .out = out,
                                                              .out_row = width});
}

/*
 * The norm gives every place of the map a gradient of map * of_input + constant. The map is
 * rows * folded, so that part needs only the rows' small Gram matrix, and not the map again.
 */
static void add_norm_terms(struct stem_pass *self, struct blend blend)
{
    static const _Alignas(64) float zeros[MAX_CHANNELS];
    const int side = self->layer->side, channels = self->layer->channels;
    self->kernels->blend_gradient(self->folded, self->folded, self->depth * side, channels,
                                  (struct blend){zeros, blend.of_input, zeros}, false,
                                  self->folded);
    for (int x = 0; x < side; x++)
        memcpy(self->folded + self->depth * self->line + (size_t)x * channels, blend.constant,
               sizeof(float) * channels);
    sum_over_rows(self, self->rows, self->row_width, self->gram);
    self->kernels->multiply_operands(&(struct multiplication){.add = true,
                                                              .rows = self->depth,
                                                              .columns = (int)self->line,
                                                              .depth = self->depth + 1,
                                                              .left = self->gram,
                                                              .left_row = self->row_width,
                                                              .left_step = 1,
                                                              .right = self->folded,
                                                              .layout = {self->line, GROUP},
                                                              .out = self->folded_gradient,
                                                              .out_row = self->line});
}

void stem_backward(struct stem_pass *stem, const struct field *field, const float *gradient,
                   const uint8_t *picks, struct blend blend)
{
    const struct layer *layer = stem->layer;
    const int kernel = layer->kernel, channels = layer->channels;
    if (stem->pools) {
        memset(stem->map, 0, sizeof(float) * layer->side * stem->line);
        stem->kernels->unpick(gradient, picks, layer->side, channels, stem->map);
        gradient = stem->map;
    }
    fold(stem, field);
    sum_over_rows(stem, gradient, stem->line, stem->folded_gradient);
    add_norm_terms(stem, blend);
    for (int d = 0; d < stem->depth; d++)
        stem->kernels->multiply_operands(
            &(struct multiplication){.add = true,
                                     .rows = kernel,
                                     .columns = channels,
                                     .depth = layer->side,
                                     .left = stem->columns[d / kernel],
                                     .left_row = 1,
                                     .left_step = layer->stride,
                                     .right = stem->folded_gradient + d * stem->line,
                                     .layout = {channels, GROUP},
                                     .out = stem->gradient + d % kernel * kernel * channels,
                                     .out_row = channels});
}
