/*
 * A source plugin and its acquisition thread, which fills a feed for each point. It reconnects with
 * back-off and marks every gap. A live source never waits for its feeds. Main thread only.
 */
#pragma once

#include "base/thread.h"
#include "runtime/feed.h"

struct source;

/*
 * Keeps a reference to `config`, in which `settings` lies. A source that does not reconnect is
 * opened at once, so that an unreadable file is an error here. `bell` is rung for new chunks.
 */
struct source *source_create(struct config *config, const struct plugin_config *settings,
                             struct bell *bell, struct bd_error *error);

void source_start(struct source *source);

/* Makes `source_destroy` quick. Cancel every source first, and they all stop at once. */
void source_cancel(struct source *source);
void source_destroy(struct source *source);

const struct plugin_config *source_settings(const struct source *source);
struct feed *source_feed(struct source *source, size_t point);

bool source_has_ended(const struct source *source);

/* Seconds since the thread last made progress. Waiting for an absent sensor is progress. */
double source_silent_s(const struct source *source);
