#include "runtime/point.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* A turn takes about this many samples, so that every point is served in step with the others. */
enum { TURN_SAMPLES = 2048 };
/*
 * The share of windows classified falls from all to none between these two lags. Every point has
 * the same lag, so an overloaded daemon settles at one share for all, and never falls further
 * behind.
 */
constexpr double SKIP_FROM_S = 0.5;
constexpr double SKIP_ALL_S = 1.25;
/* Samples have stopped if none came for this long; they are useless if no condition came for this
 * long. */
constexpr double SILENCE_S = 1.5;
constexpr double UNJUDGED_S = 2.5;
/* How far a live point's labels may run past a second that is still to be judged. */
constexpr double MOST_LEAD_S = 0.02;

struct point *point_create(struct site *site, const struct point_config *config)
{
    struct point *point = memory_new(1, sizeof *point);
    pthread_mutex_init(&point->lock, nullptr);
    point->outbox.publisher = &site->publisher;
    point->outbox.now.time_us = clock_utc_us();
    snprintf(point->outbox.point, sizeof point->outbox.point, "%s", config->name);
    point->commanded_rpm = NAN;
    problem_init(&point->model_problem, "the model of %s", config->name);
    verdicts_init(&point->verdicts, site, &point->outbox, config);
    return point;
}

void point_destroy(struct point *point)
{
    verdicts_release(&point->verdicts);
    labeller_destroy(point->labeller);
    for (int lane = 0; lane < LANES; lane++)
        free(point->second[lane]);
    free(point);
}

void point_lock(struct point *point)
{
    point->wanted = true;
    pthread_mutex_lock(&point->lock);
    point->wanted = false;
}

void point_unlock(struct point *point)
{
    pthread_mutex_unlock(&point->lock);
}

void point_start_monitor(struct point *point)
{
    point->stream.has_model = point->labeller != nullptr;
    if (point->stream.rate_hz > 0)
        monitor_start(point->verdicts.monitor, &point->stream);
    if (!isnan(point->commanded_rpm))
        monitor_set_speed(point->verdicts.monitor, point->commanded_rpm);
}

static void renew_labeller(struct point *point)
{
    struct bd_error error;
    labeller_destroy(point->labeller);
    point->labeller = nullptr;
    bool wanted = point->network && point->stream.rate_hz > 0;
    if (wanted)
        point->labeller = labeller_create(point->network, point->stream.rate_hz, &point->outbox,
                                          &point->counts.windows, &error);
    if (wanted && !point->labeller)
        problem_set(&point->model_problem, error.text);
    else
        problem_clear(&point->model_problem);
}

static void renew_recorder(struct point *point)
{
    struct verdicts *verdicts = &point->verdicts;
    recorder_destroy(verdicts->recorder);
    verdicts->recorder = nullptr;
    if (verdicts->site->store && point->stream.rate_hz > 0)
        verdicts->recorder =
            recorder_create(&point->captures, point->stream.rate_hz, point->stream.in_g,
                            verdicts->site->store, &point->outbox);
}

void point_configure(struct point *point, const struct point_config *config,
                     const struct capture_settings *captures, struct feed *feed,
                     const struct loaded_model *network)
{
    if (feed != point->feed) {
        point->feed = feed;
        point->new_feed = true;
        point->ended = false;
        point->fed_s = point->judged_s = clock_monotonic_s();
    }
    bool new_monitor = verdicts_configure(&point->verdicts, config);
    point->network = network;
    if (!point->labeller || !network || !labeller_switch(point->labeller, network))
        renew_labeller(point);
    if (new_monitor || point->stream.has_model != (point->labeller != nullptr))
        point_start_monitor(point);
    if (captures->before != point->captures.before || captures->after != point->captures.after ||
        captures->every != point->captures.every ||
        captures->max_size != point->captures.max_size) {
        point->captures = *captures;
        renew_recorder(point);
    }
}

static void conclude(struct point *point, const struct condition *condition)
{
    point->judged_s = clock_monotonic_s();
    point->labelling.distrusted = condition->state == STATE_SENSOR_FAULT;
    verdicts_conclude(&point->verdicts, condition);
}

static struct votes collect_votes(struct point *point)
{
    if (!point->labeller)
        return (struct votes){};
    labeller_run(point->labeller, &point->labelling);
    return labeller_take_votes(point->labeller);
}

static void judge_second(struct point *point, struct votes votes, const struct worker_tools *tools)
{
    struct monitor_second second = {.samples = point->second[LANE_VIBRATION],
                                    .tachometer = point->second[LANE_TACHOMETER],
                                    .run_signal = point->second[LANE_RUN_SIGNAL],
                                    .count = point->gathered,
                                    .lost = point->lost_before_second,
                                    .votes = votes};
    point->gathered = 0;
    struct condition condition;
    if (point->wrong_rate_hz > 0) {
        char cause[128];
        snprintf(cause, sizeof cause, "the device states %.0f Hz but delivers %.0f Hz",
                 point->stream.rate_hz, point->wrong_rate_hz);
        monitor_fail(point->verdicts.monitor, cause, &condition);
    } else if (!monitor_feed(point->verdicts.monitor, tools->scratch, &second, &condition)) {
        return;
    }
    point->lost_before_second = 0;
    conclude(point, &condition);
}

/* No window, second or capture goes on past this place. */
static void end_stretch(struct point *point, const struct worker_tools *tools)
{
    if (point->labeller)
        labeller_finish(point->labeller, &point->labelling);
    if (point->gathered > 0)
        judge_second(point, collect_votes(point), tools);
    if (point->verdicts.recorder)
        recorder_break(point->verdicts.recorder);
}

static void start_stream(struct point *point, const struct chunk *chunk)
{
    bool changed =
        chunk->stream.rate_hz != point->stream.rate_hz || chunk->stream.in_g != point->stream.in_g;
    point->stream = chunk->stream;
    point->stream_offset_s = point->outbox.now.offset_s;
    point->stream_samples = 0;
    point->second_size = (size_t)lround(point->stream.rate_hz);
    for (int lane = 0; lane < LANES; lane++) {
        free(point->second[lane]);
        point->second[lane] =
            chunk->lanes[lane] ? memory_new(point->second_size, sizeof(float)) : nullptr;
    }
    if (changed) {
        renew_labeller(point);
        renew_recorder(point);
    }
    point_start_monitor(point);
}

/* The moment of a sample that the chunk has `later` more after, and the stream `count` up to. */
static struct moment moment_of(const struct point *point, const struct chunk *chunk, size_t later,
                               uint64_t count)
{
    double rate_hz = point->stream.rate_hz;
    return (struct moment){.time_us = chunk->time_us - llround(1e6 * (double)later / rate_hz),
                           .offset_s = point->stream_offset_s + (double)count / rate_hz};
}

/* Takes the chunk's samples from `first` on, as far as the end of a second. Returns how many. */
static size_t gather(struct point *point, const struct chunk *chunk, size_t first)
{
    size_t count = MIN(chunk->count - first, point->second_size - point->gathered);
    for (int lane = 0; lane < LANES; lane++) {
        if (point->second[lane])
            memcpy(point->second[lane] + point->gathered, chunk->lanes[lane] + first,
                   count * sizeof(float));
    }
    point->gathered += count;
    point->counts.samples += count;
    point->stream_samples += count;
    point->outbox.now =
        moment_of(point, chunk, chunk->count - first - count, point->stream_samples);
    if (point->verdicts.recorder)
        recorder_push(point->verdicts.recorder, chunk->lanes[LANE_VIBRATION] + first, count);
    return count;
}

/*
 * Judging a second takes milliseconds. So that no label waits for that, the short rest of a live
 * chunk is labelled and sent first. False if it was not.
 */
static bool label_ahead(struct point *point, const struct chunk *chunk, size_t first)
{
    size_t rest = chunk->count - first;
    if (!point->labeller || !chunk->live || (double)rest > MOST_LEAD_S * point->stream.rate_hz)
        return false;
    struct moment now = point->outbox.now;
    point->outbox.now = moment_of(point, chunk, 0, point->stream_samples + rest);
    labeller_push(point->labeller, chunk->lanes[LANE_VIBRATION] + first, rest);
    labeller_run(point->labeller, &point->labelling);
    point->outbox.now = now;
    publisher_wake(point->outbox.publisher);
    return true;
}

static void take_samples(struct point *point, const struct chunk *chunk,
                         const struct worker_tools *tools)
{
    bool labelled = false;
    for (size_t first = 0; first < chunk->count;) {
        size_t count = gather(point, chunk, first);
        if (point->labeller && !labelled)
            labeller_push(point->labeller, chunk->lanes[LANE_VIBRATION] + first, count);
        first += count;
        if (point->gathered == point->second_size) {
            struct votes votes = collect_votes(point);
            labelled = label_ahead(point, chunk, first);
            judge_second(point, votes, tools);
        }
    }
}

/* What a live device made between its old source's last chunk and its new source's first. */
static uint64_t lost_in_reload(const struct point *point, const struct chunk *chunk)
{
    if (!point->new_feed || !chunk->restarted || !chunk->live || point->arrived_s == 0)
        return 0;
    double made = (chunk->arrived_s - point->arrived_s) * chunk->stream.rate_hz;
    return (uint64_t)fmax(made - (double)chunk->count, 1);
}

static void take_chunk(struct point *point, const struct chunk *chunk,
                       const struct worker_tools *tools)
{
    bool restarted = chunk->restarted || point->new_feed;
    if (chunk->ended || restarted || chunk->lost)
        end_stretch(point, tools);
    if (chunk->ended) {
        point->ended = true;
        return;
    }
    if (restarted)
        start_stream(point, chunk);
    uint64_t lost = chunk->lost + lost_in_reload(point, chunk);
    point->new_feed = false;
    point->arrived_s = chunk->live ? chunk->arrived_s : 0;
    point->counts.gaps += lost > 0;
    point->counts.lost += lost;
    point->stream_samples += lost;
    point->lost_before_second += lost;
    point->wrong_rate_hz = chunk->wrong_rate_hz;
    point->silent = false;
    take_samples(point, chunk, tools);
}

/* Publishes a sensor fault each second for as long as no usable samples come. */
static bool watch_silence(struct point *point, double now_s, const struct worker_tools *tools)
{
    bool stopped = now_s - point->fed_s > SILENCE_S;
    bool due = point->silent ? now_s - point->judged_s >= 1
                             : stopped || now_s - point->judged_s > UNJUDGED_S;
    bool missed = point->ended ? point->verdicts.site->streaming : !point->feed->replayed;
    if (!due || !missed)
        return false;
    if (stopped && !point->silent)
        end_stretch(point, tools);
    point->silent = stopped;
    point->labelling.share = 1;

    struct bd_error why;
    struct bd_error cause = {"samples come too seldom, or with too many gaps"};
    if (problem_get(point->feed->problem, &why))
        bd_explain(&cause, "no samples arrive from %s", why.text);
    else if (stopped)
        bd_explain(&cause, "%s", point->ended ? "its recording has ended" : "no samples arrive");
    struct condition condition;
    monitor_fail(point->verdicts.monitor, cause.text, &condition);
    point->outbox.now.time_us = clock_utc_us();
    conclude(point, &condition);
    return true;
}

bool point_step(struct point *point, const struct worker_tools *tools)
{
    struct ring *ring = point->feed->ring;
    const struct chunk *chunk = ring_peek(ring);
    double now_s = clock_monotonic_s();
    point->labelling.team = tools->team;
    point->labelling.first_workspace = tools->first_workspace;
    if (!chunk)
        return watch_silence(point, now_s, tools);
    if (!chunk->live && publisher_is_behind(point->outbox.publisher))
        return false;

    double lag_s = chunk->live ? now_s - chunk->arrived_s : 0;
    point->labelling.share = fmax(0, fmin(1, (SKIP_ALL_S - lag_s) / (SKIP_ALL_S - SKIP_FROM_S)));
    for (size_t taken = 0; chunk && taken < TURN_SAMPLES; chunk = ring_peek(ring)) {
        take_chunk(point, chunk, tools);
        taken += chunk->count;
        ring_release(ring);
    }
    if (point->labeller)
        labeller_run(point->labeller, &point->labelling);
    point->fed_s = now_s;
    return true;
}
