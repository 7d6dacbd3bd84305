/* The daemon's side of the control socket. No client can make it wait. Main thread only. */
#pragma once

#include "runtime/runtime.h"

struct control_server;

/* The caller holds the lock of `state_dir`, so a socket already there is a dead daemon's. */
struct control_server *control_server_open(const char *state_dir, struct bd_error *error);
void control_server_close(struct control_server *server);

/* Serves clients for one round, waiting up to `most_s`. True if `other` became readable. */
bool control_server_serve(struct control_server *server, struct runtime *runtime, int other,
                          double most_s);
