#include "base/memory.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

[[noreturn]] static void out_of_memory(void)
{
    fputs("out of memory\n", stderr);
    abort();
}

void *memory_new(size_t count, size_t size)
{
    size_t bytes = 0;
    void *memory = nullptr;
    if (ckd_mul(&bytes, count, size) || posix_memalign(&memory, CACHE_LINE, bytes ? bytes : 1))
        out_of_memory();
    return memset(memory, 0, bytes);
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    memory = reallocarray(memory, count ? count : 1, size);
    if (!memory)
        out_of_memory();
    return memory;
}

char *memory_format(const char *format, ...)
{
    char *text = nullptr;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory();
    return text;
}
