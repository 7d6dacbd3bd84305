/* A model's score as one HTML page, with no script and nothing to fetch. */
#pragma once

#include "train/score.h"

struct report {
    const char *model_name;
    const struct model *model;
    const struct dataset *dataset;
    const struct selection *selection; /* what was scored */
    const json_t *score;
    const struct feature_sample *sample;
    const char *scope;   /* sentences on which signal was scored */
    const char *caveats; /* shown above the figures, unless empty */
};

bool report_write(const struct report *report, const char *path, struct bd_error *error);
