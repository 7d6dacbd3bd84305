#include "train/descent.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>
#include <unistd.h>

enum { CURVE_POINTS = 40, MOST_TEST_WINDOWS = 256 };

/* The share of the run over which the learning rate rises, before it falls along half a cosine. */
constexpr double WARM_UP_SHARE = 0.05;

constexpr double CHECKPOINT_EVERY_S = 60;
constexpr double PROGRESS_EVERY_S = 1;
constexpr double LOGGED_PROGRESS_EVERY_S = 15; /* where lines cannot be overwritten */

struct run {
    struct model *model;
    const struct descent *descent;
    struct learner *learner;
    struct sampler *sampler;
    struct field *fields;
    int *labels;
    int64_t step, step_count;
    struct {
        double loss, right, windows;
    } recent; /* since the curve's last point */
    int64_t first_step;
    double started_s, saved_s, shown_s;
};

int64_t descent_position(const struct model *model)
{
    return json_integer_value(json_object_get(model->provenance, "position"));
}

static int64_t position_of(const struct run *run)
{
    return run->descent->first_window + run->step * run->descent->learner.batch_size;
}

static double learning_rate(const struct run *run)
{
    double done = ((double)run->step + 0.5) / (double)run->step_count;
    return run->descent->learning_rate * fmin(1, done / WARM_UP_SHARE) * 0.5 *
           (1 + cos(M_PI * done));
}

static int count_right(const struct run *run, int count)
{
    int classes = run->model->class_count;
    const float *logits = learner_logits(run->learner);
    int right = 0;
    for (int i = 0; i < count; i++, logits += classes) {
        int best = 0;
        for (int k = 1; k < classes; k++)
            best = logits[k] > logits[best] ? k : best;
        right += best == run->labels[i];
    }
    return right;
}

static bool draw_batch(struct run *run, struct sampler *sampler, struct random *random)
{
    for (int i = 0; i < run->descent->learner.batch_size; i++) {
        const struct take *take =
            sampler_draw_field(sampler, random, &run->model->encoding, &run->fields[i]);
        if (!take)
            return false;
        run->labels[i] = take->row->class_index;
    }
    return true;
}

static bool take_step(struct run *run, struct bd_error *error)
{
    const struct descent *descent = run->descent;
    /* Each batch has a seed of its own, so that a checkpoint need not keep the generator. */
    struct random random = {random_bits(&(struct random){descent->seed}) + position_of(run)};
    random.state = random_bits(&random);
    if (!draw_batch(run, run->sampler, &random))
        return bd_fail(error, "the windows are flat once aggregated: use a larger --field");
    struct batch batch = {descent->learner.batch_size, run->fields, run->labels};
    float loss = learner_step(run->learner, &batch, (float)learning_rate(run));
    if (!isfinite(loss))
        return bd_fail(error, "training diverged after %lld windows: lower --learning-rate",
                       (long long)position_of(run));
    run->step++;
    run->recent.loss += (double)loss * batch.count;
    run->recent.right += count_right(run, batch.count);
    run->recent.windows += batch.count;
    return true;
}

/* On the same windows each time, and on few enough to cost a thirtieth of the training. */
static json_t *test_accuracy(struct run *run)
{
    const struct descent *descent = run->descent;
    if (descent->test->count == 0)
        return json_null();
    struct sampler *sampler =
        sampler_create(descent->dataset, descent->test, &(struct augmentation){}, false);
    double wanted = fmin(MOST_TEST_WINDOWS,
                         (double)(descent->end_window - descent->first_window) / CURVE_POINTS / 10);
    int batch_size = descent->learner.batch_size;
    struct random random = {};
    double right = 0;
    double count = 0;
    while (count < wanted && draw_batch(run, sampler, &random)) {
        learner_forward(run->learner, run->fields, batch_size);
        right += count_right(run, batch_size);
        count += batch_size;
    }
    sampler_destroy(sampler);
    return count > 0 ? json_real(right / count) : json_null();
}

static void add_curve_point(struct run *run)
{
    json_t *scores = run->model->scores;
    if (!json_is_array(json_object_get(scores, "curve")))
        json_object_set_new(scores, "curve", json_array());
    json_array_append_new(json_object_get(scores, "curve"),
                          json_pack("{sI sf sf so}", "windows", (json_int_t)position_of(run),
                                    "loss", run->recent.loss / run->recent.windows, "accuracy",
                                    run->recent.right / run->recent.windows, "test_accuracy",
                                    test_accuracy(run)));
    run->recent.loss = run->recent.right = run->recent.windows = 0;
}

static void show_progress(struct run *run, double now_s)
{
    bool terminal = isatty(STDERR_FILENO);
    bool last = run->step == run->step_count;
    if (!last && now_s - run->shown_s < (terminal ? PROGRESS_EVERY_S : LOGGED_PROGRESS_EVERY_S))
        return;
    run->shown_s = now_s;
    int left_s = (int)((now_s - run->started_s) * (double)(run->step_count - run->step) /
                       (double)(run->step - run->first_step));
    fprintf(stderr, "%s%s %3d%%  loss %.3f  accuracy %5.1f%%  %d:%02d left%s", terminal ? "\r" : "",
            run->descent->title, (int)(100 * run->step / run->step_count),
            run->recent.loss / run->recent.windows, 100 * run->recent.right / run->recent.windows,
            left_s / 60, left_s % 60, terminal && !last ? "\033[K" : "\n");
}

static bool save_checkpoint(struct run *run, struct bd_error *error)
{
    json_object_set_new(run->model->provenance, "position", json_integer(position_of(run)));
    learner_store_state(run->learner);
    bool saved = model_save(run->model, run->descent->checkpoint, MODEL_FLOAT32, error);
    learner_drop_state(run->learner);
    json_object_del(run->model->provenance, "position");
    run->saved_s = clock_monotonic_s();
    return saved;
}

static bool run_steps(struct run *run, struct bd_error *error)
{
    run->first_step = run->step;
    run->started_s = run->saved_s = run->shown_s = clock_monotonic_s();
    while (run->step < run->step_count) {
        if (!take_step(run, error))
            return false;
        double now_s = clock_monotonic_s();
        show_progress(run, now_s);
        if (run->step * CURVE_POINTS / run->step_count !=
            (run->step - 1) * CURVE_POINTS / run->step_count)
            add_curve_point(run);
        bool stopped = *run->descent->stop;
        if ((stopped || now_s - run->saved_s > CHECKPOINT_EVERY_S) && !save_checkpoint(run, error))
            return false;
        if (stopped)
            return bd_fail(error, "stopped; the same command with --resume goes on from %s",
                           run->descent->checkpoint);
    }
    return true;
}

bool descent_run(struct model *model, const struct descent *descent, struct bd_error *error)
{
    int batch_size = descent->learner.batch_size;
    struct run run = {
        .model = model,
        .descent = descent,
        .learner = learner_create(model, &descent->learner, error),
        .step_count = (descent->end_window - descent->first_window) / batch_size,
    };
    if (!run.learner)
        return false;
    bool resumes = descent_position(model) > descent->first_window;
    if (resumes)
        run.step = (descent_position(model) - descent->first_window) / batch_size;
    json_object_del(model->provenance, "position");
    run.sampler =
        sampler_create(descent->dataset, descent->train, &descent->augmentation, descent->balanced);
    run.fields = memory_new(batch_size, sizeof *run.fields);
    run.labels = memory_new(batch_size, sizeof *run.labels);
    bool done = (!resumes || learner_restore_state(run.learner, error)) && run_steps(&run, error);
    free(run.labels);
    free(run.fields);
    sampler_destroy(run.sampler);
    learner_destroy(run.learner);
    return done;
}
