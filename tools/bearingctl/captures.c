/* The commands capture and label. */
#include "base/memory.h"
#include "commands.h"
#include "daemon_link.h"
#include "output.h"
#include "runtime/capture_store.h"

#include <stdlib.h>
#include <string.h>

static void print_capture(const json_t *capture)
{
    output_plain(output_text(capture, "path"));
    if (*output_text(capture, "label")) {
        fputs("  ", stdout);
        output_plain(output_text(capture, "label"));
    }
    putchar('\n');
}

/* Prints what the capture's description says, less the parts that only `analyze` reads. */
static bool show(const struct link_options *link, const char *state_dir, const char *name,
                 struct bd_error *error)
{
    json_auto_t *capture = capture_read(state_dir, name, error);
    if (!capture)
        return false;
    char *path = capture_path(state_dir, name, "wav");
    json_object_set_new(capture, "path", json_string(path));
    json_object_del(capture, "baseline");
    json_object_del(capture, "settings");
    (link->json ? output_json : print_capture)(capture);
    free(path);
    return true;
}

static enum exit_code run_capture(const void *link, char *const *operands, struct bd_error *error)
{
    char *state_dir = link_state_dir(link, error);
    json_auto_t *found = nullptr;
    enum exit_code code = EXIT_FAILED;
    if (state_dir && operands[0])
        code = link_ask(link, json_pack("{ss ss}", "command", "capture", "point", operands[0]),
                        &found, error);
    else if (state_dir && (found = capture_names(state_dir, error)))
        code = EXIT_DONE;
    size_t i = 0;
    const json_t *item = nullptr;
    json_array_foreach (found, i, item) {
        if (!show(link, state_dir,
                  operands[0] ? output_text(item, "name") : json_string_value(item), error))
            code = EXIT_FAILED;
    }
    free(state_dir);
    return code;
}

const struct command capture_command = {
    .name = "capture",
    .operands = "[POINT]",
    .most_operands = 1,
    .summary = "save a point's last seconds as WAV; or list the captures",
    .examples = "bearingctl capture pump-de\nbearingctl capture --json",
    .options = link_settings,
    .options_size = sizeof(struct link_options),
    .run = run_capture,
};

struct label_options {
    const char *fault;
    struct link_options link;
};

static const struct bd_setting label_settings[] = {
    {BD_KEY(struct label_options, fault, BD_TEXT),
     .help = "normal, inner, outer, ball or cage, where LABEL names none"},
    LINK_OPTIONS(struct label_options),
    {0},
};

/* A capture may be given by its name, or by the path of either of its files. */
static char *name_of(const char *operand)
{
    char *name = memory_format("%s", basename(operand));
    char *extension = strrchr(name, '.');
    if (extension && (strcmp(extension, ".wav") == 0 || strcmp(extension, ".json") == 0))
        *extension = '\0';
    return name;
}

static enum exit_code run_label(const void *given, char *const *operands, struct bd_error *error)
{
    const struct label_options *options = given;
    char *state_dir = link_state_dir(&options->link, error);
    if (!state_dir)
        return EXIT_FAILED;
    char *name = name_of(operands[0]);
    json_auto_t *results = nullptr;
    /* Only the daemon may write in its folder while it runs; without it, whoever has the right. */
    enum exit_code code = link_ask(&options->link,
                                   json_pack("{ss ss ss ss?}", "command", "label", "name", name,
                                             "label", operands[1], "fault", options->fault),
                                   &results, error);
    bool done =
        code == EXIT_DONE ||
        (code == EXIT_ABSENT && capture_label(state_dir, name, operands[1], options->fault, error));
    done = done && show(&options->link, state_dir, name, error);
    free(name);
    free(state_dir);
    return done ? EXIT_DONE : EXIT_FAILED;
}

const struct command label_command = {
    .name = "label",
    .operands = "CAPTURE LABEL",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "record what a capture turned out to be",
    .details = "A labelled capture is never pruned, and export lists it for training. An empty "
               "LABEL removes the label.",
    .examples = "bearingctl label pump-de-20270104T174338.250Z-alarm outer\n"
                "bearingctl label pump-de-20270104T174338.250Z-alarm spalled --fault inner",
    .options = label_settings,
    .options_size = sizeof(struct label_options),
    .run = run_label,
};
