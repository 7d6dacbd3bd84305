/* Keeps a slip on the command line from writing a command's output over a recording or a table. */
#pragma once

#include <bearingd/plugin.h>

/* Fails unless `path` can be written, and is new, empty, or starts with `signature`. */
bool outfile_check(const char *path, const char *signature, const char *kind,
                   struct bd_error *error);
