/* A file in memory, for readers that take a path. */
#pragma once

#include "unit.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The path lasts, with this content, until the next call. */
static inline const char *scratch_file(const char *content)
{
    static int file = -1;
    static char path[32];
    if (file < 0)
        file = memfd_create("scratch", 0);
    assert_int_equal(ftruncate(file, 0), 0);
    assert_int_equal(pwrite(file, content, strlen(content), 0), strlen(content));
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return path;
}

static inline void assert_mentions(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" does not mention \"%s\"", text, part);
}
