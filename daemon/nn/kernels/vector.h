/*
 * Vectors of the instruction set that the including file is compiled for, and the few operations
 * that C's operators cannot say. For the kernels alone.
 */
#pragma once

#include "nn/kernels/kernels.h"

#include <string.h>

#if defined(KERNELS_AVX512)
#define KERNEL(name) name##_avx512
#define KERNELS_ISA CLASSIFIER_ISA_AVX512
#define X86(operation) _mm512_##operation
enum { LANES = 16, MOST_VECTORS = 4 };
#elif defined(KERNELS_AVX2)
#define KERNEL(name) name##_avx2
#define KERNELS_ISA CLASSIFIER_ISA_AVX2
#define X86(operation) _mm256_##operation
enum { LANES = 8, MOST_VECTORS = 2 };
#else
#define KERNEL(name) name##_portable
#define KERNELS_ISA CLASSIFIER_ISA_PORTABLE
#ifdef __x86_64__
#define X86(operation) _mm_##operation
#endif
enum { LANES = 4, MOST_VECTORS = 2 };
#endif

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "The kernels are written for x86-64 and aarch64."
#endif

#define INLINE static inline __attribute__((always_inline))
#define for_unrolled _Pragma("GCC unroll 16") for

typedef float floats __attribute__((vector_size(LANES * QUAD), may_alias));
typedef int32_t ints __attribute__((vector_size(LANES * QUAD), may_alias));
/* Unsigned, so that the meaningless words of a network that has overflowed may wrap. */
typedef uint16_t words __attribute__((vector_size(LANES * QUAD), may_alias));
typedef long long bits __attribute__((vector_size(LANES * QUAD), may_alias));

/* The aligned vector at an address, to read or to assign. */
#define FLOATS(address) (*(floats *)(address))
#define WORDS(address) (*(words *)(address))

INLINE floats splat(float value)
{
    return value - (floats){};
}

/* A NaN in `b` comes through, so a ReLU takes its data there. */
INLINE floats greater(floats a, floats b)
{
#ifdef X86
    return X86(max_ps)(a, b);
#else
    return vmaxq_f32(a, b);
#endif
}

INLINE ints nearest(floats values)
{
#ifdef X86
    return (ints)X86(cvtps_epi32)(values);
#else
    return vcvtnq_s32_f32(values);
#endif
}

INLINE void store_as_words(int16_t *out, ints values)
{
#if defined(KERNELS_AVX512)
    _mm256_storeu_si256((__m256i *)out, _mm512_cvtepi32_epi16((bits)values));
#elif defined(KERNELS_AVX2)
    _mm_storeu_si128((__m128i *)out, _mm_packs_epi32(_mm256_castsi256_si128((bits)values),
                                                     _mm256_extracti128_si256((bits)values, 1)));
#elif defined(X86)
    _mm_storel_epi64((__m128i *)out, _mm_packs_epi32((bits)values, (bits)values));
#else
    vst1_s16(out, vqmovn_s32(values));
#endif
}

/* Item `at` of an array of floats or, where the kernels have bytes, of 16-bit floats. */
INLINE floats load_item(const void *items, size_t at, [[maybe_unused]] bool halves)
{
#ifdef KERNELS_AVX512
    if (halves)
        return _mm512_cvtph_ps(*(const __m256i *)((const uint16_t *)items + at));
#endif
    return FLOATS((const float *)items + at);
}

INLINE void store_item(void *items, size_t at, [[maybe_unused]] bool halves, floats values)
{
#ifdef KERNELS_AVX512
    if (halves) {
        *(__m256i *)((uint16_t *)items + at) = _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
        return;
    }
#endif
    FLOATS((float *)items + at) = values;
}

/*
 * Adds to each lane of `sum` the dot product of that lane's quads in `row` and `column`. For words
 * and bytes its bits are integers. Given casts and intrinsics, GCC 16 spills the sums at each step.
 */
INLINE floats add_products(enum number number, floats sum, ints row, ints column)
{
    if (number == NUMBER_FLOAT)
        return sum + (floats)row * (floats)column;
#if defined(KERNELS_AVX512)
    if (number == NUMBER_BYTE) /* NOLINT(bugprone-branch-clone): it cannot read assembly */
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(column));
    else
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(column));
#elif defined(KERNELS_AVX2)
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16((bits)row, (bits)column)));
#elif defined(X86)
    __asm__("paddd %1, %0" : "+x"(sum) : "x"(_mm_madd_epi16((bits)row, (bits)column)));
#else
    int16x8_t a = (int16x8_t)row, b = (int16x8_t)column;
    sum = (floats)((ints)sum +
                   vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
#endif
    return sum;
}

/* Does nothing, but parts a loop's sums from their later uses, for the same reason. */
INLINE floats settle(floats sum)
{
#ifdef X86
    __asm__ volatile("" : "+v"(sum));
#endif
    return sum;
}

INLINE float greatest_lane(floats values)
{
    float most = values[0];
    for (int lane = 1; lane < LANES; lane++)
        most = values[lane] > most ? values[lane] : most;
    return most;
}

/* For x >= 0, to float precision: e^-x is 2^whole times a short series for the remainder. */
INLINE floats sigmoid(floats x)
{
    const float ln2 = 0.69314718F, least_power = -64;
    floats power = greater(splat(least_power), x * (-1 / ln2));
    ints whole = nearest(power);
    floats rest = (power - __builtin_convertvector(whole, floats)) * ln2;
    floats series = splat(1);
    for_unrolled (int term = 6; term > 0; term--)
        series = 1 + series * rest * (1.0F / (float)term);
    return 1 / (1 + series * (floats)(((whole + 127) & UINT8_MAX) << 23));
}

/* The members of `struct kernels`, which table.c gathers. */
#define DECLARE_KERNEL(name) typeof(*((struct kernels *)0)->name) KERNEL(name)
DECLARE_KERNEL(multiply);
DECLARE_KERNEL(dot);
DECLARE_KERNEL(convert);
DECLARE_KERNEL(pad);
DECLARE_KERNEL(transform_tiles);
DECLARE_KERNEL(narrow);
DECLARE_KERNEL(restore_tiles);
DECLARE_KERNEL(measure);
DECLARE_KERNEL(apply);
DECLARE_KERNEL(max_pool);
DECLARE_KERNEL(average_pool);
