/*
 * Limits what subscribers can cost. ZeroMQ bounds the messages that it holds for each, but neither
 * their number nor their subscriptions, so this module counts both and hangs up on the excess.
 * The sink's thread only.
 */
#pragma once

#include <bearingd/plugin.h>

struct subscribers;

/* Watches an XPUB `socket` that is not yet bound. */
struct subscribers *subscribers_create(const struct bd_host *host, void *context, void *socket,
                                       size_t most, struct bd_error *error);

/* Takes note of new connections and subscriptions. Never blocks. */
void subscribers_check(struct subscribers *self);

/* Comes before the socket is closed. */
void subscribers_destroy(struct subscribers *self);
