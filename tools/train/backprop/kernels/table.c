#include "backprop/kernels/operand.h"

#define MEMBER(name) .name = KERNEL(name),

const struct backprop_kernels KERNEL(backprop) = {BACKPROP_KERNELS(MEMBER)};
