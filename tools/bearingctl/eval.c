#include "base/memory.h"
#include "cli/outfile.h"
#include "commands.h"
#include "train/provenance.h"
#include "train/report.h"

#include <stdlib.h>
#include <string.h>

struct eval_options {
    struct manifest_options manifest;
    bool held_out, json;
    struct bd_numbers snr_db;
    const char *report;
};

#define KEY(member, kind) BD_KEY(struct eval_options, member, kind)

static const struct bd_setting eval_settings[] = {
    {KEY(manifest, BD_INCLUDE), .table = manifest_settings},
    {KEY(held_out, BD_SWITCH), .help = "score only signal that the model has not learned from"},
    {KEY(snr_db, BD_NUMBERS), .least = -60, .most = 200,
     .help = "first add white noise, this many dB below the signal"},
    {KEY(report, BD_PATH), .help = "also write an HTML page to this file"},
    {KEY(json, BD_SWITCH), .help = "print the scores as one JSON object"},
    {0},
};

/* A report is read far from the command line that made it. */
static char *describe_scope(const struct eval_options *options)
{
    char rows[512] = "", noise[64] = "";
    for (size_t i = 0; i < options->manifest.where.count; i++)
        snprintf(rows + strlen(rows), sizeof rows - strlen(rows), "%s%s",
                 i ? ", " : ", in the rows with ", options->manifest.where.items[i]);
    if (options->snr_db.count)
        snprintf(noise, sizeof noise, ", with white noise %g dB below it",
                 options->snr_db.items[0]);
    return memory_format("Scored on %s%s%s.",
                         options->held_out ? "the signal that the model has not learned from"
                                           : "all of the signal",
                         rows, noise);
}

/* What makes the scores look better than they are, one to a line. */
static char *describe_caveats(const json_t *score, double seen_share)
{
    const json_t *windows = json_object_get(score, "window"), *label;
    double foreign = 0;
    size_t index;
    json_array_foreach (json_object_get(windows, "labels"), index, label) {
        if (!json_object_get(label, "recall"))
            foreign += json_number_value(json_object_get(label, "count"));
    }
    char seen[160] = "", lacked[160] = "";
    if (seen_share > 0)
        snprintf(seen, sizeof seen,
                 "The model has learned from %.0f%% of these windows, which flatters it. "
                 "Add --held-out to score only the rest.\n",
                 100 * seen_share);
    if (foreign > 0)
        snprintf(lacked, sizeof lacked,
                 "Accuracy, precision, recall and F1 leave out the %.0f%% of the windows whose "
                 "label the model lacks.\n",
                 100 * foreign / json_number_value(json_object_get(windows, "count")));
    return memory_format("%s%s", seen, lacked);
}

static bool present(const struct eval_options *options, struct report report, json_t *score,
                    double seen_share, struct bd_error *error)
{
    char *scope = describe_scope(options), *caveats = describe_caveats(score, seen_share);
    report.scope = scope;
    report.caveats = caveats;
    report.score = score;
    json_object_set_new(score, "seen", json_real(seen_share));
    if (options->json) {
        json_dumpf(score, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
        putchar('\n');
    } else {
        score_print(score, stdout);
        printf("%s%s", *caveats ? "\n" : "", caveats);
    }
    bool written = !options->report || report_write(&report, options->report, error);
    free(caveats);
    free(scope);
    return written;
}

static bool evaluate(const struct eval_options *options, struct report report,
                     struct bd_error *error)
{
    struct selection all = selection_of_all(report.dataset);
    struct selection unseen = provenance_unseen(report.model, report.dataset);
    report.selection = options->held_out ? &unseen : &all;
    struct feature_sample sample = {};
    report.sample = &sample;
    struct score_options how = {.snr_db = options->snr_db.count ? options->snr_db.items : nullptr,
                                .sample = options->report ? &sample : nullptr};
    json_t *score = nullptr;
    double windows = (double)selection_windows(report.dataset, report.selection);
    if (windows > 0)
        score = score_model(report.model, report.dataset, report.selection, &how, error);
    else
        bd_explain(error, "nothing is held out: %s has learned from all of this signal",
                   report.model_name);
    double unseen_windows = (double)selection_windows(report.dataset, &unseen);
    bool done = score && present(options, report, score, 1 - unseen_windows / windows, error);
    json_decref(score);
    free(sample.features);
    free(unseen.items);
    free(all.items);
    return done;
}

static enum exit_code run_eval(const void *parsed, char *const *operands, struct bd_error *error)
{
    const struct eval_options *options = parsed;
    if (options->snr_db.count > 1) {
        bd_explain(error, "--snr-db takes one number");
        return EXIT_USAGE;
    }
    if (options->report && !outfile_check(options->report, "<!doctype html", "an HTML page", error))
        return EXIT_FAILED;
    struct model *model = model_load(operands[0], error);
    struct manifest *manifest =
        model ? manifest_read(operands[1], &options->manifest, error) : nullptr;
    struct dataset *dataset = manifest ? dataset_load(manifest, model, error) : nullptr;
    struct report report = {.model_name = operands[0], .model = model, .dataset = dataset};
    bool done = dataset && evaluate(options, report, error);
    dataset_free(dataset);
    manifest_free(manifest);
    model_destroy(model);
    return done ? EXIT_DONE : EXIT_FAILED;
}

const struct command eval_command = {
    .name = "eval",
    .operands = "MODEL MANIFEST",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "score a model on labelled recordings",
    .details = "Gives accuracy, precision, recall and F1 for each window and each second, and the "
               "share labelled unknown. A label that the model lacks is judged by its fault "
               "location alone.",
    .examples = "bearingctl eval pump.safetensors later.csv --report pump.html\n"
                "bearingctl eval cwru records.csv --where set=ten-class --held-out --snr-db 0",
    .options = eval_settings,
    .options_size = sizeof(struct eval_options),
    .run = run_eval,
};
