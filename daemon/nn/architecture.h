/*
 * A network as a description: a few choices (`struct design`) expand into a flat list of layers and
 * the tensors that they read. The trainer and the classifier both run that list, first to last.
 *
 * Every layer makes one value, of side x side x channels, from the values of earlier layers. The
 * last value is the logits. An architecture never changes once made, so any thread may read it.
 */
#pragma once

#include <bearingd/plugin.h>

enum preset { PRESET_COMPACT, PRESET_IDARN34, PRESET_RESNET18, PRESET_DENSENET121, PRESET_CNN };
enum norm { NORM_GROUP, NORM_BATCH };

/* CHANNEL is ECA and SPATIAL is SimAM. BOTH is SimAM in the last stage and ECA before it. */
enum attention { ATTENTION_NONE, ATTENTION_CHANNEL, ATTENTION_SPATIAL, ATTENTION_BOTH };

/* Each ends with nullptr, so that it serves as a setting's choices. */
extern const char *const preset_names[];
extern const char *const norm_names[];
extern const char *const attention_names[];

enum {
    DESIGN_STAGES = 4,
    CHANNEL_MULTIPLE = 16, /* of every map's channels, so that kernels work on whole vectors */
    MAX_CLASSES = 256,
    MAX_CHANNELS = 2048,
    MAX_SIDE = 2048,
    MAX_STEM_KERNEL = 64,
    PARAMETER_NAME_SIZE = 64,
    ABSENT = -1, /* in place of the index of a layer or a parameter */
};

constexpr float NORM_EPSILON = 1e-5F; /* PyTorch's default */
constexpr float SIMAM_LAMBDA = 1e-4F; /* the default of SimAM's authors */

/* The choices that a model file records. Start from design_of_preset() and change any of them. */
struct design {
    int preset;    /* enum preset */
    int side;      /* of the field that the network reads */
    int classes;   /* outputs */
    int norm;      /* enum norm */
    int groups;    /* of NORM_GROUP: 4, 8 or 16 */
    int attention; /* enum attention; only in residual blocks, so not for densenet121 and cnn */
    int width;     /* channels of the stem and the first stage; each later stage doubles them */
    int blocks[DESIGN_STAGES]; /* in each stage; trailing zeros leave stages out */
    int stem_kernel;
    int stem_stride;
    bool stem_pool; /* a max pool follows the stem */
    int hidden;     /* width of a linear layer and ReLU before the last one, or 0 */
};

enum layer_kind {
    /* Always layer 0: a convolution of the field itself, zero-padded, without bias. Its weight has
     * 1 or 3 input channels, which all see the same field: see model_fold_stem(). */
    LAYER_STEM,
    /* 3x3 with padding 1 or 1x1 with none, of stride 1 or 2, without bias. Where the next layer is
     * a norm of it, the two can be fused unless `last_use` says that others read it too. */
    LAYER_CONVOLUTION,
    /* In this order, with the last three optional:
     *   y = (x - mean) / sqrt(variance + NORM_EPSILON) * weight[c] + bias[c]
     *   ECA:   y *= sigmoid(sum over k of eca[k] * m[c + k - kernel / 2]), where m is y's mean over
     *          the map, and 0 outside the channels
     *   SimAM: y *= sigmoid(d / (4 * (sum(d) / (side * side - 1) + SIMAM_LAMBDA)) + 0.5), where
     *          d = (y - m[c])^2 and the sum is over the map
     *   y += the value of `other`
     *   y = max(y, 0) */
    LAYER_NORM,
    LAYER_MAX_POOL,     /* 3x3, stride 2, padding 1; always of a ReLU's output */
    LAYER_AVERAGE_POOL, /* 2x2, stride 2, no padding */
    LAYER_CONCATENATE,  /* the channels of `input`, then those of `other` */
    LAYER_GLOBAL_POOL,  /* the mean of each channel; side 1 from here on */
    LAYER_LINEAR,       /* weight [channels][inputs], bias, then an optional ReLU */
};

struct layer {
    enum layer_kind kind;
    int input;    /* the layer whose value this one reads; ABSENT for the stem */
    int other;    /* a norm's residual or the second part of a concatenation, else ABSENT */
    int last_use; /* the last layer that reads this value, after which its memory is free */
    int input_side, input_channels;
    int side, channels;
    int kernel, stride, padding; /* of a convolution or a pool; for ECA, `kernel` is its length */
    int groups;                  /* of a GroupNorm; 0 for a BatchNorm */
    enum attention attention;    /* never ATTENTION_BOTH */
    bool relu;
    /* Indices into `parameters`, or ABSENT. `mean` and `variance` are a BatchNorm's running ones.
     */
    int weight, bias, mean, variance, eca;
};

enum role {
    ROLE_FILTER, /* of a convolution: [channels][input channels][kernel][kernel] */
    ROLE_MATRIX, /* of a linear layer */
    ROLE_ECA,    /* [1][1][kernel] */
    ROLE_SCALE,
    ROLE_BIAS,
    ROLE_MEAN, /* this and the next are measured in training, not learned */
    ROLE_VARIANCE,
};

/* A tensor, with the name, shape and order of elements that it has in PyTorch and torchvision. */
struct parameter {
    char name[PARAMETER_NAME_SIZE];
    enum role role;
    int rank;
    int shape[4];
    size_t count;  /* of elements */
    size_t offset; /* in a model's one array of weights; a multiple of CHANNEL_MULTIPLE */
};

struct architecture {
    struct design design;
    struct layer *layers;
    int layer_count;
    struct parameter *parameters;
    int parameter_count;
    size_t weight_count; /* floats in the array of weights, with the padding between tensors */
    size_t value_count;  /* floats in the values of all layers, for one window */
    int features;        /* the global pool, whose value describes a window to the fit gate */
};

/* A preset's usual choices. The caller sets `classes`; `side` is the preset's usual one. */
struct design design_of_preset(enum preset preset);

/* Fails, naming the choice, for a design that is out of range or too large. */
struct architecture *architecture_create(const struct design *design, struct bd_error *error);
void architecture_destroy(struct architecture *architecture);

/* Multiplications for one window, with every convolution counted as a direct one on an image. */
double architecture_multiplies(const struct architecture *architecture);
