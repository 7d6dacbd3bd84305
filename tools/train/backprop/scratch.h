/* Working memory that grows to the largest need and is then reused. One thread owns each. */
#pragma once

#include "base/memory.h"

#include <stdlib.h>

struct scratch {
    float *words; /* the owner frees it */
    size_t count;
};

/* Room for `count` floats. What it held may be lost. */
static inline float *scratch_reserve(struct scratch *scratch, size_t count)
{
    if (count > scratch->count) {
        free(scratch->words);
        scratch->words = memory_new(count, sizeof(float));
        scratch->count = count;
    }
    return scratch->words;
}
