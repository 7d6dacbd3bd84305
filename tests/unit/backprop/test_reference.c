/* The learner against PyTorch's stored results: see tests/reference/write_expected.py. */
#include "backprop/learner.h"
#include "expected.h"
#include "formula.h"
#include "unit.h"

#include <stdlib.h>

enum { MOST_WINDOWS = 40, PROBES = 3 };

/* Errors are relative to the norm of what PyTorch gives in float64. */
constexpr double LOGITS_TOLERANCE = 1e-5;
constexpr double LOSS_TOLERANCE = 1e-5;
constexpr double TENSOR_TOLERANCE = 1e-4; /* of each tensor's gradient */
constexpr double TRAINED_TOLERANCE = 1e-3;

/* In a whole preset rounding can turn a ReLU or a max pool the other way, and with random weights
 * the layers magnify that: BatchNorm over a few windows most of all. */
constexpr double PRESET_TENSOR_TOLERANCE = 0.01;
constexpr double BATCH_NORM_TENSOR_TOLERANCE = 0.1;

/* In bfloat16 the whole gradient may be this many times as far off as PyTorch's own is. */
constexpr int BFLOAT16_FACTOR = 2;
constexpr double BFLOAT16_LOSS_TOLERANCE = 0.01;

struct trial {
    const json_t *expected;
    struct model *model;
    struct learner *learner;
    struct field *fields;
    int labels[MOST_WINDOWS];
    struct batch batch;
};

static void start(struct trial *trial, const json_t *expected, struct learner_options options)
{
    struct bd_error error;
    const struct design design = design_from(json_object_get(expected, "design"));
    const json_t *given = json_object_get(expected, "options");
    options.batch_size = (int)number(expected, "windows");
    options.optimiser = choice(given, "optimiser", optimiser_names);
    options.momentum = (float)number(given, "momentum");
    options.weight_decay = (float)number(given, "weight_decay");
    options.gradient_limit = (float)number(given, "gradient_limit");
    options.label_smoothing = (float)number(given, "label_smoothing");

    *trial = (struct trial){.expected = expected, .model = model_create(&design, 0, &error)};
    assert_non_null(trial->model);
    fill_weights(trial->model);
    trial->learner = learner_create(trial->model, &options, &error);
    assert_non_null(trial->learner);
    trial->fields = formula_fields(options.batch_size, design.side);
    for (int n = 0; n < options.batch_size; n++)
        trial->labels[n] = n * 3 % CLASSES;
    trial->batch = (struct batch){options.batch_size, trial->fields, trial->labels};
}

static void finish(struct trial *trial)
{
    learner_destroy(trial->learner);
    model_destroy(trial->model);
    free(trial->fields);
}

static double logits_error(struct trial *trial, const char *key)
{
    const json_t *expected = json_object_get(trial->expected, key);
    double errors = 0, squares = 0;
    learner_forward(trial->learner, trial->fields, trial->batch.count);
    for (int i = 0; i < trial->batch.count * CLASSES; i++) {
        errors += pow(learner_logits(trial->learner)[i] - item(expected, i), 2);
        squares += pow(item(expected, i), 2);
    }
    return sqrt(errors / squares);
}

/* A probe's elements have a variance of 1/3, which scales the error of its product. */
static double tensor_error(const struct parameter *parameter, const float *values,
                           const json_t *summary)
{
    char name[2 * PARAMETER_NAME_SIZE];
    snprintf(name, sizeof name, "probe %s", parameter->name);
    struct random random = seeded_by(name);
    double errors = 0, squares = 0;
    for (size_t i = 0; i < parameter->count; i++)
        squares += (double)values[i] * values[i];
    for (int probe = 0; probe < PROBES; probe++) {
        double product = 0;
        for (size_t i = 0; i < parameter->count; i++)
            product += values[i] * random_uniform(&random, -1, 1);
        errors += 3 * pow(product - item(summary, 1 + probe), 2) / PROBES;
    }
    return sqrt(errors + pow(sqrt(squares) - item(summary, 0), 2));
}

/* Of the worst tensor, after checking that the tensors have PyTorch's names and shapes. */
static double gradient_error(const struct trial *trial, double *overall)
{
    const struct architecture *net = trial->model->architecture;
    const json_t *gradients = json_object_get(trial->expected, "gradients");
    double worst = 0, errors = 0, squares = 0;
    size_t learned = 0;
    for (int p = 0; p < net->parameter_count; p++) {
        const struct parameter *parameter = &net->parameters[p];
        if (parameter->role == ROLE_MEAN || parameter->role == ROLE_VARIANCE)
            continue;
        const json_t *entry = json_object_get(gradients, parameter->name);
        const json_t *shape = json_array_get(entry, 0), *summary = json_array_get(entry, 1);
        assert_int_equal(json_array_size(shape), parameter->rank);
        for (int axis = 0; axis < parameter->rank; axis++)
            assert_int_equal((int)item(shape, axis), parameter->shape[axis]);
        double error =
            tensor_error(parameter, learner_gradients(trial->learner) + parameter->offset, summary);
        assert_true(isfinite(error));
        worst = fmax(worst, error / item(summary, 0));
        errors += error * error;
        squares += pow(item(summary, 0), 2);
        learned++;
    }
    assert_int_equal(learned, json_object_size(gradients));
    *overall = sqrt(errors / squares);
    return worst;
}

static void check(const char *name, const json_t *expected, struct learner_options options,
                  double tensor_tolerance)
{
    struct trial trial;
    start(&trial, expected, options);
    double logits = logits_error(&trial, "logits"), overall = 0;
    double loss =
        fabs(learner_backward(trial.learner, &trial.batch) / number(expected, "loss") - 1);
    double worst = gradient_error(&trial, &overall);
    print_message("%-12s %-8s %s: logits %.1e, loss %.1e, gradient %.1e, its worst tensor %.1e\n",
                  name, classifier_isa_names[options.isa], options.exact ? "exact" : "fast", logits,
                  loss, overall, worst);
    assert_true(logits < LOGITS_TOLERANCE);
    assert_true(loss < (options.exact ? LOSS_TOLERANCE : BFLOAT16_LOSS_TOLERANCE));
    if (options.exact)
        assert_true(worst < tensor_tolerance);
    else
        assert_true(overall < BFLOAT16_FACTOR * number(expected, "bfloat16_error"));
    finish(&trial);
}

/* Fails when a preset changes on one side only, or the stored results are stale. */
static void assert_is_preset(struct design stored, enum preset preset)
{
    const struct design usual = design_of_preset(preset);
    assert_true(stored.norm == usual.norm && stored.groups == usual.groups &&
                stored.attention == usual.attention && stored.width == usual.width &&
                stored.stem_kernel == usual.stem_kernel &&
                stored.stem_stride == usual.stem_stride && stored.stem_pool == usual.stem_pool &&
                stored.hidden == usual.hidden);
    assert_memory_equal(stored.blocks, usual.blocks, sizeof usual.blocks);
}

static void presets_match_pytorch(void **state)
{
    runs_on_one_thread();
    for (int preset = 0; preset_names[preset]; preset++) {
        const json_t *expected = json_object_get(*state, preset_names[preset]);
        assert_is_preset(design_from(json_object_get(expected, "design")), preset);
        bool batch_norm = design_of_preset(preset).norm == NORM_BATCH;
        check(preset_names[preset], expected, (struct learner_options){.exact = true},
              batch_norm ? BATCH_NORM_TENSOR_TOLERANCE : PRESET_TENSOR_TOLERANCE);
        check(preset_names[preset], expected, (struct learner_options){}, 0);
    }
}

static void options_match_on_every_instruction_set(void **state)
{
    const char *const names[] = {"spatial", "channel", "deep", "dense", "adam", "adamw", "sgd"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const json_t *expected = json_object_get(*state, names[i]);
        for (int isa = CLASSIFIER_ISA_PORTABLE; isa <= CLASSIFIER_ISA_AVX512; isa++)
            check(names[i], expected,
                  (struct learner_options){.exact = true, .isa = isa, .threads = 4 - isa},
                  TENSOR_TOLERANCE);
        check(names[i], expected, (struct learner_options){}, 0);
    }
}

static void optimisers_match_pytorch(void **state)
{
    for (int i = 0; optimiser_names[i]; i++) {
        const json_t *expected = json_object_get(*state, optimiser_names[i]);
        float rate = (float)number(json_object_get(expected, "options"), "learning_rate");
        struct trial trial;
        start(&trial, expected, (struct learner_options){.exact = true, .threads = 2});
        for (int step = 0; step < number(expected, "steps"); step++)
            assert_true(isfinite(learner_step(trial.learner, &trial.batch, rate)));
        double error = logits_error(&trial, "trained_logits");
        print_message("%s: logits after training %.1e\n", optimiser_names[i], error);
        assert_true(error < TRAINED_TOLERANCE);
        finish(&trial);
    }
}

static int load(void **state)
{
    *state = json_load_file(SOURCE_DIR "/tests/reference/expected.json", 0, nullptr);
    return *state ? 0 : -1;
}

static int unload(void **state)
{
    json_decref(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(presets_match_pytorch),
        cmocka_unit_test(options_match_on_every_instruction_set),
        cmocka_unit_test(optimisers_match_pytorch),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
