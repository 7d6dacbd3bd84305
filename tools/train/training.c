#include "train/training.h"

#include "base/error.h"
#include "base/memory.h"
#include "cli/outfile.h"
#include "train/calibration.h"
#include "train/descent.h"
#include "train/provenance.h"
#include "train/score.h"
#include "train/split.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A few minutes of `compact` on one core. Weights that have learned before need less. */
enum { USUAL_WINDOWS = 160000, USUAL_WINDOWS_FROM_A_MODEL = 60000 };

/* More passes than this over a small data set only take time. */
enum { USUAL_MOST_EPOCHS = 100 };

/* The length and the learning rate of the run that takes in the held-out signal, as shares. */
constexpr double REFIT_SHARE = 0.5;

constexpr double LEAST_SNR_DB = -5;
constexpr float LABEL_SMOOTHING = 0.02F;
constexpr float GRADIENT_LIMIT = 5;
constexpr float SGD_MOMENTUM = 0.9F;

#define KEY(member, kind) BD_KEY(struct training_options, member, kind)

const struct bd_setting training_settings[] = {
    {KEY(out, BD_PATH), .required = true, .help = "the model file to write"},
    {KEY(blueprint, BD_INCLUDE), .table = blueprint_settings},
    {KEY(manifest, BD_INCLUDE), .table = manifest_settings},
    {KEY(split, BD_CHOICE), .choices = split_names, .fallback = "auto",
     .help = "how signal is held out for the score; only auto learns from it afterwards"},
    {KEY(test_share, BD_NUMBER), .fallback = "0.2", .least = 0.01, .most = 0.9,
     .help = "the share that is held out"},
    {KEY(windows, BD_INTEGER), .least = 1, .most = 1e12, .help = "train on this many windows"},
    {KEY(epochs, BD_NUMBER), .least = 0.001, .most = 1e4, .help = "or for this many passes"},
    {KEY(gate_only, BD_SWITCH), .help = "keep the weights of --from, and only calibrate the gate"},
    {KEY(batch, BD_INTEGER), .fallback = "16", .least = 2, .most = 1024, .help = "windows a step"},
    {KEY(optimiser, BD_CHOICE), .choices = optimiser_names, .fallback = "adamw",
     .help = "how gradients change the weights"},
    {KEY(learning_rate, BD_NUMBER), .least = 1e-8, .most = 10,
     .help = "at its peak; chosen for the optimiser and the width unless given"},
    {KEY(weight_decay, BD_NUMBER), .least = 0, .most = 1, .fallback = "0",
     .help = "pulls the filters towards zero"},
    {KEY(jitter, BD_NUMBER), .fallback = "0.02", .least = 0, .most = 0.5,
     .help = "vary the speed by up to this share"},
    {KEY(colour_db, BD_NUMBER), .fallback = "1.5", .least = 0, .most = 20,
     .help = "vary the spectrum's shape by about this much"},
    {KEY(noise_share, BD_NUMBER), .fallback = "0.3", .least = 0, .most = 1,
     .help = "add white noise to this share of the windows"},
    {KEY(mix_share, BD_NUMBER), .fallback = "0", .least = 0, .most = 1,
     .help = "add a second window of the same recording to this share of the windows"},
    {KEY(flip, BD_SWITCH), .help = "mirror half of the fields"},
    {KEY(crop, BD_NUMBER), .least = 0.01, .most = 1,
     .help = "crop each field at random, to no less than this share of its area"},
    {KEY(unbalanced, BD_SWITCH), .help = "draw rare classes as rarely as they were recorded"},
    {KEY(seed, BD_INTEGER), .fallback = "1", .least = 0, .most = 1e15,
     .help = "the same seed gives the same model"},
    {KEY(threads, BD_INTEGER), .fallback = "1", .least = 1, .most = 256, .help = "to train on"},
    {KEY(resume, BD_SWITCH), .help = "go on from the checkpoint of an interrupted run"},
    {KEY(int8, BD_SWITCH), .help = "store the filters in 8 bits, a quarter of the size"},
    {KEY(credit, BD_TEXT), .help = "whose recordings these are, to keep in the model"},
    {0},
};

struct training {
    const struct training_options *options;
    struct model *model;
    struct manifest *manifest;
    struct dataset *dataset;
    struct split split;
    struct selection all;
    char *checkpoint;
    struct descent descent;
    int64_t refit_windows;
    bool refits;
};

/* Finds out before the work, not after it, that its result cannot be kept. */
static bool check_paths(const struct training *training, struct bd_error *error)
{
    const char *out = training->options->out;
    if (!outfile_check_folder(out, error))
        return false;
    struct stat status;
    if (stat(out, &status) == 0 && !(S_ISREG(status.st_mode) && status.st_size == 0)) {
        char *path = memory_format("%s%s", *out == '/' ? "" : "./", out); /* not a shipped name */
        struct model *old = model_load(path, error);
        free(path);
        model_destroy(old);
        if (!old)
            return bd_fail(error, "%s is not a model, so it is not replaced: choose another --out",
                           out);
    }
    bool interrupted = access(training->checkpoint, F_OK) == 0;
    if (interrupted && !training->options->resume)
        return bd_fail(error, "%s is left from an interrupted run: add --resume, or delete it",
                       training->checkpoint);
    return interrupted || !training->options->resume ||
           bd_fail(error, "there is no checkpoint %s to resume", training->checkpoint);
}

/* Without training, a class that --from lacks would keep its random output. */
static bool check_outputs(const struct training *training, struct bd_error *error)
{
    const struct manifest *manifest = training->manifest;
    const char *from = training->options->blueprint.from;
    if (!training->options->gate_only || manifest->class_count == 1)
        return true;
    struct model *source = model_load(from, error);
    bool known = source || error_within(error, "--gate-only needs a whole model");
    for (int i = 0; known && i < manifest->class_count; i++) {
        const char *label = manifest->classes[i].name;
        int own = class_named(source->classes, source->class_count, label);
        known = (own != ABSENT && strcmp(source->classes[own].name, label) == 0) ||
                bd_fail(error, "%s has no class \"%s\": use its labels, or leave --gate-only out",
                        from, label);
    }
    model_destroy(source);
    return known;
}

static int64_t count_windows(const struct training *training)
{
    const struct training_options *options = training->options;
    if (options->gate_only || training->model->class_count == 1)
        return 0;
    double epoch = (double)selection_windows(training->dataset, &training->split.train);
    double usual = options->blueprint.from ? USUAL_WINDOWS_FROM_A_MODEL : USUAL_WINDOWS;
    double windows = options->windows      ? (double)options->windows
                     : options->epochs > 0 ? options->epochs * epoch
                                           : fmin(usual, USUAL_MOST_EPOCHS * epoch);
    return (int64_t)ceil(windows / (double)options->batch) * options->batch;
}

/* Adam moves every weight by about the rate, and a wide layer sums more of them. */
static double usual_learning_rate(const struct training *training)
{
    if (training->options->optimiser == OPTIMISER_SGD)
        return 0.02;
    return fmin(0.003, 0.064 / training->model->architecture->design.width);
}

static void plan(struct training *training, const volatile sig_atomic_t *stop)
{
    const struct training_options *options = training->options;
    training->descent = (struct descent){
        .title = "training",
        .dataset = training->dataset,
        .train = &training->split.train,
        .test = &training->split.test,
        .augmentation = {.jitter = options->jitter,
                         .colour_db = options->colour_db,
                         .noise_share = options->noise_share,
                         .mix_share = options->mix_share,
                         .least_snr_db = LEAST_SNR_DB,
                         .invert = true,
                         .flip = options->flip,
                         .least_crop = options->crop},
        .balanced = !options->unbalanced,
        .learner = {.batch_size = (int)options->batch,
                    .threads = (int)options->threads,
                    .optimiser = options->optimiser,
                    .momentum = SGD_MOMENTUM,
                    .weight_decay = (float)options->weight_decay,
                    .gradient_limit = GRADIENT_LIMIT,
                    .label_smoothing = LABEL_SMOOTHING},
        .learning_rate =
            options->learning_rate > 0 ? options->learning_rate : usual_learning_rate(training),
        .end_window = count_windows(training),
        .seed = options->seed,
        .checkpoint = training->checkpoint,
        .stop = stop,
    };
    training->refits =
        options->split == SPLIT_AUTO && !training->split.stated && training->split.test.count > 0;
    if (training->refits)
        training->refit_windows = (int64_t)ceil(REFIT_SHARE * (double)training->descent.end_window /
                                                (double)options->batch) *
                                  options->batch;
}

static void record_recipe(const struct training *training)
{
    const struct training_options *options = training->options;
    const struct descent *descent = &training->descent;
    const char *from = options->blueprint.from;
    const char *slash = from ? strrchr(from, '/') : nullptr;
    json_t *provenance = training->model->provenance;
    json_object_set_new(
        provenance, "recipe",
        json_pack("{so? ss sf sI sI sI ss sf sf sf sf sf sf sb sf sb sI}", "from",
                  json_string(slash ? slash + 1 : from), "split",
                  training->split.stated ? "manifest" : split_names[options->split], "test_share",
                  options->test_share, "windows", (json_int_t)descent->end_window, "refit_windows",
                  (json_int_t)training->refit_windows, "batch", (json_int_t)options->batch,
                  "optimiser", optimiser_names[options->optimiser], "learning_rate",
                  descent->learning_rate, "weight_decay", options->weight_decay, "jitter",
                  options->jitter, "colour_db", options->colour_db, "noise_share",
                  options->noise_share, "mix_share", options->mix_share, "flip", options->flip,
                  "crop", options->crop, "balanced", descent->balanced, "seed",
                  (json_int_t)options->seed));
    json_object_set_new(provenance, "recordings",
                        provenance_of(training->dataset,
                                      training->refits ? &training->all : &training->split.train));
    json_object_set_new(provenance, "credit", json_string(options->credit));
}

static bool same_network(const struct model *a, const struct model *b)
{
    const struct design *x = &a->architecture->design;
    const struct design *y = &b->architecture->design;
    return a->architecture->weight_count == b->architecture->weight_count &&
           x->preset == y->preset && x->attention == y->attention && x->groups == y->groups &&
           x->stem_stride == y->stem_stride && a->rate_hz == b->rate_hz && a->step == b->step &&
           memcmp(&a->encoding, &b->encoding, sizeof a->encoding) == 0;
}

static bool resume(struct training *training, struct bd_error *error)
{
    struct model *fresh = training->model;
    struct model *saved = model_load(training->checkpoint, error);
    if (!saved)
        return false;
    json_object_set(fresh->provenance, "position", json_object_get(saved->provenance, "position"));
    bool same = same_network(fresh, saved) && json_equal(fresh->provenance, saved->provenance);
    model_destroy(fresh);
    training->model = saved;
    return same ||
           bd_fail(error, "%s was made with other options or recordings", training->checkpoint);
}

static bool prepare(struct training *training, const char *manifest_path,
                    const volatile sig_atomic_t *stop, struct bd_error *error)
{
    const struct training_options *options = training->options;
    if (options->gate_only && !options->blueprint.from)
        return bd_fail(error, "--gate-only needs --from");
    if (options->windows && options->epochs > 0)
        return bd_fail(error, "give --windows or --epochs, not both");
    if (!check_paths(training, error))
        return false;
    training->manifest = manifest_read(manifest_path, &options->manifest, error);
    if (training->manifest && check_outputs(training, error))
        training->model =
            blueprint_build(&options->blueprint, training->manifest, options->seed, error);
    if (training->model)
        training->dataset = dataset_load(training->manifest, training->model, error);
    if (!training->dataset || !split_make(training->dataset, options->split, options->test_share,
                                          options->seed, &training->split, error))
        return false;
    training->all = selection_of_all(training->dataset);
    plan(training, stop);
    record_recipe(training);
    return !options->resume || resume(training, error);
}

/* Rounding comes before the gate and the scores, so that they describe the file as it is saved. */
static bool fit(struct training *training, const struct descent *descent, struct bd_error *error)
{
    if (descent->end_window > descent->first_window &&
        !descent_run(training->model, descent, error))
        return false;
    if (training->options->int8)
        model_round_filters(training->model);
    return calibrate_gate(training->model, training->dataset, descent->train,
                          &descent->augmentation, error);
}

static bool score_held_out(struct training *training, struct bd_error *error)
{
    if (training->split.test.count == 0)
        return true;
    struct score_options options = {.no_seconds = training->options->split == SPLIT_RANDOM};
    json_t *score =
        score_model(training->model, training->dataset, &training->split.test, &options, error);
    json_object_set_new(training->model->scores, "held_out", score);
    return score != nullptr;
}

static bool train(struct training *training, struct bd_error *error)
{
    const struct dataset *dataset = training->dataset;
    fprintf(stderr, "%d class%s at %g Hz: %zu windows to learn from, %zu held out\n",
            training->model->class_count, training->model->class_count == 1 ? "" : "es",
            dataset->rate_hz, selection_windows(dataset, &training->split.train),
            selection_windows(dataset, &training->split.test));
    bool refitting = descent_position(training->model) > training->descent.end_window;
    if (!refitting &&
        !(fit(training, &training->descent, error) && score_held_out(training, error)))
        return false;
    if (!training->refits)
        return true;

    /* A held-out recording may be a site's only one at some speed: the model needs it too. */
    struct descent refit = training->descent;
    refit.title = "adding the held-out signal";
    refit.train = &training->all;
    refit.test = &(struct selection){};
    refit.first_window = refit.end_window;
    refit.end_window += training->refit_windows;
    refit.learning_rate *= REFIT_SHARE;
    return fit(training, &refit, error);
}

struct model *training_run(const char *manifest_path, const struct training_options *options,
                           const volatile sig_atomic_t *stop, struct bd_error *error)
{
    struct training training = {.options = options,
                                .checkpoint = memory_format("%s.checkpoint", options->out)};
    if (prepare(&training, manifest_path, stop, error) && train(&training, error) &&
        model_save(training.model, options->out, options->int8 ? MODEL_INT8 : MODEL_FLOAT32,
                   error)) {
        unlink(training.checkpoint);
    } else {
        model_destroy(training.model);
        training.model = nullptr;
    }
    free(training.all.items);
    split_free(&training.split);
    dataset_free(training.dataset);
    manifest_free(training.manifest);
    free(training.checkpoint);
    return training.model;
}
