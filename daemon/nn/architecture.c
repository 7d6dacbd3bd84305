#include "nn/architecture.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

const char *const preset_names[] = {"compact",     "idarn34", "resnet18",
                                    "densenet121", "cnn",     nullptr};
const char *const norm_names[] = {"group", "batch", nullptr};
const char *const attention_names[] = {"none", "channel", "spatial", "both", nullptr};

/* Each limit is about three times what the largest preset needs, or more. */
enum {
    MAX_BLOCKS = 64,
    MAX_WEIGHTS = 64 << 20,
    MAX_VALUES = 256 << 20, /* of all layers together, for one window */
};

enum { SCOPE_SIZE = 48 };

static const struct design presets[] = {
    /* Long first filters resolve the spectrum, which matters more than depth does. */
    [PRESET_COMPACT] = {.side = 400,
                        .attention = ATTENTION_BOTH,
                        .width = 64,
                        .blocks = {1, 1},
                        .stem_kernel = 64,
                        .stem_stride = 32},
    [PRESET_IDARN34] = {.side = 224,
                        .attention = ATTENTION_BOTH,
                        .width = 64,
                        .blocks = {3, 4, 6, 3},
                        .stem_kernel = 7,
                        .stem_stride = 2,
                        .hidden = 1000},
    [PRESET_RESNET18] = {.side = 224,
                         .norm = NORM_BATCH,
                         .width = 64,
                         .blocks = {2, 2, 2, 2},
                         .stem_kernel = 7,
                         .stem_stride = 2},
    [PRESET_DENSENET121] = {.side = 224,
                            .norm = NORM_BATCH,
                            .width = 64,
                            .blocks = {6, 12, 24, 16},
                            .stem_kernel = 7,
                            .stem_stride = 2},
    [PRESET_CNN] = {.side = 224,
                    .norm = NORM_BATCH,
                    .width = 16,
                    .blocks = {1, 1, 1, 1},
                    .stem_kernel = 7,
                    .stem_stride = 2},
};

struct design design_of_preset(enum preset preset)
{
    struct design design = presets[preset];
    design.preset = preset;
    design.groups = 8;
    design.stem_pool = true;
    return design;
}

/* ---- Layers ---- */

struct builder {
    struct architecture *net;
    const struct design *design;
    char scope[SCOPE_SIZE]; /* the start of the tensors' names, such as "layer2.0." */
};

static int last_layer(const struct builder *builder)
{
    return builder->net->layer_count - 1;
}

/* `shape` ends at its first zero. */
static int add_parameter(struct builder *builder, const char *module, const char *name,
                         enum role role, const int shape[4])
{
    struct architecture *net = builder->net;
    net->parameters =
        memory_resize(net->parameters, net->parameter_count + 1, sizeof *net->parameters);
    struct parameter *parameter = &net->parameters[net->parameter_count];
    *parameter = (struct parameter){.role = role, .count = 1, .offset = net->weight_count};
    snprintf(parameter->name, sizeof parameter->name, "%s%s.%s", builder->scope, module, name);
    for (int axis = 0; axis < 4 && shape[axis]; axis++) {
        parameter->shape[parameter->rank++] = shape[axis];
        parameter->count *= shape[axis];
    }
    net->weight_count +=
        (parameter->count + CHANNEL_MULTIPLE - 1) / CHANNEL_MULTIPLE * CHANNEL_MULTIPLE;
    return net->parameter_count++;
}

/* Adds a layer whose value has the shape of its input. The pointer lasts until the next one. */
static struct layer *add_layer(struct builder *builder, enum layer_kind kind, int input)
{
    struct architecture *net = builder->net;
    net->layers = memory_resize(net->layers, net->layer_count + 1, sizeof *net->layers);
    struct layer *layer = &net->layers[net->layer_count];
    *layer = (struct layer){.kind = kind, .input = input, .last_use = net->layer_count++};
    layer->other = layer->weight = layer->bias = layer->mean = layer->variance = layer->eca =
        ABSENT;
    layer->side = layer->input_side =
        input == ABSENT ? builder->design->side : net->layers[input].side;
    layer->channels = layer->input_channels = input == ABSENT ? 1 : net->layers[input].channels;
    return layer;
}

static void slide(struct layer *layer, int kernel, int stride, int padding)
{
    int room = layer->input_side + 2 * padding - kernel;
    layer->kernel = kernel;
    layer->stride = stride;
    layer->padding = padding;
    layer->side = room < 0 ? 0 : room / stride + 1;
}

static void add_filters(struct builder *builder, struct layer *layer, const char *module,
                        int channels)
{
    layer->channels = channels;
    layer->weight =
        add_parameter(builder, module, "weight", ROLE_FILTER,
                      (int[4]){channels, layer->input_channels, layer->kernel, layer->kernel});
}

static void add_convolution(struct builder *builder, const char *module, int input, int channels,
                            int kernel, int stride)
{
    struct layer *layer = add_layer(builder, LAYER_CONVOLUTION, input);
    slide(layer, kernel, stride, kernel / 2);
    add_filters(builder, layer, module, channels);
}

static struct layer *add_norm(struct builder *builder, const char *module, bool relu)
{
    struct layer *layer = add_layer(builder, LAYER_NORM, last_layer(builder));
    const int shape[4] = {layer->channels};
    layer->relu = relu;
    layer->weight = add_parameter(builder, module, "weight", ROLE_SCALE, shape);
    layer->bias = add_parameter(builder, module, "bias", ROLE_BIAS, shape);
    if (builder->design->norm == NORM_GROUP) {
        layer->groups = builder->design->groups;
    } else {
        layer->mean = add_parameter(builder, module, "running_mean", ROLE_MEAN, shape);
        layer->variance = add_parameter(builder, module, "running_var", ROLE_VARIANCE, shape);
    }
    return layer;
}

static void add_max_pool(struct builder *builder)
{
    slide(add_layer(builder, LAYER_MAX_POOL, last_layer(builder)), 3, 2, 1);
}

static void add_linear(struct builder *builder, const char *module, int outputs, bool relu)
{
    struct layer *layer = add_layer(builder, LAYER_LINEAR, last_layer(builder));
    layer->channels = outputs;
    layer->relu = relu;
    layer->weight = add_parameter(builder, module, "weight", ROLE_MATRIX,
                                  (int[4]){outputs, layer->input_channels});
    layer->bias = add_parameter(builder, module, "bias", ROLE_BIAS, (int[4]){outputs});
}

static void add_stem(struct builder *builder, const char *convolution, const char *norm)
{
    const struct design *design = builder->design;
    struct layer *layer = add_layer(builder, LAYER_STEM, ABSENT);
    /* The published networks read colour images, and their weights should load as they are. */
    if (design->preset != PRESET_COMPACT && design->preset != PRESET_CNN)
        layer->input_channels = 3;
    slide(layer, design->stem_kernel, design->stem_stride,
          (design->stem_kernel - design->stem_stride + 1) / 2);
    add_filters(builder, layer, convolution, design->width);
    add_norm(builder, norm, true);
    if (design->stem_pool)
        add_max_pool(builder);
}

static void add_head(struct builder *builder, const char *module)
{
    builder->scope[0] = '\0';
    add_layer(builder, LAYER_GLOBAL_POOL, last_layer(builder))->side = 1;
    builder->net->features = last_layer(builder);
    if (builder->design->hidden) {
        add_linear(builder, module, builder->design->hidden, true);
        module = "head";
    }
    add_linear(builder, module, builder->design->classes, false);
}

/* ---- Networks ---- */

static int stage_count(const struct design *design)
{
    int stages = 0;
    while (stages < DESIGN_STAGES && design->blocks[stages])
        stages++;
    return stages;
}

/* The IDARN paper's equation 12, with the constants of ECA's authors. */
static int eca_kernel(int channels)
{
    return (int)((log2(channels) + 1) / 2) | 1;
}

static void add_residual_block(struct builder *builder, int channels, int stride,
                               enum attention attention)
{
    int input = last_layer(builder);
    if (stride > 1) {
        add_convolution(builder, "downsample.0", input, channels, 1, stride);
        add_norm(builder, "downsample.1", false);
    }
    int shortcut = last_layer(builder);
    add_convolution(builder, "conv1", input, channels, 3, stride);
    add_norm(builder, "bn1", true);
    add_convolution(builder, "conv2", last_layer(builder), channels, 3, 1);
    struct layer *norm = add_norm(builder, "bn2", true);
    norm->other = shortcut;
    norm->attention = attention;
    if (attention == ATTENTION_CHANNEL) {
        norm->kernel = eca_kernel(channels);
        norm->eca =
            add_parameter(builder, "eca.conv", "weight", ROLE_ECA, (int[4]){1, 1, norm->kernel});
    }
}

static void build_residual(struct builder *builder)
{
    const struct design *design = builder->design;
    int stages = stage_count(design);
    add_stem(builder, "conv1", "bn1");
    for (int stage = 0; stage < stages; stage++) {
        enum attention attention = design->attention;
        if (attention == ATTENTION_BOTH)
            attention = stage + 1 < stages ? ATTENTION_CHANNEL : ATTENTION_SPATIAL;
        for (int block = 0; block < design->blocks[stage]; block++) {
            snprintf(builder->scope, SCOPE_SIZE, "layer%d.%d.", stage + 1, block);
            add_residual_block(builder, design->width << stage, stage && !block ? 2 : 1, attention);
        }
    }
    add_head(builder, "fc");
}

static void add_dense_layer(struct builder *builder, int growth)
{
    int input = last_layer(builder);
    add_norm(builder, "norm1", true);
    add_convolution(builder, "conv1", last_layer(builder), 4 * growth, 1, 1);
    add_norm(builder, "norm2", true);
    add_convolution(builder, "conv2", last_layer(builder), growth, 3, 1);
    int grown = last_layer(builder);
    struct layer *joined = add_layer(builder, LAYER_CONCATENATE, input);
    joined->other = grown;
    joined->channels += growth;
}

static void build_dense(struct builder *builder)
{
    const struct design *design = builder->design;
    add_stem(builder, "features.conv0", "features.norm0");
    for (int stage = 0; stage < stage_count(design); stage++) {
        if (stage) {
            snprintf(builder->scope, SCOPE_SIZE, "features.transition%d.", stage);
            int channels = add_norm(builder, "norm", true)->channels;
            add_convolution(builder, "conv", last_layer(builder), channels / 2, 1, 1);
            slide(add_layer(builder, LAYER_AVERAGE_POOL, last_layer(builder)), 2, 2, 0);
        }
        for (int block = 0; block < design->blocks[stage]; block++) {
            snprintf(builder->scope, SCOPE_SIZE, "features.denseblock%d.denselayer%d.", stage + 1,
                     block + 1);
            add_dense_layer(builder, design->width / 2);
        }
    }
    builder->scope[0] = '\0';
    add_norm(builder, "features.norm5", true);
    add_head(builder, "classifier");
}

static void build_plain(struct builder *builder)
{
    const struct design *design = builder->design;
    add_stem(builder, "conv1", "bn1");
    for (int stage = 0; stage < stage_count(design); stage++) {
        if (stage)
            add_max_pool(builder);
        for (int block = 0; block < design->blocks[stage]; block++) {
            snprintf(builder->scope, SCOPE_SIZE, "layer%d.%d.", stage + 1, block);
            add_convolution(builder, "conv", last_layer(builder), design->width << stage, 3, 1);
            add_norm(builder, "bn", true);
        }
    }
    add_head(builder, "fc");
}

/* ---- Checks ---- */

static bool within(const char *what, int value, int least, int most, struct bd_error *error)
{
    return (value >= least && value <= most) ||
           bd_fail(error, "%s must be from %d to %d, not %d", what, least, most, value);
}

static bool check_design(const struct design *design, struct bd_error *error)
{
    if (!within("the preset", design->preset, 0, PRESET_CNN, error) ||
        !within("the norm", design->norm, 0, NORM_BATCH, error) ||
        !within("the attention", design->attention, 0, ATTENTION_BOTH, error) ||
        !within("the field's side", design->side, 8, MAX_SIDE, error) ||
        !within("the number of classes", design->classes, 1, MAX_CLASSES, error) ||
        !within("the width", design->width, CHANNEL_MULTIPLE, MAX_CHANNELS, error) ||
        !within("the stem's kernel", design->stem_kernel, 1, MAX_STEM_KERNEL, error) ||
        !within("the stem's stride", design->stem_stride, 1, design->stem_kernel, error) ||
        !within("the hidden layer's width", design->hidden, 0, MAX_CHANNELS, error))
        return false;
    for (int stage = 0; stage < DESIGN_STAGES; stage++) {
        if (!within("a stage's blocks", design->blocks[stage], stage ? 0 : 1, MAX_BLOCKS, error))
            return false;
        if (stage > stage_count(design) && design->blocks[stage])
            return bd_fail(error, "only the last stages can be without blocks");
    }
    if (design->norm == NORM_GROUP && design->groups != 4 && design->groups != 8 &&
        design->groups != 16)
        return bd_fail(error, "GroupNorm takes 4, 8 or 16 groups, not %d", design->groups);
    if (design->attention != ATTENTION_NONE &&
        (design->preset == PRESET_DENSENET121 || design->preset == PRESET_CNN))
        return bd_fail(error, "%s has no residual blocks, so it takes no attention",
                       preset_names[design->preset]);
    return true;
}

static bool check_size(const struct architecture *net, struct bd_error *error)
{
    for (int i = 0; i < net->features; i++) {
        const struct layer *layer = &net->layers[i];
        if (layer->side < (layer->attention == ATTENTION_SPATIAL ? 2 : 1))
            return bd_fail(error, "a field of side %d is too small for this network",
                           net->design.side);
        if (layer->channels % CHANNEL_MULTIPLE || layer->channels > MAX_CHANNELS)
            return bd_fail(error,
                           "a width of %d gives a layer %d channels; each needs a multiple of %d, "
                           "up to %d",
                           net->design.width, layer->channels, CHANNEL_MULTIPLE, MAX_CHANNELS);
    }
    if (net->weight_count > MAX_WEIGHTS)
        return bd_fail(error, "the network has %zu weights, over the limit of %d",
                       net->weight_count, MAX_WEIGHTS);
    if (net->value_count > MAX_VALUES)
        return bd_fail(error, "the network computes %zu values a window, over the limit of %d",
                       net->value_count, MAX_VALUES);
    return true;
}

struct architecture *architecture_create(const struct design *design, struct bd_error *error)
{
    if (!check_design(design, error))
        return nullptr;
    struct architecture *net = memory_new(1, sizeof *net);
    net->design = *design;
    struct builder builder = {.net = net, .design = design};
    if (design->preset == PRESET_DENSENET121)
        build_dense(&builder);
    else if (design->preset == PRESET_CNN)
        build_plain(&builder);
    else
        build_residual(&builder);

    for (int i = 1; i < net->layer_count; i++) {
        net->layers[net->layers[i].input].last_use = i;
        if (net->layers[i].other != ABSENT)
            net->layers[net->layers[i].other].last_use = i;
    }
    for (const struct layer *layer = net->layers; layer < net->layers + net->layer_count; layer++)
        net->value_count += (size_t)layer->side * layer->side * layer->channels;
    if (!check_size(net, error)) {
        architecture_destroy(net);
        return nullptr;
    }
    return net;
}

void architecture_destroy(struct architecture *architecture)
{
    if (!architecture)
        return;
    free(architecture->layers);
    free(architecture->parameters);
    free(architecture);
}

double architecture_multiplies(const struct architecture *architecture)
{
    double multiplies = 0;
    for (int i = 0; i < architecture->layer_count; i++) {
        const struct layer *layer = &architecture->layers[i];
        if (layer->weight != ABSENT && layer->kind != LAYER_NORM)
            multiplies +=
                (double)architecture->parameters[layer->weight].count * layer->side * layer->side;
    }
    return multiplies;
}
