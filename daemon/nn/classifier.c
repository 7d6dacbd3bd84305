#include "nn/classifier.h"

#include "base/memory.h"
#include "nn/engine/network.h"
#include "nn/gate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/*
 * The gap between two logits is a sum of terms. On trained models bytes move it by up to 0.012 of
 * their root sum of squares (RMS). Where the lead is under four times that, the window is run again
 * in words, so that rounding does not decide its class.
 */
constexpr float CLOSE_CALL = 0.05F;

const char *const classifier_precision_names[] = {"fast", "float32", nullptr};
const char *const classifier_isa_names[] = {"best", "portable", "avx2", "avx512", nullptr};

struct classifier {
    const struct model *model;
    const struct kernels *kernels;
    struct network *network;
    struct network *arbiter; /* for close calls; nullptr where `network` has no bytes */
};

struct classifier_workspace {
    struct field field;
    float log_probabilities[MAX_CLASSES];
    const struct classifier *classifier;
    struct network_state *state, *arbiter_state;
    struct gate *gate;
};

static bool isa_from_environment(enum classifier_isa *isa, struct bd_error *error)
{
    const char *name = getenv("BEARINGD_ISA");
    if (!name || !*name)
        return true;
    for (*isa = 0; classifier_isa_names[*isa]; ++*isa)
        if (strcasecmp(name, classifier_isa_names[*isa]) == 0)
            return true;
    return bd_fail(error, "BEARINGD_ISA is \"%s\": use best, portable, avx2 or avx512", name);
}

struct classifier *classifier_create(const struct model *model,
                                     const struct classifier_options *options,
                                     struct bd_error *error)
{
    struct classifier_options chosen = options ? *options : (struct classifier_options){};
    if (chosen.isa == CLASSIFIER_ISA_BEST && !isa_from_environment(&chosen.isa, error))
        return nullptr;
    struct classifier *classifier = memory_new(1, sizeof *classifier);
    classifier->model = model;
    classifier->kernels = kernels_select(chosen.isa);
    enum number number = classifier->kernels->has_bytes ? NUMBER_BYTE : NUMBER_WORD;
    if (chosen.precision == CLASSIFIER_FLOAT32)
        number = NUMBER_FLOAT;
    classifier->network = network_create(model, classifier->kernels, number);
    if (number == NUMBER_BYTE)
        classifier->arbiter = network_create(model, classifier->kernels, NUMBER_WORD);
    return classifier;
}

void classifier_destroy(struct classifier *classifier)
{
    if (!classifier)
        return;
    network_destroy(classifier->network);
    network_destroy(classifier->arbiter);
    free(classifier);
}

size_t classifier_feature_count(const struct classifier *classifier)
{
    const struct architecture *architecture = classifier->model->architecture;
    return architecture->layers[architecture->features].channels;
}

enum classifier_isa classifier_isa(const struct classifier *classifier)
{
    return classifier->kernels->isa;
}

struct classifier_workspace *classifier_workspace_create(const struct classifier *classifier)
{
    struct classifier_workspace *workspace = memory_new(1, sizeof *workspace);
    workspace->classifier = classifier;
    workspace->state = network_state_create(classifier->network);
    if (classifier->arbiter)
        workspace->arbiter_state = network_state_create(classifier->arbiter);
    workspace->gate = gate_create(classifier->model);
    return workspace;
}

void classifier_workspace_destroy(struct classifier_workspace *workspace)
{
    if (!workspace)
        return;
    network_state_destroy(workspace->state);
    network_state_destroy(workspace->arbiter_state);
    gate_destroy(workspace->gate);
    free(workspace);
}

/* The class with the greatest logit, apart from `excepted`. ABSENT if there is no other. */
static int leading_class(const float *logits, int classes, int excepted)
{
    int leader = ABSENT;
    for (int c = 0; c < classes; c++)
        if (c != excepted && (leader == ABSENT || logits[c] > logits[leader]))
            leader = c;
    return leader;
}

static bool is_close_call(const struct model *model, struct network_output output)
{
    const int first = leading_class(output.logits, model->class_count, ABSENT);
    const int second = leading_class(output.logits, model->class_count, first);
    if (second == ABSENT)
        return false;
    const struct layer *head = &model->architecture->layers[model->architecture->layer_count - 1];
    const float *weights = model_tensor(model, head->weight);
    const int inputs = head->input_channels;
    float squares = 0;
    for (int i = 0; i < inputs; i++) {
        float term =
            (weights[first * inputs + i] - weights[second * inputs + i]) * output.head_inputs[i];
        squares += term * term;
    }
    return output.logits[first] - output.logits[second] < CLOSE_CALL * sqrtf(squares);
}

struct classifier_result classifier_run(struct classifier_workspace *workspace, const float *window)
{
    const struct model *model = workspace->classifier->model;
    const int classes = model->class_count;
    if (!field_encode(&model->encoding, window, &workspace->field))
        return (struct classifier_result){};
    struct network_output output = network_run(workspace->state, &workspace->field);
    const bool close_call = workspace->arbiter_state && is_close_call(model, output);
    if (close_call)
        output = network_run(workspace->arbiter_state, &workspace->field);

    const int leader = leading_class(output.logits, classes, ABSENT);
    float sum = 0;
    for (int c = 0; c < classes; c++)
        sum += expf(output.logits[c] - output.logits[leader]);
    if (!isfinite(sum)) /* weights so large that the network overflows */
        return (struct classifier_result){};
    const float log_sum = logf(sum);
    for (int c = 0; c < classes; c++)
        workspace->log_probabilities[c] = output.logits[c] - output.logits[leader] - log_sum;
    return (struct classifier_result){
        .valid = true,
        .fits = gate_passes(workspace->gate, window, output.features, leader),
        .close_call = close_call,
        .class_index = leader,
        .confidence = 1 / sum,
        .log_probabilities = workspace->log_probabilities,
        .features = output.features,
    };
}
