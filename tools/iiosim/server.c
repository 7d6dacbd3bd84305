#include "iiosim/server.h"

#include "base/memory.h"
#include "iiosim/session.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_CLIENTS = 512 }; /* a source takes two */

struct client {
    struct rig *rig;
    int socket;
};

static atomic_int client_count;

static void *serve_client(void *argument)
{
    struct client client = *(struct client *)argument;
    free(argument);
    session_serve(client.rig, client.socket);
    client_count--;
    return nullptr;
}

static void admit(struct rig *rig, int socket)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct client *client = memory_new(1, sizeof *client);
    *client = (struct client){rig, socket};
    pthread_t thread;
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    bool served = client_count++ < MOST_CLIENTS &&
                  pthread_create(&thread, &detached, serve_client, client) == 0;
    pthread_attr_destroy(&detached);
    if (served)
        return;
    client_count--;
    close(socket);
    free(client);
}

static int start_listening(const char *address, uint16_t *port, struct bd_error *error)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_port = htons(*port)};
    if (inet_pton(AF_INET, address, &place.sin_addr) != 1) {
        bd_explain(error, "\"%s\" is not an IPv4 address", address);
        return -1;
    }
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&place, sizeof place) || listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&place, &(socklen_t){sizeof place})) {
        bd_explain(error, "cannot listen on %s:%u: %s", address, *port, strerror(errno));
        if (listener >= 0)
            close(listener);
        return -1;
    }
    *port = ntohs(place.sin_port);
    return listener;
}

/* A device has nothing to save, so it ends as if its plug were pulled. */
static void unplug(int)
{
    _exit(EXIT_SUCCESS);
}

void server_run(struct rig *rig, const char *address, uint16_t port, struct bd_error *error)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, unplug);
    signal(SIGINT, unplug);
    int listener = start_listening(address, &port, error);
    if (listener < 0)
        return;
    printf("serving %s at %.10g Hz on ip:%s:%u\n", RIG_DEVICE_NAME, rig->rate_hz, address, port);
    fflush(stdout);
    for (;;) {
        int socket = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
        if (socket >= 0)
            admit(rig, socket);
        else
            usleep(10000); /* out of descriptors, until a client leaves */
    }
}
