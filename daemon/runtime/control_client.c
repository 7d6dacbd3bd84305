#include "runtime/control_client.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A reload may have to read a large model before the daemon answers. */
static const struct timeval PATIENCE = {.tv_sec = 20};

struct sockaddr_un control_address(int state_folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/control.sock",
             state_folder);
    return address;
}

static FILE *send_request(const char *state_dir, const char *line, struct bd_error *error)
{
    int folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int peer = folder < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = control_address(folder);
    bool sent = peer >= 0 &&
                !setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &PATIENCE, sizeof PATIENCE) &&
                !setsockopt(peer, SOL_SOCKET, SO_SNDTIMEO, &PATIENCE, sizeof PATIENCE) &&
                !connect(peer, (struct sockaddr *)&address, sizeof address) &&
                send(peer, line, strlen(line), MSG_NOSIGNAL) == (ssize_t)strlen(line);
    int cause = errno;
    if (folder >= 0)
        close(folder);
    if (sent)
        return fdopen(peer, "r");
    if (peer >= 0)
        close(peer);
    bd_explain(error, "no daemon answers in %s: %s. %s", state_dir, strerror(cause),
               cause == EACCES ? "Join the daemon's group"
                               : "Is bearingd running with that state_dir?");
    errno = ECONNREFUSED;
    return nullptr;
}

json_t *control_request(const char *state_dir, const json_t *request, struct bd_error *error)
{
    char *text = json_dumps(request, JSON_COMPACT);
    if (!text) {
        bd_explain(error, "the request is not valid UTF-8 text");
        errno = EINVAL;
        return nullptr;
    }
    char *line = memory_format("%s\n", text);
    FILE *peer = send_request(state_dir, line, error);
    free(text);
    free(line);
    if (!peer)
        return nullptr;
    json_t *reply = json_loadf(peer, JSON_DISABLE_EOF_CHECK, nullptr);
    fclose(peer);
    const char *refusal = json_string_value(json_object_get(reply, "error"));
    if (reply && !refusal)
        return reply;
    int cause = refusal ? EINVAL : ETIMEDOUT;
    bd_explain(error, "%s", refusal ? refusal : "the daemon did not answer");
    json_decref(reply);
    errno = cause;
    return nullptr;
}
