#include "train/weights.h"

#include "base/random.h"
#include "train/manifest.h"

#include <string.h>

/* Of the Nyquist frequency: recorders leave nothing to hear above it. */
constexpr double TOP_OF_BANK = 0.9;

/* Of noise among the waves, so that no two rows of a filter learn alike. */
constexpr double RANDOM_SHARE = 0.025;

/*
 * A norm follows the stem, so its size only sets how fast Adam changes it. Weights near 0.3, times
 * the taper, last through the first steps; ten times smaller, they are swamped.
 */
constexpr double STEM_SIZE = 0.3;

/* The mean of SimAM's gain over a map of normally distributed values. */
constexpr float SIMAM_GAIN = 0.67F;

/*
 * A field is close to x[i] - x[j]. A wave along one side of a filter, level along the other,
 * therefore filters the signal itself. Channels take turns between rows and columns.
 */
void weights_tune_stem(struct model *model, uint64_t seed)
{
    const struct layer *stem = &model->architecture->layers[0];
    float *weight = model_tensor(model, stem->weight);
    struct random random = {seed};
    int size = stem->kernel;
    for (int channel = 0; channel < stem->channels; channel++) {
        double frequency = M_PI * TOP_OF_BANK * (channel + 0.5) / stem->channels;
        double phase = random_uniform(&random, 0, 2 * M_PI);
        for (int tap = 0; tap < stem->input_channels * size * size; tap++, weight++) {
            int row = tap / size % size;
            int column = tap % size;
            double taper = sin(M_PI * (row + 0.5) / size) * sin(M_PI * (column + 0.5) / size);
            double wave = cos(frequency * (channel % 2 ? row : column) + phase);
            *weight = (float)(STEM_SIZE * (taper * wave + RANDOM_SHARE * random_normal(&random)));
        }
    }
}

bool weights_can_grow(const struct design *small, const struct design *large)
{
    bool alike = small->preset == large->preset && small->preset != PRESET_DENSENET121 &&
                 small->preset != PRESET_CNN && small->stem_kernel == large->stem_kernel &&
                 small->hidden == large->hidden && small->norm == large->norm &&
                 large->width % small->width == 0;
    bool larger = large->width > small->width;
    for (int stage = 0; stage < DESIGN_STAGES; stage++) {
        alike &= small->blocks[stage] <= large->blocks[stage] &&
                 !small->blocks[stage] == !large->blocks[stage];
        larger |= small->blocks[stage] < large->blocks[stage];
    }
    return alike && larger;
}

static int find_parameter(const struct model *model, const char *name)
{
    for (int i = 0; i < model->architecture->parameter_count; i++)
        if (strcmp(model->architecture->parameters[i].name, name) == 0)
            return i;
    return ABSENT;
}

/*
 * Repeats each channel beside itself, which keeps it in its GroupNorm group. The copies of an input
 * share its weight in random parts that sum to one: the result is the same, but they learn apart.
 * `origins`, unless nullptr, gives each output's place in `narrow` instead; an ABSENT one is left.
 */
static void widen(const struct parameter *to, float *wide, const struct parameter *from,
                  const float *narrow, const int *origins, struct random *random)
{
    size_t inputs = from->rank > 1 ? from->shape[1] : 1;
    size_t taps = from->count / from->shape[0] / inputs;
    size_t output_copies = to->shape[0] / from->shape[0];
    size_t copies = to->rank > 1 ? to->shape[1] / inputs : 1;
    for (size_t output = 0; output < (size_t)to->shape[0]; output++) {
        int origin = origins ? origins[output] : (int)(output / output_copies);
        for (size_t i = 0; origin != ABSENT && i < inputs * taps; i++) {
            float value = narrow[origin * inputs * taps + i];
            float *first = wide + ((output * inputs + i / taps) * copies) * taps + i % taps;
            float total = 0;
            for (size_t copy = 0; copy < copies; copy++)
                total += first[copy * taps] = (float)random_uniform(random, 0.1, 1);
            for (size_t copy = 0; copy < copies; copy++)
                first[copy * taps] *= value / total;
        }
    }
}

static enum attention attention_of(const struct model *model, int scale)
{
    const struct layer *layer = model->architecture->layers;
    while (layer->weight != scale)
        layer++;
    return layer->attention;
}

/* A new block starts as the identity. New attention starts level, and its gain is made up for. */
static void settle_block(struct model *model, const struct model *small, const struct layer *norm)
{
    int known = find_parameter(small, model->architecture->parameters[norm->weight].name);
    if (known != ABSENT && attention_of(small, known) == norm->attention)
        return;
    float gain = known == ABSENT                        ? 0
                 : norm->attention == ATTENTION_CHANNEL ? 2
                 : norm->attention == ATTENTION_SPATIAL ? 1 / SIMAM_GAIN
                                                        : 1;
    for (int i = 0; i < norm->channels; i++) {
        model_tensor(model, norm->weight)[i] *= gain;
        model_tensor(model, norm->bias)[i] *= gain;
    }
}

void weights_grow(struct model *model, const struct model *small, uint64_t seed)
{
    const struct architecture *net = model->architecture;
    int head = net->layers[net->layer_count - 1].weight;
    int classes[MAX_CLASSES] = {};
    for (int i = 0; i < model->class_count; i++)
        classes[i] = class_named(small->classes, small->class_count, model->classes[i].name);

    struct random random = {seed};
    for (int i = 0; i < net->parameter_count; i++) {
        const struct parameter *parameter = &net->parameters[i];
        int known = find_parameter(small, parameter->name);
        if (parameter->role == ROLE_ECA)
            memset(model_tensor(model, i), 0, parameter->count * sizeof(float));
        else if (known != ABSENT)
            widen(parameter, model_tensor(model, i), &small->architecture->parameters[known],
                  model_tensor(small, known), i >= head ? classes : nullptr, &random);
    }
    for (const struct layer *layer = net->layers; layer < net->layers + net->layer_count; layer++)
        if (layer->kind == LAYER_NORM && layer->other != ABSENT)
            settle_block(model, small, layer);
}
