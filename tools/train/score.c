#include "train/score.h"

#include "base/memory.h"
#include "nn/classifier.h"
#include "train/sampler.h"

#include <stdlib.h>
#include <string.h>

const struct score_measure score_measures[] = {
    {"accuracy", "accuracy"},
    {"precision", "precision"},
    {"recall", "recall"},
    {"f1", "F1"},
    {"location_accuracy", "right fault location"},
    {"unknown", "labelled unknown"},
    {"wrong_location", "labelled with a wrong location"},
    {"false_normal", "faults labelled normal"},
    {nullptr, nullptr},
};

/* How often each of the manifest's labels met each of the model's classes. */
struct tally {
    double chosen[MAX_CLASSES][MAX_CLASSES]; /* the network's first choice */
    double fitted[MAX_CLASSES][MAX_CLASSES]; /* those of them that passed the gate */
};

struct take_tally {
    double windows, right, unknown;
};

struct scorer {
    const struct model *model;
    const struct dataset *dataset;
    const struct score_options *options;
    struct classifier_workspace *workspace;
    int class_of_label[MAX_CLASSES]; /* ABSENT where the model has no such class */
    struct tally windows, seconds;
    struct take_tally *takes;
    size_t done, total;
};

/* The windows of one second so far. */
struct second {
    double log_probabilities[MAX_CLASSES];
    size_t windows, fitting;
};

static void close_second(struct scorer *scorer, int label, struct second *second)
{
    int best = 0;
    for (int i = 1; i < scorer->model->class_count; i++)
        if (second->log_probabilities[i] > second->log_probabilities[best])
            best = i;
    scorer->seconds.chosen[label][best]++;
    scorer->seconds.fitted[label][best] += 2 * second->fitting > second->windows;
    *second = (struct second){};
}

static void count_window(struct scorer *scorer, const struct take *take,
                         const struct classifier_result *result, struct second *second)
{
    int label = take->row->class_index;
    scorer->windows.chosen[label][result->class_index]++;
    scorer->windows.fitted[label][result->class_index] += result->fits;
    struct take_tally *own = &scorer->takes[take - scorer->dataset->takes];
    own->windows++;
    own->right += (int)result->class_index == scorer->class_of_label[label];
    own->unknown += !result->fits;
    second->windows++;
    second->fitting += result->fits;
    for (int i = 0; i < scorer->model->class_count; i++)
        second->log_probabilities[i] += result->log_probabilities[i];

    struct feature_sample *sample = scorer->options->sample;
    if (sample && scorer->done++ * SCORE_MAP_POINTS >= sample->count * scorer->total) {
        memcpy(sample->features + sample->count * sample->width, result->features,
               sample->width * sizeof(float));
        sample->labels[sample->count++] = label;
    }
}

static void score_stretch(struct scorer *scorer, const struct stretch *stretch)
{
    const struct dataset *dataset = scorer->dataset;
    size_t length = stretch->end - stretch->start;
    float *samples = memory_new(length, sizeof(float));
    memcpy(samples, stretch->take->samples + stretch->start, length * sizeof(float));
    if (scorer->options->snr_db)
        signal_add_noise(samples, length, *scorer->options->snr_db,
                         &(struct random){stretch->take->checksum + stretch->start});

    double per_second = dataset->rate_hz / (double)dataset->step;
    size_t count = stretch_windows(dataset, stretch);
    struct second second = {};
    for (size_t i = 0; i < count; i++) {
        struct classifier_result result =
            classifier_run(scorer->workspace, samples + i * dataset->step);
        if (result.valid)
            count_window(scorer, stretch->take, &result, &second);
        /* What is left at the end counts as a second if it is half of one, or all there is. */
        bool enough = second.windows == count || 2 * (double)second.windows >= per_second;
        if ((double)second.windows >= per_second || (i + 1 == count && enough))
            close_second(scorer, stretch->take->row->class_index, &second);
    }
    free(samples);
}

static json_t *share(double part, double whole)
{
    return whole > 0 ? json_real(part / whole) : json_null();
}

/* Sums over the labels that were scored. */
struct totals {
    double all, known, faulty, right, placed, fitted, misplaced, false_normal;
    double classes, precision, recall, f1;
};

static json_t *describe_label(const struct scorer *scorer, const struct tally *tally, int label,
                              struct totals *totals)
{
    const struct manifest *manifest = scorer->dataset->manifest;
    enum fault fault = manifest->classes[label].fault;
    json_t *row = json_array();
    double count = 0;
    double fitted = 0;
    for (int i = 0; i < scorer->model->class_count; i++) {
        enum fault said = scorer->model->classes[i].fault;
        count += tally->chosen[label][i];
        fitted += tally->fitted[label][i];
        totals->placed += said == fault ? tally->chosen[label][i] : 0;
        totals->misplaced += said != fault ? tally->fitted[label][i] : 0;
        totals->false_normal += said != fault && said == FAULT_NONE ? tally->fitted[label][i] : 0;
        json_array_append_new(row, json_integer((json_int_t)tally->chosen[label][i]));
    }
    totals->all += count;
    totals->fitted += fitted;
    totals->faulty += fault != FAULT_NONE ? count : 0;
    json_t *object =
        json_pack("{ss sI so so}", "label", manifest->classes[label].name, "count",
                  (json_int_t)count, "unknown", share(count - fitted, count), "chosen", row);
    int own = scorer->class_of_label[label];
    if (own == ABSENT || count == 0)
        return object;

    double right = tally->chosen[label][own];
    double claimed = 0;
    for (int other = 0; other < manifest->class_count; other++)
        claimed += scorer->class_of_label[other] != ABSENT ? tally->chosen[other][own] : 0;
    double precision = claimed > 0 ? right / claimed : 0;
    double f1 = 2 * right / (count + claimed);
    json_object_update_new(
        object, json_pack("{sf sf sf}", "precision", precision, "recall", right / count, "f1", f1));
    totals->known += count;
    totals->right += right;
    totals->classes++;
    totals->precision += precision;
    totals->recall += right / count;
    totals->f1 += f1;
    return object;
}

static json_t *describe_tally(const struct scorer *scorer, const struct tally *tally)
{
    struct totals sum = {};
    json_t *labels = json_array();
    for (int label = 0; label < scorer->dataset->manifest->class_count; label++)
        json_array_append_new(labels, describe_label(scorer, tally, label, &sum));
    json_t *object = json_pack("{sI}", "count", (json_int_t)sum.all);
    json_object_set_new(object, "accuracy", share(sum.right, sum.known));
    json_object_set_new(object, "precision", share(sum.precision, sum.classes));
    json_object_set_new(object, "recall", share(sum.recall, sum.classes));
    json_object_set_new(object, "f1", share(sum.f1, sum.classes));
    json_object_set_new(object, "location_accuracy", share(sum.placed, sum.all));
    json_object_set_new(object, "unknown", share(sum.all - sum.fitted, sum.all));
    json_object_set_new(object, "wrong_location", share(sum.misplaced, sum.all));
    json_object_set_new(object, "false_normal", share(sum.false_normal, sum.faulty));
    json_object_set_new(object, "labels", labels);
    return object;
}

static json_t *describe(const struct scorer *scorer)
{
    json_t *classes = json_array();
    for (int i = 0; i < scorer->model->class_count; i++)
        json_array_append_new(classes, json_string(scorer->model->classes[i].name));
    json_t *recordings = json_array();
    for (size_t i = 0; i < scorer->dataset->take_count; i++) {
        const struct manifest_row *row = scorer->dataset->takes[i].row;
        const struct take_tally *own = &scorer->takes[i];
        bool known = scorer->class_of_label[row->class_index] != ABSENT;
        if (own->windows > 0)
            json_array_append_new(
                recordings, json_pack("{so? ss sI so so}", "file", json_string(row->file), "label",
                                      scorer->dataset->manifest->classes[row->class_index].name,
                                      "windows", (json_int_t)own->windows, "accuracy",
                                      share(own->right, known ? own->windows : 0), "unknown",
                                      share(own->unknown, own->windows)));
    }
    return json_pack("{so so so so}", "classes", classes, "window",
                     describe_tally(scorer, &scorer->windows), "second",
                     scorer->options->no_seconds ? json_null()
                                                 : describe_tally(scorer, &scorer->seconds),
                     "recordings", recordings);
}

json_t *score_model(const struct model *model, const struct dataset *dataset,
                    const struct selection *selection, const struct score_options *options,
                    struct bd_error *error)
{
    struct classifier *classifier = classifier_create(model, nullptr, error);
    if (!classifier)
        return nullptr;
    struct scorer *scorer = memory_new(1, sizeof *scorer);
    scorer->model = model;
    scorer->dataset = dataset;
    scorer->options = options;
    scorer->workspace = classifier_workspace_create(classifier);
    scorer->takes = memory_new(dataset->take_count, sizeof *scorer->takes);
    scorer->total = selection_windows(dataset, selection);
    for (int i = 0; i < dataset->manifest->class_count; i++)
        scorer->class_of_label[i] =
            class_named(model->classes, model->class_count, dataset->manifest->classes[i].name);
    if (options->sample) {
        size_t width = classifier_feature_count(classifier);
        *options->sample = (struct feature_sample){
            .features = memory_new(SCORE_MAP_POINTS * width, sizeof(float)), .width = width};
    }
    for (size_t i = 0; i < selection->count; i++)
        score_stretch(scorer, &selection->items[i]);
    json_t *score = describe(scorer);
    free(scorer->takes);
    classifier_workspace_destroy(scorer->workspace);
    free(scorer);
    classifier_destroy(classifier);
    return score;
}

char *score_percent(const json_t *object, const char *key, char text[PERCENT_SIZE])
{
    const json_t *value = json_object_get(object, key);
    if (json_is_number(value))
        snprintf(text, PERCENT_SIZE, "%.2f%%", 100 * json_number_value(value));
    else
        snprintf(text, PERCENT_SIZE, "-");
    return text;
}

void score_print(const json_t *score, FILE *out)
{
    const json_t *windows = json_object_get(score, "window");
    const json_t *seconds = json_object_get(score, "second");
    char cells[4][PERCENT_SIZE];
    fprintf(out, "%-31s %10s %10s\n", "", "windows", "seconds");
    fprintf(out, "%-31s %10lld %10lld\n", "scored",
            json_integer_value(json_object_get(windows, "count")),
            json_integer_value(json_object_get(seconds, "count")));
    for (const struct score_measure *measure = score_measures; measure->key; measure++)
        fprintf(out, "%-31s %10s %10s\n", measure->title,
                score_percent(windows, measure->key, cells[0]),
                score_percent(seconds, measure->key, cells[1]));

    fprintf(out, "\n%-20s %10s %10s %10s %10s %10s\n", "label", "windows", "precision", "recall",
            "F1", "unknown");
    size_t index;
    const json_t *label;
    json_array_foreach (json_object_get(windows, "labels"), index, label) {
        fprintf(out, "%-20s %10lld %10s %10s %10s %10s\n",
                json_string_value(json_object_get(label, "label")),
                json_integer_value(json_object_get(label, "count")),
                score_percent(label, "precision", cells[0]),
                score_percent(label, "recall", cells[1]), score_percent(label, "f1", cells[2]),
                score_percent(label, "unknown", cells[3]));
    }
}
