#include "routes.h"

#include "assets.h"
#include "exchange.h"
#include "guard.h"

#include "base/memory.h"
#include "sqlite/database.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BODY_BYTES = 4096,
    JSON_DIGITS = 13, /* a time to the millisecond */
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
} table[] = {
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
static enum MHD_Result follow(const struct routes *self, const struct route *route,
                              struct exchange *exchange)
{
    if (route->needs == NEEDS_DATABASE)
        exchange->database = database_open_reader(self->database, &exchange->error);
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

static enum MHD_Result answer(const struct routes *self, struct MHD_Connection *connection,
                              const char *path, const char *method, const struct upload *upload)
{
    struct exchange exchange = {connection, self->state_dir, .body = upload->data,
                                .body_size = upload->size};
    const struct route *route = nullptr;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (strcmp(path, table[i].path) == 0)
            route = &table[i];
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

enum MHD_Result routes_request(void *context, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *, const char *piece,
                               size_t *piece_size, void **request)
{
    struct upload *upload = *request;
    if (!upload) {
        *request = memory_new(1, sizeof *upload);
        const char *length =
            MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
        if (length && strtoull(length, nullptr, 10) > MOST_BODY_BYTES)
            return refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE, "the request is too long");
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

void routes_completion(void *, struct MHD_Connection *, void **request,
                       enum MHD_RequestTerminationCode)
{
    free(*request);
    *request = nullptr;
}
