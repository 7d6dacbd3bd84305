#include "nn/model_metadata.h"

#include "base/error.h"
#include "base/memory.h"
#include "nn/safetensors.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT "bearingd-model"
constexpr double LEAST_RATE_HZ = 1.0;
constexpr double MOST_RATE_HZ = 1e7;

/* ---- Reading ---- */

static bool read_integer(const json_t *value, const char *what, int *result, struct bd_error *error)
{
    json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    *result = (int)number;
    return (number >= 0 && number <= INT_MAX) || bd_fail(error, "%s must be a whole number", what);
}

static bool read_number(const json_t *object, const char *key, int *result, struct bd_error *error)
{
    return read_integer(json_object_get(object, key), key, result, error);
}

static bool read_choice(const json_t *object, const char *key, const char *const *names,
                        int *result, struct bd_error *error)
{
    const char *name = json_string_value(json_object_get(object, key));
    if (!name)
        return bd_fail(error, "%s is missing", key);
    for (*result = 0; names[*result]; ++*result)
        if (strcmp(names[*result], name) == 0)
            return true;
    return bd_fail(error, "unknown %s \"%.64s\"", key, name);
}

static bool read_classes(const json_t *classes, struct model *model, struct bd_error *error)
{
    size_t count = json_array_size(classes);
    if (count < 1 || count > MAX_CLASSES)
        return bd_fail(error, "there must be 1 to %d", MAX_CLASSES);
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(classes, i);
        const char *name = json_string_value(json_object_get(entry, "name"));
        int fault = 0;
        if (!name || !name[0] || strlen(name) >= CLASS_NAME_SIZE)
            return bd_fail(error, "class %zu needs a name of 1 to %d bytes of UTF-8", i + 1,
                           CLASS_NAME_SIZE - 1);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(model->classes[earlier].name, name) == 0)
                return bd_fail(error, "\"%s\" is there twice", name);
        if (!read_choice(entry, "fault", fault_names, &fault, error))
            return false;
        snprintf(model->classes[i].name, CLASS_NAME_SIZE, "%s", name);
        model->classes[i].fault = fault;
    }
    model->class_count = (int)count;
    return true;
}

static bool read_signal(const json_t *signal, struct model *model, struct bd_error *error)
{
    struct encoding *encoding = &model->encoding;
    int kind = 0;
    int range = 0;
    if (!read_number(signal, "window", &encoding->window, error) ||
        !read_number(signal, "step", &model->step, error) ||
        !read_number(signal, "size", &encoding->size, error) ||
        !read_number(signal, "resized", &encoding->resized, error) ||
        !read_choice(signal, "field", field_kind_names, &kind, error) ||
        !read_choice(signal, "range", field_range_names, &range, error))
        return false;
    encoding->kind = kind;
    encoding->range = range;
    model->rate_hz = json_number_value(json_object_get(signal, "rate_hz"));
    if (model->rate_hz < LEAST_RATE_HZ || model->rate_hz > MOST_RATE_HZ)
        return bd_fail(error, "rate_hz must be from %.0f to %.0f", LEAST_RATE_HZ, MOST_RATE_HZ);
    if (model->step < 1 || model->step > FIELD_MOST_WINDOW)
        return bd_fail(error, "step must be from 1 to %d", FIELD_MOST_WINDOW);
    const char *problem = encoding_problem(encoding);
    return !problem || bd_fail(error, "%s", problem);
}

static bool read_architecture(const json_t *object, struct model *model, struct bd_error *error)
{
    struct design design = {.classes = model->class_count};
    const json_t *blocks = json_object_get(object, "blocks");
    const json_t *stem_pool = json_object_get(object, "stem_pool");
    if (!read_choice(object, "preset", preset_names, &design.preset, error) ||
        !read_choice(object, "norm", norm_names, &design.norm, error) ||
        !read_choice(object, "attention", attention_names, &design.attention, error) ||
        !read_number(object, "side", &design.side, error) ||
        !read_number(object, "groups", &design.groups, error) ||
        !read_number(object, "width", &design.width, error) ||
        !read_number(object, "stem_kernel", &design.stem_kernel, error) ||
        !read_number(object, "stem_stride", &design.stem_stride, error) ||
        !read_number(object, "hidden", &design.hidden, error))
        return false;
    if (!json_is_boolean(stem_pool))
        return bd_fail(error, "stem_pool must be true or false");
    design.stem_pool = json_is_true(stem_pool);
    if (json_array_size(blocks) != DESIGN_STAGES)
        return bd_fail(error, "blocks must list %d numbers", DESIGN_STAGES);
    for (int stage = 0; stage < DESIGN_STAGES; stage++)
        if (!read_integer(json_array_get(blocks, stage), "blocks", &design.blocks[stage], error))
            return false;
    if (design.side != model->encoding.resized)
        return bd_fail(error, "it reads a field of side %d, but the encoding makes one of %d",
                       design.side, model->encoding.resized);
    model->architecture = architecture_create(&design, error);
    return model->architecture;
}

static bool read_notes(const json_t *notes, json_t **result, struct bd_error *error)
{
    *result = json_deep_copy(notes);
    return json_is_object(notes) || bd_fail(error, "it must be an object");
}

static bool read_provenance(const json_t *notes, struct model *model, struct bd_error *error)
{
    return read_notes(notes, &model->provenance, error);
}

static bool read_scores(const json_t *notes, struct model *model, struct bd_error *error)
{
    return read_notes(notes, &model->scores, error);
}

/* ---- Writing ---- */

static json_t *write_classes(const struct model *model)
{
    json_t *classes = json_array();
    for (int i = 0; i < model->class_count; i++) {
        json_t *entry = json_pack("{s:s}", "fault", fault_names[model->classes[i].fault]);
        json_object_set_new(entry, "name", json_string(model->classes[i].name));
        json_array_append_new(classes, entry);
    }
    return classes;
}

static json_t *write_signal(const struct model *model)
{
    const struct encoding *encoding = &model->encoding;
    return json_pack("{s:f, s:i, s:i, s:s, s:s, s:i, s:i}", "rate_hz", model->rate_hz, "window",
                     encoding->window, "step", model->step, "field",
                     field_kind_names[encoding->kind], "range", field_range_names[encoding->range],
                     "size", encoding->size, "resized", encoding->resized);
}

static json_t *write_architecture(const struct model *model)
{
    const struct design *design = &model->architecture->design;
    const int *blocks = design->blocks;
    return json_pack("{s:s, s:i, s:s, s:i, s:s, s:i, s:[iiii], s:i, s:i, s:b, s:i}", "preset",
                     preset_names[design->preset], "side", design->side, "norm",
                     norm_names[design->norm], "groups", design->groups, "attention",
                     attention_names[design->attention], "width", design->width, "blocks",
                     blocks[0], blocks[1], blocks[2], blocks[3], "stem_kernel", design->stem_kernel,
                     "stem_stride", design->stem_stride, "stem_pool", design->stem_pool, "hidden",
                     design->hidden);
}

static json_t *write_provenance(const struct model *model)
{
    return json_incref(model->provenance);
}

static json_t *write_scores(const struct model *model)
{
    return json_incref(model->scores);
}

/* ---- Sections ---- */

/* Safetensors allows only texts as metadata, so each of these is JSON inside a text. The
 * architecture is read after the sections that give its input and its outputs. */
static const struct section {
    const char *key;
    const char *fallback;
    bool (*read)(const json_t *value, struct model *model, struct bd_error *error);
    json_t *(*write)(const struct model *model);
} sections[] = {
    {"classes", nullptr, read_classes, write_classes},
    {"signal", nullptr, read_signal, write_signal},
    {"architecture", nullptr, read_architecture, write_architecture},
    {"provenance", "{}", read_provenance, write_provenance},
    {"scores", "{}", read_scores, write_scores},
};

static bool read_section(const json_t *metadata, const struct section *section, struct model *model,
                         struct bd_error *error)
{
    const json_t *entry = json_object_get(metadata, section->key);
    const char *text = entry ? json_string_value(entry) : section->fallback;
    if (!text)
        return bd_fail(error, "missing");
    json_error_t problem;
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    bool good = value ? section->read(value, model, error) : bd_fail(error, "%s", problem.text);
    json_decref(value);
    return good;
}

static bool check_version(const json_t *metadata, struct bd_error *error)
{
    const char *text = json_string_value(json_object_get(metadata, "version"));
    char *end = nullptr;
    long version = text ? strtol(text, &end, 10) : 0;
    if (version < 1 || *end)
        return bd_fail(error, "the format's version is missing or malformed");
    return version <= MODEL_VERSION ||
           bd_fail(error,
                   "its format is version %ld, newer than the %d that this program reads: "
                   "upgrade bearingd",
                   version, MODEL_VERSION);
}

/* A key that is damaged would otherwise pass for an optional one that is absent. */
static bool check_keys(const json_t *metadata, struct bd_error *error)
{
    json_t *others = json_deep_copy(metadata);
    json_object_del(others, "format");
    json_object_del(others, "version");
    json_object_del(others, SAFETENSORS_CHECKSUM_KEY);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        json_object_del(others, sections[i].key);
    const char *key = json_object_iter_key(json_object_iter(others));
    bool known = !key || bd_fail(error, "unknown metadata \"%.64s\"", key);
    json_decref(others);
    return known;
}

bool metadata_is_ours(const json_t *metadata)
{
    const char *format = json_string_value(json_object_get(metadata, "format"));
    return format && strcmp(format, FORMAT) == 0;
}

bool metadata_read(const json_t *metadata, struct model *model, struct bd_error *error)
{
    if (!metadata_is_ours(metadata))
        return bd_fail(error, "these are bare weights, not a bearingd model: make one of them with "
                              "bearingctl train --from");
    if (!check_version(metadata, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (!read_section(metadata, &sections[i], model, error))
            return error_within(error, "%s", sections[i].key);
    return check_keys(metadata, error);
}

void metadata_write(const struct model *model, json_t *metadata)
{
    json_object_set_new(metadata, "format", json_string(FORMAT));
    json_object_set_new(metadata, "version", json_sprintf("%d", MODEL_VERSION));
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        json_t *value = sections[i].write(model);
        char *text = json_dumps(value, JSON_COMPACT);
        json_object_set_new(metadata, sections[i].key, json_string(text));
        free(text);
        json_decref(value);
    }
}
