#include "nn/kernels/kernels.h"

extern const struct kernels kernels_portable, kernels_avx2, kernels_avx512;

const struct kernels *kernels_select([[maybe_unused]] enum classifier_isa most)
{
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512vnni");
    if (avx2 && avx512 && (most == CLASSIFIER_ISA_BEST || most == CLASSIFIER_ISA_AVX512))
        return &kernels_avx512;
    if (avx2 && most != CLASSIFIER_ISA_PORTABLE)
        return &kernels_avx2;
#endif
    return &kernels_portable;
}
