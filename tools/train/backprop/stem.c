#include "backprop/stem.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { RANK = 2, PADDED_SIZE = FIELD_MOST_SIZE + 2 * MAX_STEM_KERNEL };

struct stem_pass {
    const struct backprop_kernels *kernels;
    const struct model *model;
    const struct layer *layer;
    int depth;   /* RANK * kernel */
    size_t line; /* floats in a row of the map */

    float *filters, *gradient; /* [i][j][c] */
    float *signs;              /* of the norm's scales */
    float columns[RANK][PADDED_SIZE];
    float *rows;   /* [y][depth] patches of the row vectors */
    float *folded; /* [depth][line], or its gradient */
};

struct stem_pass *stem_pass_create(const struct model *model)
{
    struct stem_pass *self = memory_new(1, sizeof *self);
    const struct layer *layer = &model->architecture->layers[0];
    const size_t weights = (size_t)layer->kernel * layer->kernel * layer->channels;
    self->model = model;
    self->layer = layer;
    self->depth = RANK * layer->kernel;
    self->line = (size_t)layer->side * layer->channels;
    self->filters = memory_new(weights, sizeof(float));
    self->gradient = memory_new(weights, sizeof(float));
    self->signs = memory_new(layer->channels, sizeof(float));
    self->rows = memory_new((size_t)layer->side * self->depth, sizeof(float));
    self->folded = memory_new(self->depth * self->line, sizeof(float));
    return self;
}

void stem_pass_destroy(struct stem_pass *stem)
{
    free(stem->filters);
    free(stem->gradient);
    free(stem->signs);
    free(stem->rows);
    free(stem->folded);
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

/* Fills `rows` and `columns`, with the zeros of the padding. */
static void take_vectors(struct stem_pass *self, const struct field *field)
{
    const struct layer *layer = self->layer;
    const size_t bytes = sizeof(float) * layer->input_side;
    for (int r = 0; r < RANK; r++) {
        float *padded = self->columns[r];
        memcpy(padded + layer->padding, field->row[r], bytes);
        for (int y = 0; y < layer->side; y++)
            memcpy(self->rows + y * self->depth + r * layer->kernel, padded + y * layer->stride,
                   sizeof(float) * layer->kernel);
        memcpy(padded + layer->padding, field->column[r], bytes);
    }
}

/* The product whose right side is that one's result, and whose left is its left, transposed. */
static struct multiplication adjoint(struct multiplication product, float *out)
{
    return (struct multiplication){.rows = product.depth,
                                   .columns = product.columns,
                                   .depth = product.rows,
                                   .left = product.left,
                                   .left_row = product.left_step,
                                   .left_step = product.left_row,
                                   .right = product.out,
                                   .layout = {product.out_row, GROUP},
                                   .out = out,
                                   .out_row = product.layout.step};
}

/* Where the filters have the row of taps that row `d` of `folded` is made from. */
static size_t taps_of(const struct stem_pass *self, int d)
{
    return (size_t)(d % self->layer->kernel) * self->layer->kernel * self->layer->channels;
}

static struct multiplication folding(const struct stem_pass *self, int d)
{
    const struct layer *layer = self->layer;
    return (struct multiplication){.rows = layer->side,
                                   .columns = layer->channels,
                                   .depth = layer->kernel,
                                   .left = self->columns[d / layer->kernel],
                                   .left_row = layer->stride,
                                   .left_step = 1,
                                   .right = self->filters + taps_of(self, d),
                                   .layout = {layer->channels, GROUP},
                                   .out = self->folded + d * self->line,
                                   .out_row = layer->channels};
}

static struct multiplication mapping(const struct stem_pass *self, float *map)
{
    return (struct multiplication){.rows = self->layer->side,
                                   .columns = (int)self->line,
                                   .depth = self->depth,
                                   .left = self->rows,
                                   .left_row = self->depth,
                                   .left_step = 1,
                                   .right = self->folded,
                                   .layout = {self->line, GROUP},
                                   .out = map,
                                   .out_row = self->line};
}

void stem_forward(struct stem_pass *stem, const struct field *field, struct stem_maps maps,
                  struct moments moments)
{
    const int side = stem->layer->side, channels = stem->layer->channels;
    struct multiplication product;
    take_vectors(stem, field);
    for (int d = 0; d < stem->depth; d++) {
        product = folding(stem, d);
        stem->kernels->multiply_operands(&product);
    }
    product = mapping(stem, maps.whole);
    stem->kernels->multiply_operands(&product);
    stem->kernels->sum_products(maps.whole, maps.whole, side * side, channels, moments);
    if (maps.picks)
        stem->kernels->pick(maps.whole, side, channels, stem->signs, maps.pooled, maps.picks);
}

void stem_backward(struct stem_pass *stem, const struct field *field, struct stem_maps maps,
                   struct blend blend)
{
    const int side = stem->layer->side, channels = stem->layer->channels;
    if (maps.picks) {
        blend.of_gradient = blend_zeros;
        stem->kernels->blend_gradient(maps.whole, maps.whole, side * side, channels, blend, false,
                                      maps.whole);
        stem->kernels->unpick(maps.pooled, maps.picks, side, channels, maps.whole);
    }
    take_vectors(stem, field);
    struct multiplication product = adjoint(mapping(stem, maps.whole), stem->folded);
    stem->kernels->multiply_operands(&product);
    for (int d = 0; d < stem->depth; d++) {
        product = adjoint(folding(stem, d), stem->gradient + taps_of(stem, d));
        product.add = true;
        stem->kernels->multiply_operands(&product);
    }
}
