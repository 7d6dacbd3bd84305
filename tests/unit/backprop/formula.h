/* Weights and fields from the seeded formula of tests/reference/write_expected.py. */
#pragma once

#include "base/memory.h"
#include "base/random.h"
#include "nn/model.h"

#include <string.h>
#include <zlib.h>

/* ThreadSanitizer has nothing to find in a test of one thread, and makes it twenty times slower. */
#ifdef __SANITIZE_THREAD__
#define runs_on_one_thread() skip()
#else
#define runs_on_one_thread()
#endif

static inline struct random seeded_by(const char *name)
{
    return (struct random){crc32(0, (const unsigned char *)name, strlen(name))};
}

static inline float formula_weight(const struct parameter *parameter, size_t index, double noise)
{
    if (parameter->rank > 1)
        return (float)(noise * sqrt(3.0 * parameter->shape[0] / (double)parameter->count));
    if (parameter->role == ROLE_BIAS || parameter->role == ROLE_MEAN)
        return (float)(0.25 * noise);
    return (float)(1 + 0.5 * noise) * (parameter->role == ROLE_SCALE && index % 5 == 4 ? -1 : 1);
}

static inline void fill_weights(struct model *model)
{
    for (int p = 0; p < model->architecture->parameter_count; p++) {
        const struct parameter *parameter = &model->architecture->parameters[p];
        struct random random = seeded_by(parameter->name);
        float *weights = model_tensor(model, p);
        for (size_t i = 0; i < parameter->count; i++)
            weights[i] = formula_weight(parameter, i, random_uniform(&random, -1, 1));
    }
}

/* The caller frees them. */
static inline struct field *formula_fields(int count, int side)
{
    struct field *fields = memory_new(count, sizeof *fields);
    struct random random = seeded_by("fields");
    for (int n = 0; n < count; n++) {
        float *vectors[] = {fields[n].row[0], fields[n].row[1], fields[n].column[0],
                            fields[n].column[1]};
        fields[n].size = side;
        for (size_t v = 0; v < COUNT_OF(vectors); v++)
            for (int i = 0; i < side; i++)
                vectors[v][i] = (float)(0.75 * random_uniform(&random, -1, 1));
    }
    return fields;
}
