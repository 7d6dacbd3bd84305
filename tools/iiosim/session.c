#include "iiosim/session.h"

#include "base/memory.h"
#include "iiosim/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    MOST_LINE_BYTES = 512,
    MOST_WORDS = 8,
    MOST_BUFFER_BYTES = 64 << 20,
    MASK_WORD_DIGITS = 8, /* hex digits for each 32 channels, the highest channels first */
};

struct session {
    struct rig *rig;
    FILE *requests;
    bool broken;
    double timeout_s;
    struct stream *stream;
    char mask[MOST_LINE_BYTES];
};

struct request {
    char *words[MOST_WORDS];
    size_t count;
};

/* A reply is a number on a line, then the heading and the data, if any. It leaves in one piece. */
static void reply_with(struct session *session, long number, const char *heading, const void *data,
                       size_t size)
{
    char line[32 + MOST_LINE_BYTES];
    struct iovec parts[] = {{line, (size_t)snprintf(line, sizeof line, "%ld\n%s", number, heading)},
                            {(void *)data, size}};
    if (writev(fileno(session->requests), parts, 2) != (ssize_t)(parts[0].iov_len + size))
        session->broken = true;
}

static void reply(struct session *session, long number)
{
    reply_with(session, number, "", nullptr, 0);
}

static void reply_text(struct session *session, const char *text)
{
    char *line = memory_format("%s\n", text);
    reply_with(session, (long)strlen(text), "", line, strlen(line));
    free(line);
}

static void answer_print(struct session *session, const struct request *)
{
    char *xml = rig_describe(session->rig);
    reply_text(session, xml);
    free(xml);
}

static void answer_version(struct session *session, const struct request *)
{
    dprintf(fileno(session->requests), "0.24.bearing\n");
}

static void answer_timeout(struct session *session, const struct request *request)
{
    double timeout_s = (double)strtoul(request->words[1], nullptr, 10) / 1000;
    if (timeout_s > 0)
        session->timeout_s = timeout_s;
    reply(session, 0);
}

static void answer_set(struct session *session, const struct request *request)
{
    unsigned long count = strtoul(request->words[3], nullptr, 10);
    bool valid =
        strcmp(request->words[2], "BUFFERS_COUNT") == 0 && count > 0 && count <= UINT16_MAX;
    if (valid)
        session->rig->kernel_buffers = count;
    reply(session, valid ? 0 : -EINVAL);
}

static void answer_no_trigger(struct session *session, const struct request *)
{
    reply(session, -ENOENT);
}

static void answer_read(struct session *session, const struct request *request)
{
    const char *channel = request->count == 5 ? request->words[3] : nullptr;
    char text[64];
    int failure = rig_read_attribute(session->rig, channel, request->words[request->count - 1],
                                     text, sizeof text);
    if (failure)
        reply(session, -failure);
    else /* libiio's own count takes in the NUL */
        reply_with(session, (long)strlen(text) + 1, text, "\0\n", 2);
}

static void answer_write(struct session *session, const struct request *request)
{
    char text[MOST_LINE_BYTES] = {};
    size_t size = strtoul(request->words[request->count - 1], nullptr, 10);
    if (size >= sizeof text || fread(text, 1, size, session->requests) != size) {
        reply(session, -EINVAL);
        session->broken = true;
        return;
    }
    text[strcspn(text, "\n")] = 0;
    int failure =
        request->count == 4 ? rig_write_attribute(session->rig, request->words[2], text) : EACCES;
    reply(session, failure ? -failure : (long)size);
}

/* Returns how many channels the mask enables; none if it is malformed. */
static size_t parse_mask(const char *mask, size_t channel_count, bool *enabled)
{
    size_t digits = strlen(mask), count = 0;
    if (digits != (channel_count + 31) / 32 * MASK_WORD_DIGITS ||
        strspn(mask, "0123456789abcdefABCDEF") != digits)
        return 0;
    for (size_t c = 0; c < channel_count; c++) {
        const char digit[] = {mask[digits - 1 - c / 4], 0};
        enabled[c] = strtoul(digit, nullptr, 16) >> c % 4 & 1;
        count += enabled[c];
    }
    return count;
}

static void answer_open(struct session *session, const struct request *request)
{
    struct rig *rig = session->rig;
    bool enabled[RIG_MOST_CHANNELS + 1];
    size_t scans = strtoul(request->words[2], nullptr, 10);
    size_t channels = parse_mask(request->words[3], rig->channel_count, enabled);
    if (session->stream) {
        reply(session, -EBUSY);
    } else if (!channels || !scans || scans > MOST_BUFFER_BYTES / sizeof(float) / channels) {
        reply(session, -EINVAL);
    } else {
        snprintf(session->mask, sizeof session->mask, "%s\n", request->words[3]);
        session->stream = stream_open(rig, enabled, scans);
        reply(session, 0);
    }
}

static void answer_close(struct session *session, const struct request *)
{
    stream_close(session->stream);
    session->stream = nullptr;
    reply(session, 0);
}

static void answer_read_buffer(struct session *session, const struct request *request)
{
    if (!session->stream) {
        reply(session, -EBADF);
        return;
    }
    size_t bytes = strtoul(request->words[2], nullptr, 10);
    size_t scan_bytes = stream_scan_bytes(session->stream), scans = bytes / scan_bytes;
    errno = EINVAL;
    const uint8_t *raw = scans ? stream_read(session->stream, &scans, session->timeout_s) : nullptr;
    if (!raw) {
        reply(session, -errno);
        return;
    }
    reply_with(session, (long)(scans * scan_bytes), session->mask, raw, scans * scan_bytes);
    if (scans * scan_bytes < bytes)
        reply(session, 0); /* ends a short read */
}

static void answer_exit(struct session *session, const struct request *)
{
    session->broken = true;
}

static const struct verb {
    const char *name;
    size_t least_words;
    bool names_device;
    void (*answer)(struct session *session, const struct request *request);
} verbs[] = {
    {"READBUF", 3, true, answer_read_buffer},
    {"PRINT", 1, false, answer_print},
    {"VERSION", 1, false, answer_version},
    {"TIMEOUT", 2, false, answer_timeout},
    {"SET", 4, true, answer_set},
    {"GETTRIG", 2, true, answer_no_trigger},
    {"SETTRIG", 2, true, answer_no_trigger},
    {"READ", 3, true, answer_read},
    {"WRITE", 4, true, answer_write},
    {"OPEN", 4, true, answer_open},
    {"CLOSE", 2, true, answer_close},
    {"EXIT", 1, false, answer_exit},
};

static void answer(struct session *session, const struct request *request)
{
    for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
        if (strcasecmp(request->words[0], verb->name) != 0 || request->count < verb->least_words)
            continue;
        const char *device = request->count > 1 ? request->words[1] : "";
        if (verb->names_device && strcmp(device, RIG_DEVICE_ID) != 0 &&
            strcmp(device, RIG_DEVICE_NAME) != 0)
            reply(session, -ENODEV);
        else
            verb->answer(session, request);
        return;
    }
    reply(session, -EINVAL);
}

void session_serve(struct rig *rig, int socket)
{
    struct session session = {.rig = rig, .requests = fdopen(socket, "r"), .timeout_s = 1};
    if (!session.requests) {
        close(socket);
        return;
    }
    char line[MOST_LINE_BYTES];
    while (!session.broken && fgets(line, sizeof line, session.requests) && strchr(line, '\n')) {
        struct request request = {};
        char *rest = nullptr;
        for (char *word = strtok_r(line, " \r\n", &rest); word && request.count < MOST_WORDS;
             word = strtok_r(nullptr, " \r\n", &rest))
            request.words[request.count++] = word;
        if (request.count)
            answer(&session, &request);
    }
    stream_close(session.stream);
    fclose(session.requests);
}
