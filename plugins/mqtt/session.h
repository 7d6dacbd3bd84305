/*
 * One connection to a broker, from the name lookup to its end. No call blocks, and what waits for
 * the broker is bounded. The sink's thread only.
 */
#pragma once

#include <bearingd/plugin.h>

/* Needed only during session_start. Texts that do not apply are nullptr. */
struct broker {
    const char *host;
    int port;
    const char *client_id, *username, *password;
    bool tls;
    const char *ca_file, *cert_file, *key_file;
    const char *will_topic, *will;
};

enum session_state { SESSION_STARTING, SESSION_UP, SESSION_OVER };

struct session;

struct session *session_start(const struct broker *broker, struct bd_error *error);

/* Reads and writes for at most `wait_ms`. Explains SESSION_OVER. */
enum session_state session_serve(struct session *session, int wait_ms, struct bd_error *error);

/* Sends at most once, or an alarm, which has an `alarm_id`, at least once. Needs SESSION_UP. */
bool session_publish(struct session *session, const char *topic, const char *json, bool retain,
                     uint64_t alarm_id, struct bd_error *error);

/* Whether messages are still to be sent or confirmed. */
bool session_busy(const struct session *session);

/* The last alarm that the broker confirmed, with all before it; or 0. */
uint64_t session_confirmed(const struct session *session);

/* Hangs up without a goodbye, so that the broker publishes the will. */
void session_end(struct session *session);
