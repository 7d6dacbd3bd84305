/* A model ready to run: shared by the points that name it, with working memory for each thread. */
#pragma once

#include "nn/classifier.h"
#include "nn/model.h"

struct loaded_model {
    char *name; /* as the configuration gives it */
    struct model *model;
    struct classifier *classifier;
    struct classifier_workspace **workspaces;
    size_t workspace_count;
    char *quoted_classes[MAX_CLASSES]; /* as JSON strings */
};

struct loaded_model *loaded_model_create(const char *name, size_t workspace_count,
                                         struct bd_error *error);
void loaded_model_destroy(struct loaded_model *network);
