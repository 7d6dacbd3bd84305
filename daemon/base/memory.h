/*
 * Allocation that cannot fail. Sizes are checked against stated limits before they get here, so
 * running out means that the machine is out: the process says so and aborts, and systemd restarts
 * it.
 */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed and aligned to a cache line. Release it with free(). */
[[gnu::malloc, gnu::returns_nonnull]] void *memory_new(size_t count, size_t size);

/* As reallocarray(): the new part is not zeroed, and the alignment is malloc's. */
[[gnu::returns_nonnull]] void *memory_resize(void *memory, size_t count, size_t size);

/* As asprintf(). Release it with free(). */
[[gnu::format(printf, 1, 2), gnu::returns_nonnull]] char *memory_format(const char *format, ...);
