#include "nn/engine/norm.h"

#include <math.h>

bool norm_needs_moments(const struct layer *layer)
{
    return layer->groups || layer->attention != ATTENTION_NONE;
}

/* Rounding can take the difference below zero. A NaN stays one. */
static double variance_of(double mean, double mean_square)
{
    double variance = mean_square - mean * mean;
    return variance < 0 ? 0 : variance;
}

static void reduce_groups(const struct model *model, const struct layer *layer,
                          struct moments moments, struct norm_terms *terms)
{
    const float *weights = model_tensor(model, layer->weight);
    const float *biases = model_tensor(model, layer->bias);
    const int size = layer->channels / layer->groups;
    const double share = 1.0 / (size * layer->side * layer->side);
    for (int first = 0; first < layer->channels; first += size) {
        double sum = 0, squares = 0;
        for (int c = first; c < first + size; c++) {
            sum += moments.sums[c];
            squares += moments.squares[c];
        }
        const float mean = sum * share;
        const float gain =
            1 / sqrtf((float)variance_of(sum * share, squares * share) + NORM_EPSILON);
        for (int c = first; c < first + size; c++) {
            terms->scales[c] = gain * weights[c];
            terms->shifts[c] = biases[c] - mean * terms->scales[c];
        }
    }
}

static void reduce_batch(const struct model *model, const struct layer *layer,
                         struct norm_terms *terms)
{
    const float *weights = model_tensor(model, layer->weight);
    const float *biases = model_tensor(model, layer->bias);
    const float *means = model_tensor(model, layer->mean);
    const float *variances = model_tensor(model, layer->variance);
    for (int c = 0; c < layer->channels; c++) {
        terms->scales[c] = weights[c] / sqrtf(variances[c] + NORM_EPSILON);
        terms->shifts[c] = biases[c] - means[c] * terms->scales[c];
    }
}

static void fold_eca(const float *taps, const struct layer *layer, struct norm_terms *terms)
{
    for (int c = 0; c < layer->channels; c++) {
        float sum = 0;
        for (int k = 0; k < layer->kernel; k++) {
            int neighbour = c + k - layer->kernel / 2;
            if (neighbour >= 0 && neighbour < layer->channels)
                sum += taps[k] * terms->means[neighbour];
        }
        float weight = 1 / (1 + expf(-sum));
        terms->scales[c] *= weight;
        terms->shifts[c] *= weight;
    }
}

static void prepare_simam(const struct layer *layer, struct moments moments,
                          struct norm_terms *terms)
{
    const int pixels = layer->side * layer->side;
    const double share = 1.0 / pixels;
    const float unbias = pixels > 1 ? (float)pixels / (float)(pixels - 1) : 1;
    for (int c = 0; c < layer->channels; c++) {
        float variance = variance_of(moments.sums[c] * share, moments.squares[c] * share);
        variance *= unbias * terms->scales[c] * terms->scales[c];
        terms->sharpness[c] = 0.25F / (variance + SIMAM_LAMBDA);
    }
}

struct affine norm_reduce(const struct model *model, const struct layer *layer,
                          struct moments moments, struct norm_terms *terms)
{
    struct affine affine = {.scales = terms->scales, .shifts = terms->shifts, .relu = layer->relu};
    if (layer->groups)
        reduce_groups(model, layer, moments, terms);
    else
        reduce_batch(model, layer, terms);
    if (layer->attention == ATTENTION_NONE)
        return affine;

    const float share = 1.0F / (float)(layer->side * layer->side);
    for (int c = 0; c < layer->channels; c++)
        terms->means[c] = moments.sums[c] * share * terms->scales[c] + terms->shifts[c];
    if (layer->attention == ATTENTION_CHANNEL) {
        fold_eca(model_tensor(model, layer->eca), layer, terms);
    } else {
        prepare_simam(layer, moments, terms);
        affine.means = terms->means;
        affine.sharpness = terms->sharpness;
    }
    return affine;
}
