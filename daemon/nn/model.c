#include "nn/model.h"

#include "base/memory.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_RATE_HZ = 12000, USUAL_WINDOW = 400, IDARN_FIELD_SIZE = 300, DENSENET_WINDOW = 300 };

/* Each paper's own window and field, resized to the design's side. */
static struct encoding usual_encoding(const struct design *design)
{
    struct encoding encoding = {.resized = design->side};
    bool first_paper = design->preset == PRESET_COMPACT || design->preset == PRESET_IDARN34;
    encoding.window = first_paper ? USUAL_WINDOW : DENSENET_WINDOW;
    encoding.size = design->preset == PRESET_IDARN34 ? IDARN_FIELD_SIZE : encoding.window;
    if (design->preset == PRESET_COMPACT) /* it treats both signs of the signal alike */
        encoding.range = FIELD_SIGNED;
    return encoding;
}

/* As torchvision's ResNet starts: He's rule by fan-out for filters, PyTorch's default otherwise. */
static void draw_weights(const struct parameter *parameter, float *weights, struct random *random)
{
    const int *shape = parameter->shape;
    if (parameter->role == ROLE_FILTER) {
        float deviation = sqrtf(2.0F / (float)(shape[0] * shape[2] * shape[3]));
        for (size_t i = 0; i < parameter->count; i++)
            weights[i] = deviation * random_normal(random);
    } else if (parameter->role == ROLE_MATRIX || parameter->role == ROLE_ECA) {
        double bound = 1 / sqrt(shape[parameter->rank - 1]);
        for (size_t i = 0; i < parameter->count; i++)
            weights[i] = (float)random_uniform(random, -bound, bound);
    } else if (parameter->role == ROLE_SCALE || parameter->role == ROLE_VARIANCE) {
        for (size_t i = 0; i < parameter->count; i++)
            weights[i] = 1;
    }
}

struct model *model_create(const struct design *design, uint64_t seed, struct bd_error *error)
{
    struct architecture *architecture = architecture_create(design, error);
    if (!architecture)
        return nullptr;
    struct model *model = memory_new(1, sizeof *model);
    model->architecture = architecture;
    model->weights = memory_new(architecture->weight_count, sizeof(float));
    model->rate_hz = USUAL_RATE_HZ;
    model->encoding = usual_encoding(design);
    model->step = model->encoding.window / 2;
    model->class_count = design->classes;
    for (int i = 0; i < model->class_count; i++)
        snprintf(model->classes[i].name, CLASS_NAME_SIZE, "%d", i);
    model->provenance = json_object();
    model->scores = json_object();

    struct random random = {seed};
    for (int i = 0; i < architecture->parameter_count; i++)
        draw_weights(&architecture->parameters[i], model_tensor(model, i), &random);
    return model;
}

void model_destroy(struct model *model)
{
    if (!model)
        return;
    for (int i = 0; i < model->extra_count; i++)
        free(model->extras[i].values);
    free(model->extras);
    json_decref(model->provenance);
    json_decref(model->scores);
    free(model->weights);
    architecture_destroy(model->architecture);
    free(model);
}

float *model_tensor(const struct model *model, int parameter)
{
    if (parameter == ABSENT)
        return nullptr;
    return model->weights + model->architecture->parameters[parameter].offset;
}

void model_fold_stem(const struct model *model, float *filters)
{
    const struct layer *stem = &model->architecture->layers[0];
    const float *weight = model->weights + model->architecture->parameters[stem->weight].offset;
    int taps = stem->kernel * stem->kernel;
    memset(filters, 0, sizeof(float) * stem->channels * taps);
    for (int channel = 0; channel < stem->channels; channel++)
        for (int colour = 0; colour < stem->input_channels; colour++)
            for (int tap = 0; tap < taps; tap++)
                filters[channel * taps + tap] += *weight++;
}

static struct model_extra *find_extra(const struct model *model, const char *name)
{
    for (int i = 0; i < model->extra_count; i++)
        if (strcmp(model->extras[i].name, name) == 0)
            return &model->extras[i];
    return nullptr;
}

const float *model_extra(const struct model *model, const char *name, size_t *count)
{
    const struct model_extra *extra = find_extra(model, name);
    *count = extra ? extra->count : 0;
    return extra ? extra->values : nullptr;
}

void model_set_extra(struct model *model, const char *name, const float *values, size_t count)
{
    /* Copied first, because the arguments may point into the extra that is being replaced. */
    struct model_extra made = {.count = count};
    snprintf(made.name, sizeof made.name, "%s", name);
    if (count)
        made.values = memcpy(memory_new(count, sizeof(float)), values, count * sizeof(float));

    struct model_extra *old = find_extra(model, made.name);
    if (old) {
        free(old->values);
        *old = model->extras[--model->extra_count];
    }
    if (count) {
        model->extras = memory_resize(model->extras, model->extra_count + 1, sizeof made);
        model->extras[model->extra_count++] = made;
    }
}
