/*
 * The engine's inner loops. Each is written once, over the vectors of vector.h, and compiled for
 * every instruction set. They keep no state, so any thread may call them.
 *
 * A map is side x side x channels, channels innermost and a multiple of 16. Maps, weights and
 * arrays with an item for each channel are aligned to a cache line.
 */
#pragma once

#include "nn/classifier.h"

/* What a multiplication works on. Four bytes of a row meet four bytes of a column at a time. */
enum number {
    NUMBER_FLOAT,
    NUMBER_WORD, /* int16 */
    NUMBER_BYTE, /* uint8 rows and int8 columns; only where `has_bytes` */
};

enum { QUAD = 4 /* bytes */, TILE_POINTS = 16 /* of Winograd's F(2x2, 3x3) */ };

static inline int number_size(enum number number)
{
    return QUAD >> number;
}

/* Sums over a map, for each channel. Kernels add to them. */
struct moments {
    float *sums, *squares;
};

/* out[row][c] = (row . column c - zero * totals[c]) * step * steps[c], for one panel of columns. */
struct product {
    enum number number;
    /* A row is `segments` runs of `quads` quads, `segment_bytes` apart, at base + offsets[row]. */
    const char *base;
    const int32_t *offsets;
    int rows, segments, quads;
    size_t segment_bytes;
    float step, zero;

    const char *panel; /* [segments * quads][width] quads. What follows it is prefetched. */
    int width;         /* `widest_panel`, or less by halves down to 16 */
    const float *steps, *totals;

    void *out;
    size_t out_stride;
    bool halves;            /* `out` takes 16-bit floats, and not 32-bit ones; only with bytes */
    struct moments moments; /* of the outputs; nullptr for none */
};

/* The stored form of a convolution's input: round(x * gain), inside a border of zeros. */
struct padding {
    enum number number;
    float gain;
    int side, channels;
    int before, padded_side;
};

/* A run of 2x2 tiles of a map, in reading order, and their points in Winograd's domain. */
struct tiles {
    int first, count;
    int across; /* tiles in a row of the map */
    int side, channels;
    size_t point_stride; /* items from one point to the next, in [point][tile][channel] */
};

/* The products of a run of tiles, for `width` channels: floats, or halves that count `unit`s. */
struct tile_products {
    const void *items;
    int width;
    bool halves;
    float unit;
};

/* A byte b stands for (b - zero) * step. */
struct byte_scale {
    float step, zero;
};

/* y = x * scales[c] + shifts[c], then whichever of the rest is given. */
struct affine {
    const float *scales, *shifts;
    const float *means, *sharpness; /* SimAM: y *= sigmoid((y - mean)^2 * sharpness + 0.5) */
    const float *residual;
    bool relu;
};

/*
 * A max pool, 3x3 with stride 2 and padding 1, done before the norm that it follows: a channel
 * that the norm will turn over keeps its least value.
 */
struct pool {
    const float *map; /* row y is at y % kept_rows */
    int side, channels, kept_rows;
    const float *signs; /* the norm's weights; need not be aligned */
    float *out;
};

struct kernels {
    enum classifier_isa isa;
    int widest_panel;
    bool has_bytes;

    void (*multiply)(const struct product *product);
    float (*dot)(const float *a, const float *b, int count);

    /* `count` is a multiple of 16. Times the gain, the values fit `number`. Integers may be
     * written over their source. */
    void (*convert)(const float *values, size_t count, float gain, enum number number, void *out);
    void (*pad)(const float *map, const struct padding *padding, void *out);

    /* From words padded to 2 * across + 2, in a multiple of 32 channels. */
    void (*transform_tiles)(const int16_t *padded, const struct tiles *tiles, int16_t *points);
    /* `count` is a multiple of 64. May work in place. Only where `has_bytes`. */
    struct byte_scale (*narrow)(const int16_t *words, size_t count, uint8_t *bytes);
    void (*restore_tiles)(const struct tile_products *products, const struct tiles *tiles,
                          float *map, struct moments moments);

    void (*measure)(const float *map, int pixels, int channels, struct moments moments);
    /* Returns the greatest value written, or 0. May work in place. */
    float (*apply)(const float *map, int pixels, int channels, const struct affine *affine,
                   float *out);
    /* Writes the outputs centred on the map's rows from `first`, which is even, up to `end`. */
    void (*max_pool)(const struct pool *pool, int first, int end);
    void (*average_pool)(const float *map, int side, int channels, float *out);
};

/* The best kernels that this processor can run, up to `most`. */
const struct kernels *kernels_select(enum classifier_isa most);
