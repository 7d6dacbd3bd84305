/* How a model does on labelled signal, window by window and second by second. */
#pragma once

#include "train/dataset.h"

enum { SCORE_MAP_POINTS = 800 };

/* The pooled features of windows spread evenly over those scored. Its owner frees `features`. */
struct feature_sample {
    float *features; /* [count][width] */
    int labels[SCORE_MAP_POINTS];
    size_t count, width;
};

struct score_options {
    const double *snr_db;          /* of white noise added first; nullptr for none */
    bool no_seconds;               /* the stretches are single windows */
    struct feature_sample *sample; /* filled in unless nullptr */
};

/* Runs the daemon's classifier. The result has the fields listed in docs/training.md. */
json_t *score_model(const struct model *model, const struct dataset *dataset,
                    const struct selection *selection, const struct score_options *options,
                    struct bd_error *error);

/* Writes a result of `score_model` as tables. */
void score_print(const json_t *score, FILE *out);

/* The shares that a result gives for windows and for seconds. Ends with a nullptr key. */
extern const struct score_measure {
    const char *key, *title;
} score_measures[];

enum { PERCENT_SIZE = 16 };

/* Writes a share as "99.50%", or as "-" where it is null, and returns `text`. */
char *score_percent(const json_t *object, const char *key, char text[PERCENT_SIZE]);
