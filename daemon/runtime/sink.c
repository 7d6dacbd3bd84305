#include "runtime/sink.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/ring.h"
#include "base/thread.h"

#include <stdlib.h>
#include <string.h>

/* Four seconds of 64 points' labels. Only the part in use is resident. */
enum { QUEUE_BYTES = 8 << 20, BEHIND_BYTES = 512 << 10 };
constexpr double FLUSH_S = 0.25;
/* What a slow sink gets at exit, which must take under two seconds in all. */
constexpr double DRAIN_S = 0.5;
constexpr double STALLED_S = 3;

struct sink {
    struct config *config;
    const struct plugin_config *settings;
    const struct bd_sink_ops *ops;
    void *instance;
    struct journal *journal;
    struct thread thread;
    struct bell bell;
    struct problem problem;
    pthread_mutex_t sending;
    struct ring *queue;
    _Atomic uint64_t dropped;

    bool failed; /* since the last flush */
    uint64_t dropped_at_flush;
};

static bool write_message(struct sink *sink, const struct bd_message *message)
{
    struct bd_error error = {""};
    if (sink->ops->write(sink->instance, message, &error))
        return true;
    problem_set(&sink->problem, error.text);
    sink->failed = true;
    return false;
}

/* Writes the alarm events after the sink's cursor, for as long as one flush may wait. */
static void catch_up(struct sink *sink)
{
    double until_s = clock_monotonic_s() + FLUSH_S;
    uint64_t id = sink->ops->alarm_cursor(sink->instance);
    for (bool more = true; more && clock_monotonic_s() < until_s;) {
        char *text = journal_next(sink->journal, &id);
        json_auto_t *event = text ? json_loads(text, 0, nullptr) : nullptr;
        struct envelope envelope;
        more = text && message_parse(event, BD_ALARM, &envelope);
        if (more) {
            char topic[TOPIC_SIZE];
            struct bd_message message = message_of(&envelope, text, topic);
            message.alarm_id = id;
            more = write_message(sink, &message);
        }
        free(text);
    }
}

static void write_queued(struct sink *sink, double until_s)
{
    for (const struct bd_message *message; (message = ring_peek(sink->queue));) {
        if (message->type == BD_ALARM && sink->ops->alarm_cursor)
            catch_up(sink);
        else if (!write_message(sink, message))
            sink->dropped++;
        ring_release(sink->queue);
        if (clock_monotonic_s() >= until_s)
            break;
    }
}

static void flush(struct sink *sink)
{
    struct bd_error error = {""};
    if (sink->ops->alarm_cursor)
        catch_up(sink);
    uint64_t dropped = sink->dropped;
    if (sink->ops->flush && !sink->ops->flush(sink->instance, &error))
        problem_set(&sink->problem, error.text);
    else if (!sink->failed && dropped > sink->dropped_at_flush)
        problem_set(&sink->problem, "it cannot keep up, and messages are being dropped");
    else if (!sink->failed)
        problem_clear(&sink->problem);
    sink->failed = false;
    sink->dropped_at_flush = dropped;
}

static void *deliver(void *argument)
{
    struct sink *sink = argument;
    for (double flush_at_s = 0; thread_beat(&sink->thread);) {
        write_queued(sink, flush_at_s);
        double now_s = clock_monotonic_s();
        if (now_s >= flush_at_s) {
            flush(sink);
            flush_at_s = clock_monotonic_s() + FLUSH_S;
        } else {
            bell_wait(&sink->bell, flush_at_s - now_s);
        }
    }
    write_queued(sink, clock_monotonic_s() + DRAIN_S);
    flush(sink);
    sink->ops->close(sink->instance);
    return nullptr;
}

struct sink *sink_create(struct config *config, const struct plugin_config *settings,
                         struct journal *journal, struct bd_error *error)
{
    struct sink *sink = memory_new(1, sizeof *sink);
    sink->config = config_retain(config);
    sink->settings = settings;
    sink->ops = settings->plugin->sink;
    sink->journal = journal;
    sink->queue = ring_create(QUEUE_BYTES);
    pthread_mutex_init(&sink->sending, nullptr);
    bell_init(&sink->bell);
    problem_init(&sink->problem, "the %s sink", settings->name);
    sink->instance = settings->plugin->create(&config->host, settings->settings, error);
    if (!sink->instance || !sink->ops->open(sink->instance, error)) {
        error_prefix(error, "%s: %s", settings->place, sink->problem.part);
        sink_destroy(sink);
        return nullptr;
    }
    if (sink->ops->alarm_cursor)
        journal_skip_to(journal, sink->ops->alarm_cursor(sink->instance));
    thread_start(&sink->thread, "sink", deliver, sink);
    return sink;
}

void sink_finish(struct sink *sink)
{
    sink->thread.stopping = true;
    sink_wake(sink);
}

void sink_destroy(struct sink *sink)
{
    thread_stop(&sink->thread, &sink->bell);
    if (sink->instance)
        sink->settings->plugin->destroy(sink->instance);
    ring_destroy(sink->queue);
    config_release(sink->config);
    free(sink);
}

void sink_send(struct sink *sink, const struct bd_message *message)
{
    struct bd_message copy = *message;
    const char **texts[] = {&copy.json, &copy.topic, &copy.point, &copy.label};
    size_t size = sizeof copy;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += *texts[i] ? strlen(*texts[i]) + 1 : 0;

    pthread_mutex_lock(&sink->sending);
    /* Labels leave the last quarter of the queue to the messages that matter more. */
    bool crowded = message->type == BD_LABEL && ring_used(sink->queue) > QUEUE_BYTES / 4 * 3;
    struct bd_message *record = crowded ? nullptr : ring_reserve(sink->queue, size);
    if (record) {
        char *to = (char *)(record + 1);
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            const char *from = *texts[i];
            if (from) {
                *texts[i] = to;
                to = stpcpy(to, from) + 1;
            }
        }
        *record = copy;
        ring_commit(sink->queue);
    } else {
        sink->dropped++;
    }
    pthread_mutex_unlock(&sink->sending);
}

void sink_wake(struct sink *sink)
{
    bell_ring(&sink->bell, 1);
}

bool sink_is_behind(const struct sink *sink)
{
    return ring_used(sink->queue) > BEHIND_BYTES;
}

bool sink_is_idle(const struct sink *sink)
{
    return ring_used(sink->queue) == 0;
}

uint64_t sink_dropped(const struct sink *sink)
{
    return sink->dropped;
}

bool sink_is_stuck(const struct sink *sink)
{
    return thread_silent_s(&sink->thread) > STALLED_S;
}

bool sink_problem(struct sink *sink, struct bd_error *sentence)
{
    if (!sink_is_stuck(sink))
        return problem_get(&sink->problem, sentence);
    bd_explain(sentence, "%s: it has been stuck for %.0f s", sink->problem.part,
               thread_silent_s(&sink->thread));
    return true;
}

const struct plugin_config *sink_settings(const struct sink *sink)
{
    return sink->settings;
}
