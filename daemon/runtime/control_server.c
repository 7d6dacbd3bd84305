#include "runtime/control_server.h"

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/control_client.h"
#include "runtime/control_requests.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_CLIENTS = 32 };
/* A client has this long to ask, and as long again to take the answer. */
constexpr double PATIENCE_S = 3;

struct client {
    int socket;
    double deadline_s;
    bool answered;
    char *text; /* the request so far, then the answer */
    size_t size, sent;
};

struct control_server {
    int folder, listener;
    struct client clients[MOST_CLIENTS];
    size_t count;
};

struct control_server *control_server_open(const char *state_dir, struct bd_error *error)
{
    struct control_server *server = memory_new(1, sizeof *server);
    server->folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    server->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = control_address(server->folder);
    unlink(address.sun_path);
    if (server->listener >= 0 &&
        bind(server->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        chmod(address.sun_path, 0660) == 0 && listen(server->listener, SOMAXCONN) == 0)
        return server;
    bd_explain(error, "cannot make the control socket in %s: %s", state_dir, strerror(errno));
    control_server_close(server);
    return nullptr;
}

static void drop(struct control_server *server, size_t index)
{
    close(server->clients[index].socket);
    free(server->clients[index].text);
    server->clients[index] = server->clients[--server->count];
}

void control_server_close(struct control_server *server)
{
    while (server->count > 0)
        drop(server, 0);
    struct sockaddr_un address = control_address(server->folder);
    unlink(address.sun_path);
    close(server->listener);
    close(server->folder);
    free(server);
}

/* False if the client is done with. */
static bool receive(struct client *client, struct runtime *runtime)
{
    ssize_t got =
        recv(client->socket, client->text + client->size, CONTROL_LINE_LIMIT - client->size, 0);
    if (got < 0)
        return errno == EAGAIN;
    client->size += (size_t)got;
    const char *end = memchr(client->text, '\n', client->size);
    if (!end && got > 0 && client->size < CONTROL_LINE_LIMIT)
        return true;
    json_auto_t *reply =
        end || got == 0
            ? control_answer(runtime, client->text,
                             end ? (size_t)(end - client->text) : client->size)
            : json_pack("{so}", "error",
                        json_sprintf("a request is limited to %d bytes", CONTROL_LINE_LIMIT));
    char *text = json_dumps(reply, JSON_COMPACT | JSON_REAL_PRECISION(15));
    free(client->text);
    client->text = memory_format("%s\n", text);
    client->size = strlen(client->text);
    client->answered = true;
    client->deadline_s = clock_monotonic_s() + PATIENCE_S;
    free(text);
    return true;
}

static bool transmit(struct client *client)
{
    ssize_t sent = send(client->socket, client->text + client->sent, client->size - client->sent,
                        MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    client->sent += (size_t)sent;
    return client->sent < client->size;
}

bool control_server_serve(struct control_server *server, struct runtime *runtime, int other,
                          double most_s)
{
    enum { OTHER, LISTENER, CLIENTS };
    struct pollfd watched[CLIENTS + MOST_CLIENTS] = {
        [OTHER] = {.fd = other, .events = POLLIN},
        [LISTENER] = {.fd = server->count < MOST_CLIENTS ? server->listener : -1,
                      .events = POLLIN}};
    for (size_t i = 0; i < server->count; i++)
        watched[CLIENTS + i] =
            (struct pollfd){.fd = server->clients[i].socket,
                            .events = server->clients[i].answered ? POLLOUT : POLLIN};
    poll(watched, CLIENTS + server->count, (int)(most_s * 1000));

    double now_s = clock_monotonic_s();
    for (size_t i = server->count; i-- > 0;) {
        struct client *client = &server->clients[i];
        bool stays = now_s < client->deadline_s;
        if (watched[CLIENTS + i].revents)
            stays = (client->answered ? transmit(client) : receive(client, runtime)) &&
                    now_s < client->deadline_s;
        if (!stays)
            drop(server, i);
    }
    int socket = watched[LISTENER].revents
                     ? accept4(server->listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)
                     : -1;
    if (socket >= 0)
        server->clients[server->count++] =
            (struct client){.socket = socket,
                            .deadline_s = clock_monotonic_s() + PATIENCE_S,
                            .text = memory_resize(nullptr, CONTROL_LINE_LIMIT, 1)};
    return watched[OTHER].revents != 0;
}
