/*
 * CURVE encryption for a listening socket, with the ZAP handler without which ZeroMQ would admit
 * any client key. The sink's thread only.
 */
#pragma once

#include <bearingd/plugin.h>

struct curve;

bool curve_check_keys(struct bd_texts keys, struct bd_error *error);

/*
 * Secures `socket`, which is not yet bound. The daemon's key pair is in the state folder, and is
 * made on first use. `allowed` must outlive the result.
 */
struct curve *curve_create(const struct bd_host *host, void *context, void *socket,
                           struct bd_texts allowed, struct bd_error *error);

/* Answers the handshakes that are waiting. Never blocks. */
void curve_admit(struct curve *curve);

void curve_destroy(struct curve *curve);
