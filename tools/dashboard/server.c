#include "server.h"

#include "guard.h"
#include "routes.h"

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
    MOST_PEM_BYTES = 65536,
    LEAST_PASSWORD_LENGTH = 8,
};

struct dashboard {
    const struct dashboard_settings *settings;
    struct routes routes;
    char *certificate, *key, *url;
    struct MHD_Daemon *http;
};

static bool read_secrets(struct dashboard *self, struct bd_error *error)
{
    const struct dashboard_settings *settings = self->settings;
    if (!settings->password_file && !guard_is_loopback(settings->listen))
        return bd_fail(error, "%s is not a loopback address, so it needs --password-file",
                       settings->listen);
    if (settings->password_file) {
        if (!(self->routes.password = file_read_line(settings->password_file, error)))
            return false;
        if (strlen(self->routes.password) < LEAST_PASSWORD_LENGTH)
            return bd_fail(error, "the password in %s is shorter than %d characters",
                           settings->password_file, LEAST_PASSWORD_LENGTH);
    }
    if (!settings->cert_file != !settings->key_file)
        return bd_fail(error, "--cert-file and --key-file go together");
    return !settings->cert_file ||
           ((self->certificate = file_read(settings->cert_file, MOST_PEM_BYTES, nullptr, error)) &&
            (self->key = file_read(settings->key_file, MOST_PEM_BYTES, nullptr, error)));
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
        {MHD_OPTION_LISTEN_SOCKET, listener, nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, nullptr},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, MOST_FROM_ONE_ADDRESS, nullptr},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_S, nullptr},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)routes_completion, nullptr},
        {self->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, self->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, self->certificate},
        {MHD_OPTION_END, 0, nullptr},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (self->key ? MHD_USE_TLS : 0);
    json_object_seed(0);
    self->http = MHD_start_daemon(flags, 0, nullptr, nullptr, routes_request, &self->routes,
                                  MHD_OPTION_ARRAY, options, MHD_OPTION_END);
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
    self->routes.database = settings->database;
    char *copy = memory_format("%s", settings->database);
    self->routes.state_dir = memory_format("%s", dirname(copy));
    free(copy);
    sqlite3 *database =
        read_secrets(self, error) ? database_open_reader(settings->database, error) : nullptr;
    bool readable = database != nullptr;
    sqlite3_close(database);
    if (readable && serve(self, error))
        return self;
    dashboard_stop(self);
    return nullptr;
}

const char *dashboard_url(const struct dashboard *self)
{
    return self->url;
}

void dashboard_stop(struct dashboard *self)
{
    if (self->http)
        MHD_stop_daemon(self->http);
    free(self->routes.state_dir);
    free(self->routes.password);
    free(self->certificate);
    free(self->key);
    free(self->url);
    free(self);
}
