#include "runtime/source.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "runtime/timebase.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* 50 s at 20.48 kHz and 4 s at 256 kHz. Only the part in use is resident. */
enum { RING_BYTES = 4 << 20 };
/* How far a replay reads ahead of the analysis. */
enum { REPLAY_AHEAD_BYTES = 256 << 10 };
constexpr double REPLAY_POLL_S = 0.001;
constexpr double FIRST_RETRY_S = 0.1;
constexpr double LAST_RETRY_S = 2;
/* A stream that has run this long works, and the back-off starts again. */
constexpr double STEADY_S = 1;
/* Above any accelerometer's rate. A second of samples must fit in memory. */
constexpr double LEAST_RATE_HZ = 100;
constexpr double MOST_RATE_HZ = 1e7;

struct outlet {
    struct feed feed;
    int channel[LANES]; /* an index into the source's channels, or -1 */
    uint64_t lost;      /* not yet reported to the point */
    bool restarted;
};

struct source {
    struct config *config;
    const struct plugin_config *settings;
    const struct bd_source_ops *ops;
    void *instance;
    struct bell *workers;
    struct thread thread;
    struct bell bell;
    struct problem problem;
    atomic_bool ended;

    struct bd_channel *channels;
    size_t channel_count;
    struct outlet *outlets;

    bool open;
    struct bd_stream stream;
    struct timebase timebase;
    double opened_s;
    int64_t opened_us;
    uint64_t samples;    /* since it opened */
    double last_taken_s; /* of the last live sample; zero before the first */
};

static bool open_stream(struct source *source, struct bd_error *error)
{
    source->stream = (struct bd_stream){};
    if (!source->ops->open(source->instance, &source->stream, source->channels,
                           source->channel_count, error))
        return false;
    double rate_hz = source->stream.rate_hz;
    if (!(rate_hz >= LEAST_RATE_HZ && rate_hz <= MOST_RATE_HZ)) {
        source->ops->close(source->instance);
        return bd_fail(error, "its rate of %g Hz is outside the limits of %.0f and %.0f Hz",
                       rate_hz, LEAST_RATE_HZ, MOST_RATE_HZ);
    }
    source->open = true;
    source->timebase = timebase_start(rate_hz, source->stream.buffered_s);
    source->samples = 0;
    for (size_t i = 0; i < source->settings->point_count; i++) {
        source->outlets[i].restarted = true;
        source->outlets[i].feed.replayed = !source->stream.live;
    }
    return true;
}

static void close_stream(struct source *source)
{
    if (source->open)
        source->ops->close(source->instance);
    source->open = false;
}

/* nullptr if the ring is full. A replay waits for room instead, until it is stopped. */
static struct chunk *reserve_chunk(struct source *source, struct outlet *outlet, size_t floats)
{
    while (!source->stream.live && ring_used(outlet->feed.ring) > REPLAY_AHEAD_BYTES) {
        if (!thread_beat(&source->thread))
            return nullptr;
        bell_ring(source->workers, 1);
        bell_wait(&source->bell, REPLAY_POLL_S);
    }
    return ring_reserve(outlet->feed.ring, sizeof(struct chunk) + floats * sizeof(float));
}

/* Sends the `head->count` samples of the block that start at `first`. */
static void send_chunk(struct source *source, struct outlet *outlet, const struct chunk *head,
                       const struct bd_block *block, size_t first)
{
    size_t lanes = 0;
    for (int lane = 0; lane < LANES; lane++)
        lanes += outlet->channel[lane] >= 0;
    struct chunk *chunk = reserve_chunk(source, outlet, lanes * head->count);
    if (!chunk) {
        outlet->lost += head->count;
        return;
    }
    const struct bd_channel *channel = &source->channels[outlet->channel[LANE_VIBRATION]];
    *chunk = *head;
    chunk->stream = (struct monitor_stream){.rate_hz = source->stream.rate_hz,
                                            .in_g = channel->in_g,
                                            .rail_low = channel->rail_low,
                                            .rail_high = channel->rail_high,
                                            .g_per_volt = channel->g_per_volt};
    chunk->restarted = outlet->restarted;
    chunk->lost = outlet->lost;
    float *to = chunk->samples;
    for (int lane = 0; lane < LANES && head->count; lane++) {
        if (outlet->channel[lane] < 0)
            continue;
        chunk->lanes[lane] =
            memcpy(to, block->samples[outlet->channel[lane]] + first, head->count * sizeof *to);
        to += head->count;
    }
    ring_commit(outlet->feed.ring);
    outlet->lost = 0;
    outlet->restarted = false;
}

/* `end_us` is the time of the block's last sample. */
static void send_block(struct source *source, const struct bd_block *block, int64_t end_us)
{
    size_t points = source->settings->point_count;
    struct chunk head = {.live = source->stream.live,
                         .wrong_rate_hz = source->timebase.wrong_rate_hz,
                         .arrived_s = clock_monotonic_s()};
    for (size_t i = 0; i < points; i++)
        source->outlets[i].lost += block->lost;
    for (size_t first = 0; first < block->count; first += head.count) {
        head.count = MIN(block->count - first, CHUNK_SAMPLES);
        size_t later = block->count - first - head.count;
        head.time_us = end_us - llround(1e6 * (double)later / source->stream.rate_hz);
        for (size_t i = 0; i < points; i++)
            send_chunk(source, &source->outlets[i], &head, block, first);
    }
    bell_ring(source->workers, (int)MIN(points, (size_t)source->config->workers));
}

static bool pass_on_live(struct source *source, struct bd_block *block, struct bd_error *error)
{
    double now_s = clock_monotonic_s();
    double rate_hz = source->stream.rate_hz;
    bool first = !source->timebase.started;
    struct timing timing = timebase_block(&source->timebase, block->count + block->lost, now_s);
    if (timing.overflowed)
        return bd_fail(error, "samples came %.1f s late, more than the device can hold",
                       now_s - timing.taken_s);
    block->lost += timing.lost;
    if (first && source->last_taken_s > 0) {
        double missing = (now_s - source->last_taken_s) * rate_hz - (double)block->count;
        block->lost += (uint64_t)fmax(missing, 1);
    }
    source->last_taken_s = timing.taken_s;
    send_block(source, block,
               clock_utc_us() - llround(1e6 * (clock_monotonic_s() - timing.taken_s)));
    return true;
}

static void pass_on_replayed(struct source *source, const struct bd_block *block)
{
    source->samples += block->count + block->lost;
    double played_s = (double)source->samples / source->stream.rate_hz;
    while (source->stream.paced && thread_beat(&source->thread)) {
        double early_s = source->opened_s + played_s - clock_monotonic_s();
        if (early_s <= 0)
            break;
        bell_wait(&source->bell, early_s);
    }
    send_block(source, block, source->opened_us + llround(1e6 * played_s));
}

/* Reads an open stream until it ends, fails or is stopped. */
static enum bd_read pump(struct source *source, struct bd_error *error)
{
    source->opened_s = clock_monotonic_s();
    source->opened_us = clock_utc_us();
    for (bool first = true; thread_beat(&source->thread); first = false) {
        struct bd_block block = {};
        enum bd_read result = source->ops->read(source->instance, &block, error);
        if (result != BD_READ_BLOCK)
            return result;
        if (first) {
            problem_clear(&source->problem);
            log_line(BD_INFO, "%s streams at %g Hz", source->problem.part, source->stream.rate_hz);
        }
        if (!source->stream.live)
            pass_on_replayed(source, &block);
        else if (!pass_on_live(source, &block, error))
            return BD_READ_FAILED;
    }
    return BD_READ_END;
}

static void *acquire(void *argument)
{
    struct source *source = argument;
    for (double retry_s = FIRST_RETRY_S;; retry_s = fmin(2 * retry_s, LAST_RETRY_S)) {
        struct bd_error error = {"the stream ended"};
        enum bd_read result = BD_READ_FAILED;
        if (source->open || open_stream(source, &error)) {
            result = pump(source, &error);
            if (clock_monotonic_s() - source->opened_s > STEADY_S)
                retry_s = FIRST_RETRY_S;
        }
        close_stream(source);
        if (!thread_beat(&source->thread))
            return nullptr;
        if (result == BD_READ_FAILED || source->ops->reconnects)
            problem_set(&source->problem, error.text);
        if (!source->ops->reconnects)
            break;
        bell_wait(&source->bell, retry_s);
        if (!thread_beat(&source->thread))
            return nullptr;
    }
    source->ended = true;
    for (size_t i = 0; i < source->settings->point_count; i++)
        send_chunk(source, &source->outlets[i], &(struct chunk){.ended = true}, nullptr, 0);
    bell_ring(source->workers, 1);
    while (thread_beat(&source->thread))
        bell_wait(&source->bell, 1);
    return nullptr;
}

static void add_outlets(struct source *source)
{
    const struct plugin_config *settings = source->settings;
    source->outlets = memory_new(settings->point_count, sizeof *source->outlets);
    source->channels = memory_new(settings->point_count * LANES, sizeof *source->channels);
    for (size_t i = 0; i < settings->point_count; i++) {
        struct outlet *outlet = &source->outlets[i];
        outlet->feed.ring = ring_create(RING_BYTES);
        outlet->feed.problem = &source->problem;
        for (int lane = 0; lane < LANES; lane++) {
            const void *channel = settings->points[i].channels[lane];
            outlet->channel[lane] = channel ? (int)source->channel_count : -1;
            if (channel)
                source->channels[source->channel_count++] = (struct bd_channel){
                    .settings = channel,
                    .role = lane == LANE_VIBRATION ? BD_VIBRATION : BD_AUXILIARY};
        }
    }
}

struct source *source_create(struct config *config, const struct plugin_config *settings,
                             struct bell *bell, struct bd_error *error)
{
    struct source *source = memory_new(1, sizeof *source);
    source->config = config_retain(config);
    source->settings = settings;
    source->ops = settings->plugin->source;
    source->workers = bell;
    bell_init(&source->bell);
    problem_init(&source->problem, "the %s source of %s", settings->name, settings->points[0].name);
    add_outlets(source);
    source->instance = settings->plugin->create(&config->host, settings->settings, error);
    if (source->instance && (source->ops->reconnects || open_stream(source, error)))
        return source;
    if (settings->place)
        error_prefix(error, "%s", settings->place);
    source_destroy(source);
    return nullptr;
}

void source_start(struct source *source)
{
    if (!source->thread.started)
        thread_start(&source->thread, "source", acquire, source);
}

void source_cancel(struct source *source)
{
    source->thread.stopping = true;
    bell_ring(&source->bell, 1);
    if (source->thread.started && source->ops->cancel)
        source->ops->cancel(source->instance);
}

void source_destroy(struct source *source)
{
    source_cancel(source);
    thread_stop(&source->thread, &source->bell);
    close_stream(source);
    if (source->instance)
        source->settings->plugin->destroy(source->instance);
    for (size_t i = 0; i < source->settings->point_count; i++)
        ring_destroy(source->outlets[i].feed.ring);
    free(source->outlets);
    free(source->channels);
    config_release(source->config);
    free(source);
}

const struct plugin_config *source_settings(const struct source *source)
{
    return source->settings;
}

struct feed *source_feed(struct source *source, size_t point)
{
    return &source->outlets[point].feed;
}

bool source_has_ended(const struct source *source)
{
    return source->ended;
}

double source_silent_s(const struct source *source)
{
    return thread_silent_s(&source->thread);
}
