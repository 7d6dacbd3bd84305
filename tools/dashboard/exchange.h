/* One request and its reply, and the handlers that turn one into the other. Any thread. */
#pragma once

#include <bearingd/plugin.h>
#include <jansson.h>
#include <microhttpd.h>
#include <sqlite3.h>

struct exchange {
    struct MHD_Connection *connection;
    const char *state_dir;
    sqlite3 *database; /* for a handler that reads it */
    const char *body;
    size_t body_size;

    /* A handler sets one of `json` and `reply`, which the server frees, or fails with `error`. */
    json_t *json;
    void *reply;
    size_t reply_size;
    struct bd_error error;
};

/* A parameter of the address, or "". */
static inline const char *exchange_parameter(const struct exchange *exchange, const char *name)
{
    const char *value =
        MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
    return value ? value : "";
}

/* views.c */
bool answer_plant(struct exchange *exchange);
bool answer_day(struct exchange *exchange);
bool answer_trend(struct exchange *exchange);
bool answer_history(struct exchange *exchange);
bool answer_captures(struct exchange *exchange);

/* evidence.c */
bool answer_capture(struct exchange *exchange);
bool answer_plot(struct exchange *exchange);
bool answer_wav(struct exchange *exchange);

/* metrics.c */
bool answer_metrics(struct exchange *exchange);

/* actions.c */
bool answer_control(struct exchange *exchange);
