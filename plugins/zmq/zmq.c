/* The zmq sink: publishes each message as a topic frame and a JSON frame. */
#include "curve.h"
#include "subscribers.h"

#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

enum {
    LINGER_MS = 200,           /* lets the last status out; the default waits for ever */
    MOST_INCOMING_BYTES = 600, /* a CURVE handshake or a topic */
    /* ZeroMQ stores subscriptions for as long as more are waiting, before we can count any. */
    INCOMING_QUEUE = 8,
    INCOMING_BUFFER_BYTES = 1024,
    KEEPALIVE_S = 60, /* frees the queue of a subscriber whose PC lost power */
    WRITES_PER_CHECK = 128,
};

struct settings {
    const char *bind;
    struct bd_texts allowed_keys;
    int64_t queue, max_subscribers;
};

static const struct bd_setting settings_table[] = {
    {BD_KEY(struct settings, bind, BD_TEXT), .fallback = "tcp://127.0.0.1:5556",
     .help = "where to listen: tcp://ADDRESS:PORT or ipc://PATH"},
    {BD_KEY(struct settings, allowed_keys, BD_TEXTS),
     .help = "subscribers' public keys; turns CURVE encryption on"},
    {BD_KEY(struct settings, queue, BD_INTEGER), .fallback = "20000", .least = 100, .most = 1e6,
     .help = "messages held for a slow subscriber before it loses some"},
    {BD_KEY(struct settings, max_subscribers, BD_INTEGER), .fallback = "64", .least = 1,
     .most = 512, .help = "connections at one time"},
    {0},
};

struct publisher {
    const struct bd_host *host;
    const struct settings *settings;
    void *context, *socket;
    struct curve *curve; /* or nullptr */
    struct subscribers *subscribers;
    unsigned writes;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* ZeroMQ itself would take port 70000 for 4464, and 55x6 for 55. */
static bool is_address(const char *bind)
{
    if (starts_with(bind, "ipc://"))
        return bind[strlen("ipc://")] != '\0';
    if (!starts_with(bind, "tcp://"))
        return false;
    char *end;
    long port = strtol(strrchr(bind, ':') + 1, &end, 10);
    return *end == '\0' && port >= 1 && port <= UINT16_MAX;
}

static void *publisher_create(const struct bd_host *host, const void *given, struct bd_error *error)
{
    const struct settings *settings = given;
    if (!is_address(settings->bind)) {
        bd_explain(error, "bind is \"%s\", not an address such as tcp://127.0.0.1:5556",
                   settings->bind);
        return nullptr;
    }
    if (!curve_check_keys(settings->allowed_keys, error))
        return nullptr;
    struct publisher *self = memory_new(1, sizeof *self);
    *self = (struct publisher){.host = host, .settings = settings};
    return self;
}

static bool make_socket(struct publisher *self, struct bd_error *error)
{
    self->context = zmq_ctx_new();
    zmq_ctx_set(self->context, ZMQ_BLOCKY, 0);
    /* To subscribers an XPUB is a PUB. It also shows us their subscriptions. */
    self->socket = zmq_socket(self->context, ZMQ_XPUB);
    const int options[][2] = {
        {ZMQ_LINGER, LINGER_MS},
        {ZMQ_SNDHWM, (int)self->settings->queue},
        {ZMQ_RCVHWM, INCOMING_QUEUE},
        {ZMQ_RCVBUF, INCOMING_BUFFER_BYTES},
        {ZMQ_TCP_KEEPALIVE, 1},
        {ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_S},
        {ZMQ_IPV6, strchr(self->settings->bind, '[') != nullptr},
    };
    int failed = zmq_setsockopt(self->socket, ZMQ_MAXMSGSIZE, &(int64_t){MOST_INCOMING_BYTES},
                                sizeof(int64_t));
    for (size_t i = 0; i < COUNT_OF(options) && !failed; i++)
        failed = zmq_setsockopt(self->socket, options[i][0], &options[i][1], sizeof(int));
    return !failed || bd_fail(error, "cannot make a socket: %s", zmq_strerror(errno));
}

static bool secure_socket(struct publisher *self, struct bd_error *error)
{
    const struct settings *settings = self->settings;
    if (settings->allowed_keys.count) {
        self->curve =
            curve_create(self->host, self->context, self->socket, settings->allowed_keys, error);
        return self->curve != nullptr;
    }
    if (!starts_with(settings->bind, "tcp://127.") && !starts_with(settings->bind, "tcp://[::1]") &&
        !starts_with(settings->bind, "ipc://"))
        self->host->log(BD_WARNING, "zmq: whoever reaches %s can subscribe; see allowed_keys",
                        settings->bind);
    return true;
}

/* ZeroMQ itself would delete whatever has the path, be it a file or another daemon's socket. */
static bool is_taken(const char *path)
{
    struct stat status;
    if (lstat(path, &status))
        return false;
    if (!S_ISSOCK(status.st_mode))
        return true;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return true;
    bool abandoned =
        connect(probe, (struct sockaddr *)&address, sizeof address) && errno == ECONNREFUSED;
    close(probe);
    return !abandoned;
}

static bool bind_socket(struct publisher *self, struct bd_error *error)
{
    const char *bind = self->settings->bind;
    if (starts_with(bind, "ipc://") && is_taken(bind + strlen("ipc://")))
        return bd_fail(error,
                       "cannot listen on %s: a file or another program's socket has that path; "
                       "change bind",
                       bind);
    if (zmq_bind(self->socket, bind) == 0)
        return true;
    if (errno == EADDRINUSE)
        return bd_fail(error,
                       "cannot listen on %s: the port is in use; stop the program that has it "
                       "(another bearingd?) or change bind",
                       bind);
    if (errno == ENODEV || errno == EADDRNOTAVAIL)
        return bd_fail(error,
                       "cannot listen on %s: give one of this PC's addresses in numbers, such as "
                       "127.0.0.1, or * for all of them",
                       bind);
    return bd_fail(error, "cannot listen on %s: %s", bind, zmq_strerror(errno));
}

static void publisher_close(void *instance)
{
    struct publisher *self = instance;
    subscribers_destroy(self->subscribers);
    zmq_close(self->socket);
    curve_destroy(self->curve);
    TEMP_FAILURE_RETRY(zmq_ctx_term(self->context));
    *self = (struct publisher){.host = self->host, .settings = self->settings};
}

static bool publisher_open(void *instance, struct bd_error *error)
{
    struct publisher *self = instance;
    if (make_socket(self, error) && secure_socket(self, error))
        self->subscribers = subscribers_create(self->host, self->context, self->socket,
                                               (size_t)self->settings->max_subscribers, error);
    if (self->subscribers && bind_socket(self, error))
        return true;
    publisher_close(self);
    return false;
}

static bool publisher_flush(void *instance, struct bd_error *)
{
    struct publisher *self = instance;
    if (self->curve)
        curve_admit(self->curve);
    subscribers_check(self->subscribers);
    return true;
}

/* A signal between the frames must not leave half a message behind. */
static bool send_frame(void *socket, const char *data, size_t size, int flags)
{
    return TEMP_FAILURE_RETRY(zmq_send(socket, data, size, flags | ZMQ_DONTWAIT)) >= 0;
}

static bool publisher_write(void *instance, const struct bd_message *message,
                            struct bd_error *error)
{
    struct publisher *self = instance;
    if (++self->writes % WRITES_PER_CHECK == 0)
        subscribers_check(self->subscribers);
    if (send_frame(self->socket, message->topic, strlen(message->topic), ZMQ_SNDMORE) &&
        send_frame(self->socket, message->json, message->json_size, 0))
        return true;
    return bd_fail(error, "cannot publish on %s: %s", self->settings->bind, zmq_strerror(errno));
}

static const struct bd_sink_ops operations = {
    .open = publisher_open,
    .write = publisher_write,
    .flush = publisher_flush,
    .close = publisher_close,
};

BD_PLUGIN = {
    .abi = BD_PLUGIN_ABI,
    .settings = settings_table,
    .settings_size = sizeof(struct settings),
    .create = publisher_create,
    .destroy = free,
    .sink = &operations,
};
