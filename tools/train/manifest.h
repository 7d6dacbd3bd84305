/*
 * A manifest: a table of labelled recordings, described in docs/training.md. It owns all that it
 * points to, and never changes once read.
 */
#pragma once

#include "file/recording.h"
#include "nn/model.h"

/* Which side of a split a row asks for. */
enum side { SIDE_ANY, SIDE_TRAIN, SIDE_TEST };

struct manifest_options {
    struct bd_texts where; /* COLUMN=VALUE; values of one column are alternatives */
    bool by_fault;         /* the classes are the fault locations, whatever the labels say */
    struct recording_options recording; /* for cells that are empty */
};

/* The options above, for a command's table. */
extern const struct bd_setting manifest_settings[];

struct manifest_row {
    size_t line;
    const char *file; /* as written */
    char *path;
    struct recording_options recording;
    int class_index;
    double rpm;            /* 0 where not given, as are the next three */
    double start_s, end_s; /* the part of the recording to use */
    double windows;        /* how many a random split draws from it */
    enum side side;
};

struct manifest {
    const char *path;
    struct table *table;
    struct manifest_row *rows;
    size_t row_count;
    struct model_class classes[MAX_CLASSES]; /* in the order of their first rows */
    int class_count;
};

/* `path` and `options` must outlive the manifest. It has at least one row. */
struct manifest *manifest_read(const char *path, const struct manifest_options *options,
                               struct bd_error *error);
void manifest_free(struct manifest *manifest);

/* The index of the class with this name in any letter case, or ABSENT. */
int class_named(const struct model_class *classes, int count, const char *name);
