#include "runtime/labeller.h"

#include "base/memory.h"
#include "signal/resampler.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

/* One window may count this much against a class, so that a stray one cannot veto the second. */
constexpr float LEAST_LOG_PROBABILITY = -10;

struct tally {
    struct votes votes;
    unsigned by_class[MAX_CLASSES];
    float log_probability[MAX_CLASSES];
};

/* Equal samples in a row, at the device's rate. Resampling would give them a ripple, and so a
 * field. */
struct flat_run {
    uint64_t first, end;
};

struct window {
    uint64_t start;
    struct classifier_result result;
    float log_probabilities[MAX_CLASSES];
};

enum { BATCH_WINDOWS = 16 };

/* Windows that a team classifies in any order, and that are then labelled in theirs. */
struct batch {
    const struct labeller *labeller;
    const struct labelling *how;
    size_t count;
    atomic_size_t taken;
    struct window *windows;
};

struct labeller {
    const struct loaded_model *network;
    struct outbox *outbox;
    struct window_counts *counts;
    struct resampler *resampler;
    double rate_hz;

    /* Counted from the last gap. */
    uint64_t next_window; /* where it starts, at the model's rate */
    uint64_t first;       /* the place of samples[0] */
    float *samples;
    size_t count, room;

    float last_sample;
    struct flat_run run;    /* the one that the last sample is part of */
    struct flat_run *flats; /* earlier ones that are a window long */
    size_t flat_count;

    double credit; /* towards the next window that is classified */
    struct tally tally;
};

struct labeller *labeller_create(const struct loaded_model *network, double rate_hz,
                                 struct outbox *outbox, struct window_counts *counts,
                                 struct bd_error *error)
{
    struct resampler *resampler = resampler_create(rate_hz, network->model->rate_hz, error);
    if (!resampler)
        return nullptr;
    struct labeller *labeller = memory_new(1, sizeof *labeller);
    *labeller = (struct labeller){.network = network,
                                  .outbox = outbox,
                                  .counts = counts,
                                  .resampler = resampler,
                                  .rate_hz = rate_hz};
    return labeller;
}

void labeller_destroy(struct labeller *labeller)
{
    if (!labeller)
        return;
    resampler_destroy(labeller->resampler);
    free(labeller->samples);
    free(labeller->flats);
    free(labeller);
}

bool labeller_switch(struct labeller *labeller, const struct loaded_model *network)
{
    const struct model *old = labeller->network->model;
    const struct model *model = network->model;
    if (model->rate_hz != old->rate_hz || model->encoding.window != old->encoding.window)
        return false;
    if (model->class_count != old->class_count ||
        memcmp(model->classes, old->classes, model->class_count * sizeof *model->classes) != 0)
        labeller->tally = (struct tally){};
    labeller->network = network;
    return true;
}

static void append(struct labeller *labeller, const float *samples, size_t count)
{
    if (count == 0)
        return;
    if (labeller->count + count > labeller->room) {
        labeller->room = 2 * (labeller->count + count);
        labeller->samples = memory_resize(labeller->samples, labeller->room, sizeof(float));
    }
    memcpy(labeller->samples + labeller->count, samples, count * sizeof(float));
    labeller->count += count;
}

/* Device samples for each of the model's. */
static double rate_ratio(const struct labeller *labeller)
{
    return labeller->rate_hz / labeller->network->model->rate_hz;
}

static void note_flat_runs(struct labeller *labeller, const float *samples, size_t count)
{
    uint64_t least =
        (uint64_t)((labeller->network->model->encoding.window - 1) * rate_ratio(labeller));
    struct flat_run run = labeller->run;
    float last = labeller->last_sample;
    for (size_t i = 0; i < count; last = samples[i++], run.end++) {
        if (samples[i] == last)
            continue;
        if (run.end - run.first >= least) {
            labeller->flats = memory_resize(labeller->flats, labeller->flat_count + 1, sizeof run);
            labeller->flats[labeller->flat_count++] = run;
        }
        run.first = run.end;
    }
    labeller->run = run;
    labeller->last_sample = last;
}

/* Forgets the runs that lie behind the next window. */
static bool next_window_is_flat(struct labeller *labeller)
{
    uint64_t last = labeller->next_window + (uint64_t)labeller->network->model->encoding.window - 1;
    struct flat_run span = {
        .first = (uint64_t)ceil((double)labeller->next_window * rate_ratio(labeller)),
        .end = (uint64_t)((double)last * rate_ratio(labeller)) + 1};
    while (labeller->flat_count > 0 && labeller->flats[0].end < span.end)
        memmove(labeller->flats, labeller->flats + 1, --labeller->flat_count * sizeof span);
    return (labeller->flat_count > 0 ? labeller->flats[0] : labeller->run).first <= span.first;
}

void labeller_push(struct labeller *labeller, const float *samples, size_t count)
{
    const float *resampled = nullptr;
    size_t ready = resampler_run(labeller->resampler, samples, count, &resampled);
    append(labeller, resampled, ready);
    note_flat_runs(labeller, samples, count);
}

static void count_vote(struct labeller *labeller, const struct classifier_result *result)
{
    const struct model *model = labeller->network->model;
    struct tally *tally = &labeller->tally;
    tally->votes.classified++;
    if (!result->fits) {
        tally->votes.unknown++;
        return;
    }
    tally->votes.by_fault[model->classes[result->class_index].fault]++;
    tally->by_class[result->class_index]++;
    for (int i = 0; i < model->class_count; i++)
        tally->log_probability[i] += fmaxf(result->log_probabilities[i], LEAST_LOG_PROBABILITY);
}

static void send_label(struct labeller *labeller, const struct window *window, bool known)
{
    const struct classifier_result *result = &window->result;
    const struct model *model = labeller->network->model;
    uint64_t end = window->start + (uint64_t)model->encoding.window;
    double ago_s = (double)labeller->run.end / labeller->rate_hz - (double)end / model->rate_hz;
    struct envelope envelope = outbox_envelope(labeller->outbox, BD_LABEL);
    envelope.moment.offset_s -= ago_s;
    envelope.moment.time_us -= llround(1e6 * ago_s);

    enum { QUOTED_SIZE = 6 * CLASS_NAME_SIZE }; /* if every byte were escaped */
    char text[MESSAGE_HEAD_SIZE + 2 * QUOTED_SIZE + 64];
    const char *class = labeller->network->quoted_classes[result->class_index];
    size_t used = message_head(&envelope, text);
    int ten_thousandths = (int)lroundf(result->confidence * 10000);
    snprintf(text + used, sizeof text - used, ",\"class\":%s,\"confidence\":%d.%04d,\"label\":%s}",
             class, ten_thousandths / 10000, ten_thousandths % 10000,
             known ? class : "\"unknown\"");
    publish_label(labeller->outbox->publisher, &envelope, text,
                  known ? model->classes[result->class_index].name : "unknown", result->confidence);
}

static void classify_share(void *context, int member)
{
    struct batch *batch = context;
    const struct labeller *labeller = batch->labeller;
    const struct loaded_model *network = labeller->network;
    for (size_t i = batch->taken++; i < batch->count; i = batch->taken++) {
        struct window *window = &batch->windows[i];
        window->result = classifier_run(network->workspaces[batch->how->first_workspace + member],
                                        labeller->samples + (window->start - labeller->first));
        if (window->result.valid)
            window->result.log_probabilities =
                memcpy(window->log_probabilities, window->result.log_probabilities,
                       network->model->class_count * sizeof(float));
    }
}

/* Empties the batch. A window that is not finite gets no label. */
static void label_batch(struct labeller *labeller, struct batch *batch)
{
    if (batch->count > 1)
        team_run(batch->how->team, classify_share, batch);
    else
        classify_share(batch, 0);
    for (size_t i = 0; i < batch->count; i++) {
        const struct window *window = &batch->windows[i];
        if (window->result.valid) {
            count_vote(labeller, &window->result);
            send_label(labeller, window, window->result.fits && !batch->how->distrusted);
        } else {
            labeller->counts->skipped++;
        }
    }
    batch->count = batch->taken = 0;
}

void labeller_run(struct labeller *labeller, const struct labelling *how)
{
    const struct model *model = labeller->network->model;
    struct window windows[BATCH_WINDOWS];
    struct batch batch = {.labeller = labeller, .how = how, .windows = windows};
    for (; labeller->next_window + (uint64_t)model->encoding.window <=
           labeller->first + labeller->count;
         labeller->next_window += (uint64_t)model->step) {
        labeller->counts->due++;
        labeller->tally.votes.due++;
        labeller->credit += how->share;
        bool afforded = labeller->credit >= 1;
        labeller->credit -= afforded;
        if (next_window_is_flat(labeller) || !afforded)
            labeller->counts->skipped++;
        else
            windows[batch.count++] = (struct window){.start = labeller->next_window};
        if (batch.count == BATCH_WINDOWS)
            label_batch(labeller, &batch);
    }
    label_batch(labeller, &batch);

    size_t spent = MIN(labeller->next_window - labeller->first, labeller->count);
    labeller->first += spent;
    labeller->count -= spent;
    if (spent)
        memmove(labeller->samples, labeller->samples + spent, labeller->count * sizeof(float));
}

void labeller_finish(struct labeller *labeller, const struct labelling *how)
{
    const float *rest = nullptr;
    size_t count = resampler_finish(labeller->resampler, &rest);
    append(labeller, rest, count);
    labeller_run(labeller, how);
    labeller->next_window = labeller->first = labeller->count = labeller->flat_count = 0;
    labeller->run = (struct flat_run){};
}

struct votes labeller_take_votes(struct labeller *labeller)
{
    const struct model *model = labeller->network->model;
    const struct tally *tally = &labeller->tally;
    struct votes votes = tally->votes;
    if (votes.classified > 0 && 2 * votes.unknown >= votes.classified) {
        votes.label = "unknown";
        votes.share = (double)votes.unknown / votes.classified;
    } else if (votes.classified > 0) {
        int best = 0;
        for (int i = 1; i < model->class_count; i++)
            best = tally->log_probability[i] > tally->log_probability[best] ? i : best;
        votes.label = model->classes[best].name;
        votes.fault = model->classes[best].fault;
        votes.share = (double)tally->by_class[best] / votes.classified;
    }
    labeller->tally = (struct tally){};
    return votes;
}
