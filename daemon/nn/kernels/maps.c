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
    floats peak = {0};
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

INLINE floats greatest_of_three(const float *middle, ptrdiff_t before, ptrdiff_t after,
                                floats scale)
{
    return greater(greater(FLOATS(middle - before) * scale, FLOATS(middle + after) * scale),
                   FLOATS(middle) * scale);
}

/* At an edge the middle stands in for the missing neighbour, which leaves the maximum as it is. */
float KERNEL(max_pool)(const float *map, int side, int channels, const struct affine *affine,
                       float *out)
{
    const float *const scales = affine->scales, *const shifts = affine->shifts;
    const ptrdiff_t line = (ptrdiff_t)side * channels;
    floats peak = {0};
    for (int y = 0; y < side; y += 2) {
        const ptrdiff_t up = y > 0 ? line : 0, down = y + 1 < side ? line : 0;
        for (int x = 0; x < side; x += 2) {
            const ptrdiff_t left = x > 0 ? channels : 0, right = x + 1 < side ? channels : 0;
            const float *in = map + y * line + (ptrdiff_t)x * channels;
            for (int c = 0; c < channels; c += LANES, out += LANES) {
                floats scale = FLOATS(scales + c);
                floats most = greater(greater(greatest_of_three(in + c - up, left, right, scale),
                                              greatest_of_three(in + c + down, left, right, scale)),
                                      greatest_of_three(in + c, left, right, scale));
                most = greater(splat(0), most + FLOATS(shifts + c));
                peak = greater(peak, most);
                FLOATS(out) = most;
            }
        }
    }
    return greatest_lane(peak);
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
