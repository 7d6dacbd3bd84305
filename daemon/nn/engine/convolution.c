#include "nn/engine/convolution.h"

#include "base/memory.h"
#include "nn/engine/matrix.h"

#include <math.h>
#include <stdlib.h>

enum {
    CACHE_LINE = 64,
    MAP_FAVOUR = 3,  /* small, as pooling averages a map's roundings away, but not a filter's */
    TILE_GROWTH = 4, /* a point is the sum of four inputs */
    LEAST_TILES = 4, /* fewer would leave most of the kernel's rows empty */
    MOST_TILES = 64, /* in a block, so that its points stay in the second-level cache */
};

struct convolution {
    const struct kernels *kernels;
    const struct layer *layer;
    struct matrix weights;
    struct padding padding;
    int32_t *offsets; /* of each row of a product */
    /* Winograd's method only: */
    int across;                         /* tiles in a row of the map */
    int block;                          /* tiles that are worked on together */
    size_t input_stride, output_stride; /* items from one point to the next */
    size_t words_at, products_at;       /* in the scratch space, after the padded input */
    /* Products of bytes are kept as 16-bit floats, which halves the time to read them back. */
    bool halves;
    size_t product_size;
    float unit; /* of a product, in the input's steps, such that no half overflows */
    size_t scratch_bytes;
};

static size_t whole_lines(size_t bytes)
{
    return (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

static void plan_padding(struct convolution *self, enum number number, int padded_side)
{
    const struct layer *layer = self->layer;
    self->padding = (struct padding){.number = number,
                                     .side = layer->input_side,
                                     .channels = layer->input_channels,
                                     .before = layer->padding,
                                     .padded_side = padded_side};
    self->scratch_bytes = whole_lines((size_t)padded_side * padded_side * layer->input_channels *
                                      number_size(number));
}

/* ---- Directly: a row is the patch of the padded input under the filter ---- */

static void prepare_direct(struct convolution *self, const float *filters, enum number number)
{
    const struct layer *layer = self->layer;
    const int inputs = layer->input_channels, taps = layer->kernel * layer->kernel;
    matrix_init(&self->weights, number, taps * inputs, layer->channels,
                matrix_panel_width(self->kernels, layer->channels), MAP_FAVOUR);
    float *column = memory_new(self->weights.depth, sizeof *column);
    for (int c = 0; c < layer->channels; c++) {
        for (int input = 0; input < inputs; input++)
            for (int tap = 0; tap < taps; tap++)
                column[tap * inputs + input] = *filters++;
        matrix_set_column(&self->weights, c, column);
    }
    free(column);

    const int padded_side = layer->input_side + 2 * layer->padding;
    const int pixel_bytes = inputs * number_size(number);
    plan_padding(self, number, padded_side);
    self->offsets = memory_new((size_t)layer->side * layer->side, sizeof *self->offsets);
    for (int y = 0; y < layer->side; y++)
        for (int x = 0; x < layer->side; x++)
            self->offsets[y * layer->side + x] =
                (y * padded_side + x) * layer->stride * pixel_bytes;
}

static struct moments moments_from(struct moments moments, int channel)
{
    return (struct moments){moments.sums + channel, moments.squares + channel};
}

static void run_direct(const struct convolution *self, float step, float *output,
                       struct moments moments, const char *padded)
{
    const struct layer *layer = self->layer;
    const size_t pixel_bytes = (size_t)layer->input_channels * number_size(self->weights.number);
    struct product product = {.base = padded,
                              .offsets = self->offsets,
                              .rows = layer->side * layer->side,
                              .segments = layer->kernel,
                              .quads = (int)(layer->kernel * pixel_bytes / QUAD),
                              .segment_bytes = self->padding.padded_side * pixel_bytes,
                              .step = step,
                              .out_stride = layer->channels};
    for (int c = 0; c < layer->channels; c += self->weights.width) {
        matrix_select(&self->weights, c, &product);
        product.out = output + c;
        product.moments = moments_from(moments, c);
        self->kernels->multiply(&product);
    }
}

/* ---- Winograd's method: a product for each of a tile's 16 points, a row for each tile ---- */

static bool suits_winograd(const struct layer *layer, enum number number)
{
    const int across = (layer->side + 1) / 2, multiple = CACHE_LINE / number_size(number);
    return number != NUMBER_FLOAT && layer->kernel == 3 && layer->stride == 1 &&
           layer->input_channels % multiple == 0 && across * across >= LEAST_TILES;
}

static void transform_taps(float a, float b, float c, float *out, size_t stride)
{
    out[0] = a;
    out[stride] = (a + b + c) / 2;
    out[2 * stride] = (a - b + c) / 2;
    out[3 * stride] = c;
}

static void transform_filter(const float *filter, float *points, size_t stride)
{
    float half[3][4];
    for (int i = 0; i < 3; i++, filter += 3)
        transform_taps(filter[0], filter[1], filter[2], half[i], 1);
    for (int j = 0; j < 4; j++)
        transform_taps(half[0][j], half[1][j], half[2][j], points + j * stride, 4 * stride);
}

/* Columns stand in the order in which they are used: panel, point, channel. */
static void pack_winograd(struct convolution *self, const float *filters, enum number number)
{
    const int inputs = self->layer->input_channels, channels = self->layer->channels;
    const int width = matrix_panel_width(self->kernels, channels);
    matrix_init(&self->weights, number, inputs, TILE_POINTS * channels, width,
                MAP_FAVOUR * TILE_GROWTH);
    float *points = memory_new((size_t)TILE_POINTS * inputs, sizeof *points);
    for (int c = 0; c < channels; c++) {
        for (int input = 0; input < inputs; input++, filters += 9)
            transform_filter(filters, points + input, inputs);
        for (int point = 0; point < TILE_POINTS; point++)
            matrix_set_column(&self->weights, (c / width * TILE_POINTS + point) * width + c % width,
                              points + (size_t)point * inputs);
    }
    free(points);
}

/* A point is at most 2^15 steps, and a half holds twice that. */
static float unit_of_halves(const struct matrix *weights)
{
    float greatest = 1e-20F; /* in case every filter is zero */
    for (int column = 0; column < weights->columns; column++)
        greatest = fmaxf(greatest, weights->steps[column]);
    return greatest * INT8_MAX * (float)weights->depth;
}

static void prepare_winograd(struct convolution *self, const float *filters, enum number number)
{
    const int inputs = self->layer->input_channels;
    pack_winograd(self, filters, number);
    self->across = (self->layer->side + 1) / 2;
    const int tiles = self->across * self->across;
    const int blocks = (tiles + MOST_TILES - 1) / MOST_TILES;
    self->block = (tiles + blocks - 1) / blocks;
    self->offsets = memory_new(self->block, sizeof *self->offsets);
    for (int tile = 0; tile < self->block; tile++)
        self->offsets[tile] = tile * inputs * number_size(number);

    self->halves = number == NUMBER_BYTE;
    self->product_size = self->halves ? sizeof(uint16_t) : sizeof(float);
    self->unit = self->halves ? unit_of_halves(&self->weights) : 1;

    /* A line between points keeps all 16 from falling in one set of the cache. */
    self->input_stride = (size_t)self->block * inputs + CACHE_LINE / sizeof(int16_t);
    self->output_stride =
        (size_t)self->block * self->weights.width + CACHE_LINE / self->product_size;
    plan_padding(self, NUMBER_WORD, 2 * self->across + 2);
    self->words_at = self->scratch_bytes;
    self->products_at = self->words_at + TILE_POINTS * self->input_stride * sizeof(int16_t);
    self->scratch_bytes =
        self->products_at + TILE_POINTS * self->output_stride * self->product_size;
}

static void run_tiles(const struct convolution *self, struct tiles tiles, float step, float *output,
                      struct moments moments, char *scratch)
{
    const struct kernels *kernels = self->kernels;
    const struct matrix *weights = &self->weights;
    int16_t *points = (int16_t *)(scratch + self->words_at);
    char *items = scratch + self->products_at;
    const struct tile_products products = {items, weights->width, self->halves, step * self->unit};

    tiles.channels = weights->depth;
    tiles.point_stride = self->input_stride;
    kernels->transform_tiles((const int16_t *)scratch, &tiles, points);
    struct byte_scale scales[TILE_POINTS];
    for (int point = 0; point < TILE_POINTS; point++) {
        int16_t *words = points + point * self->input_stride;
        scales[point] = (struct byte_scale){.step = step};
        if (weights->number == NUMBER_BYTE) {
            scales[point] =
                kernels->narrow(words, (size_t)tiles.count * weights->depth, (uint8_t *)words);
            scales[point].step /= self->unit;
        }
    }

    tiles.channels = self->layer->channels;
    tiles.point_stride = self->output_stride;
    struct product product = {.offsets = self->offsets,
                              .rows = tiles.count,
                              .segments = 1,
                              .quads = weights->depth * number_size(weights->number) / QUAD,
                              .out_stride = weights->width,
                              .halves = self->halves};
    for (int c = 0; c < tiles.channels; c += weights->width) {
        for (int point = 0; point < TILE_POINTS; point++) {
            matrix_select(weights, c * TILE_POINTS + point * weights->width, &product);
            product.base = (const char *)(points + point * self->input_stride);
            product.step = scales[point].step;
            product.zero = scales[point].zero;
            product.out = items + point * self->output_stride * self->product_size;
            kernels->multiply(&product);
        }
        kernels->restore_tiles(&products, &tiles, output + c, moments_from(moments, c));
    }
}

static void run_winograd(const struct convolution *self, float step, float *output,
                         struct moments moments, char *scratch)
{
    const int count = self->across * self->across;
    for (int first = 0; first < count; first += self->block) {
        struct tiles tiles = {.first = first,
                              .count = smaller(self->block, count - first),
                              .across = self->across,
                              .side = self->layer->side};
        run_tiles(self, tiles, step, output, moments, scratch);
    }
}

/* ---- Either ---- */

struct convolution *convolution_create(const struct kernels *kernels, const struct layer *layer,
                                       const float *filters, enum number number)
{
    struct convolution *self = memory_new(1, sizeof *self);
    self->kernels = kernels;
    self->layer = layer;
    if (suits_winograd(layer, number))
        prepare_winograd(self, filters, number);
    else
        prepare_direct(self, filters, number);
    return self;
}

void convolution_destroy(struct convolution *convolution)
{
    if (!convolution)
        return;
    matrix_release(&convolution->weights);
    free(convolution->offsets);
    free(convolution);
}

size_t convolution_scratch_bytes(const struct convolution *convolution)
{
    return convolution->scratch_bytes;
}

/* The integer that the input's peak becomes. */
static int input_limit(const struct convolution *self)
{
    if (!self->across)
        return self->weights.limit;
    return (self->weights.number == NUMBER_BYTE ? INT16_MAX : self->weights.limit) / TILE_GROWTH;
}

void convolution_run(const struct convolution *convolution, const float *input, float peak,
                     float *output, struct moments moments, char *scratch)
{
    const float least_peak = 1e-20F; /* keeps the gain finite for a map that ReLU has emptied */
    const float step = (peak < least_peak ? least_peak : peak) / (float)input_limit(convolution);
    struct padding padding = convolution->padding;
    padding.gain = 1 / step;
    convolution->kernels->pad(input, &padding, scratch);
    if (convolution->across)
        run_winograd(convolution, step, output, moments, scratch);
    else
        run_direct(convolution, step, output, moments, scratch);
}
