#include "backprop/learner.h"
#include "small.h"

enum { WINDOWS = 6 };

static const int labels[WINDOWS] = {0, 1, 2, 2, 1, 0};

struct lesson {
    struct model *model;
    struct learner *learner;
    struct batch batch;
};

static struct lesson begin(struct model *model, struct learner_options options)
{
    struct bd_error error;
    options.batch_size = WINDOWS;
    struct lesson lesson = {model,
                            learner_create(model, &options, &error),
                            {WINDOWS, formula_fields(WINDOWS, SMALL_SIDE), labels}};
    assert_non_null(lesson.learner);
    return lesson;
}

static float train(struct lesson *lesson, int steps)
{
    float loss = NAN;
    for (int step = 0; step < steps; step++)
        loss = learner_step(lesson->learner, &lesson->batch, 0.003F);
    return loss;
}

static void end(struct lesson *lesson)
{
    learner_destroy(lesson->learner);
    model_destroy(lesson->model);
    free((void *)lesson->batch.fields);
}

/* Moves a tensor along its gradient, where the loss should change at the gradient's norm. */
static void check_slope(struct lesson *lesson, const struct parameter *parameter)
{
    const float distance = 2e-3F;
    const size_t size = parameter->count * sizeof(float);
    learner_backward(lesson->learner, &lesson->batch);
    float *weights = lesson->model->weights + parameter->offset;
    float *start = memcpy(memory_new(size, 1), weights, size);
    float *gradient =
        memcpy(memory_new(size, 1), learner_gradients(lesson->learner) + parameter->offset, size);
    double squares = 0, losses[2];
    for (size_t i = 0; i < parameter->count; i++)
        squares += gradient[i] * gradient[i];
    const double norm = sqrt(squares);
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < parameter->count; i++)
            weights[i] = (float)(start[i] + (side ? distance : -distance) * gradient[i] / norm);
        losses[side] = learner_backward(lesson->learner, &lesson->batch);
    }
    const double slope = (losses[1] - losses[0]) / (2 * distance);
    if (!(fabs(slope - norm) < 0.03 * norm + 1e-4))
        fail_msg("%s: the loss has a slope of %g, not %g", parameter->name, slope, norm);
    memcpy(weights, start, size);
    free(gradient);
    free(start);
}

static void gradients_match_finite_differences(void **)
{
    runs_on_one_thread();
    for (int preset = 0; preset_names[preset]; preset++) {
        struct design design = small_design(design_of_preset(preset).norm);
        design.preset = preset;
        design.attention = design_of_preset(preset).attention;
        design.hidden = preset == PRESET_IDARN34 ? 7 : 0;
        design.width = preset == PRESET_DENSENET121 ? 64 : 16;
        design.blocks[0] = preset == PRESET_DENSENET121 ? 2 : 1;
        struct lesson lesson = begin(made(design, 0), (struct learner_options){.exact = true});
        fill_weights(lesson.model);
        const struct architecture *net = lesson.model->architecture;
        for (int p = 0; p < net->parameter_count; p++)
            if (net->parameters[p].role < ROLE_MEAN)
                check_slope(&lesson, &net->parameters[p]);
        end(&lesson);
    }
}

static void every_optimiser_learns_a_batch(void **)
{
    runs_on_one_thread();
    for (int optimiser = 0; optimiser_names[optimiser]; optimiser++) {
        struct lesson lesson =
            begin(made(small_design(NORM_GROUP), 1),
                  (struct learner_options){.optimiser = optimiser, .momentum = 0.95F});
        assert_true(train(&lesson, 1) > 0.9);
        assert_true(train(&lesson, 150) < 0.05);
        end(&lesson);
    }
}

static void a_resumed_run_repeats_the_unbroken_one(void **state)
{
    for (int optimiser = 0; optimiser_names[optimiser]; optimiser++) {
        struct bd_error error;
        const struct learner_options options = {
            .threads = 2, .optimiser = optimiser, .momentum = 0.9F};
        struct lesson whole = begin(made(small_design(NORM_BATCH), 7), options);
        struct lesson first = begin(made(small_design(NORM_BATCH), 7), options);
        train(&whole, 6);
        train(&first, 3);
        learner_store_state(first.learner);
        assert_true(model_save(first.model, *state, MODEL_FLOAT32, &error));
        learner_drop_state(first.learner);
        assert_int_equal(first.model->extra_count, 0);

        struct lesson second = begin(model_load(*state, &error), options);
        assert_true(learner_restore_state(second.learner, &error));
        assert_int_equal(second.model->extra_count, 0);
        train(&second, 3);
        assert_memory_equal(second.model->weights, whole.model->weights, weight_bytes(whole.model));
        end(&second);
        end(&first);
        end(&whole);
    }
}

static void only_a_fitting_checkpoint_is_resumed(void **)
{
    struct bd_error error;
    struct lesson adam = begin(made(small_design(NORM_GROUP), 1), (struct learner_options){});
    assert_false(learner_restore_state(adam.learner, &error));
    assert_says(&error, "not a checkpoint");
    learner_store_state(adam.learner);
    struct learner *sgd = learner_create(
        adam.model, &(struct learner_options){.batch_size = 1, .optimiser = OPTIMISER_SGD}, &error);
    assert_false(learner_restore_state(sgd, &error));
    assert_says(&error, "another optimiser");
    learner_destroy(sgd);
    end(&adam);
}

/* Four threads share three windows, so one has none, and must still meet the others. */
static void threads_do_not_change_a_short_batch(void **)
{
    for (int norm = 0; norm_names[norm]; norm++) {
        struct lesson one =
            begin(made(small_design(norm), 2), (struct learner_options){.exact = true});
        struct lesson four = begin(made(small_design(norm), 2),
                                   (struct learner_options){.exact = true, .threads = 4});
        learner_backward(four.learner, &four.batch);
        one.batch.count = four.batch.count = 3;
        float loss = learner_backward(one.learner, &one.batch);
        assert_true(fabsf(learner_backward(four.learner, &four.batch) - loss) < 1e-5);
        for (size_t i = 0; i < one.model->architecture->weight_count; i++)
            assert_true(fabsf(learner_gradients(four.learner)[i] -
                              learner_gradients(one.learner)[i]) < 1e-4);
        end(&four);
        end(&one);
    }
}

static void a_window_with_nan_changes_nothing(void **)
{
    for (int norm = 0; norm_names[norm]; norm++) {
        struct lesson lesson =
            begin(made(small_design(norm), 3), (struct learner_options){.threads = 2});
        struct model *untouched = made(small_design(norm), 3);
        float *item = (float *)&lesson.batch.fields[4].column[1][9];
        *item = NAN;
        assert_true(isnan(train(&lesson, 1)));
        assert_memory_equal(lesson.model->weights, untouched->weights, weight_bytes(untouched));
        *item = 0;
        assert_true(isfinite(train(&lesson, 2)));
        model_destroy(untouched);
        end(&lesson);
    }
}

static void bad_options_are_named(void **)
{
    const struct {
        struct learner_options options;
        const char *words;
    } cases[] = {
        {{.batch_size = 0}, "a batch must have"},
        {{.batch_size = 1, .threads = 1000}, "threads"},
        {{.batch_size = 1, .label_smoothing = NAN}, "label smoothing"},
        {{.batch_size = 1, .momentum = 1}, "momentum"},
    };
    struct bd_error error;
    struct model *model = made(small_design(NORM_GROUP), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(learner_create(model, &cases[i].options, &error));
        assert_says(&error, cases[i].words);
    }
    model_destroy(model);

    struct design huge = design_of_preset(PRESET_DENSENET121);
    huge.classes = 2;
    huge.side = 448;
    model = made(huge, 0);
    assert_null(learner_create(model, &(struct learner_options){.batch_size = 4096}, &error));
    assert_says(&error, "smaller batch");
    model_destroy(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(every_optimiser_learns_a_batch),
        cmocka_unit_test(a_resumed_run_repeats_the_unbroken_one),
        cmocka_unit_test(only_a_fitting_checkpoint_is_resumed),
        cmocka_unit_test(threads_do_not_change_a_short_batch),
        cmocka_unit_test(a_window_with_nan_changes_nothing),
        cmocka_unit_test(bad_options_are_named),
    };
    return cmocka_run_group_tests(tests, make_path, remove_path);
}
