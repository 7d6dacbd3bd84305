#include "curve.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

enum {
    KEY_BYTES = 32,
    KEY_LETTERS = 40,     /* in Z85 */
    MOST_AT_ONCE = 256,   /* handshakes answered in one call, so that publishing goes on */
    REFUSAL_PAUSE_S = 60, /* a refused client tries again and again */
};

/* The frames of a request, from ZeroMQ's RFC 27. */
enum { VERSION, REQUEST_ID, DOMAIN, ADDRESS, IDENTITY, MECHANISM, CLIENT_KEY, FRAME_COUNT };

struct frame {
    char data[256];
    size_t size;
};

struct curve {
    const struct bd_host *host;
    struct bd_texts allowed;
    void *handler;
    double quiet_until_s;
};

static bool is_key(const char *text)
{
    uint8_t bytes[KEY_BYTES];
    for (const char *letter = text; *letter; letter++)
        if (*letter <= ' ' || *letter > '~')
            return false;
    return strlen(text) == KEY_LETTERS && zmq_z85_decode(bytes, text);
}

bool curve_check_keys(struct bd_texts keys, struct bd_error *error)
{
    for (size_t i = 0; i < keys.count; i++)
        if (!is_key(keys.items[i]))
            return bd_fail(error,
                           "key %zu of allowed_keys is not a public key: write its 40 characters "
                           "of Z85 in single quotes",
                           i + 1);
    return true;
}

/* The file is the owner's alone from the start, since dashboards can read the folder. */
static bool make_secret(const char *path, struct bd_error *error)
{
    char public_key[KEY_LETTERS + 1];
    char secret[KEY_LETTERS + 1];
    char *draft = memory_format("%s.XXXXXX", path);
    int file = mkstemp(draft);
    bool made = file >= 0 && zmq_curve_keypair(public_key, secret) == 0 &&
                dprintf(file, "%s\n", secret) > 0 && fsync(file) == 0 && rename(draft, path) == 0;
    if (!made) {
        bd_explain(error, "cannot write %s: %s", path, strerror(errno));
        unlink(draft);
    }
    if (file >= 0)
        close(file);
    free(draft);
    return made;
}

static char *load_secret(const struct bd_host *host, struct bd_error *error)
{
    char *path = memory_format("%s/zmq.secret", host->state_dir);
    char *secret = nullptr;
    if (access(path, F_OK) == 0 || make_secret(path, error))
        secret = file_read_line(path, error);
    if (secret && !is_key(secret)) {
        bd_explain(error, "%s does not hold a key: restore it, or remove it for a new one", path);
        free(secret);
        secret = nullptr;
    }
    free(path);
    return secret;
}

static void announce_public_key(const struct bd_host *host, const char *secret)
{
    char key[KEY_LETTERS + 1];
    zmq_curve_public(key, secret);
    host->log(BD_INFO, "zmq: subscribers need the server key %s", key);
    key[KEY_LETTERS] = '\n';
    char *path = memory_format("%s/zmq.public", host->state_dir);
    struct bd_error error;
    if (!file_replace(path, key, sizeof key, &error))
        host->log(BD_WARNING, "zmq: %s", error.text);
    free(path);
}

struct curve *curve_create(const struct bd_host *host, void *context, void *socket,
                           struct bd_texts allowed, struct bd_error *error)
{
    char *secret = load_secret(host, error);
    if (!secret)
        return nullptr;
    struct curve *curve = memory_new(1, sizeof *curve);
    *curve = (struct curve){host, allowed, .handler = zmq_socket(context, ZMQ_REP)};
    if (zmq_bind(curve->handler, "inproc://zeromq.zap.01") ||
        zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) ||
        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret, KEY_LETTERS + 1) ||
        zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, "bearingd", strlen("bearingd"))) {
        bd_explain(error, "cannot turn CURVE on: %s", zmq_strerror(errno));
        curve_destroy(curve);
        curve = nullptr;
    } else {
        announce_public_key(host, secret);
    }
    free(secret);
    return curve;
}

static bool receive_request(void *handler, struct frame frames[FRAME_COUNT])
{
    int more = 1;
    for (size_t i = 0; i < FRAME_COUNT && more; i++) {
        size_t room = sizeof frames[i].data - 1;
        int size = TEMP_FAILURE_RETRY(zmq_recv(handler, frames[i].data, room, ZMQ_DONTWAIT));
        if (size < 0)
            return false;
        frames[i].size = (size_t)size < room ? (size_t)size : room;
        zmq_getsockopt(handler, ZMQ_RCVMORE, &more, &(size_t){sizeof more});
    }
    return true;
}

static bool is_allowed(struct curve *curve, const struct frame frames[FRAME_COUNT])
{
    char key[KEY_LETTERS + 1];
    if (frames[CLIENT_KEY].size != KEY_BYTES)
        return false;
    zmq_z85_encode(key, (const uint8_t *)frames[CLIENT_KEY].data, KEY_BYTES);
    for (size_t i = 0; i < curve->allowed.count; i++)
        if (strcmp(key, curve->allowed.items[i]) == 0)
            return true;
    if (clock_monotonic_s() >= curve->quiet_until_s) {
        curve->host->log(BD_WARNING, "zmq: refused %s, whose key %s is not in allowed_keys",
                         frames[ADDRESS].data, key);
        curve->quiet_until_s = clock_monotonic_s() + REFUSAL_PAUSE_S;
    }
    return false;
}

void curve_admit(struct curve *curve)
{
    for (int answered = 0; answered < MOST_AT_ONCE; answered++) {
        struct frame request[FRAME_COUNT] = {};
        if (!receive_request(curve->handler, request))
            return;
        /* Version, request, status, and an empty status text, user and metadata. */
        struct frame reply[6] = {request[VERSION], request[REQUEST_ID], {"400", 3}};
        if (is_allowed(curve, request))
            reply[2] = (struct frame){"200", 3};
        for (size_t i = 0; i < COUNT_OF(reply); i++)
            TEMP_FAILURE_RETRY(zmq_send(curve->handler, reply[i].data, reply[i].size,
                                        i + 1 < COUNT_OF(reply) ? ZMQ_SNDMORE : 0));
    }
}

void curve_destroy(struct curve *curve)
{
    if (curve)
        zmq_close(curve->handler);
    free(curve);
}
