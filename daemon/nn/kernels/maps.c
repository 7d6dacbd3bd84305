/* Passes over a map: conversion, statistics, norm with all that follows it, and pools. */
#include "nn/kernels/vector.h"

void KERNEL(convert)(const float *values, size_t count, float gain, enum number number, void *out)
{
    if (number == NUMBER_FLOAT) {
        memcpy(out, values, count * sizeof *values);
#ifdef KERNELS_AVX512
    } else if (number == NUMBER_BYTE) {
        for (size_t i = 0; i < count; i += LANES)
            _mm_storeu_si128((__m128i *)((uint8_t *)out + i),
                             _mm512_cvtepi32_epi8((bits)nearest(FLOATS(values + i) * gain)));
#endif
    } else {
        for (size_t i = 0; i < count; i += LANES)
            store_as_words((int16_t *)out + i, nearest(FLOATS(values + i) * gain));
    }
}

void KERNEL(pad)(const float *map, const struct padding *padding, void *out)
{
    const size_t pixel = (size_t)padding->channels * number_size(padding->number);
    const size_t line = padding->padded_side * pixel, inside = padding->side * pixel;
    const size_t count = (size_t)padding->side * padding->channels;
    char *bytes = out;
    size_t done = 0, start = padding->before * (line + pixel);
    for (int y = 0; y < padding->side; y++, start += line) {
        memset(bytes + done, 0, start - done);
        KERNEL(convert)(map + y * count, count, padding->gain, padding->number, bytes + start);
        done = start + inside;
    }
    memset(bytes + done, 0, padding->padded_side * line - done);
}

void KERNEL(measure)(const float *map, int pixels, int channels, struct moments moments)
{
    for (int pixel = 0; pixel < pixels; pixel++) {
        for (int c = 0; c < channels; c += LANES, map += LANES) {
            FLOATS(moments.sums + c) += FLOATS(map);
            FLOATS(moments.squares + c) += FLOATS(map) * FLOATS(map);
        }
    }
}

INLINE float apply_steps(const float *map, int pixels, int channels, struct affine affine,
                         bool simam, bool residual, float *out)
{
    const floats least = splat(affine.relu ? 0 : -__builtin_inff());
    floats peak = {};
    for (size_t at = 0; pixels > 0; pixels--) {
        for (int c = 0; c < channels; c += LANES, at += LANES) {
            floats y = FLOATS(map + at) * FLOATS(affine.scales + c) + FLOATS(affine.shifts + c);
            if (simam) {
                floats distance = y - FLOATS(affine.means + c);
                y *= sigmoid(distance * distance * FLOATS(affine.sharpness + c) + 0.5F);
            }
            if (residual)
                y += FLOATS(affine.residual + at);
            peak = greater(peak, y);
            FLOATS(out + at) = greater(least, y);
        }
    }
    return greatest_lane(peak);
}

float KERNEL(apply)(const float *map, int pixels, int channels, const struct affine *affine,
                    float *out)
{
    if (affine->means)
        return apply_steps(map, pixels, channels, *affine, true, affine->residual, out);
    if (affine->residual)
        return apply_steps(map, pixels, channels, *affine, false, true, out);
    return apply_steps(map, pixels, channels, *affine, false, false, out);
}

INLINE floats greatest_of_three(const float *const rows[3], size_t at, ints signs)
{
    floats turned[3];
    for_unrolled (int i = 0; i < 3; i++)
        turned[i] = (floats)((ints)FLOATS(rows[i] + at) ^ signs);
    return greater(greater(turned[0], turned[2]), turned[1]);
}

/* At an edge the middle stands in for the missing neighbour, which leaves the maximum as it is. */
void KERNEL(max_pool)(const struct pool *pool, int first, int end)
{
    const size_t pixel = pool->channels, line = pool->side * pixel;
    for (int y = first; y < end; y += 2) {
        const float *const rows[3] = {pool->map + (y - (y > 0)) % pool->kept_rows * line,
                                      pool->map + y % pool->kept_rows * line,
                                      pool->map +
                                          (y + (y + 1 < pool->side)) % pool->kept_rows * line};
        for (size_t c = 0; c < pixel; c += LANES) {
            float *out = pool->out + (size_t)(y / 2) * ((pool->side + 1) / 2) * pixel + c;
            ints signs;
            memcpy(&signs, pool->signs + c, sizeof signs);
            signs &= INT32_MIN;
            floats edge = greatest_of_three(rows, c, signs);
            for (size_t at = c; at < line; at += 2 * pixel, out += pixel) {
                floats most = greater(edge, greatest_of_three(rows, at, signs));
                edge = greatest_of_three(rows, at + pixel < line ? at + pixel : at, signs);
                FLOATS(out) = (floats)((ints)greater(edge, most) ^ signs);
            }
        }
    }
}

void KERNEL(average_pool)(const float *map, int side, int channels, float *out)
{
    const size_t line = (size_t)side * channels;
    for (int y = 0; y + 1 < side; y += 2) {
        for (int x = 0; x + 1 < side; x += 2) {
            const float *top = map + y * line + (size_t)x * channels, *bottom = top + line;
            for (int c = 0; c < channels; c += LANES, out += LANES)
                FLOATS(out) = 0.25F * (FLOATS(top + c) + FLOATS(top + channels + c) +
                                       FLOATS(bottom + c) + FLOATS(bottom + channels + c));
        }
    }
}
