#include "base/fault.h"

#include <stddef.h>

const char *const fault_names[FAULT_COUNT + 1] = {"normal", "inner", "outer", "ball", "cage", NULL};
