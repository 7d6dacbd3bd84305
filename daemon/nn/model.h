/*
 * A model: an architecture, its weights, and what is needed to feed it and to read its answer. Its
 * file is described in docs/model-format.md.
 *
 * A model owns everything that it points to. Any number of threads may read one that none changes.
 */
#pragma once

#include "base/fault.h"
#include "nn/architecture.h"
#include "signal/field.h"

#include <jansson.h>

enum { MODEL_VERSION = 1, CLASS_NAME_SIZE = 64 };

struct model_class {
    char name[CLASS_NAME_SIZE];
    enum fault fault;
};

/* Floats that are stored beside the weights: the fit gate, calibration, an optimiser's state. */
struct model_extra {
    char name[PARAMETER_NAME_SIZE];
    float *values;
    size_t count;
};

struct model {
    struct architecture *architecture;
    float *weights; /* [architecture->weight_count], float32 however the file stored them */

    double rate_hz;
    int step;                 /* samples from one window to the next */
    struct encoding encoding; /* holds the window; `resized` is the design's side */
    int class_count;
    struct model_class classes[MAX_CLASSES];

    json_t *provenance; /* what it was trained on: an object, of the trainer's choosing */
    json_t *scores;     /* how it scored: likewise */

    struct model_extra *extras;
    int extra_count;
};

/*
 * An untrained model, with weights drawn from `seed`. Until the caller says otherwise it has the
 * preset's usual encoding, 12 kHz, a step of half a window, and normal classes "0", "1" and so on.
 */
struct model *model_create(const struct design *design, uint64_t seed, struct bd_error *error);
void model_destroy(struct model *model);

/* The weights of a parameter, as in model_tensor(model, layer->weight). nullptr for ABSENT. */
float *model_tensor(const struct model *model, int parameter);

/* Sums the stem's weight over its identical input channels: [channels][kernel][kernel]. */
void model_fold_stem(const struct model *model, float *filters);

/* nullptr if there is none of that name. The caller checks `count` against what it expects. */
const float *model_extra(const struct model *model, const char *name, size_t *count);

/* Copies the values in, replacing any of that name. A count of 0 removes it. */
void model_set_extra(struct model *model, const char *name, const float *values, size_t count);

/* ---- Files ---- */

enum model_storage { MODEL_FLOAT32, MODEL_INT8 /* filters only, with a scale per channel */ };

/* Loads a shipped model by its name, such as "cwru", or any by its path, and checks all of it. */
struct model *model_load(const char *name_or_path, struct bd_error *error);

/* The same from memory, which is not kept. */
struct model *model_parse(const void *bytes, size_t size, struct bd_error *error);

/* Replaces the file durably. A model that model_load() would refuse is not written. */
bool model_save(const struct model *model, const char *path, enum model_storage storage,
                struct bd_error *error);

/* Rounds the filters as MODEL_INT8 does, so that scores and calibration describe the saved file. */
void model_round_filters(struct model *model);

/*
 * Transfer learning. Takes the weights of one of our models, or of a bare safetensors file with
 * torchvision's names. The last layer is taken only for classes that the source has by name, and
 * tensors that the source lacks (such as ECA's) stay as they are. Fails, changing nothing, if a
 * convolution is missing or any tensor before the head has another shape.
 */
bool model_take_weights(struct model *model, const char *name_or_path, struct bd_error *error);
