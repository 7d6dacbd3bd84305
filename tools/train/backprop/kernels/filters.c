/* Between filters in PyTorch's order and the right side of a product. */
#include "backprop/kernels/winograd.h"

enum { MOST_TAPS = TAPS * TAPS };

INLINE floats load_strided(const float *first, size_t stride)
{
#define FOUR(lane)                                                                      \
    first[(lane) * stride], first[((lane) + 1) * stride], first[((lane) + 2) * stride], \
        first[((lane) + 3) * stride]
#if defined(KERNELS_AVX512)
    return (floats){FOUR(0), FOUR(4), FOUR(8), FOUR(12)};
#elif defined(KERNELS_AVX2)
    return (floats){FOUR(0), FOUR(4)};
#else
    return (floats){FOUR(0)};
#endif
}

/* Stores an even item of depth and the one after it. */
INLINE void store_two(const struct filters *filters, float *packed, size_t depth, size_t column,
                      floats even, floats odd)
{
    if (IS_HALF(filters->half)) {
        FLOATS(packed + locate(filters->layout, depth / 2, column)) =
            pair_up(to_halves(even), to_halves(odd));
    } else {
        FLOATS(packed + locate(filters->layout, depth, column)) = even;
        FLOATS(packed + locate(filters->layout, depth + 1, column)) = odd;
    }
}

/* Two items of depth by one vector of columns. */
struct strip {
    size_t depth, column;
    size_t offset, depth_stride, column_stride; /* in the weights */
};

/* Backward is the same convolution with the channels swapped and the taps turned half round. */
INLINE void pack_planes(const struct filters *filters, const float *weights, struct strip strip,
                        float *packed)
{
    floats rows[2][TAPS][SPAN];
    for (int d = 0; d < 2; d++) {
        const float *first = weights + strip.offset + d * strip.depth_stride;
        for (int i = 0; i < TAPS; i++) {
            floats taps[TAPS];
            for_unrolled (int j = 0; j < TAPS; j++) {
                int tap = filters->backward ? MOST_TAPS - 1 - (i * TAPS + j) : i * TAPS + j;
                taps[j] = load_strided(first + tap, strip.column_stride);
            }
            spread_taps(taps, 1, rows[d][i]);
        }
    }
    for (int j = 0; j < SPAN; j++) {
        floats even[SPAN], odd[SPAN];
        spread_taps((floats *)rows[0] + j, SPAN, even);
        spread_taps((floats *)rows[1] + j, SPAN, odd);
        for_unrolled (int i = 0; i < SPAN; i++, packed += filters->plane)
            store_two(filters, packed, strip.depth, strip.column, even[i], odd[i]);
    }
}

INLINE void pack_taps(const struct filters *filters, const float *weights, struct strip strip,
                      float *packed)
{
    const struct layer *layer = filters->layer;
    for (int tap = 0; tap < layer->kernel * layer->kernel; tap++) {
        const float *first = weights + strip.offset + tap;
        const size_t shift = (size_t)tap * layer->input_channels;
        store_two(filters, packed, strip.depth + (filters->backward ? 0 : shift),
                  strip.column + (filters->backward ? shift : 0),
                  load_strided(first, strip.column_stride),
                  load_strided(first + strip.depth_stride, strip.column_stride));
    }
}

/* Two rows of a block, which are too short for the processor to fetch ahead by itself. */
INLINE void fetch_rows(const float *first, size_t length, size_t stride)
{
    for (size_t i = 0; i < length; i += GROUP) {
        __builtin_prefetch(first + i);
        __builtin_prefetch(first + i + stride);
    }
}

/* Square blocks of channels keep the reads within a few streams, whichever way the vectors run. */
void KERNEL(pack_filters)(const struct filters *filters, const float *weights, float *packed)
{
    const struct filters own = *filters;
    const size_t inputs = own.layer->input_channels, outputs = own.layer->channels;
    const size_t taps = (size_t)own.layer->kernel * own.layer->kernel;
    struct strip strip = {.depth_stride = own.backward ? inputs * taps : taps,
                          .column_stride = own.backward ? taps : inputs * taps};
    for (size_t output = 0; output < outputs; output += GROUP) {
        for (size_t input = 0; input < inputs; input += GROUP) {
            for (size_t part = 0; part < GROUP / 2 * GROUP / LANES; part++) {
                strip.depth = (own.backward ? output : input) + part % (GROUP / 2) * 2;
                strip.column = (own.backward ? input : output) + part / (GROUP / 2) * LANES;
                strip.offset =
                    strip.depth * strip.depth_stride + strip.column * strip.column_stride;
                const size_t row = output + part % (GROUP / 2) * 2;
                fetch_rows(weights + (row * inputs + input + GROUP) * taps, GROUP * taps,
                           inputs * taps);
                if (own.winograd)
                    pack_planes(&own, weights, strip, packed);
                else
                    pack_taps(&own, weights, strip, packed);
            }
        }
    }
}

INLINE void gather_planes(const floats *planes, size_t plane, floats taps[MOST_TAPS])
{
    floats columns[SPAN][TAPS];
    for_unrolled (int j = 0; j < SPAN; j++)
        gather_taps(planes + j * SPAN * plane, plane, columns[j]);
    for_unrolled (int i = 0; i < TAPS; i++) {
        floats row[TAPS];
        gather_taps((floats *)columns + i, TAPS, row);
        for_unrolled (int j = 0; j < TAPS; j++)
            taps[MOST_TAPS - 1 - (i * TAPS + j)] = row[j];
    }
}

INLINE void add_gradient(struct filters filters, int taps, const float *packed, float *gradient)
{
    const int inputs = filters.layer->input_channels, outputs = filters.layer->channels;
    for (int output = 0; output < outputs; output++) {
        for (int input = 0; input < inputs; input += LANES) {
            const float *first = packed + locate(filters.layout, output, input);
            floats sums[MOST_TAPS];
            if (taps == MOST_TAPS && filters.winograd)
                gather_planes((const floats *)first, filters.plane / LANES, sums);
            else
                for (int tap = 0; tap < taps; tap++)
                    sums[tap] = FLOATS(first + locate(filters.layout, 0, (size_t)tap * inputs));
            /* From [tap][lane] to [lane][tap], a vector of the result at a time. */
            for_unrolled (int v = 0; v < taps; v++, gradient += LANES) {
                alignas(floats) float turned[LANES];
                for_unrolled (int lane = 0; lane < LANES; lane++)
                    turned[lane] = sums[(v * LANES + lane) % taps][(v * LANES + lane) / taps];
                FLOATS(gradient) += FLOATS(turned);
            }
        }
    }
}

void KERNEL(add_filter_gradient)(const struct filters *filters, const float *packed,
                                 float *gradient)
{
    if (filters->layer->kernel == 1)
        add_gradient(*filters, 1, packed, gradient);
    else
        add_gradient(*filters, MOST_TAPS, packed, gradient);
}
