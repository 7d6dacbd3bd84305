/*
 * Winograd's F(4x4, 3x3) along one line (Lavin and Gray, 2016): outputs = A'[(G taps) * (B' in)].
 * It interpolates at 0, +-NEAR, +-FAR and infinity. Points near 1/sqrt(2) and sqrt(2) magnify
 * rounding far less than the usual 1 and 2, which is what lets the planes be bfloat16.
 */
#pragma once

#include "backprop/kernels/operand.h"

enum { TAPS = 3, SPAN = TILE_SIDE + TAPS - 1 };

constexpr float NEAR = 0.625F;
constexpr float FAR = 1.5F;
constexpr float NEAR2 = (NEAR * NEAR);
constexpr float FAR2 = (FAR * FAR);

/* One over the product of each point's distances from the others. */
constexpr float ZERO_GAIN = (1 / (NEAR2 * FAR2));
constexpr float NEAR_GAIN = (1 / (2 * NEAR2 * (NEAR2 - FAR2)));
constexpr float FAR_GAIN = (1 / (2 * FAR2 * (FAR2 - NEAR2)));

/* Each reads its line with a stride of `in_step` vectors, and writes a contiguous one. */

/* B' */
INLINE void spread_input(const floats *in, int in_step, floats out[SPAN])
{
    floats d0 = in[0], d1 = in[in_step], d2 = in[2 * in_step], d3 = in[3 * in_step];
    floats d4 = in[4 * in_step], d5 = in[5 * in_step];
    floats near_even = d4 - FAR2 * d2, near_odd = d3 - FAR2 * d1;
    floats far_even = d4 - NEAR2 * d2, far_odd = d3 - NEAR2 * d1;
    out[0] = d4 + NEAR2 * FAR2 * d0 - (NEAR2 + FAR2) * d2;
    out[1] = near_even + NEAR * near_odd;
    out[2] = near_even - NEAR * near_odd;
    out[3] = far_even + FAR * far_odd;
    out[4] = far_even - FAR * far_odd;
    out[5] = d5 + NEAR2 * FAR2 * d1 - (NEAR2 + FAR2) * d3;
}

/* A' */
INLINE void gather_output(const floats *in, size_t in_step, floats out[TILE_SIDE])
{
    floats near_sum = in[in_step] + in[2 * in_step], near_gap = in[in_step] - in[2 * in_step];
    floats far_sum = in[3 * in_step] + in[4 * in_step], far_gap = in[3 * in_step] - in[4 * in_step];
    out[0] = in[0] + near_sum + far_sum;
    out[1] = NEAR * near_gap + FAR * far_gap;
    out[2] = NEAR2 * near_sum + FAR2 * far_sum;
    out[3] = in[5 * in_step] + NEAR2 * NEAR * near_gap + FAR2 * FAR * far_gap;
}

/* A */
INLINE void spread_output(const floats *in, int in_step, floats out[SPAN])
{
    floats near_even = in[0] + NEAR2 * in[2 * in_step], far_even = in[0] + FAR2 * in[2 * in_step];
    floats near_odd = in[in_step] + NEAR2 * in[3 * in_step];
    floats far_odd = in[in_step] + FAR2 * in[3 * in_step];
    out[0] = in[0];
    out[1] = near_even + NEAR * near_odd;
    out[2] = near_even - NEAR * near_odd;
    out[3] = far_even + FAR * far_odd;
    out[4] = far_even - FAR * far_odd;
    out[5] = in[3 * in_step];
}

/* G */
INLINE void spread_taps(const floats *in, int in_step, floats out[SPAN])
{
    floats near_even = NEAR_GAIN * in[0] + NEAR_GAIN * NEAR2 * in[2 * in_step];
    floats far_even = FAR_GAIN * in[0] + FAR_GAIN * FAR2 * in[2 * in_step];
    out[0] = ZERO_GAIN * in[0];
    out[1] = near_even + NEAR_GAIN * NEAR * in[in_step];
    out[2] = near_even - NEAR_GAIN * NEAR * in[in_step];
    out[3] = far_even + FAR_GAIN * FAR * in[in_step];
    out[4] = far_even - FAR_GAIN * FAR * in[in_step];
    out[5] = in[2 * in_step];
}

/* G' */
INLINE void gather_taps(const floats *in, size_t in_step, floats out[TAPS])
{
    floats near_sum = in[in_step] + in[2 * in_step], near_gap = in[in_step] - in[2 * in_step];
    floats far_sum = in[3 * in_step] + in[4 * in_step], far_gap = in[3 * in_step] - in[4 * in_step];
    out[0] = ZERO_GAIN * in[0] + NEAR_GAIN * near_sum + FAR_GAIN * far_sum;
    out[1] = NEAR_GAIN * NEAR * near_gap + FAR_GAIN * FAR * far_gap;
    out[2] = in[5 * in_step] + NEAR_GAIN * NEAR2 * near_sum + FAR_GAIN * FAR2 * far_sum;
}
