/* Finds the name that a user most likely meant. */
#pragma once

#include <stddef.h>

/* Start as {.typed = word}, offer every valid name, then read `nearest`. */
struct spelling {
    const char *typed;
    const char *nearest;
    size_t distance;
};

void spelling_offer(struct spelling *spelling, const char *name);
