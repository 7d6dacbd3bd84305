#include "train/tsne.h"

#include "base/memory.h"
#include "base/random.h"

#include <stdlib.h>

/* The usual values of the method's authors, with fewer steps for these few points. */
enum { STEPS = 400, EARLY_STEPS = 100, SEARCH_STEPS = 30 };
constexpr float PERPLEXITY = 30;
constexpr float EXAGGERATION = 12;

/* Turns a point's squared distances into how likely it is to pick each other as its neighbour. */
static void find_neighbours(float *row, size_t count, size_t self, float *weights)
{
    float nearest = INFINITY;
    float mean = 1e-20F;
    for (size_t j = 0; j < count; j++) {
        nearest = j == self ? nearest : fminf(nearest, row[j]);
        mean += row[j] / (float)count;
    }
    float wanted = logf(fminf(PERPLEXITY, fmaxf(1, (float)count / 3)));
    float low = -15; /* the logarithm of the kernel's sharpness lies between these */
    float high = 15;
    float total = 1;
    for (int step = 0; step < SEARCH_STEPS; step++) {
        float sharpness = expf((low + high) / 2) / mean;
        float spread = 0;
        total = 0;
        for (size_t j = 0; j < count; j++) {
            float exponent = j == self ? 0 : sharpness * (row[j] - nearest);
            total += weights[j] = j == self ? 0 : expf(-exponent);
            spread += weights[j] * exponent;
        }
        float entropy = logf(total) + spread / total;
        *(entropy > wanted ? &low : &high) = (low + high) / 2;
    }
    for (size_t j = 0; j < count; j++)
        row[j] = weights[j] / total;
}

static float *find_affinities(const float *points, size_t count, size_t width)
{
    float *affinities = memory_new(count * count, sizeof(float));
    float *scratch = memory_new(count, sizeof(float));
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            float sum = 0;
#pragma omp simd reduction(+ : sum)
            for (size_t k = 0; k < width; k++) {
                float difference = points[i * width + k] - points[j * width + k];
                sum += difference * difference;
            }
            affinities[i * count + j] = sum;
        }
        find_neighbours(affinities + i * count, count, i, scratch);
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            affinities[i * count + j] = affinities[j * count + i] =
                (affinities[i * count + j] + affinities[j * count + i]) / (float)(2 * count);
    free(scratch);
    return affinities;
}

struct motion {
    float pull[2], push[2], velocity[2];
};

/* Returns the sum of the point's closeness to all others. */
static float find_forces(const float *affinities, const float *x, const float *y, size_t count,
                         size_t i, struct motion *motion)
{
    float pull_x = 0;
    float pull_y = 0;
    float push_x = 0;
    float push_y = 0;
    float total = 0;
#pragma omp simd reduction(+ : pull_x, pull_y, push_x, push_y, total)
    for (size_t j = 0; j < count; j++) {
        float dx = x[i] - x[j];
        float dy = y[i] - y[j];
        float closeness = 1 / (1 + dx * dx + dy * dy);
        total += closeness;
        pull_x += affinities[j] * closeness * dx;
        pull_y += affinities[j] * closeness * dy;
        push_x += closeness * closeness * dx;
        push_y += closeness * closeness * dy;
    }
    *motion = (struct motion){
        {pull_x, pull_y}, {push_x, push_y}, {motion->velocity[0], motion->velocity[1]}};
    return total - 1;
}

static void fit_to_unit(float *values, size_t count)
{
    float low = INFINITY;
    float high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        low = fminf(low, values[i]);
        high = fmaxf(high, values[i]);
    }
    for (size_t i = 0; i < count; i++)
        values[i] = high > low ? (values[i] - low) / (high - low) : 0.5F;
}

static void descend(const float *affinities, size_t count, float *x, float *y)
{
    struct motion *motions = memory_new(count, sizeof *motions);
    for (int step = 0; step < STEPS; step++) {
        bool early = step < EARLY_STEPS;
        float exaggeration = early ? EXAGGERATION : 1;
        float total = 0;
        for (size_t i = 0; i < count; i++)
            total += find_forces(affinities + i * count, x, y, count, i, &motions[i]);
        for (size_t i = 0; i < count; i++)
            for (int axis = 0; axis < 2; axis++) {
                struct motion *motion = &motions[i];
                /* Affinities shrink as 1 / count, so the step grows with it. */
                float change = (float)count / exaggeration *
                               (motion->push[axis] / total - exaggeration * motion->pull[axis]);
                motion->velocity[axis] = (early ? 0.5F : 0.8F) * motion->velocity[axis] + change;
                (axis ? y : x)[i] += motion->velocity[axis];
            }
    }
    free(motions);
}

void tsne_map(const float *points, size_t count, size_t width, float *x, float *y)
{
    struct random random = {};
    for (size_t i = 0; i < count; i++) {
        x[i] = 1e-4F * random_normal(&random);
        y[i] = 1e-4F * random_normal(&random);
    }
    if (count > 1) {
        float *affinities = find_affinities(points, count, width);
        descend(affinities, count, x, y);
        free(affinities);
    }
    fit_to_unit(x, count);
    fit_to_unit(y, count);
}
