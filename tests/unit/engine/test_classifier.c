/* Whole networks through the classifier's interface. */
#include "unit.h"

#include "base/memory.h"
#include "base/random.h"
#include "nn/classifier.h"
#include "nn/model.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { CLASSES = 5, WINDOW = 400 };

struct engine {
    struct classifier *classifier;
    struct classifier_workspace *workspace;
};

static struct engine start(const struct model *model, enum classifier_precision precision,
                           enum classifier_isa isa)
{
    struct bd_error error;
    struct classifier *classifier =
        classifier_create(model, &(struct classifier_options){precision, isa}, &error);
    assert_non_null(classifier);
    return (struct engine){classifier, classifier_workspace_create(classifier)};
}

static void stop(struct engine engine)
{
    classifier_workspace_destroy(engine.workspace);
    classifier_destroy(engine.classifier);
}

static struct classifier_result classify(struct engine engine, const float *window)
{
    return classifier_run(engine.workspace, window);
}

static float *noise(uint64_t seed, float window[WINDOW])
{
    struct random random = {seed};
    for (int i = 0; i < WINDOW; i++)
        window[i] = random_normal(&random);
    return window;
}

/* With every norm's scale drawn too, as a new model's may be zero and hide a whole branch. */
static struct model *random_model(struct design design, int side)
{
    struct bd_error error;
    design.classes = CLASSES;
    design.side = side;
    struct model *model = model_create(&design, 1, &error);
    assert_non_null(model);
    model->encoding.window = WINDOW;
    struct random random = {2};
    for (int i = 0; i < model->architecture->parameter_count; i++) {
        const struct parameter *parameter = &model->architecture->parameters[i];
        for (size_t j = 0; parameter->role == ROLE_SCALE && j < parameter->count; j++)
            model_tensor(model, i)[j] = (float)random_uniform(&random, -0.3, 1);
    }
    return model;
}

static struct model *shallow_model(void)
{
    struct design design = design_of_preset(PRESET_IDARN34);
    memcpy(design.blocks, (int[DESIGN_STAGES]){1}, sizeof design.blocks);
    design.hidden = 0;
    return random_model(design, 76);
}

static double relative_error(const float *actual, const float *expected, size_t count)
{
    double error = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow(actual[i] - expected[i], 2);
        size += pow(expected[i], 2);
    }
    return sqrt(error / size);
}

static void the_fast_path_follows_float32_on_every_instruction_set(void **)
{
    float window[WINDOW];
    for (enum preset preset = 0; preset_names[preset]; preset++) {
        struct design design = design_of_preset(preset);
        design.width = 32;
        memcpy(design.blocks, (int[DESIGN_STAGES]){2, 2, 1}, sizeof design.blocks);
        struct model *model = random_model(design, 19 * design.stem_stride);
        struct engine plain = start(model, CLASSIFIER_FLOAT32, CLASSIFIER_ISA_PORTABLE);
        struct classifier_result expected = classify(plain, noise(preset, window));
        for (enum classifier_isa isa = 1; classifier_isa_names[isa]; isa++) {
            struct engine fast = start(model, CLASSIFIER_FAST, isa);
            struct classifier_result actual = classify(fast, window);
            const double tolerance = isa == CLASSIFIER_ISA_AVX512 ? 3e-2 : 2e-3; /* int8, int16 */
            assert_true(actual.valid && expected.valid);
            assert_true(relative_error(actual.features, expected.features,
                                       classifier_feature_count(fast.classifier)) < tolerance);
            assert_true(relative_error(actual.log_probabilities, expected.log_probabilities,
                                       CLASSES) < tolerance);
            stop(fast);
        }
        stop(plain);
        model_destroy(model);
    }
}

/* Two classes lead, a hair apart: far nearer than bytes can tell, and in either order. */
static void a_close_call_is_decided_as_in_float32(void **)
{
    struct model *model = shallow_model();
    const struct architecture *net = model->architecture;
    float *biases = model_tensor(model, net->layers[net->layer_count - 1].bias);
    float window[WINDOW];
    for (int seed = 0; seed < 12; seed++) {
        memset(biases, 0, CLASSES * sizeof *biases);
        struct engine plain = start(model, CLASSIFIER_FLOAT32, CLASSIFIER_ISA_BEST);
        const float *scores = classify(plain, noise(seed, window)).log_probabilities;
        const int winner = seed % 2;
        biases[winner] = 10 - scores[winner];
        biases[!winner] = 10 - scores[!winner] - 2e-4F;
        stop(plain);
        struct engine fast = start(model, CLASSIFIER_FAST, CLASSIFIER_ISA_BEST);
        assert_int_equal(classify(fast, window).class_index, winner);
        stop(fast);
    }
    model_destroy(model);
}

static void the_result_is_a_distribution_and_its_leader(void **)
{
    struct model *model = random_model(design_of_preset(PRESET_COMPACT), WINDOW);
    struct engine engine = start(model, CLASSIFIER_FAST, CLASSIFIER_ISA_BEST);
    float window[WINDOW];
    struct classifier_result result = classify(engine, noise(1, window));
    float sum = 0;
    for (int c = 0; c < CLASSES; c++) {
        sum += expf(result.log_probabilities[c]);
        assert_true(result.log_probabilities[c] <= result.log_probabilities[result.class_index]);
    }
    assert_float_equal(sum, 1, 1e-5);
    assert_float_equal(result.confidence, expf(result.log_probabilities[result.class_index]), 1e-6);
    assert_false(result.fits); /* the model has no gate */
    stop(engine);
    model_destroy(model);
}

static void bad_windows_get_no_class(void **)
{
    struct model *model = random_model(design_of_preset(PRESET_COMPACT), WINDOW);
    struct engine engine = start(model, CLASSIFIER_FAST, CLASSIFIER_ISA_BEST);
    float window[WINDOW] = {};
    assert_false(classify(engine, window).valid);
    noise(1, window)[WINDOW - 1] = NAN;
    assert_false(classify(engine, window).valid);
    noise(1, window)[0] = INFINITY;
    assert_false(classify(engine, window).valid);
    assert_true(classify(engine, noise(1, window)).valid);
    stop(engine);
    model_destroy(model);
}

static void a_network_that_overflows_gives_no_class(void **)
{
    float window[WINDOW];
    struct model *model = random_model(design_of_preset(PRESET_COMPACT), 160);
    for (int i = 0; i < model->architecture->parameter_count; i++) {
        const struct parameter *parameter = &model->architecture->parameters[i];
        for (size_t j = 0; parameter->role == ROLE_SCALE && j < parameter->count; j++)
            model_tensor(model, i)[j] *= 3e38F;
    }
    for (enum classifier_precision precision = 0; classifier_precision_names[precision];
         precision++) {
        for (enum classifier_isa isa = 1; classifier_isa_names[isa]; isa++) {
            struct engine engine = start(model, precision, isa);
            assert_false(classify(engine, noise(1, window)).valid);
            stop(engine);
        }
    }
    model_destroy(model);
}

struct worker {
    struct engine engine;
    int first_seed;
    float scores[CLASSES];
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    float window[WINDOW];
    for (int seed = worker->first_seed; seed >= 0; seed--)
        memcpy(worker->scores, classify(worker->engine, noise(seed, window)).log_probabilities,
               sizeof worker->scores);
    return nullptr;
}

static void a_result_depends_on_neither_the_thread_nor_earlier_windows(void **)
{
    struct model *model = shallow_model();
    struct worker first = {start(model, CLASSIFIER_FAST, CLASSIFIER_ISA_BEST), .first_seed = 0};
    struct worker second = {.first_seed = 3};
    second.engine.workspace = classifier_workspace_create(first.engine.classifier);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, nullptr, work, &second), 0);
    work(&first);
    pthread_join(thread, nullptr);
    assert_memory_equal(first.scores, second.scores, sizeof first.scores);
    stop(second.engine);
    stop(first.engine);
    model_destroy(model);
}

static void the_environment_caps_the_instruction_set(void **)
{
    struct model *model = random_model(design_of_preset(PRESET_COMPACT), WINDOW);
    setenv("BEARINGD_ISA", "Portable", 1);
    struct engine engine = start(model, CLASSIFIER_FAST, CLASSIFIER_ISA_BEST);
    assert_int_equal(classifier_isa(engine.classifier), CLASSIFIER_ISA_PORTABLE);
    stop(engine);

    struct bd_error error;
    setenv("BEARINGD_ISA", "sse9", 1);
    assert_null(classifier_create(model, nullptr, &error));
    assert_non_null(strstr(error.text, "BEARINGD_ISA is \"sse9\""));
    unsetenv("BEARINGD_ISA");
    model_destroy(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fast_path_follows_float32_on_every_instruction_set),
        cmocka_unit_test(a_close_call_is_decided_as_in_float32),
        cmocka_unit_test(the_result_is_a_distribution_and_its_leader),
        cmocka_unit_test(bad_windows_get_no_class),
        cmocka_unit_test(a_network_that_overflows_gives_no_class),
        cmocka_unit_test(a_result_depends_on_neither_the_thread_nor_earlier_windows),
        cmocka_unit_test(the_environment_caps_the_instruction_set),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
