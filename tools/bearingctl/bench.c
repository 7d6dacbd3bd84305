/* bearingctl bench: how fast this PC classifies, and whether the fast path agrees with float32. */
#include "base/clock.h"
#include "base/memory.h"
#include "commands.h"
#include "iiosim/machine.h"
#include "nn/classifier.h"
#include "train/dataset.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    PRESET_CLASSES = 10, /* as in the IDARN paper */
    PRESET_LEAD = 5,
    SIMULATED_WINDOWS = 256,
    STRIDE = 7919, /* a prime: even a short run then meets windows from all over the recordings */
};

/* What a window costs the daemon beside its classification: acquisition, diagnosis and both sinks,
 * as measured on a Zen 5 core. */
constexpr double OTHER_WORK_S = 25e-6;

/* The rest is for bursts, and for processors that are slower at that other work. */
constexpr double MOST_LOAD = 0.8;

/* The share of windows on which the fast path must choose the class that float32 does. */
constexpr double LEAST_AGREEMENT = 0.999;

struct bench_options {
    const char *model, *preset, *manifest;
    struct manifest_options rows;
    int64_t threads;
    double seconds;
    int precision, isa;
    bool fidelity, json;
};

static const struct bd_setting bench_settings[] = {
    {BD_KEY(struct bench_options, model, BD_TEXT), .help = "a shipped model's name, or a file"},
    {BD_KEY(struct bench_options, preset, BD_TEXT),
     .help = "a network with random weights: compact, idarn34, resnet18, densenet121 or cnn"},
    {BD_KEY(struct bench_options, threads, BD_INTEGER), .fallback = "1", .least = 1, .most = 256,
     .help = "threads that classify side by side"},
    {BD_KEY(struct bench_options, seconds, BD_SECONDS), .fallback = "2", .least = 0.01,
     .most = 3600, .help = "how long to measure"},
    {BD_KEY(struct bench_options, precision, BD_CHOICE), .choices = classifier_precision_names,
     .fallback = "fast", .help = "the path to measure; the daemon uses the fast one"},
    {BD_KEY(struct bench_options, isa, BD_CHOICE), .choices = classifier_isa_names,
     .fallback = "best", .help = "the widest instruction set to use"},
    {BD_KEY(struct bench_options, manifest, BD_TEXT),
     .help = "classify these recordings, and not a simulated machine"},
    {BD_KEY(struct bench_options, rows, BD_INCLUDE), .table = manifest_settings},
    {BD_KEY(struct bench_options, fidelity, BD_SWITCH),
     .help = "compare with float32 on every window, in place of timing"},
    {BD_KEY(struct bench_options, json, BD_SWITCH), .help = "print one JSON object"},
    {0},
};

struct bench {
    const struct bench_options *options;
    struct model *model;
    struct classifier *classifier, *reference;
    struct manifest *manifest;
    struct dataset *dataset;
    float *simulated;
    const float **windows;
    size_t window_count;
};

struct worker {
    const struct bench *bench;
    pthread_t thread;
    size_t index;
    size_t windows, close_calls, agreements, gate_agreements;
    double windows_per_s;
    float greatest_change; /* of a class's probability */
};

/* ---- The model and its windows ---- */

/* Random weights leave the classes all but tied, and every window might be a close call. One class
 * is given a clear lead, as it has on most windows once a model is trained. */
static struct model *untrained_model(enum preset preset, struct bd_error *error)
{
    struct design design = design_of_preset(preset);
    design.classes = PRESET_CLASSES;
    struct model *model = model_create(&design, 1, error);
    if (model) {
        const struct architecture *net = model->architecture;
        model_tensor(model, net->layers[net->layer_count - 1].bias)[0] += PRESET_LEAD;
    }
    return model;
}

static int preset_named(const char *name)
{
    for (int preset = 0; preset_names[preset]; preset++)
        if (strcasecmp(name, preset_names[preset]) == 0)
            return preset;
    return ABSENT;
}

static void add_windows(struct bench *bench, const float *samples, size_t count)
{
    const size_t window = bench->model->encoding.window, step = bench->model->step;
    const size_t added = (count - window) / step + 1;
    bench->windows = memory_resize(bench->windows, bench->window_count + added, sizeof(float *));
    for (size_t i = 0; i < added; i++)
        bench->windows[bench->window_count++] = samples + i * step;
}

/* Healthy, then with each kind of defect. */
static void simulate_windows(struct bench *bench)
{
    const struct model *model = bench->model;
    const size_t count =
        model->encoding.window + (size_t)model->step * (SIMULATED_WINDOWS / FAULT_COUNT);
    struct machine *machine = machine_create(&(struct machine_setup){.rate_hz = model->rate_hz});
    bench->simulated = memory_new(count * FAULT_COUNT, sizeof(float));
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
        machine_set_fault(machine, fault, 1);
        machine_run(machine, bench->simulated + fault * count, nullptr, count);
        add_windows(bench, bench->simulated + fault * count, count);
    }
    machine_destroy(machine);
}

static bool read_windows(struct bench *bench, struct bd_error *error)
{
    bench->manifest = manifest_read(bench->options->manifest, &bench->options->rows, error);
    if (!bench->manifest)
        return false;
    bench->dataset = dataset_load(bench->manifest, bench->model, error);
    for (size_t i = 0; bench->dataset && i < bench->dataset->take_count; i++)
        add_windows(bench, bench->dataset->takes[i].samples, bench->dataset->takes[i].count);
    return bench->dataset;
}

static bool prepare(struct bench *bench, struct bd_error *error)
{
    const struct bench_options *options = bench->options;
    const int preset = options->preset ? preset_named(options->preset) : ABSENT;
    bench->model =
        preset == ABSENT ? model_load(options->model, error) : untrained_model(preset, error);
    if (!bench->model)
        return false;
    if (!options->manifest)
        simulate_windows(bench);
    else if (!read_windows(bench, error))
        return false;
    bench->classifier = classifier_create(
        bench->model, &(struct classifier_options){options->precision, options->isa}, error);
    if (!bench->classifier || !options->fidelity)
        return bench->classifier;
    bench->reference = classifier_create(
        bench->model, &(struct classifier_options){.precision = CLASSIFIER_FLOAT32}, error);
    return bench->reference;
}

static void release(struct bench *bench)
{
    classifier_destroy(bench->classifier);
    classifier_destroy(bench->reference);
    dataset_free(bench->dataset);
    manifest_free(bench->manifest);
    model_destroy(bench->model);
    free(bench->simulated);
    free(bench->windows);
}

/* ---- Measuring ---- */

static struct classifier_result classify(struct classifier_workspace *workspace,
                                         const struct bench *bench, size_t index)
{
    return classifier_run(workspace, bench->windows[index % bench->window_count]);
}

static void *time_windows(void *argument)
{
    struct worker *worker = argument;
    const struct bench *bench = worker->bench;
    struct classifier_workspace *workspace = classifier_workspace_create(bench->classifier);
    classify(workspace, bench, 0); /* fills the caches */
    const double start_s = clock_monotonic_s();
    double elapsed_s = 0;
    size_t windows = 0, close_calls = 0;
    while (elapsed_s < bench->options->seconds) {
        close_calls += classify(workspace, bench, worker->index + STRIDE * ++windows).close_call;
        elapsed_s = clock_monotonic_s() - start_s;
    }
    worker->windows = windows;
    worker->close_calls = close_calls;
    worker->windows_per_s = (double)windows / elapsed_s;
    classifier_workspace_destroy(workspace);
    return nullptr;
}

static void *compare_windows(void *argument)
{
    struct worker *worker = argument;
    const struct bench *bench = worker->bench;
    struct classifier_workspace *fast = classifier_workspace_create(bench->classifier);
    struct classifier_workspace *plain = classifier_workspace_create(bench->reference);
    for (size_t i = worker->index; i < bench->window_count; i += bench->options->threads) {
        struct classifier_result actual = classify(fast, bench, i),
                                 expected = classify(plain, bench, i);
        worker->windows++;
        worker->close_calls += actual.close_call;
        if (!actual.valid || !expected.valid)
            continue;
        worker->agreements += actual.class_index == expected.class_index;
        worker->gate_agreements += actual.fits == expected.fits;
        for (int c = 0; c < bench->model->class_count; c++) {
            float change = expf(actual.log_probabilities[c]) - expf(expected.log_probabilities[c]);
            worker->greatest_change = fmaxf(worker->greatest_change, fabsf(change));
        }
    }
    classifier_workspace_destroy(fast);
    classifier_workspace_destroy(plain);
    return nullptr;
}

/* Runs the threads, and adds up what they found. */
static bool run_workers(const struct bench *bench, struct worker *total, struct bd_error *error)
{
    struct worker *workers = memory_new(bench->options->threads, sizeof *workers);
    size_t started = 0;
    int failure = 0;
    while (!failure && started < (size_t)bench->options->threads) {
        workers[started] = (struct worker){.bench = bench, .index = started};
        failure =
            pthread_create(&workers[started].thread, nullptr,
                           bench->reference ? compare_windows : time_windows, &workers[started]);
        started += !failure;
    }
    for (struct worker *worker = workers; worker < workers + started; worker++) {
        pthread_join(worker->thread, nullptr);
        total->windows += worker->windows;
        total->close_calls += worker->close_calls;
        total->agreements += worker->agreements;
        total->gate_agreements += worker->gate_agreements;
        total->windows_per_s += worker->windows_per_s;
        total->greatest_change = fmaxf(total->greatest_change, worker->greatest_change);
    }
    free(workers);
    return !failure || bd_fail(error, "cannot start a thread: %s", strerror(failure));
}

/* ---- Reporting ---- */

/* Prints what was measured, or for --json that and `figures`, which it releases. */
static void print_setup(const struct bench *bench, const struct worker *total, json_t *figures)
{
    const struct bench_options *options = bench->options;
    const char *preset = preset_names[bench->model->architecture->design.preset];
    const char *precision = classifier_precision_names[options->precision];
    const char *isa = classifier_isa_names[classifier_isa(bench->classifier)];
    json_object_update_new(figures,
                           json_pack("{ss ss ss sI sI sI}", "preset", preset, "precision",
                                     precision, "isa", isa, "threads", (json_int_t)options->threads,
                                     "windows", (json_int_t)total->windows, "close_calls",
                                     (json_int_t)total->close_calls));
    if (options->json) {
        json_dumpf(figures, stdout, JSON_REAL_PRECISION(6));
        putchar('\n');
    } else {
        printf("%s, %s path, %s, %d thread%s, %zu windows, %zu of them close calls\n", preset,
               precision, isa, (int)options->threads, options->threads == 1 ? "" : "s",
               total->windows, total->close_calls);
    }
    json_decref(figures);
}

static void report_speed(const struct bench *bench, const struct worker *total)
{
    const double point_windows_per_s = bench->model->rate_hz / bench->model->step;
    const double threads = (double)bench->options->threads;
    const double window_s = threads / total->windows_per_s + OTHER_WORK_S;
    const int points = (int)(threads * MOST_LOAD / (window_s * point_windows_per_s));
    print_setup(bench, total,
                json_pack("{sf sf si}", "ms_per_window", 1e3 / total->windows_per_s,
                          "windows_per_s", total->windows_per_s, "points", points));
    if (bench->options->json)
        return;
    printf("%.4g ms a window, from samples to label: %.0f windows a second\n",
           1e3 * threads / total->windows_per_s, total->windows_per_s);
    printf(
        "Enough for about %d point%s of %.4g windows a second, with %.0f%% of the time to spare.\n",
        points, points == 1 ? "" : "s", point_windows_per_s, 100 * (1 - MOST_LOAD));
}

static bool report_fidelity(const struct bench *bench, const struct worker *total,
                            struct bd_error *error)
{
    const double agreement = (double)total->agreements / (double)total->windows;
    const double gate_agreement = (double)total->gate_agreements / (double)total->windows;
    print_setup(bench, total,
                json_pack("{sf sf sf}", "agreement", agreement, "gate_agreement", gate_agreement,
                          "greatest_probability_change", (double)total->greatest_change));
    if (!bench->options->json)
        printf("As in float32: the class on %.3f%% and the fit gate's answer on %.3f%%.\n"
               "No probability moved by more than %.2g.\n",
               100 * agreement, 100 * gate_agreement, total->greatest_change);
    return agreement >= LEAST_AGREEMENT ||
           bd_fail(error, "the fast path agrees with float32 on under %g%% of the windows",
                   100 * LEAST_AGREEMENT);
}

static enum exit_code run_bench(const void *settings, char *const *, struct bd_error *error)
{
    struct bench bench = {.options = settings};
    if (!bench.options->model == !bench.options->preset) {
        bd_explain(error, "give either --model or --preset");
        return EXIT_USAGE;
    }
    if (bench.options->preset && preset_named(bench.options->preset) == ABSENT) {
        bd_explain(error, "there is no preset \"%s\"", bench.options->preset);
        return EXIT_USAGE;
    }
    struct worker total = {};
    bool done = prepare(&bench, error) && run_workers(&bench, &total, error);
    if (done && bench.reference)
        done = report_fidelity(&bench, &total, error);
    else if (done)
        report_speed(&bench, &total);
    release(&bench);
    return done ? EXIT_DONE : EXIT_FAILED;
}

const struct command bench_command = {
    .name = "bench",
    .operands = "",
    .summary = "measure how many points this PC can classify",
    .details = "Classifies windows one at a time, as the daemon does, and gives the mean time from "
               "samples to label. To size a whole PC, give it as many threads as it has cores, "
               "while it is otherwise idle.",
    .examples = "bearingctl bench --model cwru --threads 4\n"
                "bearingctl bench --preset idarn34 --isa avx2 --json\n"
                "bearingctl bench --model pump.safetensors --manifest captures.csv --fidelity",
    .options = bench_settings,
    .options_size = sizeof(struct bench_options),
    .run = run_bench,
};
