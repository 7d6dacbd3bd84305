/* Writing operands in either precision. For the kernels alone. */
#pragma once

#include "backprop/kernels/kernels.h"
#include "nn/kernels/vector.h"

typedef uint16_t halves __attribute__((vector_size(LANES * 2), may_alias));

/* The bfloat16 instructions are written as assembly, so that one object serves every processor
 * with AVX-512: engine_select() sets `half` only where they exist. */
#ifdef KERNELS_AVX512
#define IS_HALF(half) (half)

INLINE halves to_halves(floats values)
{
    halves out;
    __asm__("vcvtneps2bf16 %1, %0" : "=v"(out) : "v"(values));
    return out;
}

INLINE floats pair_up(halves low, halves high)
{
    return (floats)((ints)_mm512_cvtepu16_epi32((__m256i)low) |
                    (ints)_mm512_slli_epi32(_mm512_cvtepu16_epi32((__m256i)high), 16));
}

INLINE floats add_pairs(floats sum, floats a, floats b)
{
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
#else
#define IS_HALF(half) ((void)(half), false)
#define to_halves(values) ((halves){})
#define pair_up(low, high) ((floats){})
#define add_pairs(sum, a, b) (sum)
#endif

/* Stores a vector at an item of an operand whose depth runs along the vector. */
INLINE void store_items(bool half, float *operand, size_t item, floats values)
{
    if (half)
        *(halves *)((uint16_t *)operand + item) = to_halves(values);
    else
        FLOATS(operand + item) = values;
}

INLINE void store_or_add(bool add, float *address, floats values)
{
    if (add)
        values += FLOATS(address);
    FLOATS(address) = values;
}

/* Where the vector of columns from `column` on has word `depth`. */
INLINE size_t locate(struct layout layout, size_t depth, size_t column)
{
    return depth * layout.step + column / GROUP * layout.group + column % GROUP;
}

/* The members of `struct backprop_kernels`, which table.c gathers. */
// clang-format off
#define BACKPROP_KERNELS(X)                                                             \
    X(multiply_operands) X(stack_rows) X(pack_filters) X(add_filter_gradient)           \
    X(spread_inputs) X(gather_outputs) X(spread_outputs) X(cut_patches) X(add_patches)  \
    X(make_operand) X(sum_products) X(mask_and_sum) X(blend_gradient) X(simam_backward) \
    X(pick) X(unpick) X(add_scaled) X(descend)
// clang-format on
#define DECLARE_BACKPROP_KERNEL(name) typeof(*((struct backprop_kernels *)0)->name) KERNEL(name);
BACKPROP_KERNELS(DECLARE_BACKPROP_KERNEL)
