/* The commands alarms, ack and shelve. */
#include "commands.h"
#include "daemon_link.h"
#include "output.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

static enum exit_code run_alarms(const void *options, char *const *operands, struct bd_error *error)
{
    const struct link_options *link = options;
    json_auto_t *points = nullptr;
    enum exit_code code = link_ask(
        link, json_pack("{ss ss?}", "command", "status", "point", operands[0]), &points, error);
    json_auto_t *alarms = json_array();
    for (size_t i = 0; i < json_array_size(points); i++)
        json_array_extend(alarms, json_object_get(json_array_get(points, i), "alarms"));
    link_print(link, alarms, output_alarm);
    if (code == EXIT_DONE && !link->json && json_array_size(alarms) == 0)
        puts("No alarm stands.");
    return code;
}

const struct command alarms_command = {
    .name = "alarms",
    .operands = "[POINT]",
    .most_operands = 1,
    .summary = "list the standing alarms, with their reasons",
    .examples = "bearingctl alarms\nbearingctl alarms pump-de --json",
    .options = link_settings,
    .options_size = sizeof(struct link_options),
    .run = run_alarms,
};

struct change_options {
    struct link_options link;
    const char *alarm, *by, *note;
    double seconds;
};

static const struct bd_setting ack_settings[] = {
    {BD_KEY(struct change_options, alarm, BD_TEXT), .help = "machine or sensor, where both stand"},
    {BD_KEY(struct change_options, by, BD_TEXT), .help = "who does it, in place of your user name"},
    {BD_KEY(struct change_options, note, BD_TEXT), .help = "a remark for the alarm's history"},
    LINK_OPTIONS(struct change_options),
    {0},
};

static const struct bd_setting shelve_settings[] = {
    {BD_KEY(struct change_options, seconds, BD_SECONDS), .flag = "for", .required = true,
     .help = "how long, such as 30m, 8h or 7d; 0 ends the shelving"},
    {.name = "ack", .type = BD_INCLUDE, .table = ack_settings},
    {0},
};

static json_t *change_request(const char *command, const struct change_options *options,
                              const char *point)
{
    const struct passwd *user = getpwuid(getuid());
    const char *by = options->by ? options->by : getenv("SUDO_USER");
    return json_pack("{ss ss ss? ss? ss?}", "command", command, "point", point, "alarm",
                     options->alarm, "by", by || !user ? by : user->pw_name, "note", options->note);
}

static enum exit_code run_ack(const void *given, char *const *operands, struct bd_error *error)
{
    const struct change_options *options = given;
    return link_run(&options->link, change_request("ack", options, operands[0]), output_alarm,
                    error);
}

static enum exit_code run_shelve(const void *given, char *const *operands, struct bd_error *error)
{
    const struct change_options *options = given;
    json_t *request = change_request("shelve", options, operands[0]);
    json_object_set_new(request, "seconds", json_real(options->seconds));
    return link_run(&options->link, request, output_alarm, error);
}

const struct command ack_command = {
    .name = "ack",
    .operands = "POINT",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "acknowledge a point's alarms",
    .examples = "bearingctl ack pump-de --note \"work order 4711\"",
    .options = ack_settings,
    .options_size = sizeof(struct change_options),
    .run = run_ack,
};

const struct command shelve_command = {
    .name = "shelve",
    .operands = "POINT",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "silence an alarm for a time",
    .details =
        "It shelves the machine alarm, or the sensor alarm if only that one stands. Conditions "
        "are still published, and the alarm returns by itself if its cause remains.",
    .examples = "bearingctl shelve pump-de --for 8h --note \"bearing on order\"\n"
                "bearingctl shelve pump-de --for 0",
    .options = shelve_settings,
    .options_size = sizeof(struct change_options),
    .run = run_shelve,
};
