/* bearingd's side of training.py. It is not installed. */
#include "backprop/learner.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "cli/command.h"

#include <stdlib.h>

constexpr float LEARNING_RATE = 1e-4F;

/* One step, from samples to updated weights. */
static bool step(struct learner *learner, const struct model *model, const float *samples,
                 int count)
{
    struct field *fields = memory_new(count, sizeof *fields);
    int *labels = memory_new(count, sizeof *labels);
    for (int n = 0; n < count; n++) {
        field_encode(&model->encoding, samples + n, &fields[n]);
        labels[n] = n % model->class_count;
    }
    float loss = learner_step(learner, &(struct batch){count, fields, labels}, LEARNING_RATE);
    free(labels);
    free(fields);
    return isfinite(loss);
}

static bool measure(struct model *model, const struct learner_options *options, double seconds,
                    struct bd_error *error)
{
    struct learner *learner = learner_create(model, options, error);
    if (!learner)
        return false;
    const int count = options->batch_size, length = model->encoding.window + count;
    struct random random = {};
    float *samples = memory_new(length, sizeof *samples);
    for (int i = 0; i < length; i++)
        samples[i] = random_normal(&random);

    bool finite = step(learner, model, samples, count);
    const double start_s = clock_monotonic_s();
    int windows = 0;
    do {
        finite = step(learner, model, samples, count) && finite;
        windows += count;
    } while (clock_monotonic_s() - start_s < seconds);
    printf("%f\n", windows / (clock_monotonic_s() - start_s));
    free(samples);
    learner_destroy(learner);
    return finite || bd_fail(error, "the loss is not finite");
}

static enum exit_code run(const void *, char *const *operands, struct bd_error *error)
{
    const struct learner_options options = {.batch_size = (int)strtol(operands[1], nullptr, 10),
                                            .threads = (int)strtol(operands[2], nullptr, 10)};
    struct model *model = model_load(operands[0], error);
    bool done = model && measure(model, &options, strtod(operands[3], nullptr), error);
    model_destroy(model);
    return done ? EXIT_DONE : EXIT_FAILED;
}

int main(int argc, char **argv)
{
    static const struct bd_setting no_options[] = {{0}};
    static const struct command command = {
        .name = "bench-training",
        .operands = "MODEL BATCH THREADS SECONDS",
        .least_operands = 4,
        .most_operands = 4,
        .summary = "train a model on noise with Adam, and print the windows a second",
        .examples = "bench-training cwru 16 2 1",
        .options = no_options,
        .run = run,
    };
    return command_main(&command, nullptr, argc, argv);
}
