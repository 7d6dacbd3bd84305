#include "session.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <mosquitto.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEEPALIVE_S = 10,        /* the will follows a power cut within 15 s */
    GREETING_S = 10,         /* from an open socket to the broker's welcome */
    MOST_UNSENT = 10000,     /* libmosquitto itself would queue without end */
    MOST_ALARMS = 1024,      /* sent and not yet confirmed */
    MOST_OVERTAKING = 60000, /* message numbers have 16 bits, and must not lap a waiting alarm */
};

struct waiting_alarm {
    int number;
    uint64_t id, published;
};

struct session {
    struct mosquitto *client;
    char *host;
    int port;

    /* Looking up a name and connecting block, so a thread does both and then hands over. */
    pthread_t dialler;
    atomic_bool let_go; /* whichever thread sets it second owns the session */
    bool dialling;
    int dial_result, dial_errno;

    bool up;
    double greeting_deadline_s;
    struct bd_error complaint; /* the first from libmosquitto or the broker */
    uint64_t published, completed, confirmed;
    struct waiting_alarm alarms[MOST_ALARMS];
    size_t first_alarm, alarm_count;
};

static void on_log(struct mosquitto *, void *context, int level, const char *text)
{
    struct session *session = context;
    if (level == MOSQ_LOG_ERR && !session->complaint.text[0])
        bd_explain(&session->complaint, "%s", text);
}

static void on_connect(struct mosquitto *, void *context, int refusal)
{
    struct session *session = context;
    session->up = !refusal;
    if (refusal)
        bd_explain(&session->complaint, "%s", mosquitto_connack_string(refusal));
}

/* MQTT confirms messages in the order in which they were sent. */
static void on_publish(struct mosquitto *, void *context, int number)
{
    struct session *session = context;
    session->completed++;
    if (session->alarm_count && session->alarms[session->first_alarm].number == number) {
        session->confirmed = session->alarms[session->first_alarm].id;
        session->first_alarm = (session->first_alarm + 1) % MOST_ALARMS;
        session->alarm_count--;
    }
}

static void release(struct session *session)
{
    mosquitto_destroy(session->client);
    free(session->host);
    free(session);
}

static void *dial(void *context)
{
    struct session *session = context;
    session->dial_result =
        mosquitto_connect(session->client, session->host, session->port, KEEPALIVE_S);
    session->dial_errno = errno;
    if (atomic_exchange(&session->let_go, true))
        release(session);
    return nullptr;
}

/* Keeps OpenSSL from asking for a key's pass phrase on the terminal. */
static int no_pass_phrase(char *, int, int, void *)
{
    return 0;
}

static int configure(struct mosquitto *client, const struct broker *broker)
{
    mosquitto_log_callback_set(client, on_log);
    mosquitto_connect_callback_set(client, on_connect);
    mosquitto_publish_callback_set(client, on_publish);
    mosquitto_int_option(client, MOSQ_OPT_SEND_MAXIMUM, MOST_ALARMS);
    int result = mosquitto_will_set(client, broker->will_topic, (int)strlen(broker->will),
                                    broker->will, 1, true);
    if (!result)
        result = mosquitto_username_pw_set(client, broker->username, broker->password);
    if (!result && broker->tls)
        result =
            mosquitto_tls_set(client, broker->ca_file, broker->ca_file ? nullptr : "/etc/ssl/certs",
                              broker->cert_file, broker->key_file, no_pass_phrase);
    return result;
}

struct session *session_start(const struct broker *broker, struct bd_error *error)
{
    struct session *session = memory_new(1, sizeof *session);
    session->host = memory_format("%s", broker->host);
    session->port = broker->port;
    session->dialling = true;
    session->client = mosquitto_new(broker->client_id, true, session);
    int result = session->client ? configure(session->client, broker) : MOSQ_ERR_ERRNO;
    if (!result && (errno = pthread_create(&session->dialler, nullptr, dial, session)))
        result = MOSQ_ERR_ERRNO;
    if (!result)
        return session;
    bd_explain(error, "%s", mosquitto_strerror(result));
    release(session);
    return nullptr;
}

static enum session_state over(struct session *session, const char *cause, struct bd_error *error)
{
    bd_explain(error, "%s", session->complaint.text[0] ? session->complaint.text : cause);
    return SESSION_OVER;
}

/* A turn of libmosquitto's loop reads one packet. */
static int exchange(struct session *session, int wait_ms)
{
    int result = mosquitto_loop(session->client, wait_ms, 1);
    struct pollfd incoming = {.fd = mosquitto_socket(session->client), .events = POLLIN};
    for (int turn = 0; turn < MOST_ALARMS && !result && poll(&incoming, 1, 0) > 0; turn++)
        result = mosquitto_loop(session->client, 0, 1);
    return result;
}

enum session_state session_serve(struct session *session, int wait_ms, struct bd_error *error)
{
    if (session->dialling) {
        if (!atomic_load(&session->let_go))
            return SESSION_STARTING;
        pthread_join(session->dialler, nullptr);
        session->dialling = false;
        session->greeting_deadline_s = clock_monotonic_s() + GREETING_S;
    }
    errno = session->dial_errno;
    int result = session->dial_result ? session->dial_result : exchange(session, wait_ms);
    if (result)
        return over(session, mosquitto_strerror(result), error);
    if (mosquitto_socket(session->client) < 0 ||
        (!session->up && clock_monotonic_s() > session->greeting_deadline_s))
        return over(session, "it does not answer", error);
    if (session->alarm_count &&
        session->published - session->alarms[session->first_alarm].published > MOST_OVERTAKING)
        return over(session, "it does not confirm alarms", error);
    return session->up ? SESSION_UP : SESSION_STARTING;
}

bool session_publish(struct session *session, const char *topic, const char *json, bool retain,
                     uint64_t alarm_id, struct bd_error *error)
{
    if (alarm_id ? session->alarm_count == MOST_ALARMS
                 : session->published - session->completed >= MOST_UNSENT)
        return bd_fail(error, "it does not keep up");
    int number;
    int result = mosquitto_publish(session->client, &number, topic, (int)strlen(json), json,
                                   alarm_id ? 1 : 0, retain);
    if (result)
        return bd_fail(error, "%s", mosquitto_strerror(result));
    session->published++;
    if (alarm_id)
        session->alarms[(session->first_alarm + session->alarm_count++) % MOST_ALARMS] =
            (struct waiting_alarm){number, alarm_id, session->published};
    return true;
}

bool session_busy(const struct session *session)
{
    return session->published != session->completed;
}

uint64_t session_confirmed(const struct session *session)
{
    return session->confirmed;
}

void session_end(struct session *session)
{
    if (session->dialling) {
        pthread_detach(session->dialler);
        if (!atomic_exchange(&session->let_go, true))
            return;
    }
    release(session);
}
