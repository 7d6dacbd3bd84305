#include "nn/engine/stem.h"

#include "base/memory.h"
#include "nn/engine/matrix.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    RANK = 2,
    MARGIN = 64, /* items before each padded vector: the most padding, in whole cache lines */
};
static_assert(MARGIN - MAX_STEM_KERNEL >= 0, "a filter must fit in the margin");

/* Large, as an impact sets its window's scale, and the rest of the window varies far less. */
constexpr float FIELD_FAVOUR = 30;

struct stem {
    const struct kernels *kernels;
    const struct layer *layer;
    int taps;  /* the kernel's side, in whole quads */
    int width; /* of a panel of channels */
    /* A column for each folded item, in the order that the second product reads: panel, quad of
     * taps, channel, tap within the quad. */
    struct matrix filters;
    float *steps;            /* of each channel's folded filters */
    int32_t *row_offsets;    /* [side][RANK] */
    int32_t *column_offsets; /* [side] */
    size_t vector_bytes, folded_count;
};

/* The finest step at which a channel's folded filter fits words, and the output's sum 32 bits. */
static float folded_step(const struct stem *self, const float *filter)
{
    const int kernel = self->layer->kernel;
    float greatest = 0, magnitude = 0;
    for (int j = 0; j < kernel; j++) {
        float bound = 0; /* as no item of a field's vectors exceeds 1 */
        for (int i = 0; i < kernel; i++)
            bound += fabsf(filter[i * kernel + j]);
        greatest = fmaxf(greatest, bound);
        magnitude += RANK * bound;
    }
    const float spare = 1.02F; /* for the roundings on the way */
    float step = spare * fmaxf(greatest / INT16_MAX, magnitude * self->filters.limit * 0x1p-31F);
    return step > 0 ? step : 1;
}

static void pack_channel(struct stem *self, int channel, const float *filter)
{
    const int kernel = self->layer->kernel, width = self->width;
    const int per_quad = QUAD / number_size(self->filters.number);
    self->steps[channel] = self->filters.number == NUMBER_FLOAT ? 1 : folded_step(self, filter);
    const int panel = channel / width * width * self->taps;
    for (int j = 0; j < kernel; j++) {
        float column[MAX_STEM_KERNEL] = {};
        for (int i = 0; i < kernel; i++)
            column[i] = filter[i * kernel + j] / self->steps[channel];
        int item = (j / per_quad * width + channel % width) * per_quad + j % per_quad;
        matrix_set_column(&self->filters, panel + item, column);
    }
}

struct stem *stem_create(const struct kernels *kernels, const struct layer *layer,
                         const float *filters, enum number number)
{
    struct stem *self = memory_new(1, sizeof *self);
    const int size = number_size(number), per_quad = QUAD / size;
    self->kernels = kernels;
    self->layer = layer;
    self->taps = (layer->kernel + per_quad - 1) / per_quad * per_quad;
    self->width = matrix_panel_width(kernels, layer->channels);
    self->folded_count = (size_t)self->taps * self->width;
    self->vector_bytes = (size_t)(FIELD_MOST_SIZE + 2 * MARGIN) * size;

    const int panel_width =
        self->width * self->taps % kernels->widest_panel ? self->width : kernels->widest_panel;
    /* An output sums RANK * taps^2 products in the end, where the first product sums `taps`. */
    matrix_init(&self->filters, number, self->taps, self->taps * layer->channels, panel_width,
                FIELD_FAVOUR / (RANK * self->taps));
    self->steps = memory_new(layer->channels, sizeof *self->steps);
    for (int c = 0; c < layer->channels; c++)
        pack_channel(self, c, filters + (size_t)c * layer->kernel * layer->kernel);

    self->row_offsets = memory_new((size_t)layer->side * RANK, sizeof *self->row_offsets);
    self->column_offsets = memory_new(layer->side, sizeof *self->column_offsets);
    for (int i = 0; i < layer->side; i++) {
        self->column_offsets[i] = (MARGIN + i * layer->stride - layer->padding) * size;
        for (int r = 0; r < RANK; r++)
            self->row_offsets[i * RANK + r] = self->column_offsets[i] + r * self->vector_bytes;
    }
    return self;
}

void stem_destroy(struct stem *stem)
{
    if (!stem)
        return;
    matrix_release(&stem->filters);
    free(stem->steps);
    free(stem->row_offsets);
    free(stem->column_offsets);
    free(stem);
}

/* The padded row vectors, the padded column vectors, then a band's folded filters. */
size_t stem_scratch_bytes(const struct stem *stem)
{
    return 2 * RANK * stem->vector_bytes + STEM_BAND * RANK * stem->folded_count * sizeof(float);
}

static void pad_vector(const struct stem *self, const float *vector, char *out)
{
    const size_t size = number_size(self->filters.number), count = self->layer->input_side;
    const size_t rounded = (count + CHANNEL_MULTIPLE - 1) / CHANNEL_MULTIPLE * CHANNEL_MULTIPLE;
    memset(out, 0, MARGIN * size);
    self->kernels->convert(vector, rounded, self->filters.limit, self->filters.number,
                           out + MARGIN * size);
    memset(out + (MARGIN + count) * size, 0, MARGIN * size);
}

/* Makes the folded filters of `rows` rows of the output from `y` on, for one panel of channels. */
static void fold_band(const struct stem *self, const char *vectors, int y, int rows, int channel,
                      float *folded)
{
    const struct matrix *filters = &self->filters;
    struct product product = {.base = vectors,
                              .offsets = self->row_offsets + (size_t)y * RANK,
                              .rows = rows * RANK,
                              .segments = 1,
                              .quads = self->taps * number_size(filters->number) / QUAD,
                              .step = 1.0F / filters->limit,
                              .out_stride = self->folded_count};
    for (size_t item = 0; item < self->folded_count; item += filters->width) {
        matrix_select(filters, channel * self->taps + item, &product);
        product.out = folded + item;
        self->kernels->multiply(&product);
    }
    if (filters->number == NUMBER_WORD)
        self->kernels->convert(folded, product.rows * self->folded_count, 1, NUMBER_WORD, folded);
}

void stem_run(const struct stem *stem, const struct field *field, float *output,
              struct moments moments, struct pool *pool, char *scratch)
{
    const int side = stem->layer->side, channels = stem->layer->channels;
    const int size = number_size(stem->filters.number);
    char *columns = scratch + RANK * stem->vector_bytes;
    char *folded = columns + RANK * stem->vector_bytes;
    for (int r = 0; r < RANK; r++) {
        pad_vector(stem, field->row[r], scratch + r * stem->vector_bytes);
        pad_vector(stem, field->column[r], columns + r * stem->vector_bytes);
    }
    struct product product = {.number = stem->filters.number,
                              .base = columns,
                              .offsets = stem->column_offsets,
                              .rows = side,
                              .segments = RANK,
                              .quads = stem->taps * size / QUAD,
                              .segment_bytes = stem->vector_bytes,
                              .step = 1.0F / stem->filters.limit,
                              .width = stem->width,
                              .out_stride = channels};
    const int kept_rows = pool ? STEM_BAND + 1 : side;
    for (int top = 0; top < side; top += STEM_BAND) {
        const int rows = side - top < STEM_BAND ? side - top : STEM_BAND;
        for (int c = 0; c < channels; c += stem->width) {
            fold_band(stem, scratch, top, rows, c, (float *)folded);
            product.steps = stem->steps + c;
            product.moments = (struct moments){moments.sums + c, moments.squares + c};
            for (int y = 0; y < rows; y++) {
                product.panel = folded + y * RANK * stem->folded_count * size;
                product.out = output + (size_t)((top + y) % kept_rows) * side * channels + c;
                stem->kernels->multiply(&product);
            }
        }
        if (pool) {
            pool->kept_rows = kept_rows;
            stem->kernels->max_pool(pool, top, top + rows);
        }
    }
}
