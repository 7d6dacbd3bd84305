/* The fields that every message has, written in one place for every sink. */
#pragma once

#include "config/config.h"

#include <jansson.h>

/* `analyze` ends with a summary, which no sink sees. */
constexpr enum bd_message_type MESSAGE_SUMMARY = BD_CAPTURE + 1;

enum { MESSAGE_VERSION = 1, MESSAGE_TYPES = BD_CAPTURE + 2, TOPIC_SIZE = 16 + POINT_NAME_SIZE };

/* A moment of a point's signal, by both clocks. */
struct moment {
    int64_t time_us;
    double offset_s;
};

/* A message in the making, and where it comes from. */
struct envelope {
    enum bd_message_type type;
    char point[POINT_NAME_SIZE];
    struct moment moment;
    uint64_t seq;
};

/* The JSON text of an envelope with the members of `fields`. The caller frees it. */
char *message_text(const struct envelope *envelope, const json_t *fields);

/*
 * Writes the envelope's members after an opening brace, and returns their length. It is for
 * labels, which are too many to go through Jansson.
 */
enum { MESSAGE_HEAD_SIZE = 256 };
size_t message_head(const struct envelope *envelope, char text[MESSAGE_HEAD_SIZE]);

/* What a sink is handed. It points into all three arguments. */
struct bd_message message_of(const struct envelope *envelope, const char *text,
                             char topic[TOPIC_SIZE]);

/* Reads the envelope back from a message's JSON. False if it is no message of that type. */
bool message_parse(const json_t *object, enum bd_message_type type, struct envelope *envelope);

/* A copy of a message's JSON without the envelope's members. The caller releases it. */
json_t *message_fields(const json_t *object);

/* Whether this is an `alarm` message whose state is not `normal`. */
bool message_is_standing_alarm(const json_t *object);
