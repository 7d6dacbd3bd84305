/*
 * The client's side of the control socket, state_dir/control.sock: one JSON line each way.
 * Whoever may write to the socket, the daemon's user and group, may command it. Any thread.
 */
#pragma once

#include <bearingd/plugin.h>
#include <jansson.h>
#include <sys/un.h>

enum { CONTROL_LINE_LIMIT = 64 * 1024 };

/*
 * Sends a request such as {"command": "status"} and returns the reply, which the caller releases.
 * nullptr if the daemon refused, with errno EINVAL, or if none answered, with another errno.
 */
json_t *control_request(const char *state_dir, const json_t *request, struct bd_error *error);

/* The socket's address by way of an open folder, because a whole path may not fit in one. */
struct sockaddr_un control_address(int state_folder);
