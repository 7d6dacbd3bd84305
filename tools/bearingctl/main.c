#include "commands.h"

static const struct command *const commands[] = {
    /* clang-format off */
    &analyze_command,
    &watch_command,
    &status_command,
    &alarms_command,
    &ack_command,
    &shelve_command,
    &baseline_command,
    &speed_command,
    &capture_command,
    &label_command,
    &devices_command,
    &dashboard_command,
    &export_command,
    &train_command,
    &eval_command,
    &encode_command,
    &bench_command,
    nullptr,
    /* clang-format on */
};

static const struct command bearingctl = {
    .name = "bearingctl",
    .summary = "analyse recordings, make models, and command a running bearingd",
    .examples = "bearingctl analyze pump.wav --rpm 1772 --bearing 6205\n"
                "bearingctl status --config plant.yaml",
    .subcommands = commands,
};

int main(int argc, char **argv)
{
    return (int)command_main(&bearingctl, nullptr, argc, argv);
}
