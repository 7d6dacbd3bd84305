#include "base/clock.h"
#include "base/memory.h"
#include "commands.h"
#include "config/config.h"
#include "config/setting_json.h"
#include "output.h"

#include <stdlib.h>
#include <string.h>
#include <zmq.h>

/* A daemon publishes its status every two seconds. After this much silence there is none. */
constexpr double SILENCE_S = 6;
enum { POLL_MS = 100, MOST_MESSAGE_BYTES = 1 << 20 };
static const char DEFAULT_ENDPOINT[] = "tcp://127.0.0.1:5556";

struct options {
    const char *connect, *config;
    double seconds;
    bool labels, json;
};

static const struct bd_setting settings[] = {
    {BD_KEY(struct options, connect, BD_TEXT),
     .help = "the daemon's ZeroMQ endpoint (default tcp://127.0.0.1:5556)"},
    {BD_KEY(struct options, config, BD_PATH), .help = "or take it from the daemon's configuration"},
    {BD_KEY(struct options, seconds, BD_SECONDS), .help = "stop after this long"},
    {BD_KEY(struct options, labels, BD_SWITCH), .help = "show every window's label too"},
    {BD_KEY(struct options, json, BD_SWITCH),
     .help = "print every message as it comes, one a line"},
    {0},
};

/* A daemon bound to every address is reached on loopback. */
static char *endpoint_of(const char *bind)
{
    const char *port = strrchr(bind, ':');
    bool any = strncmp(bind, "tcp://*:", 8) == 0 || strncmp(bind, "tcp://0.0.0.0:", 14) == 0;
    return any ? memory_format("tcp://127.0.0.1%s", port) : memory_format("%s", bind);
}

static char *find_endpoint(const struct options *options, struct bd_error *error)
{
    if (options->connect || !options->config)
        return endpoint_of(options->connect ? options->connect : DEFAULT_ENDPOINT);
    struct config *config = config_load(options->config, error);
    char *endpoint = nullptr;
    for (size_t i = 0; config && !endpoint && i < config->sink_count; i++) {
        json_auto_t *keys =
            settings_to_json(config->sinks[i].plugin->settings, config->sinks[i].settings);
        if (strcasecmp(config->sinks[i].name, "zmq") == 0)
            endpoint = endpoint_of(output_text(keys, "bind"));
    }
    if (config && !endpoint)
        bd_explain(error, "%s has no zmq sink to watch", options->config);
    config_release(config);
    return endpoint;
}

static void print_condition(const json_t *condition)
{
    const json_t *levels = json_object_get(condition, "levels");
    const json_t *network = json_object_get(json_object_get(condition, "evidence"), "network");
    output_state(output_text(condition, "state"), output_text(condition, "fault"), 14);
    if (json_is_number(json_object_get(levels, "rms")))
        printf("rms %-6.3g %-1s  kurtosis %-5.1f", output_number(levels, "rms"),
               *output_text(levels, "unit") ? "g" : "", output_number(levels, "kurtosis"));
    else
        output_plain(output_text(condition, "reason"));
    if (*output_text(network, "label")) {
        printf("  labels: %3.0f%% ", 100 * output_number(network, "share"));
        output_plain(output_text(network, "label"));
    }
}

static void print_time(const json_t *message)
{
    const char *time = strchr(output_text(message, "time"), 'T');
    printf("%.8sZ ", time ? time + 1 : "");
}

static void start_line(const json_t *message)
{
    print_time(message);
    output_plain(output_text(message, "point"));
    fputs(": ", stdout);
}

static void print_note(const json_t *status, const char *heading, const char *text)
{
    start_line(status);
    fputs(heading, stdout);
    output_plain(text ? text : "");
    putchar('\n');
}

/* Tells what is news: the alarms that stood before we joined, and problems as they change. */
static void print_status(const json_t *status, json_t *problems_by_point)
{
    const char *point = output_text(status, "point");
    const json_t *known = json_object_get(problems_by_point, point);
    json_t *problems = json_object_get(status, "problems");
    const json_t *alarms = known ? nullptr : json_object_get(status, "alarms");
    for (size_t i = 0; i < json_array_size(alarms); i++) {
        print_time(status);
        output_alarm(json_array_get(alarms, i));
    }
    for (size_t i = 0; i < json_array_size(problems) && !json_equal(problems, known); i++)
        print_note(status, "problem: ", json_string_value(json_array_get(problems, i)));
    if (json_array_size(known) && !json_array_size(problems))
        print_note(status, "", "no problem remains");
    if (strcmp(output_text(status, "health"), "down") == 0)
        print_note(status, "", "the daemon has stopped");
    json_object_set(problems_by_point, point, problems);
}

static void print_message(const json_t *message, json_t *problems_by_point)
{
    const char *type = output_text(message, "type");
    if (strcmp(type, "status") == 0) {
        print_status(message, problems_by_point);
        return;
    }
    if (strcmp(type, "alarm") == 0) {
        print_time(message);
        output_alarm(message);
        return;
    }
    start_line(message);
    if (strcmp(type, "condition") == 0) {
        print_condition(message);
    } else {
        output_plain(type);
        putchar(' ');
        output_plain(output_text(message, strcmp(type, "label") == 0 ? "label" : "name"));
    }
    putchar('\n');
}

static enum exit_code follow(void *socket, const struct options *options, const char *point,
                             const char *endpoint, struct bd_error *error)
{
    double started_s = clock_monotonic_s();
    double heard_s = started_s;
    json_auto_t *problems_by_point = json_object();
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    while (clock_monotonic_s() - heard_s < SILENCE_S && !ferror(stdout) &&
           (options->seconds == 0 || clock_monotonic_s() - started_s < options->seconds)) {
        if (zmq_msg_recv(&frame, socket, 0) < 0 || zmq_msg_more(&frame))
            continue;
        json_auto_t *message = json_loadb(zmq_msg_data(&frame), zmq_msg_size(&frame), 0, nullptr);
        if (message && (!point || strcasecmp(point, output_text(message, "point")) == 0)) {
            if (options->json)
                output_json(message);
            else
                print_message(message, problems_by_point);
            fflush(stdout);
            heard_s = clock_monotonic_s();
        }
    }
    zmq_msg_close(&frame);
    if (heard_s > started_s && clock_monotonic_s() - heard_s < SILENCE_S)
        return EXIT_DONE;
    bd_explain(
        error,
        "nothing%s%s comes from %s: is bearingd running, with a zmq sink there and without CURVE?",
        point ? " about " : "", point ? point : "", endpoint);
    return EXIT_ABSENT;
}

static enum exit_code run(const void *given, char *const *operands, struct bd_error *error)
{
    const struct options *options = given;
    char *endpoint = find_endpoint(options, error);
    if (!endpoint)
        return EXIT_FAILED;
    void *context = zmq_ctx_new();
    void *socket = zmq_socket(context, ZMQ_SUB);
    zmq_setsockopt(socket, ZMQ_RCVTIMEO, &(int){POLL_MS}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &(int64_t){MOST_MESSAGE_BYTES}, sizeof(int64_t));
    static const char *const topics[] = {"condition/", "alarm/", "status/", "capture/", "label/"};
    for (size_t i = 0; i < COUNT_OF(topics) - !(options->json || options->labels); i++)
        zmq_setsockopt(socket, ZMQ_SUBSCRIBE, topics[i], strlen(topics[i]));
    enum exit_code code = EXIT_FAILED;
    if (zmq_connect(socket, endpoint) == 0)
        code = follow(socket, options, operands[0], endpoint, error);
    else
        bd_explain(error, "cannot connect to %s: %s", endpoint, zmq_strerror(zmq_errno()));
    zmq_close(socket);
    zmq_ctx_term(context);
    free(endpoint);
    return code;
}

const struct command watch_command = {
    .name = "watch",
    .operands = "[POINT]",
    .most_operands = 1,
    .summary = "follow conditions and alarms as they are published",
    .details = "It also shows the alarms that already stand, and each new problem of the daemon.",
    .examples = "bearingctl watch\nbearingctl watch pump-de --config plant.yaml --json",
    .options = settings,
    .options_size = sizeof(struct options),
    .run = run,
};
