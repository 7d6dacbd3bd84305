#include "cli/command.h"
#include "runtime/runtime.h"
#include "runtime/service.h"

struct options {
    const char *config;
    bool check;
};

static const struct bd_setting options_table[] = {
    {BD_KEY(struct options, config, BD_PATH), .required = true,
     .help = "the configuration, in YAML"},
    {BD_KEY(struct options, check, BD_SWITCH),
     .help = "check it, with the models and recordings that it names, and exit"},
    {0},
};

static bool check(const char *path, struct bd_error *error)
{
    struct config *config = config_load(path, error);
    bool good = config && runtime_check(config, error);
    if (good)
        printf("%s is valid\n", path);
    config_release(config);
    return good;
}

static enum exit_code run(const void *given, char *const *, struct bd_error *error)
{
    const struct options *options = given;
    return (options->check ? check : service_run)(options->config, error) ? EXIT_DONE : EXIT_FAILED;
}

static const struct command bearingd = {
    .name = "bearingd",
    .summary = "watch rolling bearings, and publish their condition",
    .details =
        "SIGHUP applies a changed configuration or model; a bad one leaves the old one running. "
        "SIGTERM stops it. It logs to standard error, which under systemd is the journal.",
    .examples = "bearingd --config plant.yaml --check\nbearingd --config plant.yaml",
    .options = options_table,
    .options_size = sizeof(struct options),
    .run = run,
};

int main(int argc, char **argv)
{
    return (int)command_main(&bearingd, nullptr, argc, argv);
}
