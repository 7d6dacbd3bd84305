#include "train/dataset.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"
#include "config/setting_json.h"
#include "signal/resampler.h"

#include <stdlib.h>
#include <string.h>

/* 2 GB, or eleven hours at 12 kHz: far more than a training run draws. */
constexpr double MOST_SAMPLES = 5e8;

/* No live sensor repeats one value for this many of the model's samples, or for a whole window. */
constexpr double DEAD_SAMPLES = 400;

/* A row's whole recording, which the rows after it share if they are parts of the same. */
struct signal {
    float *samples;
    size_t count;
    double rate_hz;
    uint64_t checksum;
};

static bool same_signal(const struct manifest_row *a, const struct manifest_row *b)
{
    return strcmp(a->path, b->path) == 0 &&
           settings_equal(recording_settings, &a->recording, &b->recording);
}

bool dataset_lowest_rate(const struct manifest *manifest, double *rate_hz, struct bd_error *error)
{
    *rate_hz = INFINITY;
    for (size_t i = 0; i < manifest->row_count; i++) {
        const struct manifest_row *row = &manifest->rows[i];
        if (i > 0 && same_signal(row, row - 1))
            continue;
        struct recording_info info;
        struct recording *recording = recording_open(row->path, &row->recording, &info, error);
        if (!recording)
            return error_within(error, "%s:%zu", manifest->path, row->line);
        recording_close(recording);
        *rate_hz = fmin(*rate_hz, info.rate_hz);
    }
    return true;
}

/* Of the rises and falls, so that it is the same in any unit. */
static uint64_t checksum_of(const float *samples, size_t count)
{
    struct random mixer = {count};
    for (size_t i = 1; i < count; i++)
        mixer.state = random_bits(&mixer) + (samples[i] > samples[i - 1]);
    return mixer.state;
}

static bool check_signal(const float *samples, size_t start, size_t end, double dead_samples,
                         double rate_hz, struct bd_error *error)
{
    size_t run_start = start;
    for (size_t i = start; i < end; i++) {
        if (!isfinite(samples[i]))
            return bd_fail(error, "the sample at %.3f s is not a number", (double)i / rate_hz);
        if (samples[i] != samples[run_start])
            run_start = i;
        if ((double)(i + 1 - run_start) >= fmax(dead_samples, FIELD_LEAST_SIZE))
            return bd_fail(error,
                           "the signal is flat from %.3f s, as a dead sensor's is: leave that "
                           "part out with the columns start_s and end_s",
                           (double)run_start / rate_hz);
    }
    return true;
}

/* `room` counts down the samples that the data set may still hold. */
static bool cut_take(const struct dataset *dataset, struct take *take, const struct signal *signal,
                     double *room, struct bd_error *error)
{
    const float *samples = signal->samples;
    size_t count = signal->count;
    double rate_hz = signal->rate_hz;
    const struct manifest_row *row = take->row;
    double ratio = dataset->rate_hz / rate_hz;
    double start = round(row->start_s * rate_hz);
    double end = row->end_s > 0 ? fmin(round(row->end_s * rate_hz), (double)count) : (double)count;
    if ((end - start) * ratio < (double)dataset->window)
        return bd_fail(error,
                       "%.3f s of its %.3f s are chosen, which is less than a window of %.3f s",
                       fmax(0, end - start) / rate_hz, (double)count / rate_hz,
                       (double)dataset->window / dataset->rate_hz);
    *room -= (end - start) * ratio;
    if (*room < 0)
        return bd_fail(error,
                       "the recordings up to here have over %.0f million samples: choose "
                       "parts with the columns start_s and end_s",
                       MOST_SAMPLES / 1e6);
    take->checksum = signal->checksum;
    take->offset = (size_t)round(start * ratio);
    if (!check_signal(samples, (size_t)start, (size_t)end,
                      fmin(DEAD_SAMPLES, (double)dataset->window) / ratio, rate_hz, error))
        return false;
    take->count = (size_t)(end - start);
    take->samples =
        resample_whole(samples + (size_t)start, &take->count, rate_hz, dataset->rate_hz, error);
    return take->samples;
}

static bool load_take(const struct dataset *dataset, struct take *take, struct signal *signal,
                      double *room, struct bd_error *error)
{
    const struct manifest_row *row = take->row;
    if (!signal->samples || !same_signal(row, row - 1)) {
        struct recording_info info;
        free(signal->samples);
        signal->samples =
            recording_read_all(row->path, &row->recording, &info, &signal->count, error);
        if (!signal->samples)
            return false;
        signal->rate_hz = info.rate_hz;
        signal->checksum = checksum_of(signal->samples, signal->count);
    }
    return cut_take(dataset, take, signal, room, error) || error_within(error, "%s", row->path);
}

struct dataset *dataset_load(const struct manifest *manifest, const struct model *model,
                             struct bd_error *error)
{
    struct dataset *dataset = memory_new(1, sizeof *dataset);
    *dataset = (struct dataset){
        .manifest = manifest,
        .takes = memory_new(manifest->row_count, sizeof(struct take)),
        .take_count = manifest->row_count,
        .rate_hz = model->rate_hz,
        .window = model->encoding.window,
        .step = model->step,
    };
    double room = MOST_SAMPLES;
    struct signal signal = {};
    for (size_t i = 0; dataset && i < manifest->row_count; i++) {
        dataset->takes[i].row = &manifest->rows[i];
        if (!load_take(dataset, &dataset->takes[i], &signal, &room, error)) {
            error_prefix(error, "%s:%zu", manifest->path, manifest->rows[i].line);
            dataset_free(dataset);
            dataset = nullptr;
        }
    }
    free(signal.samples);
    return dataset;
}

void dataset_free(struct dataset *dataset)
{
    if (!dataset)
        return;
    for (size_t i = 0; i < dataset->take_count; i++)
        free(dataset->takes[i].samples);
    free(dataset->takes);
    free(dataset);
}

void selection_add(struct selection *selection, const struct dataset *dataset,
                   struct stretch stretch)
{
    if (stretch.end < stretch.start + dataset->window)
        return;
    size_t count = selection->count;
    if ((count & (count - 1)) == 0) /* the capacity is the next power of two */
        selection->items = memory_resize(selection->items, count ? 2 * count : 1, sizeof stretch);
    selection->items[selection->count++] = stretch;
}

struct selection selection_of_all(const struct dataset *dataset)
{
    struct selection all = {};
    for (const struct take *take = dataset->takes; take < dataset->takes + dataset->take_count;
         take++)
        selection_add(&all, dataset, (struct stretch){take, 0, take->count});
    return all;
}

size_t stretch_windows(const struct dataset *dataset, const struct stretch *stretch)
{
    return (stretch->end - stretch->start - dataset->window) / dataset->step + 1;
}

size_t selection_windows(const struct dataset *dataset, const struct selection *selection)
{
    size_t count = 0;
    for (size_t i = 0; i < selection->count; i++)
        count += stretch_windows(dataset, &selection->items[i]);
    return count;
}
