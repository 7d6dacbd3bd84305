/* The numeric arrays of a MATLAB file, wherever they nest. One thread at a time in the process. */
#pragma once

#include <bearingd/plugin.h>

enum {
    ARRAY_NAME_SIZE = 256,
    MOST_ARRAY_DEPTH = 16,  /* of structs and cells */
    MOST_MEMBERS = 1 << 14, /* variables, fields and cells in one file */
};

struct array {
    char name[ARRAY_NAME_SIZE]; /* as MATLAB would address it, such as "runs(2).x" */
    size_t rows, columns;
    bool is_text;
    union {
        const void *pointer;
        int64_t id;
    } handle;
};

struct arrays {
    struct array *items;
    size_t count;
    size_t members; /* seen so far, arrays or not */
};

/* Part of one column, or of one row. */
struct slice {
    size_t row, column, count;
    bool along_row;
};

struct array_format {
    void *(*open)(const char *path, struct arrays *arrays, struct bd_error *error);
    bool (*read)(const struct array *array, struct slice slice, double *values,
                 struct bd_error *error);
    void (*close)(void *self);
};

extern const struct array_format mat5_arrays, mat73_arrays;

/* Counts one more member of the file, at this depth. Fails past the limits. */
bool arrays_admit(struct arrays *arrays, int depth, struct bd_error *error);

/* Appends an array, whose handle the caller then sets. The owner frees `items`. */
struct array *arrays_add(struct arrays *arrays, const char *name, size_t rows, size_t columns);

/* Names element `index` of `count`: of a cell where `field` is nullptr, otherwise of a struct. */
void arrays_name_member(char name[ARRAY_NAME_SIZE], const char *parent, const char *field,
                        size_t index, size_t count);
