/* Reads a case of tests/reference/expected.json. */
#pragma once

#include "nn/model.h"
#include "unit.h"

#include <string.h>

enum { CLASSES = 10 };

static inline double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline double item(const json_t *array, size_t index)
{
    assert_true(index < json_array_size(array));
    return json_number_value(json_array_get(array, index));
}

static inline int choice(const json_t *object, const char *key, const char *const *names)
{
    const char *name = json_string_value(json_object_get(object, key));
    int index = 0;
    while (name && names[index] && strcmp(names[index], name) != 0)
        index++;
    return index;
}

static inline struct design design_from(const json_t *choices)
{
    struct design design = {.preset = choice(choices, "preset", preset_names),
                            .side = (int)number(choices, "side"),
                            .classes = CLASSES,
                            .norm = choice(choices, "norm", norm_names),
                            .groups = (int)number(choices, "groups"),
                            .attention = choice(choices, "attention", attention_names),
                            .width = (int)number(choices, "width"),
                            .stem_kernel = (int)number(choices, "stem_kernel"),
                            .stem_stride = (int)number(choices, "stem_stride"),
                            .stem_pool = json_is_true(json_object_get(choices, "stem_pool")),
                            .hidden = (int)number(choices, "hidden")};
    for (int stage = 0; stage < DESIGN_STAGES; stage++)
        design.blocks[stage] = (int)item(json_object_get(choices, "blocks"), stage);
    return design;
}
