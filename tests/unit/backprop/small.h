/* Models small enough to train and damage many times in a test. */
#pragma once

#include "formula.h"
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

enum { SMALL_SIDE = 24, SMALL_CLASSES = 3 };

static inline struct design small_design(enum norm norm)
{
    return (struct design){.preset = PRESET_COMPACT,
                           .side = SMALL_SIDE,
                           .classes = SMALL_CLASSES,
                           .norm = norm,
                           .groups = 8,
                           .attention = ATTENTION_BOTH,
                           .width = 16,
                           .blocks = {1, 1},
                           .stem_kernel = 4,
                           .stem_stride = 2,
                           .stem_pool = true};
}

static inline struct model *made(struct design design, uint64_t seed)
{
    struct bd_error error;
    struct model *model = model_create(&design, seed, &error);
    assert_non_null(model);
    return model;
}

static inline size_t weight_bytes(const struct model *model)
{
    return model->architecture->weight_count * sizeof(float);
}

static inline void assert_says(const struct bd_error *error, const char *words)
{
    if (!strstr(error->text, words))
        fail_msg("\"%s\" does not say \"%s\"", error->text, words);
}

/* A group's setup and teardown, whose state is the path of a file that tests may replace. */
static inline int make_path(void **state)
{
    *state = memory_format("%s/bearingd-model-XXXXXX", P_tmpdir);
    return close(mkstemp(*state));
}

static inline int remove_path(void **state)
{
    int result = unlink(*state);
    free(*state);
    return result;
}
