#include "commands.h"
#include "daemon_link.h"
#include "output.h"

#include <string.h>

struct options {
    bool reset;
    struct link_options link;
};

static const struct bd_setting settings[] = {
    {BD_KEY(struct options, reset, BD_SWITCH),
     .help = "forget the point's baseline and learn it anew, as after a repair"},
    LINK_OPTIONS(struct options),
    {0},
};

static void print_reset(const json_t *result)
{
    printf("%s: the baseline is being learned anew\n", output_text(result, "point"));
}

static void print_baseline(const json_t *baseline)
{
    const char *state = output_text(baseline, "state");
    printf("%s: %s", output_text(baseline, "point"), *state ? state : "no signal yet");
    if (strcmp(state, "ready") == 0)
        printf(", RMS %.3g", output_number(baseline, "rms"));
    else if (*state && strcmp(state, "off") != 0)
        printf(", %.1f%% learned", 100 * output_number(baseline, "progress"));
    if (strcmp(state, "refused") == 0) {
        fputs("\n    ", stdout);
        output_plain(output_text(baseline, "reason"));
    }
    putchar('\n');
}

static enum exit_code run(const void *given, char *const *operands, struct bd_error *error)
{
    const struct options *options = given;
    if (options->reset && !operands[0]) {
        bd_explain(error, "--reset needs a POINT");
        return EXIT_USAGE;
    }
    json_t *request = json_pack("{ss ss?}", "command", options->reset ? "reset_baseline" : "status",
                                "point", operands[0]);
    if (options->reset)
        return link_run(&options->link, request, print_reset, error);

    json_auto_t *points = nullptr;
    enum exit_code code = link_ask(&options->link, request, &points, error);
    json_auto_t *baselines = json_array();
    size_t i = 0;
    const json_t *point = nullptr;
    json_array_foreach (points, i, point) {
        const json_t *condition = json_object_get(point, "condition");
        json_t *baseline = json_pack("{ss ss}", "point", output_text(point, "point"), "reason",
                                     output_text(condition, "reason"));
        json_object_update(baseline,
                           json_object_get(json_object_get(condition, "evidence"), "baseline"));
        json_array_append_new(baselines, baseline);
    }
    link_print(&options->link, baselines, print_baseline);
    return code;
}

const struct command baseline_command = {
    .name = "baseline",
    .operands = "[POINT]",
    .most_operands = 1,
    .summary = "show how far baselines are learned, or reset one",
    .examples = "bearingctl baseline\nbearingctl baseline pump-de --reset",
    .options = settings,
    .options_size = sizeof(struct options),
    .run = run,
};
