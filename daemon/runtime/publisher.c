#include "runtime/publisher.h"

#include "base/log.h"

#include <stdlib.h>

/* A write that is under way, and one for all that comes meanwhile. */
enum { MOST_JOURNAL_JOBS = 2 };

bool publisher_open(struct publisher *publisher, const char *state_dir, struct bd_error *error)
{
    pthread_mutex_init(&publisher->releasing, nullptr);
    publisher->journal = journal_open(state_dir, error);
    if (publisher->journal && state_dir)
        publisher->clerk = clerk_create("journal", MOST_JOURNAL_JOBS);
    return publisher->journal;
}

static bool has_same(const struct config *config, const struct sink *sink)
{
    for (size_t i = 0; config && i < config->sink_count; i++) {
        if (config_same_plugin(&config->sinks[i], sink_settings(sink)))
            return true;
    }
    return false;
}

/* Closes every sink that `config`, which may be nullptr, lacks. */
static void close_others(struct publisher *publisher, const struct config *config)
{
    for (size_t i = 0; i < publisher->sink_count; i++) {
        if (!has_same(config, publisher->sinks[i]))
            sink_finish(publisher->sinks[i]);
    }
    size_t kept = 0;
    for (size_t i = 0; i < publisher->sink_count; i++) {
        struct sink *sink = publisher->sinks[i];
        if (has_same(config, sink)) {
            publisher->sinks[kept++] = sink;
        } else {
            publisher->dropped_earlier += sink_dropped(sink);
            sink_destroy(sink);
        }
    }
    publisher->sink_count = kept;
}

void publisher_close(struct publisher *publisher)
{
    if (publisher->clerk) {
        publisher_tick(publisher);
        clerk_destroy(publisher->clerk);
    }
    close_others(publisher, nullptr);
    journal_close(publisher->journal);
}

/* The old sinks close first, because a new one may need the same port or file. */
static bool change_to(struct publisher *publisher, struct config *config, struct bd_error *error)
{
    close_others(publisher, config);
    bool all = true;
    for (const struct plugin_config *wanted = config->sinks;
         wanted < config->sinks + config->sink_count; wanted++) {
        bool open = false;
        for (size_t i = 0; i < publisher->sink_count; i++)
            open |= config_same_plugin(wanted, sink_settings(publisher->sinks[i]));
        if (open)
            continue;
        struct bd_error cause;
        struct sink *sink = sink_create(config, wanted, publisher->journal, &cause);
        if (sink)
            publisher->sinks[publisher->sink_count++] = sink;
        else if (all)
            all = bd_fail(error, "%s", cause.text);
    }
    return all;
}

bool publisher_set_sinks(struct publisher *publisher, struct config *config, struct config *old,
                         struct bd_error *error)
{
    for (size_t i = 0; i < publisher->sink_count; i++) {
        const struct sink *sink = publisher->sinks[i];
        if (!has_same(config, sink) && sink_is_stuck(sink))
            return bd_fail(error, "the %s sink is stuck and cannot be closed: try again later",
                           sink_settings(sink)->name);
    }
    struct bd_error refusal, loss;
    if (change_to(publisher, config, &refusal))
        return true;
    if (old && !change_to(publisher, old, &loss))
        return bd_fail(error, "%s. It lacks a sink until the next reload: %s", refusal.text,
                       loss.text);
    return bd_fail(error, "%s", refusal.text);
}

static void send_to_all(struct publisher *publisher, const struct bd_message *message)
{
    for (size_t i = 0; i < publisher->sink_count; i++)
        sink_send(publisher->sinks[i], message);
}

void publish_label(struct publisher *publisher, const struct envelope *envelope, const char *text,
                   const char *label, float confidence)
{
    char topic[TOPIC_SIZE];
    struct bd_message message = message_of(envelope, text, topic);
    message.label = label;
    message.confidence = confidence;
    send_to_all(publisher, &message);
}

/* Takes over `text`. */
static void send_text(struct publisher *publisher, const struct envelope *envelope, char *text,
                      uint64_t alarm_id)
{
    char topic[TOPIC_SIZE];
    struct bd_message message = message_of(envelope, text, topic);
    message.alarm_id = alarm_id;
    send_to_all(publisher, &message);
    free(text);
}

static void release_alarms(struct publisher *publisher)
{
    pthread_mutex_lock(&publisher->releasing);
    for (char *text; (text = journal_release(publisher->journal));) {
        json_auto_t *event = json_loads(text, 0, nullptr);
        struct envelope envelope;
        message_parse(event, BD_ALARM, &envelope);
        send_text(publisher, &envelope, text,
                  (uint64_t)json_integer_value(json_object_get(event, "id")));
        publisher_wake(publisher);
    }
    pthread_mutex_unlock(&publisher->releasing);
}

static void write_alarms(void *argument)
{
    struct publisher *publisher = argument;
    journal_write(publisher->journal);
    release_alarms(publisher);
}

void publish(struct publisher *publisher, const struct envelope *envelope, json_t *fields)
{
    bool alarm = envelope->type == BD_ALARM;
    if (!alarm || !journal_append(publisher->journal, envelope, fields)) {
        if (alarm)
            log_line(BD_ERROR, "an alarm of %s is published but not stored", envelope->point);
        send_text(publisher, envelope, message_text(envelope, fields), 0);
    } else if (publisher->clerk) {
        clerk_add(publisher->clerk, write_alarms, publisher);
    } else {
        write_alarms(publisher);
    }
    json_decref(fields);
}

void publisher_wake(struct publisher *publisher)
{
    for (size_t i = 0; i < publisher->sink_count; i++)
        sink_wake(publisher->sinks[i]);
}

bool publisher_settle(struct publisher *publisher, double most_s)
{
    return !publisher->clerk || clerk_wait(publisher->clerk, most_s);
}

void publisher_tick(struct publisher *publisher)
{
    struct bd_error sentence;
    release_alarms(publisher);
    if (problem_get(journal_problem(publisher->journal), &sentence))
        clerk_add(publisher->clerk, write_alarms, publisher);
}

bool publisher_is_behind(const struct publisher *publisher)
{
    bool behind = false;
    for (size_t i = 0; i < publisher->sink_count; i++)
        behind |= sink_is_behind(publisher->sinks[i]);
    return behind;
}

bool publisher_is_idle(const struct publisher *publisher)
{
    bool idle = true;
    for (size_t i = 0; i < publisher->sink_count; i++)
        idle &= sink_is_idle(publisher->sinks[i]);
    return idle;
}

uint64_t publisher_dropped(const struct publisher *publisher)
{
    uint64_t dropped = publisher->dropped_earlier;
    for (size_t i = 0; i < publisher->sink_count; i++)
        dropped += sink_dropped(publisher->sinks[i]);
    return dropped;
}
