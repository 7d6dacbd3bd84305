/* Whole files, and where the product's own files are. Any thread. */
#pragma once

#include <bearingd/plugin.h>

/* Reads a file of at most `limit` bytes and adds a NUL. The caller frees it. `size` may be nullptr.
 */
char *file_read(const char *path, size_t limit, size_t *size, struct bd_error *error);

/* Replaces a file durably: after a crash it holds all of the old content or all of the new. */
bool file_replace(const char *path, const void *data, size_t size, struct bd_error *error);

/* Makes the creation or renaming of a file durable. Sets errno on failure. */
bool file_sync_folder_of(const char *path);

/* Makes a folder and any missing parents, closed to users outside the group. */
bool file_make_folder(const char *path, struct bd_error *error);

/* The folder of plugins, beside the running program. The caller frees it. */
char *file_plugin_folder(void);

/* The path of a file shipped in etc/, such as "bearings.csv". The caller frees it. */
char *file_shipped(const char *name);

/* A short file's first line, such as a password, without BOM or line end. The caller frees it. */
char *file_read_line(const char *path, struct bd_error *error);
