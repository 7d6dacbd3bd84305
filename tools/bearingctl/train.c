#include "commands.h"
#include "train/score.h"
#include "train/training.h"

struct train_options {
    struct training_options training;
    bool json;
};

static const struct bd_setting train_settings[] = {
    {BD_KEY(struct train_options, training, BD_INCLUDE), .table = training_settings},
    {BD_KEY(struct train_options, json, BD_SWITCH), .help = "print the result as one JSON object"},
    {0},
};

static volatile sig_atomic_t stop;

static void ask_to_stop(int signal_number)
{
    stop = signal_number;
}

static void print_result(const struct model *model, const struct train_options *options)
{
    json_t *held_out = json_object_get(model->scores, "held_out");
    if (options->json) {
        json_t *result =
            json_pack("{so? sO sO?}", "model", json_string(options->training.out), "recipe",
                      json_object_get(model->provenance, "recipe"), "held_out", held_out);
        json_dumpf(result, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
        putchar('\n');
        json_decref(result);
        return;
    }
    if (held_out) {
        puts(json_is_null(json_object_get(held_out, "second"))
                 ? "On held-out windows that overlap those it learned from, which flatters it:\n"
                 : "On signal that it had not learned from:\n");
        score_print(held_out, stdout);
    } else {
        puts("No signal was held out, so there is no score.");
    }
    printf("\nWrote %s\n", options->training.out);
}

static enum exit_code run_train(const void *parsed, char *const *operands, struct bd_error *error)
{
    const struct train_options *options = parsed;
    /* The first signal asks for a checkpoint, and a second one ends the program at once. */
    struct sigaction action = {.sa_handler = ask_to_stop, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
    struct model *model = training_run(operands[0], &options->training, &stop, error);
    if (!model)
        return EXIT_FAILED;
    print_result(model, options);
    model_destroy(model);
    return EXIT_DONE;
}

const struct command train_command = {
    .name = "train",
    .operands = "MANIFEST",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "make a model from labelled recordings",
    .details = "The manifest is a CSV table with the columns file and label, and fault unless the "
               "label names one. Healthy recordings alone give a model that says normal on its "
               "own machine and unknown on anything else.",
    .examples =
        "bearingctl train pump.csv --out pump.safetensors\n"
        "bearingctl train pump.csv --from cwru --out pump.safetensors\n"
        "bearingctl train records.csv --where set=ten-class --split time --out m.safetensors",
    .options = train_settings,
    .options_size = sizeof(struct train_options),
    .run = run_train,
};
