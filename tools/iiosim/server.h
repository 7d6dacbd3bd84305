/* Accepts libiio's connections. Main thread only. */
#pragma once

#include "iiosim/rig.h"

/*
 * Prints the URI once it listens; port 0 takes any free one. It returns only on failure: SIGTERM
 * and SIGINT end the process.
 */
void server_run(struct rig *rig, const char *address, uint16_t port, struct bd_error *error);
