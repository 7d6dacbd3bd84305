#include "nn/kernels/vector.h"

const struct kernels KERNEL(kernels) = {
    .isa = KERNELS_ISA,
    .widest_panel = MOST_VECTORS * LANES,
    .multiply = KERNEL(multiply),
    .dot = KERNEL(dot),
    .convert = KERNEL(convert),
    .pad = KERNEL(pad),
    .transform_tiles = KERNEL(transform_tiles),
    .restore_tiles = KERNEL(restore_tiles),
    .measure = KERNEL(measure),
    .apply = KERNEL(apply),
    .max_pool = KERNEL(max_pool),
    .average_pool = KERNEL(average_pool),
#ifdef KERNELS_AVX512
    /* Without VNNI bytes multiply no faster than words, and saturate. */
    .has_bytes = true,
    .narrow = KERNEL(narrow),
#endif
};
