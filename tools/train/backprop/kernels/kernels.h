/*
 * The trainer's inner loops, written over the classifier's vectors and compiled for the same
 * instruction sets. They keep no state, so any thread may call them.
 *
 * A map is side x side x channels, channels innermost, aligned to a cache line. An operand is a
 * matrix on its way into a product: float32, or bfloat16 where `half` is set. A word is four bytes
 * of it along the product's depth, so one float32 or two bfloat16.
 */
#pragma once

#include "nn/architecture.h"
#include "nn/kernels/kernels.h"

enum {
    GROUP = CHANNEL_MULTIPLE, /* columns that stay together in a packed operand */
    TILE_SIDE = 4,            /* Winograd's F(4x4, 3x3) makes a tile of outputs... */
    PLANES = 36,              /* ...from this many multiplications, in place of 144 */
};

/* Word `d` of column `c` is at d * step + c / GROUP * group + c % GROUP. */
struct layout {
    size_t step, group;
};

/* out[r][c] = sum over d of left[r * left_row + d * left_step] * right[d][c], all in words. */
struct multiplication {
    bool half;
    bool add;                 /* to what `out` holds */
    int rows, columns, depth; /* `columns` is a multiple of GROUP */
    const float *left;
    size_t left_row, left_step;
    const float *right;
    struct layout layout; /* of `right` */
    float *out;
    size_t out_row;
};

/* Consecutive tiles, or output pixels, of a batch of maps: one row of an operand each. */
struct run {
    bool half;
    int first, count;
    size_t plane; /* words from one of Winograd's planes to the next */
};

/*
 * A convolution's filters as the right side of its products. Forward, the depth is input channels
 * and the columns are output channels; backward and in a gradient it is the other way round. The
 * taps of a direct convolution multiply the input channels; Winograd's are turned into planes.
 */
struct filters {
    const struct layer *layer;
    bool half, winograd, backward;
    size_t plane;
    struct layout layout;
};

/* For each channel, a gradient g becomes g * of_gradient + x * of_input + constant. */
struct blend {
    const float *of_gradient, *of_input, *constant;
};

extern const float blend_zeros[MAX_CHANNELS];

/* One update of some weights. The gradient is first scaled, and given `l2` of the weight. */
struct update {
    float scale, l2;
    float keep; /* of each weight, for decoupled decay */
    float rate;
    float first_decay, second_decay, second_gain, epsilon; /* SGD uses the first as momentum */
};

struct backprop_kernels {
    void (*multiply_operands)(const struct multiplication *product);
    /* Repacks `rows` rows of an operand so that the rows become the depth. */
    void (*stack_rows)(bool half, const float *operand, int rows, int columns, float *out,
                       struct layout layout);

    void (*pack_filters)(const struct filters *filters, const float *weights, float *packed);
    void (*add_filter_gradient)(const struct filters *filters, const float *packed,
                                float *gradient);

    /* Winograd's transforms: of each tile with its border, of planes back to tiles, and the
     * adjoint of that. */
    void (*spread_inputs)(const float *maps, int side, int channels, struct run run, float *planes);
    void (*gather_outputs)(const float *planes, int side, int channels, struct run run, bool add,
                           float *maps);
    void (*spread_outputs)(const float *maps, int side, int channels, struct run run,
                           float *planes);

    /* The inputs under each output pixel as one row, and the adjoint of that. */
    void (*cut_patches)(const struct layer *layer, const float *maps, struct run run, float *rows);
    void (*add_patches)(const struct layer *layer, const float *rows, struct run run, float *maps);
    void (*make_operand)(bool half, const float *values, size_t count, float *operand);

    /* Adds each channel's sum of `a` and of a * b. The second first zeroes `a` where `relu` is 0.
     */
    void (*sum_products)(const float *a, const float *b, int pixels, int channels,
                         struct moments sums);
    void (*mask_and_sum)(float *a, const float *relu, const float *b, int pixels, int channels,
                         struct moments sums);
    void (*blend_gradient)(const float *gradient, const float *input, int pixels, int channels,
                           struct blend blend, bool add, float *out);
    /* From the gradient after SimAM to the one before it. */
    void (*simam_backward)(const float *gradient, const float *input, int pixels, int channels,
                           const struct affine *affine, float *out);

    /* The max pool of map * signs, without the signs, and which of the nine taps each came from. */
    void (*pick)(const float *map, int side, int channels, const float *signs, float *out,
                 uint8_t *picks);
    /* Adds each pooled gradient to the place that was picked. */
    void (*unpick)(const float *gradient, const uint8_t *picks, int side, int channels, float *map);

    /* Any alignment and count. */
    void (*add_scaled)(float *sum, const float *values, float scale, size_t count);
    /* `count` is a multiple of GROUP. `second` is nullptr for SGD. */
    void (*descend)(const struct update *update, const float *gradient, size_t count, float *first,
                    float *second, float *weights);
};

/* What one learner computes with. */
struct engine {
    const struct kernels *inference;
    const struct backprop_kernels *kernels;
    bool half; /* products take bfloat16 */
};

/* The best that the processor has, up to `most`. */
struct engine engine_select(enum classifier_isa most, bool exact);
