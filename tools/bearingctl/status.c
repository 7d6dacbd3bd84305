#include "commands.h"
#include "daemon_link.h"
#include "output.h"

static void print_line(const char *heading, const char *text)
{
    printf("    %s", heading);
    output_plain(text);
    putchar('\n');
}

static void print_status(const json_t *status)
{
    const json_t *counters = json_object_get(status, "counters");
    printf("%s: ", output_text(status, "point"));
    output_state(output_text(status, "state"), output_text(status, "fault"), 0);
    printf("; health %s\n", output_text(status, "health"));
    const char *reason = output_text(json_object_get(status, "condition"), "reason");
    if (*reason)
        print_line("", reason);
    printf("    %.0f samples at %g Hz, %.0f lost in %.0f gaps", output_number(counters, "samples"),
           output_number(status, "rate_hz"), output_number(counters, "samples_lost"),
           output_number(counters, "gaps"));
    if (*output_text(status, "model")) {
        printf("; %.0f windows for ", output_number(counters, "windows"));
        output_plain(output_text(status, "model"));
        printf(", %.0f skipped", output_number(counters, "windows_skipped"));
    }
    printf("; %.0f messages dropped\n", output_number(counters, "messages_dropped"));
    size_t i = 0;
    const json_t *item = nullptr;
    json_array_foreach (json_object_get(status, "problems"), i, item)
        print_line("problem: ", json_string_value(item));
    json_array_foreach (json_object_get(status, "alarms"), i, item)
        printf("    %s alarm: %s, %s\n", output_text(item, "alarm"), output_text(item, "state"),
               *output_text(item, "severity") ? output_text(item, "severity") : "not raised");
}

static enum exit_code run(const void *link, char *const *operands, struct bd_error *error)
{
    return link_run(link, json_pack("{ss ss?}", "command", "status", "point", operands[0]),
                    print_status, error);
}

const struct command status_command = {
    .name = "status",
    .operands = "[POINT]",
    .most_operands = 1,
    .summary = "show each point's state, health and counters",
    .examples = "bearingctl status\nbearingctl status pump-de --config plant.yaml --json",
    .options = link_settings,
    .options_size = sizeof(struct link_options),
    .run = run,
};
