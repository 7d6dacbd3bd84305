/*
 * The inference engine: windows of samples in, classes out.
 *
 * A `struct classifier` is a model prepared for this processor. It never changes, so any number of
 * threads may share it, each with a `struct classifier_workspace` of its own. A window's result
 * does not depend on any other window. The fast path scales its integers window by
 * window, so a model needs no calibration.
 */
#pragma once

#include <bearingd/plugin.h>

struct model;
struct classifier;
struct classifier_workspace;

enum classifier_precision {
    CLASSIFIER_FAST,    /* integer convolutions */
    CLASSIFIER_FLOAT32, /* the plain network, against which the fast path is measured */
};

/* The most that the engine may use. It takes less where the processor has less. */
enum classifier_isa {
    CLASSIFIER_ISA_BEST, /* or what the environment variable BEARINGD_ISA names */
    CLASSIFIER_ISA_PORTABLE,
    CLASSIFIER_ISA_AVX2,
    CLASSIFIER_ISA_AVX512,
};

/* Each ends with nullptr, so that it serves as a setting's choices. */
extern const char *const classifier_precision_names[];
extern const char *const classifier_isa_names[];

/* All zero gives the defaults. */
struct classifier_options {
    enum classifier_precision precision;
    enum classifier_isa isa;
};

struct classifier_result {
    bool valid;      /* false for a flat or non-finite window, whose other fields are zero */
    bool fits;       /* the window passes the model's fit gate; never, where it has none */
    bool close_call; /* two classes were so near that the window was run again, more precisely */
    size_t class_index;
    float confidence; /* the probability of that class */
    /* Both point into the workspace, and last until its next run. */
    const float *log_probabilities; /* one for each class */
    const float *features;          /* pooled, `classifier_feature_count` of them */
};

/*
 * `model` must outlive the classifier. After a change to its weights, make a new classifier.
 * `options` may be nullptr.
 */
struct classifier *classifier_create(const struct model *model,
                                     const struct classifier_options *options,
                                     struct bd_error *error);
void classifier_destroy(struct classifier *classifier);

size_t classifier_feature_count(const struct classifier *classifier);

/* The instruction set in use; never CLASSIFIER_ISA_BEST. */
enum classifier_isa classifier_isa(const struct classifier *classifier);

/* The classifier must outlive its workspaces. */
struct classifier_workspace *classifier_workspace_create(const struct classifier *classifier);
void classifier_workspace_destroy(struct classifier_workspace *workspace);

/* Classifies one window, of the model's length and at its rate. Allocates nothing. */
struct classifier_result classifier_run(struct classifier_workspace *workspace,
                                        const float *window);
