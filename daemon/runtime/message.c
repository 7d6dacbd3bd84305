#include "runtime/message.h"

#include "base/clock.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Sensors resolve no more than this, and messages stay short. */
enum { SIGNIFICANT_DIGITS = 6 };

static const char *const type_names[MESSAGE_TYPES] = {"label",  "condition", "alarm",
                                                      "status", "capture",   "summary"};

/* A point's name needs no escaping: see config_check_point_name(). */
size_t message_head(const struct envelope *envelope, char text[MESSAGE_HEAD_SIZE])
{
    char time[CLOCK_TEXT_SIZE];
    int64_t offset_us = (int64_t)(envelope->moment.offset_s * 1e6 + 0.5);
    return (size_t)snprintf(text, MESSAGE_HEAD_SIZE,
                            "{\"v\":%d,\"type\":\"%s\",\"point\":\"%s\",\"time\":\"%s\","
                            "\"offset_s\":%" PRId64 ".%06d,\"seq\":%" PRIu64,
                            MESSAGE_VERSION, type_names[envelope->type], envelope->point,
                            clock_format(envelope->moment.time_us, time), offset_us / 1000000,
                            (int)(offset_us % 1000000), envelope->seq);
}

char *message_text(const struct envelope *envelope, const json_t *fields)
{
    char head[MESSAGE_HEAD_SIZE];
    message_head(envelope, head);
    char *members =
        json_dumps(fields, JSON_COMPACT | JSON_EMBED | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
    char *text =
        memory_format("%s%s%s}", head, members && *members ? "," : "", members ? members : "");
    free(members);
    return text;
}

struct bd_message message_of(const struct envelope *envelope, const char *text,
                             char topic[TOPIC_SIZE])
{
    stpcpy(stpcpy(stpcpy(topic, type_names[envelope->type]), "/"), envelope->point);
    return (struct bd_message){.type = envelope->type,
                               .topic = topic,
                               .point = envelope->point,
                               .json = text,
                               .json_size = strlen(text),
                               .time_us = envelope->moment.time_us,
                               .offset_s = envelope->moment.offset_s};
}

bool message_parse(const json_t *object, enum bd_message_type type, struct envelope *envelope)
{
    const char *type_name = nullptr;
    const char *point = nullptr;
    const char *time = nullptr;
    json_int_t seq = 0;
    struct bd_error error;
    *envelope = (struct envelope){.type = type};
    if (json_unpack((json_t *)object, "{ss ss ss sF sI}", "type", &type_name, "point", &point,
                    "time", &time, "offset_s", &envelope->moment.offset_s, "seq", &seq) ||
        strcmp(type_name, type_names[type]) != 0 || !config_check_point_name(point, &error))
        return false;
    envelope->seq = (uint64_t)seq;
    snprintf(envelope->point, sizeof envelope->point, "%s", point);
    return clock_parse(time, &envelope->moment.time_us);
}

json_t *message_fields(const json_t *object)
{
    static const char *const members[] = {"v", "type", "point", "time", "offset_s", "seq"};
    json_t *fields = json_deep_copy(object);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        json_object_del(fields, members[i]);
    return fields;
}

bool message_is_standing_alarm(const json_t *object)
{
    const char *state = json_string_value(json_object_get(object, "state"));
    return state && strcmp(state, "normal") != 0;
}
