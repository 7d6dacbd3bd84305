/* A model's tensors in a file: loading, saving and transfer. */
#include "nn/model.h"

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "nn/model_metadata.h"
#include "nn/safetensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_FILE_SIZE = 1 << 30, /* the largest network, with Adam's state */
    MAX_EXTRAS = 1024,
    INT8_LIMIT = 127,
    NAME_SIZE = 2 * PARAMETER_NAME_SIZE,
};

#define EXTRA_PREFIX "extra."
#define SCALE_SUFFIX "_scale"
#define COUNTER_SUFFIX ".num_batches_tracked" /* PyTorch saves one with each BatchNorm */

/* ---- Loading ---- */

static bool has_shape(const struct tensor *tensor, const struct parameter *parameter)
{
    return tensor->rank == parameter->rank &&
           memcmp(tensor->shape, parameter->shape, sizeof(int) * parameter->rank) == 0;
}

static bool apply_scales(const struct safetensors *file, const struct parameter *parameter,
                         float *values, struct bd_error *error)
{
    char name[NAME_SIZE];
    float scales[MAX_CHANNELS];
    struct tensor tensor;
    snprintf(name, sizeof name, "%s" SCALE_SUFFIX, parameter->name);
    if (parameter->role != ROLE_FILTER || !safetensors_find(file, name, &tensor) ||
        tensor.count != (size_t)parameter->shape[0])
        return bd_fail(error, "only a filter with a scale for each channel can be I8");
    if (!tensor_read(&tensor, scales, error))
        return error_within(error, "its scales");
    size_t length = parameter->count / tensor.count;
    for (size_t channel = 0; channel < tensor.count; channel++) {
        if (!isfinite(scales[channel] * (INT8_LIMIT + 1)))
            return bd_fail(error, "a scale is too large");
        for (size_t i = 0; i < length; i++)
            *values++ *= scales[channel];
    }
    return true;
}

static bool read_values(const struct safetensors *file, const struct parameter *parameter,
                        float *values, struct bd_error *error)
{
    struct tensor tensor;
    if (!safetensors_find(file, parameter->name, &tensor))
        return bd_fail(error, "missing");
    if (!has_shape(&tensor, parameter))
        return bd_fail(error, "its shape does not fit this architecture");
    if (!tensor_read(&tensor, values, error))
        return false;
    if (tensor.element == ELEMENT_I8)
        return apply_scales(file, parameter, values, error);
    for (size_t i = 0; parameter->role == ROLE_VARIANCE && i < parameter->count; i++)
        if (values[i] < 0)
            return bd_fail(error, "a variance is negative");
    return true;
}

static bool read_parameter(const struct safetensors *file, const struct parameter *parameter,
                           float *weights, struct bd_error *error)
{
    return read_values(file, parameter, weights + parameter->offset, error) ||
           error_within(error, "tensor %s", parameter->name);
}

static bool read_extra(const struct safetensors *file, const char *name, struct model *model,
                       struct bd_error *error)
{
    struct tensor tensor;
    const char *own_name = name + strlen(EXTRA_PREFIX);
    if (strlen(own_name) >= PARAMETER_NAME_SIZE || model->extra_count == MAX_EXTRAS)
        return bd_fail(error, "the limit is %d extra tensors, with names of %d bytes", MAX_EXTRAS,
                       PARAMETER_NAME_SIZE - 1);
    if (!safetensors_find(file, name, &tensor) || tensor.element != ELEMENT_F32)
        return bd_fail(error, "its type must be F32");
    float *values = memory_new(tensor.count, sizeof(float));
    bool good = tensor_read(&tensor, values, error);
    model_set_extra(model, own_name, values, tensor.count);
    free(values);
    return good;
}

static bool ends_with(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

/* A tensor that nothing reads means that the metadata describes another network. */
static bool read_others(const struct safetensors *file, struct model *model, struct bd_error *error)
{
    json_t *others = json_copy(file->tensors);
    for (int i = 0; i < model->architecture->parameter_count; i++) {
        char scales[NAME_SIZE];
        const char *name = model->architecture->parameters[i].name;
        snprintf(scales, sizeof scales, "%s" SCALE_SUFFIX, name);
        json_object_del(others, name);
        json_object_del(others, scales);
    }
    bool good = true;
    for (void *at = json_object_iter(others); good && at; at = json_object_iter_next(others, at)) {
        const char *name = json_object_iter_key(at);
        if (strncmp(name, EXTRA_PREFIX, strlen(EXTRA_PREFIX)) == 0)
            good = read_extra(file, name, model, error);
        else if (!ends_with(name, COUNTER_SUFFIX))
            good = bd_fail(error, "this architecture has no place for it");
        if (!good)
            error_prefix(error, "tensor %.100s", name);
    }
    json_decref(others);
    return good;
}

static bool read_model(const struct safetensors *file, struct model *model, struct bd_error *error)
{
    if (!metadata_read(file->metadata, model, error))
        return false;
    const struct architecture *architecture = model->architecture;
    /* Refused before anything is allocated, so that a small file cannot claim much memory. */
    if (architecture->weight_count > file->data_size)
        return bd_fail(error, "the file is too small for the %zu weights of its architecture",
                       architecture->weight_count);
    model->weights = memory_new(architecture->weight_count, sizeof(float));
    for (int i = 0; i < architecture->parameter_count; i++)
        if (!read_parameter(file, &architecture->parameters[i], model->weights, error))
            return false;
    return read_others(file, model, error);
}

struct model *model_parse(const void *bytes, size_t size, struct bd_error *error)
{
    struct safetensors file;
    if (!safetensors_open(&file, bytes, size, error))
        return nullptr;
    struct model *model = memory_new(1, sizeof *model);
    if (!read_model(&file, model, error)) {
        model_destroy(model);
        model = nullptr;
    }
    safetensors_close(&file);
    return model;
}

/* A bare word names a shipped model, and only failing that a file in the current folder. */
static char *read_named(const char *name_or_path, size_t *size, struct bd_error *error)
{
    if (strpbrk(name_or_path, "/."))
        return file_read(name_or_path, MAX_FILE_SIZE, size, error);
    char *name = memory_format("models/%s.safetensors", name_or_path);
    char *shipped = file_shipped(name);
    char *bytes = nullptr;
    if (access(shipped, F_OK) == 0)
        bytes = file_read(shipped, MAX_FILE_SIZE, size, error);
    else if (access(name_or_path, F_OK) == 0)
        bytes = file_read(name_or_path, MAX_FILE_SIZE, size, error);
    else
        bd_explain(error, "no model \"%s\": it is not a file, and there is no %s", name_or_path,
                   shipped);
    free(shipped);
    free(name);
    return bytes;
}

struct model *model_load(const char *name_or_path, struct bd_error *error)
{
    size_t size = 0;
    char *bytes = read_named(name_or_path, &size, error);
    if (!bytes)
        return nullptr;
    struct model *model = model_parse(bytes, size, error);
    if (!model)
        error_prefix(error, "model %s", name_or_path);
    free(bytes);
    return model;
}

/* ---- Saving ---- */

/* Symmetric, with one scale for each output channel. The caller frees the result. */
static int8_t *quantise(const struct parameter *parameter, const float *values, float *scales)
{
    int8_t *levels = memory_new(parameter->count, 1);
    size_t length = parameter->count / parameter->shape[0];
    for (int channel = 0; channel < parameter->shape[0]; channel++, values += length) {
        float peak = 0;
        for (size_t i = 0; i < length; i++)
            if (isnan(values[i]) || fabsf(values[i]) > peak)
                peak = fabsf(values[i]);
        /* In double precision, so that rounding a rounded filter finds the same scale. */
        scales[channel] = (float)((double)peak / INT8_LIMIT);
        for (size_t i = 0; isnormal(scales[channel]) && i < length; i++)
            levels[channel * length + i] = (int8_t)lrintf(values[i] / scales[channel]);
    }
    return levels;
}

/* The stem is small, and everything depends on it, so it keeps its precision. */
static bool is_quantised(const struct model *model, int parameter)
{
    return model->architecture->parameters[parameter].role == ROLE_FILTER &&
           parameter != model->architecture->layers[0].weight;
}

void model_round_filters(struct model *model)
{
    for (int p = 0; p < model->architecture->parameter_count; p++) {
        if (!is_quantised(model, p))
            continue;
        const struct parameter *parameter = &model->architecture->parameters[p];
        float scales[MAX_CHANNELS];
        float *values = model_tensor(model, p);
        int8_t *levels = quantise(parameter, values, scales);
        size_t length = parameter->count / parameter->shape[0];
        for (size_t i = 0; i < parameter->count; i++)
            values[i] = (float)levels[i] * scales[i / length];
        free(levels);
    }
}

static void write_floats(struct safetensors *file, const char *prefix, const char *suffix,
                         const float *values, size_t count)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s%s", prefix, suffix);
    safetensors_add(
        file, name,
        &(struct tensor){.rank = 1, .shape = {(int)count}, .count = count, .bytes = values});
}

static void write_parameter(struct safetensors *file, const struct parameter *parameter,
                            const float *values, bool quantised)
{
    struct tensor tensor = {.rank = parameter->rank, .count = parameter->count, .bytes = values};
    memcpy(tensor.shape, parameter->shape, sizeof parameter->shape);
    int8_t *levels = nullptr;
    if (quantised) {
        float scales[MAX_CHANNELS];
        tensor.bytes = levels = quantise(parameter, values, scales);
        tensor.element = ELEMENT_I8;
        write_floats(file, parameter->name, SCALE_SUFFIX, scales, parameter->shape[0]);
    }
    safetensors_add(file, parameter->name, &tensor);
    free(levels);
}

bool model_save(const struct model *model, const char *path, enum model_storage storage,
                struct bd_error *error)
{
    struct safetensors file;
    safetensors_begin(&file);
    metadata_write(model, file.metadata);
    for (int i = 0; i < model->architecture->parameter_count; i++)
        write_parameter(&file, &model->architecture->parameters[i], model_tensor(model, i),
                        storage == MODEL_INT8 && is_quantised(model, i));
    for (int i = 0; i < model->extra_count; i++)
        write_floats(&file, EXTRA_PREFIX, model->extras[i].name, model->extras[i].values,
                     model->extras[i].count);
    size_t size = 0;
    void *bytes = safetensors_finish(&file, &size);

    struct model *read_back = model_parse(bytes, size, error);
    bool good = read_back ? file_replace(path, bytes, size, error)
                          : error_within(error, "cannot save %s", path);
    model_destroy(read_back);
    free(bytes);
    return good;
}

/* ---- Transfer ---- */

static bool fits(const struct safetensors *file, const struct parameter *parameter)
{
    struct tensor tensor;
    return safetensors_find(file, parameter->name, &tensor) && has_shape(&tensor, parameter);
}

/* Parameters come in the order of their layers, so the head's are the last. */
static bool take_body(const struct safetensors *file, const struct architecture *architecture,
                      float *weights, struct bd_error *error)
{
    int head = architecture->layers[architecture->features + 1].weight;
    int last = architecture->layers[architecture->layer_count - 1].weight;
    for (int i = 0; i < last; i++) {
        const struct parameter *parameter = &architecture->parameters[i];
        bool wanted = i >= head ? fits(file, parameter)
                                : parameter->role == ROLE_FILTER ||
                                      json_object_get(file->tensors, parameter->name);
        if (wanted && !read_parameter(file, parameter, weights, error))
            return false;
    }
    return true;
}

static void take_classes(const struct model *source, struct model *model)
{
    const struct layer *from = &source->architecture->layers[source->architecture->layer_count - 1];
    const struct layer *to = &model->architecture->layers[model->architecture->layer_count - 1];
    size_t inputs = to->input_channels;
    if (from->input_channels != to->input_channels)
        return;
    for (int i = 0; i < to->channels; i++) {
        for (int j = 0; j < from->channels; j++) {
            if (strcasecmp(model->classes[i].name, source->classes[j].name) != 0)
                continue;
            memcpy(model_tensor(model, to->weight) + i * inputs,
                   model_tensor(source, from->weight) + j * inputs, inputs * sizeof(float));
            model_tensor(model, to->bias)[i] = model_tensor(source, from->bias)[j];
        }
    }
}

static bool take_from(const struct safetensors *file, struct model *model, struct bd_error *error)
{
    size_t size = model->architecture->weight_count * sizeof(float);
    float *weights = memcpy(memory_new(size, 1), model->weights, size);
    struct model *source = memory_new(1, sizeof *source);
    bool ours = metadata_is_ours(file->metadata);
    bool good = (!ours || read_model(file, source, error)) &&
                take_body(file, model->architecture, weights, error);
    if (good)
        memcpy(model->weights, weights, size);
    if (good && ours)
        take_classes(source, model);
    model_destroy(source);
    free(weights);
    return good;
}

bool model_take_weights(struct model *model, const char *name_or_path, struct bd_error *error)
{
    size_t size = 0;
    char *bytes = read_named(name_or_path, &size, error);
    if (!bytes)
        return false;
    struct safetensors file;
    bool good = safetensors_open(&file, bytes, size, error) && take_from(&file, model, error);
    safetensors_close(&file);
    free(bytes);
    return good || error_within(error, "cannot start from %s", name_or_path);
}
