/* Keeps a slip on the command line from writing a command's output over a recording or a table. */
#pragma once

#include <bearingd/plugin.h>

/* Fails unless a new file can be made in the folder of `path`. */
bool outfile_check_folder(const char *path, struct bd_error *error);

/* For file_replace(): the folder must do, and `path` be new, empty, or start with `signature`. */
bool outfile_check(const char *path, const char *signature, const char *kind,
                   struct bd_error *error);

/* For output that is written in place, perhaps to a pipe: each fails on a file of another kind. */
bool outfile_check_text(const char *path, struct bd_error *error);
bool outfile_check_wav(const char *path, struct bd_error *error);
