#include "backprop/kernels/kernels.h"

extern const struct backprop_kernels backprop_portable, backprop_avx2, backprop_avx512;

alignas(64) const float blend_zeros[MAX_CHANNELS] = {};

struct engine engine_select(enum classifier_isa most, bool exact)
{
    struct engine engine = {kernels_select(most), &backprop_portable, false};
#ifdef __x86_64__
    if (engine.inference->isa == CLASSIFIER_ISA_AVX2)
        engine.kernels = &backprop_avx2;
    if (engine.inference->isa == CLASSIFIER_ISA_AVX512) {
        engine.kernels = &backprop_avx512;
        engine.half = __builtin_cpu_supports("avx512bf16");
    }
#endif
    engine.half = engine.half && !exact;
    return engine;
}
