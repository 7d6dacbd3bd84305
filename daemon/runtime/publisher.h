/*
 * Where messages go: to every sink, and for alarms through the journal first. Any thread may
 * publish. The main thread changes the sinks only while no other publishes.
 */
#pragma once

#include "runtime/clerk.h"
#include "runtime/sink.h"

struct publisher {
    struct sink *sinks[MOST_SINKS];
    size_t sink_count;
    uint64_t dropped_earlier; /* by sinks that are gone */
    struct journal *journal;
    struct clerk *clerk;       /* writes the journal; nullptr where nothing is stored */
    pthread_mutex_t releasing; /* keeps alarms in order */
};

/* `state_dir` may be nullptr. There are no sinks until `publisher_set_sinks`. */
bool publisher_open(struct publisher *publisher, const char *state_dir, struct bd_error *error);
void publisher_close(struct publisher *publisher);

/* Takes the sinks of `config`, keeping those that are the same, or else returns to `old`'s. */
bool publisher_set_sinks(struct publisher *publisher, struct config *config, struct config *old,
                         struct bd_error *error);

void publish_label(struct publisher *publisher, const struct envelope *envelope, const char *text,
                   const char *label, float confidence);

/* Takes over `fields`. An alarm is published later, once it is durable. */
void publish(struct publisher *publisher, const struct envelope *envelope, json_t *fields);

/* Makes the sinks write what has been published. Waking costs, so do it once for many messages. */
void publisher_wake(struct publisher *publisher);

/* Waits until the disk has been given earlier alarms. False if that took over `most_s`. */
bool publisher_settle(struct publisher *publisher, double most_s);

/* Several times a second: publishes alarms that a slow disk holds up, and retries a failed one. */
void publisher_tick(struct publisher *publisher);

bool publisher_is_behind(const struct publisher *publisher);
bool publisher_is_idle(const struct publisher *publisher);
uint64_t publisher_dropped(const struct publisher *publisher);
