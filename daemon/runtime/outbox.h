/* One point's way to the publisher: it dates and numbers that point's messages. One thread at a
 * time. */
#pragma once

#include "runtime/publisher.h"

#include <string.h>

struct outbox {
    struct publisher *publisher;
    char point[POINT_NAME_SIZE];
    struct moment now; /* of the last sample that the point has taken in */
    uint64_t seq[MESSAGE_TYPES];
};

static inline struct envelope outbox_envelope(struct outbox *outbox, enum bd_message_type type)
{
    struct envelope envelope = {.type = type, .moment = outbox->now, .seq = ++outbox->seq[type]};
    memcpy(envelope.point, outbox->point, sizeof envelope.point);
    return envelope;
}

/* Takes over `fields`. */
static inline void outbox_publish(struct outbox *outbox, enum bd_message_type type, json_t *fields)
{
    struct envelope envelope = outbox_envelope(outbox, type);
    publish(outbox->publisher, &envelope, fields);
}
