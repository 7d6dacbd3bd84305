#include "subscribers.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zmq.h>

enum {
    /* Every topic of 200 points, one by one. ZeroMQ spends about 50 bytes on each of these. */
    MOST_TOPIC_BYTES = 64 * 1024,
    MOST_AT_ONCE = 4096, /* so that a flood cannot keep the thread from publishing */
    WARNING_PAUSE_S = 60,
};

static const char monitor_address[] = "inproc://connections";

struct connection {
    int descriptor;
    size_t topic_bytes;
};

struct subscribers {
    const struct bd_host *host;
    void *socket, *monitor;
    int listener;
    struct connection *connections;
    size_t count, most;
    double quiet_until_s;
};

struct subscribers *subscribers_create(const struct bd_host *host, void *context, void *socket,
                                       size_t most, struct bd_error *error)
{
    struct subscribers *self = memory_new(1, sizeof *self);
    *self = (struct subscribers){host, socket, zmq_socket(context, ZMQ_PAIR), .most = most,
                                 .connections = memory_new(most, sizeof *self->connections)};
    int events = ZMQ_EVENT_LISTENING | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED;
    /* ZeroMQ's own thread would wait for a full monitor, so this one has no high-water mark. */
    if (zmq_setsockopt(self->monitor, ZMQ_RCVHWM, &(int){0}, sizeof(int)) ||
        zmq_socket_monitor(socket, monitor_address, events) ||
        zmq_connect(self->monitor, monitor_address)) {
        bd_explain(error, "cannot watch subscribers: %s", zmq_strerror(errno));
        subscribers_destroy(self);
        return nullptr;
    }
    return self;
}

static bool came_through(int listener, int descriptor)
{
    union {
        struct sockaddr any;
        struct sockaddr_in internet; /* IPv6 keeps its port at the same place */
        struct sockaddr_storage room;
    } ours = {.room = {}}, theirs = {.room = {}};
    socklen_t size = sizeof ours;
    if (getsockname(listener, &ours.any, &size) ||
        getsockname(descriptor, &theirs.any, &(socklen_t){sizeof theirs}) ||
        ours.any.sa_family != theirs.any.sa_family)
        return false;
    return ours.any.sa_family == AF_UNIX ? memcmp(&ours.any, &theirs.any, size) == 0
                                         : ours.internet.sin_port == theirs.internet.sin_port;
}

/* ZeroMQ may have closed the descriptor, and another thread reused it: hold it and look first. */
static void hang_up(struct subscribers *self, int descriptor, const char *reason)
{
    int held = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (held < 0)
        return;
    if (came_through(self->listener, held)) {
        setsockopt(held, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        /* A plain shutdown would leave ZeroMQ reading all that the peer has sent already. */
        shutdown(held, SHUT_RDWR);
        char unread[16384];
        while (recv(held, unread, sizeof unread, MSG_DONTWAIT) > 0)
            continue;
    }
    close(held);
    if (clock_monotonic_s() >= self->quiet_until_s) {
        self->host->log(BD_WARNING, "zmq: hung up on a subscriber: %s", reason);
        self->quiet_until_s = clock_monotonic_s() + WARNING_PAUSE_S;
    }
}

static struct connection *find(struct subscribers *self, int descriptor)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->connections[i].descriptor == descriptor)
            return &self->connections[i];
    return nullptr;
}

static bool take_event(struct subscribers *self)
{
    struct __attribute__((packed)) {
        uint16_t kind;
        int32_t descriptor;
    } event;
    if (zmq_recv(self->monitor, &event, sizeof event, ZMQ_DONTWAIT) < 0)
        return false;
    TEMP_FAILURE_RETRY(zmq_recv(self->monitor, nullptr, 0, 0)); /* the address */
    struct connection *known = find(self, event.descriptor);
    if (known)
        *known = self->connections[--self->count];
    if (event.kind == ZMQ_EVENT_LISTENING)
        self->listener = event.descriptor;
    else if (event.kind == ZMQ_EVENT_ACCEPTED && self->count == self->most)
        hang_up(self, event.descriptor, "there are already max_subscribers");
    else if (event.kind == ZMQ_EVENT_ACCEPTED)
        self->connections[self->count++] = (struct connection){event.descriptor, 0};
    return true;
}

static bool take_subscription(struct subscribers *self)
{
    zmq_msg_t message;
    zmq_msg_init(&message);
    int size = zmq_msg_recv(&message, self->socket, ZMQ_DONTWAIT);
    struct connection *from = size < 0 ? nullptr : find(self, zmq_msg_get(&message, ZMQ_SRCFD));
    zmq_msg_close(&message);
    if (from && (from->topic_bytes += (size_t)size + 1) > MOST_TOPIC_BYTES) {
        from->topic_bytes = 0;
        hang_up(self, from->descriptor, "it sent over 64 KiB of subscriptions");
    }
    return size >= 0;
}

void subscribers_check(struct subscribers *self)
{
    for (int i = 0; i < MOST_AT_ONCE && take_event(self); i++)
        continue;
    for (int i = 0; i < MOST_AT_ONCE && take_subscription(self); i++)
        continue;
}

void subscribers_destroy(struct subscribers *self)
{
    if (!self)
        return;
    zmq_socket_monitor(self->socket, nullptr, 0);
    zmq_close(self->monitor);
    free(self->connections);
    free(self);
}
