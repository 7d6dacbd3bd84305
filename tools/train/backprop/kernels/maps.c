/* Passes over a map for norms, SimAM and max pools, and over the weights for optimisers. */
#include "backprop/kernels/operand.h"

#include <math.h>

/* Pixels that are summed in registers before memory is touched, which also bounds the rounding. */
enum { SUMMED_PIXELS = 8, POOL_TAPS = 3 };

INLINE floats where(ints condition, floats values)
{
    return (floats)(condition & (ints)values);
}

INLINE void sum_pixels(float *a, const float *relu, bool masked, const float *b, size_t at,
                       int pixels, size_t channels, struct moments sums)
{
    for (size_t c = 0; c < channels; c += LANES) {
        floats sum = {}, products = {};
        for_unrolled (int pixel = 0; pixel < pixels; pixel++) {
            const size_t item = at + pixel * channels + c;
            floats value = FLOATS(a + item);
            if (masked)
                FLOATS(a + item) = value = where(FLOATS(relu + item) != 0, value);
            sum += value;
            products += value * FLOATS(b + item);
        }
        FLOATS(sums.sums + c) += sum;
        FLOATS(sums.squares + c) += products;
    }
}

INLINE void sum_map(float *a, const float *relu, bool masked, const float *b, int pixels,
                    size_t channels, struct moments sums)
{
    int pixel = 0;
    for (; pixel + SUMMED_PIXELS <= pixels; pixel += SUMMED_PIXELS)
        sum_pixels(a, relu, masked, b, pixel * channels, SUMMED_PIXELS, channels, sums);
    for (; pixel < pixels; pixel++)
        sum_pixels(a, relu, masked, b, pixel * channels, 1, channels, sums);
}

void KERNEL(sum_products)(const float *a, const float *b, int pixels, int channels,
                          struct moments sums)
{
    sum_map((float *)a, nullptr, false, b, pixels, channels, sums);
}

void KERNEL(mask_and_sum)(float *a, const float *relu, const float *b, int pixels, int channels,
                          struct moments sums)
{
    sum_map(a, relu, true, b, pixels, channels, sums);
}

void KERNEL(blend_gradient)(const float *gradient, const float *input, int pixels, int channels,
                            struct blend blend, bool add, float *out)
{
    for (size_t at = 0; pixels > 0; pixels--) {
        for (int c = 0; c < channels; c += LANES, at += LANES) {
            floats value = FLOATS(blend.constant + c) +
                           FLOATS(gradient + at) * FLOATS(blend.of_gradient + c) +
                           FLOATS(input + at) * FLOATS(blend.of_input + c);
            store_or_add(add, out + at, value);
        }
    }
}

/*
 * With e = y - mean and gate = sigmoid(sharpness * e^2 + 0.5), each y acts on the result directly,
 * through its own e, through the mean, and through the variance that sets the sharpness.
 */
void KERNEL(simam_backward)(const float *gradient, const float *input, int pixels, int channels,
                            const struct affine *affine, float *out)
{
    const size_t end = (size_t)pixels * channels;
    for (int c = 0; c < channels; c += LANES) {
        const floats scale = FLOATS(affine->scales + c), mean = FLOATS(affine->means + c);
        const floats offset = FLOATS(affine->shifts + c) - mean;
        const floats sharpness = FLOATS(affine->sharpness + c);
        floats by_mean = {}, by_variance = {};
        for (size_t at = c; at < end; at += channels) {
            floats e = FLOATS(input + at) * scale + offset;
            floats gate = sigmoid(sharpness * e * e + 0.5F);
            floats direct = FLOATS(gradient + at) * gate;
            floats own = direct * (e + mean) * (1 - gate) * 2 * sharpness * e;
            by_mean += own;
            by_variance += own * e;
            FLOATS(out + at) = direct + own;
        }
        by_mean /= (float)pixels;
        by_variance *= 4 * sharpness / (float)(pixels - 1);
        for (size_t at = c; at < end; at += channels)
            FLOATS(out + at) -= by_mean + by_variance * (FLOATS(input + at) * scale + offset);
    }
}

typedef uint8_t lane_bytes __attribute__((vector_size(LANES), may_alias));

/* At an edge the middle stands in for the missing neighbour, both ways. */
INLINE void pool_offsets(int position, int side, ptrdiff_t stride, ptrdiff_t offsets[POOL_TAPS])
{
    offsets[0] = (position > 0 ? position - 1 : position) * stride;
    offsets[1] = position * stride;
    offsets[2] = (position + 1 < side ? position + 1 : position) * stride;
}

void KERNEL(pick)(const float *map, int side, int channels, const float *signs, float *out,
                  uint8_t *picks)
{
    ptrdiff_t rows[POOL_TAPS], columns[POOL_TAPS];
    for (int y = 0; y < side; y += 2) {
        pool_offsets(y, side, (ptrdiff_t)side * channels, rows);
        for (int x = 0; x < side; x += 2) {
            pool_offsets(x, side, channels, columns);
            for (int c = 0; c < channels; c += LANES, out += LANES, picks += LANES) {
                const floats sign = FLOATS(signs + c);
                floats most = FLOATS(map + rows[0] + columns[0] + c) * sign;
                ints picked = {};
                for_unrolled (int tap = 1; tap < POOL_TAPS * POOL_TAPS; tap++) {
                    floats value =
                        FLOATS(map + rows[tap / POOL_TAPS] + columns[tap % POOL_TAPS] + c) * sign;
                    ints better = value > most;
                    picked = (better & tap) | (~better & picked);
                    most = greater(most, value);
                }
                FLOATS(out) = most * sign;
                *(lane_bytes *)picks = __builtin_convertvector(picked, lane_bytes);
            }
        }
    }
}

void KERNEL(unpick)(const float *gradient, const uint8_t *picks, int side, int channels, float *map)
{
    ptrdiff_t rows[POOL_TAPS], columns[POOL_TAPS];
    for (int y = 0; y < side; y += 2) {
        pool_offsets(y, side, (ptrdiff_t)side * channels, rows);
        for (int x = 0; x < side; x += 2) {
            pool_offsets(x, side, channels, columns);
            for (int c = 0; c < channels; c += LANES, gradient += LANES, picks += LANES) {
                const ints picked = __builtin_convertvector(*(const lane_bytes *)picks, ints);
                const floats value = FLOATS(gradient);
                for_unrolled (int tap = 0; tap < POOL_TAPS * POOL_TAPS; tap++)
                    FLOATS(map + rows[tap / POOL_TAPS] + columns[tap % POOL_TAPS] + c) +=
                        where(picked == tap, value);
            }
        }
    }
}

void KERNEL(add_scaled)(float *sum, const float *values, float scale, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        sum[i] += scale * values[i];
}

/* The moments of a dead unit decay for ever, and many processors crawl on subnormal numbers. */
INLINE float without_dust(float value)
{
    return fabsf(value) < 1e-30F ? 0 : value;
}

void KERNEL(descend)(const struct update *update, const float *gradient, size_t count, float *first,
                     float *second, float *weights)
{
    const struct update u = *update;
    if (!second) {
#pragma omp simd
        for (size_t i = 0; i < count; i++) {
            first[i] =
                without_dust(u.first_decay * first[i] + u.scale * gradient[i] + u.l2 * weights[i]);
            weights[i] -= u.rate * first[i];
        }
        return;
    }
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        float slope = u.scale * gradient[i] + u.l2 * weights[i];
        float mean = without_dust(slope + u.first_decay * (first[i] - slope));
        float square =
            without_dust(u.second_decay * second[i] + (1 - u.second_decay) * slope * slope);
        first[i] = mean;
        second[i] = square;
        weights[i] =
            u.keep * weights[i] - u.rate * mean / (sqrtf(square) * u.second_gain + u.epsilon);
    }
}
