/* The mqtt sink: topics, reconnecting, and the cursor that carries alarms over an outage. */
#include "session.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <mosquitto.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double first_pause_s = 0.5, longest_pause_s = 8;
static const double patience_s = 0.3; /* with the broker, at the start and at the exit */

static const char online[] = "{\"v\":1,\"type\":\"daemon\",\"online\":true}";
static const char offline[] = "{\"v\":1,\"type\":\"daemon\",\"online\":false}";

struct settings {
    const char *host, *topic, *username, *password_file, *ca_file, *cert_file, *key_file;
    int64_t port;
    bool tls, labels;
};

static const struct bd_setting settings_table[] = {
    {BD_KEY(struct settings, host, BD_TEXT), .fallback = "127.0.0.1", .help = "the broker"},
    {BD_KEY(struct settings, port, BD_INTEGER), .least = 1, .most = 65535,
     .help = "1883, or 8883 with TLS, unless given"},
    {BD_KEY(struct settings, topic, BD_TEXT),
     .help = "what this daemon's topics start with; bearingd/HOSTNAME unless given"},
    {BD_KEY(struct settings, username, BD_TEXT), .help = "the account on the broker"},
    {BD_KEY(struct settings, password_file, BD_PATH), .help = "holds that account's password"},
    {BD_KEY(struct settings, tls, BD_SWITCH), .help = "encrypt, trusting the system's authorities"},
    {BD_KEY(struct settings, ca_file, BD_PATH), .help = "encrypt, trusting this authority alone"},
    {BD_KEY(struct settings, cert_file, BD_PATH), .help = "this PC's certificate"},
    {BD_KEY(struct settings, key_file, BD_PATH), .help = "that certificate's key"},
    {BD_KEY(struct settings, labels, BD_SWITCH), .help = "publish every window's label too"},
    {0},
};

struct relay {
    const struct bd_host *host;
    const struct settings *settings;
    struct broker broker;
    char *prefix, *presence_topic, *password, *cursor_path;
    char client_id[24]; /* every broker takes 23 characters */

    struct session *session; /* nullptr between attempts */
    bool up;
    double pause_s, next_attempt_s;
    struct bd_error outage; /* why it is not up */
    uint64_t alarm_sent, alarm_confirmed, alarm_saved;
};

/* FNV-1a. */
static uint32_t hash(uint32_t state, const char *text)
{
    for (; *text; text++)
        state = (state ^ (uint8_t)*text) * 16777619U;
    return state;
}

static bool check_settings(const struct settings *settings, struct bd_error *error)
{
    const char *topic = settings->topic;
    if (strstr(settings->host, "://"))
        return bd_fail(error, "host is \"%s\": give the name alone, and port and tls beside it",
                       settings->host);
    if (topic && (!topic[0] || topic[0] == '$' || mosquitto_pub_topic_check(topic) ||
                  mosquitto_validate_utf8(topic, (int)strlen(topic))))
        return bd_fail(error, "topic \"%s\" is empty, starts with $ or holds + or #", topic);
    if (settings->password_file && !settings->username)
        return bd_fail(error, "password_file needs a username");
    if (!settings->cert_file != !settings->key_file)
        return bd_fail(error, "cert_file and key_file go together");
    return true;
}

static void *relay_create(const struct bd_host *host, const void *given, struct bd_error *error)
{
    const struct settings *settings = given;
    if (!check_settings(settings, error))
        return nullptr;
    char pc[HOST_NAME_MAX + 1] = "";
    gethostname(pc, HOST_NAME_MAX);
    struct relay *self = memory_new(1, sizeof *self);
    self->host = host;
    self->settings = settings;
    self->prefix =
        settings->topic ? memory_format("%s", settings->topic) : memory_format("bearingd/%s", pc);
    if (self->prefix[strlen(self->prefix) - 1] == '/')
        self->prefix[strlen(self->prefix) - 1] = '\0';
    self->presence_topic = memory_format("%s/daemon", self->prefix);

    bool tls = settings->tls || settings->ca_file || settings->cert_file;
    int port = settings->port ? (int)settings->port : tls ? 8883 : 1883;
    uint32_t route = hash(hash(2166136261U + (uint32_t)port, settings->host), self->prefix);
    self->cursor_path = memory_format("%s/mqtt-%08x.cursor", host->state_dir, route);
    /* The same name each time replaces a dead connection, whose will would else come late. */
    snprintf(self->client_id, sizeof self->client_id, "bearingd%08x",
             hash(hash(route, pc), host->state_dir));
    self->broker = (struct broker){
        .host = settings->host,
        .port = port,
        .client_id = self->client_id,
        .username = settings->username,
        .tls = tls,
        .ca_file = settings->ca_file,
        .cert_file = settings->cert_file,
        .key_file = settings->key_file,
        .will_topic = self->presence_topic,
        .will = offline,
    };
    return self;
}

static void relay_destroy(void *instance)
{
    struct relay *self = instance;
    free(self->prefix);
    free(self->presence_topic);
    free(self->password);
    free(self->cursor_path);
    free(self);
}

static bool read_credentials(struct relay *self, struct bd_error *error)
{
    const struct settings *settings = self->settings;
    const char *const files[] = {settings->ca_file, settings->cert_file, settings->key_file};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && eaccess(files[i], R_OK))
            return bd_fail(error, "cannot read %s: %s", files[i], strerror(errno));
    if (!settings->password_file)
        return true;
    free(self->password);
    self->broker.password = self->password = file_read_line(settings->password_file, error);
    if (!self->broker.tls && strncmp(settings->host, "127.", 4) != 0 &&
        strcmp(settings->host, "localhost") != 0)
        self->host->log(BD_WARNING, "mqtt: without tls the password crosses the network readable");
    return self->password != nullptr;
}

/* Without a cursor every alarm in the journal is sent: twice is better than never. */
static void load_cursor(struct relay *self)
{
    struct bd_error absent;
    char *text = file_read_line(self->cursor_path, &absent);
    self->alarm_sent = self->alarm_confirmed = self->alarm_saved =
        text ? strtoull(text, nullptr, 10) : 0;
    free(text);
}

static bool save_cursor(struct relay *self, struct bd_error *error)
{
    if (self->alarm_saved == self->alarm_confirmed)
        return true;
    char text[32];
    int size = snprintf(text, sizeof text, "%" PRIu64 "\n", self->alarm_confirmed);
    if (!file_replace(self->cursor_path, text, (size_t)size, error))
        return false;
    self->alarm_saved = self->alarm_confirmed;
    return true;
}

static void hang_up(struct relay *self)
{
    if (self->session)
        session_end(self->session);
    self->session = nullptr;
    self->up = false;
    self->alarm_sent = self->alarm_confirmed;
    self->pause_s = fmin(fmax(2 * self->pause_s, first_pause_s), longest_pause_s);
    self->next_attempt_s = clock_monotonic_s() + self->pause_s;
}

static void serve(struct relay *self, int wait_ms)
{
    if (!self->session) {
        if (clock_monotonic_s() < self->next_attempt_s)
            return;
        self->session = session_start(&self->broker, &self->outage);
    }
    enum session_state state =
        self->session ? session_serve(self->session, wait_ms, &self->outage) : SESSION_OVER;
    if (self->session && session_confirmed(self->session))
        self->alarm_confirmed = session_confirmed(self->session);
    if (state == SESSION_OVER) {
        hang_up(self);
    } else if (state == SESSION_UP && !self->up) {
        self->up = true;
        self->pause_s = 0;
        session_publish(self->session, self->presence_topic, online, true, 0, &self->outage);
    }
}

/* A broker nearby answers at once, and then gets even the first message. */
static bool relay_open(void *instance, struct bd_error *error)
{
    struct relay *self = instance;
    if (!read_credentials(self, error))
        return false;
    mosquitto_lib_init();
    load_cursor(self);
    bd_explain(&self->outage, "no answer yet");
    double deadline_s = clock_monotonic_s() + patience_s;
    do {
        serve(self, 0);
    } while (self->session && !self->up && clock_monotonic_s() < deadline_s && usleep(2000) == 0);
    return true;
}

static bool blame_broker(const struct relay *self, struct bd_error *error)
{
    return error_within(error, "the broker at %s:%d", self->broker.host, self->broker.port);
}

static bool explain_outage(const struct relay *self, struct bd_error *error)
{
    *error = self->outage;
    return blame_broker(self, error);
}

static bool relay_write(void *instance, const struct bd_message *message, struct bd_error *error)
{
    struct relay *self = instance;
    if (message->type == BD_LABEL && !self->settings->labels)
        return true;
    if (!self->up)
        return explain_outage(self, error);
    uint64_t alarm_id = message->type == BD_ALARM ? message->alarm_id : 0;
    bool retain = message->type == BD_CONDITION || message->type == BD_STATUS;
    char *topic = memory_format("%s/%s", self->prefix, message->topic);
    bool sent = session_publish(self->session, topic, message->json, retain, alarm_id, error);
    free(topic);
    if (sent && alarm_id)
        self->alarm_sent = alarm_id;
    return sent || blame_broker(self, error);
}

static bool relay_flush(void *instance, struct bd_error *error)
{
    struct relay *self = instance;
    serve(self, 0);
    if (!save_cursor(self, error))
        return false;
    return self->up || explain_outage(self, error);
}

static uint64_t relay_alarm_cursor(void *instance)
{
    return ((struct relay *)instance)->alarm_sent;
}

static void relay_close(void *instance)
{
    struct relay *self = instance;
    double deadline_s = clock_monotonic_s() + patience_s;
    while (self->up && session_busy(self->session) && clock_monotonic_s() < deadline_s)
        serve(self, 20);
    struct bd_error error;
    if (!save_cursor(self, &error))
        self->host->log(BD_WARNING, "mqtt: %s", error.text);
    hang_up(self);
}

static const struct bd_sink_ops operations = {
    .open = relay_open,
    .write = relay_write,
    .flush = relay_flush,
    .alarm_cursor = relay_alarm_cursor,
    .close = relay_close,
};

BD_PLUGIN = {
    .abi = BD_PLUGIN_ABI,
    .settings = settings_table,
    .settings_size = sizeof(struct settings),
    .create = relay_create,
    .destroy = relay_destroy,
    .sink = &operations,
};
