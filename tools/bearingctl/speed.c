#include "commands.h"
#include "config/setting.h"
#include "daemon_link.h"
#include "output.h"

#include <strings.h>

static void print_speed(const json_t *result)
{
    if (json_is_null(json_object_get(result, "rpm")))
        printf("%s: back to its configured speed\n", output_text(result, "point"));
    else
        printf("%s: %g rpm\n", output_text(result, "point"), output_number(result, "rpm"));
}

static enum exit_code run(const void *link, char *const *operands, struct bd_error *error)
{
    bool configured = strcasecmp(operands[1], "auto") == 0;
    double rpm = 0;
    if (!configured &&
        !setting_parse(&(struct bd_setting){.type = BD_NUMBER}, operands[1], &rpm, nullptr, error))
        return EXIT_USAGE;
    json_t *request = json_pack("{ss ss so}", "command", "speed", "point", operands[0], "rpm",
                                configured ? json_null() : json_real(rpm));
    return link_run(link, request, print_speed, error);
}

const struct command speed_command = {
    .name = "speed",
    .operands = "POINT RPM|auto",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "tell the daemon a shaft's present speed",
    .details = "0 says that the machine is stopped, and auto returns to the configuration. It "
               "holds until the daemon stops.",
    .examples = "bearingctl speed pump-de 1480\nbearingctl speed pump-de auto",
    .options = link_settings,
    .options_size = sizeof(struct link_options),
    .run = run,
};
