/* bearingctl devices: what there is to stream, as configuration ready to paste. */
#include "base/file.h"
#include "base/memory.h"
#include "commands.h"
#include "iio/survey.h"
#include "output.h"

#include <dlfcn.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

struct options {
    bool json;
};

static const struct bd_setting options_table[] = {
    {BD_KEY(struct options, json, BD_SWITCH), .help = "print one JSON object for each device"},
    {0},
};

static void collect(const struct surveyed *found, void *devices)
{
    json_t *device = json_array_get(devices, json_array_size(devices) - 1);
    if (strcmp(output_text(device, "id"), found->device_id) != 0) {
        device = json_pack("{s:s, s:s, s:o, s:s?, s:b, s:[]}", "id", found->device_id, "device",
                           found->device, "rate_hz",
                           found->rate_hz > 0 ? json_real(found->rate_hz) : json_null(), "rates",
                           found->rates, "lacks_trigger", found->lacks_trigger, "channels");
        if (json_array_append_new(devices, device) != 0)
            return;
    }
    json_array_append_new(json_object_get(device, "channels"),
                          json_pack("{s:s, s:s?}", "channel", found->channel, "unit", found->unit));
}

static bool survey(const char *uri, json_t *devices, struct bd_error *error)
{
    char *folder = file_plugin_folder();
    char *path = memory_format("%s/iio.so", folder);
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    free(folder);
    survey_function *function =
        plugin ? (survey_function *)dlsym(plugin, "bd_iio_survey") : nullptr;
    bool done = function ? function(uri, collect, devices, error)
                         : bd_fail(error, "cannot load the iio plugin: %s", dlerror());
    if (plugin)
        dlclose(plugin);
    return done;
}

/* Names come from the device, so any that is not plain is quoted, as JSON and YAML both do it. */
static void print_text(const char *text)
{
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    json_t *string = json_string(text);
    if (*text && *text != '-' && !text[strspn(text, PLAIN)])
        fputs(text, stdout);
    else
        json_dumpf(string, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(string);
}

static void print_point(const json_t *device, const json_t *channel)
{
    char *name =
        memory_format("%s-%s", output_text(device, "device"), output_text(channel, "channel"));
    for (char *colon = name; (colon = strchr(colon, ':'));)
        *colon = '-';
    fputs("      - name: ", stdout);
    print_text(name);
    free(name);
    fputs("\n        channel: ", stdout);
    print_text(output_text(channel, "channel"));
    if (strcmp(output_text(channel, "unit"), "mV") == 0)
        fputs("\n        # mv_per_g: 100   # from the sensor's calibration sheet", stdout);
    else if (!*output_text(channel, "unit"))
        fputs("   # its unit is unknown, so it gets no absolute levels", stdout);
    puts("\n        # rpm: 1480\n        # bearing: \"6205\"");
}

static void print_source(const char *uri, const json_t *device)
{
    fputs("  - plugin: iio\n    uri: ", stdout);
    print_text(uri);
    fputs("\n    device: ", stdout);
    print_text(output_text(device, "device"));
    double rate_hz = output_number(device, "rate_hz");
    if (rate_hz > 0)
        printf("\n    rate_hz: %.10g", rate_hz);
    else
        fputs("\n    # rate_hz: 16000   # needed, since the device does not report its rate",
              stdout);
    if (*output_text(device, "rates")) {
        fputs("   # it offers ", stdout);
        print_text(output_text(device, "rates"));
    }
    if (json_is_true(json_object_get(device, "lacks_trigger")))
        fputs("\n    # trigger: NAME   # it has none yet, and may need one", stdout);
    puts("\n    points:");
    size_t c;
    json_t *channel;
    json_array_foreach (json_object_get(device, "channels"), c, channel)
        print_point(device, channel);
}

static enum exit_code run(const void *parsed, char *const *operands, struct bd_error *error)
{
    const struct options *options = parsed;
    const char *uri = operands[0] ? operands[0] : "local:";
    json_t *devices = json_array();
    bool found = survey(uri, devices, error) && (json_array_size(devices) > 0 ||
                                                 bd_fail(error, "no device at %s can stream", uri));
    if (found && !options->json)
        puts("sources:");
    for (size_t d = 0; found && d < json_array_size(devices); d++) {
        json_t *device = json_array_get(devices, d);
        if (options->json) {
            json_object_set_new(device, "uri", json_string(uri));
            json_dumpf(device, stdout, JSON_COMPACT);
            putchar('\n');
        } else {
            print_source(uri, device);
        }
    }
    json_decref(devices);
    return found ? EXIT_DONE : EXIT_FAILED;
}

const struct command devices_command = {
    .name = "devices",
    .operands = "[URI]",
    .most_operands = 1,
    .summary = "list the sensors, as configuration ready to paste",
    .details = "It looks at this computer's devices, or at those of the URI. It searches no "
               "network and changes no device.",
    .examples = "bearingctl devices\nbearingctl devices ip:127.0.0.1:30431",
    .options = options_table,
    .options_size = sizeof(struct options),
    .run = run,
};
