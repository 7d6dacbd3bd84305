#include "runtime/publisher.h"

#include "base/log.h"
#include "base/memory.h"

#include <stdlib.h>

/* Every alarm of the most points can change several times while the disk hesitates. */
enum { MOST_WAITING_ALARMS = 8 * MOST_POINTS };

struct alarm_job {
    struct publisher *publisher;
    struct envelope envelope;
    json_t *fields;
};

bool publisher_open(struct publisher *publisher, const char *state_dir, struct bd_error *error)
{
    publisher->journal = journal_open(state_dir, error);
    if (publisher->journal && state_dir)
        publisher->clerk = clerk_create("journal", MOST_WAITING_ALARMS);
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

/* Closes every sink that `config`, which may be NULL, lacks. */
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
    close_others(publisher, NULL);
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
    if (change_to(publisher, config, error))
        return true;
    struct bd_error return_error;
    if (old && !change_to(publisher, old, &return_error))
        log_line(BD_ERROR, "cannot open a sink again: %s", return_error.text);
    return false;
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

static void journal_then_send(void *argument)
{
    struct alarm_job *job = argument;
    uint64_t id = 0;
    char *text = journal_append(job->publisher->journal, &job->envelope, job->fields, &id);
    send_text(job->publisher, &job->envelope, text, id);
    publisher_wake(job->publisher);
    json_decref(job->fields);
    free(job);
}

void publish(struct publisher *publisher, const struct envelope *envelope, json_t *fields)
{
    if (envelope->type == BD_ALARM) {
        struct alarm_job *job = memory_new(1, sizeof *job);
        *job = (struct alarm_job){publisher, *envelope, fields};
        if (!publisher->clerk) {
            journal_then_send(job);
            return;
        }
        if (clerk_add(publisher->clerk, journal_then_send, job))
            return;
        log_line(BD_ERROR, "the disk is stuck: an alarm of %s is published but not stored",
                 envelope->point);
        free(job);
    }
    send_text(publisher, envelope, message_text(envelope, fields), 0);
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

static void retry_journal(void *journal)
{
    journal_retry(journal);
}

void publisher_tick(struct publisher *publisher)
{
    struct bd_error sentence;
    if (publisher->clerk && problem_get(journal_problem(publisher->journal), &sentence))
        clerk_add(publisher->clerk, retry_journal, publisher->journal);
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
