#include "server.h"

#include "assets.h"
#include "exchange.h"
#include "guard.h"

#include "base/file.h"
#include "base/memory.h"
#include "sqlite/database.h"

#include <errno.h>
#include <libgen.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_CONNECTIONS = 256, /* a browser opens up to six */
    MOST_FROM_ONE_ADDRESS = 64,
    IDLE_S = 30,
    MOST_BODY_BYTES = 4096,
    MOST_PEM_BYTES = 65536,
    LEAST_PASSWORD_LENGTH = 8,
    JSON_DIGITS = 13, /* a time to the millisecond */
};

struct dashboard {
    const struct dashboard_settings *settings;
    char *state_dir, *password, *certificate, *key, *url;
    struct MHD_Daemon *http;
};

struct upload {
    size_t size;
    char data[MOST_BODY_BYTES];
};

static const char json_text[] = "application/json";

/* A route's needs also say what its failure means. */
enum needs {
    NEEDS_DATABASE = MHD_HTTP_SERVICE_UNAVAILABLE,
    NEEDS_CAPTURE = MHD_HTTP_NOT_FOUND,
    NEEDS_DAEMON = MHD_HTTP_CONFLICT,
};

static const struct route {
    const char *path;
    bool (*answer)(struct exchange *exchange);
    enum needs needs;
    const char *type;
} routes[] = {
    {"/api/plant", answer_plant, NEEDS_DATABASE, json_text},
    {"/api/day", answer_day, NEEDS_DATABASE, json_text},
    {"/api/trend", answer_trend, NEEDS_DATABASE, json_text},
    {"/api/history", answer_history, NEEDS_DATABASE, json_text},
    {"/api/captures", answer_captures, NEEDS_DATABASE, json_text},
    {"/api/capture", answer_capture, NEEDS_CAPTURE, json_text},
    {"/api/plot", answer_plot, NEEDS_CAPTURE, "application/octet-stream"},
    {"/api/wav", answer_wav, NEEDS_CAPTURE, "audio/wav"},
    {"/api/control", answer_control, NEEDS_DAEMON, json_text},
    {"/metrics", answer_metrics, NEEDS_DATABASE, "text/plain; version=0.0.4; charset=utf-8"},
};

static const char *const headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
};

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *type,
                             const void *data, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, (void *)data, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate",
                                "Basic realm=\"bearingd\", charset=\"UTF-8\"");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return reply(connection, status, "text/plain; charset=utf-8", why, strlen(why));
}

/* Each request has a connection of its own, so it pins no log and follows a replaced file. */
static enum MHD_Result follow(const struct dashboard *self, const struct route *route,
                              struct exchange *exchange)
{
    if (route->needs == NEEDS_DATABASE)
        exchange->database = database_open_reader(self->settings->database, &exchange->error);
    bool answered =
        (route->needs != NEEDS_DATABASE || exchange->database) && route->answer(exchange);
    sqlite3_close(exchange->database);
    if (answered && exchange->json) {
        exchange->reply =
            json_dumps(exchange->json, JSON_COMPACT | JSON_REAL_PRECISION(JSON_DIGITS));
        exchange->reply_size = exchange->reply ? strlen(exchange->reply) : 0;
    }
    enum MHD_Result result = answered
                                 ? reply(exchange->connection, MHD_HTTP_OK, route->type,
                                         exchange->reply, exchange->reply_size)
                                 : refuse(exchange->connection, route->needs, exchange->error.text);
    json_decref(exchange->json);
    free(exchange->reply);
    return result;
}

static enum MHD_Result answer(const struct dashboard *self, struct MHD_Connection *connection,
                              const char *path, const char *method, const struct upload *upload)
{
    struct exchange exchange = {connection, self->state_dir, .body = upload->data,
                                .body_size = upload->size};
    const struct route *route = NULL;
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(path, routes[i].path) == 0)
            route = &routes[i];
    bool acts = route && route->needs == NEEDS_DAEMON;
    if (acts ? strcmp(method, "POST") != 0
             : strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, acts ? "use POST" : "use GET");
    unsigned status = guard_check(connection, self->password, acts, &exchange.error);
    if (status != MHD_HTTP_OK)
        return refuse(connection, status, exchange.error.text);
    if (route)
        return follow(self, route, &exchange);
    const struct asset *asset = asset_find(path);
    return asset ? reply(connection, MHD_HTTP_OK, asset->type, asset->text, strlen(asset->text))
                 : refuse(connection, MHD_HTTP_NOT_FOUND, "no such page");
}

/* Called for the headers, for each piece of the body, and once more at the end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_size, void **request)
{
    (void)version;
    struct upload *upload = *request;
    if (!upload) {
        *request = memory_new(1, sizeof *upload);
        const char *length =
            MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
        if (length && strtoull(length, NULL, 10) > MOST_BODY_BYTES)
            return refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE, "the limit is 4096 bytes");
        return MHD_YES;
    }
    if (*piece_size == 0)
        return answer(context, connection, path, method, upload);
    if (*piece_size > sizeof upload->data - upload->size)
        return MHD_NO;
    memcpy(upload->data + upload->size, piece, *piece_size);
    upload->size += *piece_size;
    *piece_size = 0;
    return MHD_YES;
}

static void on_completion(void *context, struct MHD_Connection *connection, void **request,
                          enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    free(*request);
    *request = NULL;
}

static bool read_secrets(struct dashboard *self, struct bd_error *error)
{
    const struct dashboard_settings *settings = self->settings;
    if (!settings->password_file && !guard_is_loopback(settings->listen))
        return bd_fail(error, "%s is not a loopback address, so it needs --password-file",
                       settings->listen);
    if (settings->password_file) {
        if (!(self->password = file_read_line(settings->password_file, error)))
            return false;
        if (strlen(self->password) < LEAST_PASSWORD_LENGTH)
            return bd_fail(error, "the password in %s is shorter than %d characters",
                           settings->password_file, LEAST_PASSWORD_LENGTH);
    }
    if (!settings->cert_file != !settings->key_file)
        return bd_fail(error, "--cert-file and --key-file go together");
    return !settings->cert_file ||
           ((self->certificate = file_read(settings->cert_file, MOST_PEM_BYTES, NULL, error)) &&
            (self->key = file_read(settings->key_file, MOST_PEM_BYTES, NULL, error)));
}

static int open_listener(const struct dashboard_settings *settings, struct bd_error *error)
{
    char port[8];
    snprintf(port, sizeof port, "%d", (int)settings->port);
    struct addrinfo *address;
    struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    if (getaddrinfo(settings->listen, port, &numeric, &address)) {
        bd_explain(error, "--listen takes an address in numbers, such as 127.0.0.1 or 0.0.0.0");
        return -1;
    }
    int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, address->ai_addr, address->ai_addrlen) || listen(listener, SOMAXCONN)) {
        bd_explain(error, "cannot listen on %s port %s: %s", settings->listen, port,
                   errno == EADDRINUSE ? "the port is in use; choose another with --port"
                                       : strerror(errno));
        if (listener >= 0)
            close(listener);
        listener = -1;
    }
    freeaddrinfo(address);
    return listener;
}

static bool serve(struct dashboard *self, struct bd_error *error)
{
    int listener = open_listener(self->settings, error);
    if (listener < 0)
        return false;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, MOST_FROM_ONE_ADDRESS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_S, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completion, NULL},
        {self->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, self->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, self->certificate},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (self->key ? MHD_USE_TLS : 0);
    json_object_seed(0);
    self->http = MHD_start_daemon(flags, 0, NULL, NULL, on_request, self, MHD_OPTION_ARRAY, options,
                                  MHD_OPTION_END);
    if (!self->http)
        return bd_fail(error, "cannot start the web server%s",
                       self->key ? ": the certificate and key must be a pair, in PEM form" : "");
    bool six = strchr(self->settings->listen, ':');
    self->url = memory_format("http%s://%s%s%s:%d/", self->key ? "s" : "", six ? "[" : "",
                              self->settings->listen, six ? "]" : "",
                              MHD_get_daemon_info(self->http, MHD_DAEMON_INFO_BIND_PORT)->port);
    return true;
}

struct dashboard *dashboard_start(const struct dashboard_settings *settings, struct bd_error *error)
{
    struct dashboard *self = memory_new(1, sizeof *self);
    self->settings = settings;
    char *copy = memory_format("%s", settings->database);
    self->state_dir = memory_format("%s", dirname(copy));
    free(copy);
    sqlite3 *database =
        read_secrets(self, error) ? database_open_reader(settings->database, error) : NULL;
    bool readable = database != NULL;
    sqlite3_close(database);
    if (readable && serve(self, error))
        return self;
    dashboard_stop(self);
    return NULL;
}

const char *dashboard_url(const struct dashboard *self)
{
    return self->url;
}

void dashboard_stop(struct dashboard *self)
{
    if (self->http)
        MHD_stop_daemon(self->http);
    free(self->state_dir);
    free(self->password);
    free(self->certificate);
    free(self->key);
    free(self->url);
    free(self);
}
