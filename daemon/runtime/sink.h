/* A sink plugin, with the thread and bounded queue that keep it from holding up anything else. */
#pragma once

#include "runtime/journal.h"

struct sink;

/* Opens the plugin and starts its thread. Retains `config`, in which `settings` lies. */
struct sink *sink_create(struct config *config, const struct plugin_config *settings,
                         struct journal *journal, struct bd_error *error);

/* Makes it write what is queued and close. Ask every sink first, and they all do so at once. */
void sink_finish(struct sink *sink);
void sink_destroy(struct sink *sink);

/* The rest may be called from any thread. */

/* Queues a copy, or counts it as dropped. It is written after the next `sink_wake`. */
void sink_send(struct sink *sink, const struct bd_message *message);
void sink_wake(struct sink *sink);

/* Whether a replay should wait for it. */
bool sink_is_behind(const struct sink *sink);
bool sink_is_idle(const struct sink *sink);

uint64_t sink_dropped(const struct sink *sink);
bool sink_is_stuck(const struct sink *sink);
bool sink_problem(struct sink *sink, struct bd_error *sentence);
const struct plugin_config *sink_settings(const struct sink *sink);
