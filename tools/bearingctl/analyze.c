/* The daemon's pipeline, with the file source and a sink that prints. */
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "commands.h"
#include "config/plugin_loader.h"
#include "config/setting_json.h"
#include "diagnosis/summary.h"
#include "file/recording.h"
#include "runtime/capture_store.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <unistd.h>

enum { POLL_US = 1000 };

struct options {
    struct recording_options recording;
    const char *model;
    struct monitor_settings monitor;
    bool json;
    const char *given[MOST_SETTINGS + 1]; /* the keys on the command line; ends with nullptr */
};

static const struct bd_setting settings[] = {
    {BD_KEY(struct options, recording, BD_INCLUDE), .table = recording_settings},
    {BD_KEY(struct options, model, BD_TEXT),
     .help = "a shipped model's name, or a path; without it none runs"},
    {BD_KEY(struct options, monitor, BD_INCLUDE), .table = monitor_recording_keys},
    {BD_KEY(struct options, json, BD_SWITCH),
     .help = "print every message, one a line, and last a summary"},
    {0},
};

static void note_given(void *options, const struct bd_setting *option)
{
    const char **key = ((struct options *)options)->given;
    while (*key)
        key++;
    *key = option->name;
}

static void *printer_create(const struct bd_host *, const void *output, struct bd_error *)
{
    return (void *)output;
}

static bool printer_open(void *, struct bd_error *)
{
    return true;
}

/* A failure stays on the stream, and the command reports it at its end. */
static bool printer_write(void *output, const struct bd_message *message, struct bd_error *)
{
    fwrite(message->json, 1, message->json_size, output);
    fputc('\n', output);
    return true;
}

static void printer_close(void *output)
{
    fflush(output);
}

static const struct bd_plugin printer = {
    .create = printer_create,
    .destroy = printer_close,
    .sink = &(const struct bd_sink_ops){.open = printer_open,
                                        .write = printer_write,
                                        .close = printer_close},
};

/* The file's name without its extension, where that can name a point. */
static const char *point_name(const char *path, struct pool *pool)
{
    char *name = pool_text(pool, basename(path));
    char *extension = strrchr(name, '.');
    if (extension)
        *extension = '\0';
    struct bd_error error;
    json_auto_t *valid_text = json_string(name);
    return valid_text && config_check_point_name(name, &error) ? name : "recording";
}

/* A capture brings the settings, model and baseline that judged it. Options given come first. */
static bool take_context(const json_t *capture, const char *const *given,
                         struct point_config *point, struct pool *pool, struct bd_error *error)
{
    json_auto_t *stored = json_deep_copy(json_object_get(capture, "settings"));
    bool own_baseline = false;
    for (const char *const *key = given; *key; key++) {
        json_object_del(stored, *key);
        own_baseline |= strcmp(*key, "baseline") == 0;
    }
    if (point->monitor.bearing || point->monitor.dimensions.elements)
        json_object_del(stored, "defects");
    if (point->monitor.iso_group != ISO_GROUP_UNSTATED)
        json_object_del(stored, "velocity_limits_mm_s");
    if (point->monitor.velocity_limits_mm_s.count)
        json_object_del(stored, "iso_group");
    if (!own_baseline && json_is_object(json_object_get(capture, "baseline")))
        point->baseline = json_object_get(capture, "baseline");
    else
        json_object_del(stored, "baseline");

    const char *model = json_string_value(json_object_get(capture, "model"));
    if (!point->model && model && strchr(model, '/') && access(model, R_OK) != 0)
        log_line(BD_WARNING, "the capture's model %s is not on this PC, so none runs", model);
    else if (!point->model)
        point->model = model;
    return settings_from_json(monitor_recording_keys, &point->monitor, stored, pool, error);
}

static bool describe_run(struct config *config, const struct options *options, const char *path,
                         const json_t *capture, struct bd_error *error)
{
    struct pool *pool = &config->pool;
    const struct bd_plugin *file = plugin_load("file", error);
    if (!file)
        return false;
    struct point_config *point = pool_new(pool, 1, sizeof *point);
    *point = (struct point_config){.name = point_name(path, pool),
                                   .model = options->model,
                                   .monitor = options->monitor,
                                   .channels = {&options->recording.channel}};
    config->source_count = 1;
    config->sources = pool_new(pool, 1, sizeof *config->sources);
    *config->sources = (struct plugin_config){.name = "file",
                                              .plugin = file,
                                              .points = point,
                                              .point_count = 1,
                                              .settings = pool_new(pool, 1, file->settings_size)};
    config->sink_count = options->json;
    config->sinks = pool_new(pool, 1, sizeof *config->sinks);
    *config->sinks =
        (struct plugin_config){.name = "printing", .plugin = &printer, .settings = stdout};

    /* A WAV file holds only a whole rate, so a capture's own description comes first. */
    double rate_hz = options->recording.rate_hz;
    json_auto_t *keys = json_pack(
        "{so so?}", "path", json_stringn_nocheck(path, strlen(path)), "rate_hz",
        rate_hz > 0 ? json_real(rate_hz) : json_incref(json_object_get(capture, "rate_hz")));
    return settings_from_json(file->settings, config->sources->settings, keys, pool, error) &&
           (json_is_null(capture) || take_context(capture, options->given, point, pool, error) ||
            error_within(error, "the description of %s", path)) &&
           config_finish_point(point, error);
}

static void observe(void *summary, const struct condition *condition, double offset_s)
{
    summary_add(summary, condition, offset_s);
}

static void print_summary(const struct summary *summary, const struct envelope *envelope)
{
    json_auto_t *fields = json_object();
    summary_to_json(summary, fields);
    char *text = message_text(envelope, fields);
    puts(text);
    free(text);
}

static void print_report(const struct summary *summary, const char *path,
                         const struct point_config *point, double rate_hz)
{
    char *text = summary_text(summary);
    printf("Recording:  %s, %g Hz\n", path, rate_hz);
    if (point->monitor.bearing)
        printf("Bearing:    %s\n", point->monitor.bearing);
    if (point->model)
        printf("Model:      %s\n", point->model);
    fputs(text, stdout);
    free(text);
}

static bool analyze(struct config *config, const char *path, bool json, struct bd_error *error)
{
    struct summary *summary = summary_create();
    struct runtime runtime = {.site = {.observe = observe, .observer = summary}};
    bool good = runtime_start(&runtime, config, error);
    if (good) {
        while (!runtime_has_ended(&runtime) && !ferror(stdout))
            usleep(POLL_US);
        struct point *point = runtime.assembly.points[0];
        good = runtime_check_points(&runtime, error);
        point_lock(point);
        struct envelope envelope = outbox_envelope(&point->outbox, MESSAGE_SUMMARY);
        double rate_hz = point->stream.rate_hz;
        if (good && point->outbox.seq[BD_CONDITION] == 0)
            good = bd_fail(error, "%s lasts only %.3f s, too short to analyse", path,
                           envelope.moment.offset_s);
        point_unlock(point);
        runtime_stop(&runtime, nullptr);
        if (good && json)
            print_summary(summary, &envelope);
        else if (good)
            print_report(summary, path, config->sources->points, rate_hz);
    }
    summary_destroy(summary);
    return good;
}

static enum exit_code run(const void *given, char *const *operands, struct bd_error *error)
{
    const struct options *options = given;
    const char *path = operands[0];
    struct config *config = config_create();
    json_auto_t *capture = capture_read_beside(path, error);
    bool good = capture && describe_run(config, options, path, capture, error);
    log_silence(); /* a failure is reported once, at the end */
    good = good && analyze(config, path, options->json, error);
    config_release(config);
    return good ? EXIT_DONE : EXIT_FAILED;
}

const struct command analyze_command = {
    .name = "analyze",
    .operands = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "diagnose a recording, as the daemon would",
    .details =
        "FILE is WAV, FLAC, MATLAB or delimited text. A capture is analysed with the settings, "
        "model and baseline saved beside it. The exit code says whether the analysis ran, not what "
        "it found.",
    .examples =
        "bearingctl analyze pump.wav --rpm 1772 --bearing 6205\n"
        "bearingctl analyze 105.mat --channel X105_DE_time --rate 12000 --unit g --model cwru\n"
        "bearingctl analyze run.flac --rpm 2000 --defects 7.09,8.91,4.2,0.443 --baseline-seconds "
        "144 --json",
    .options = settings,
    .options_size = sizeof(struct options),
    .note_given = note_given,
    .run = run,
};
