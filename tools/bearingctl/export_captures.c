/* The labelled captures as a manifest for training. */
#include "export.h"
#include "output.h"

#include "base/clock.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/memory.h"
#include "runtime/capture_store.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

static bool is_wanted(const json_t *capture, const struct export_options *options)
{
    char earliest[CLOCK_TEXT_SIZE];
    return output_text(capture, "label")[0] &&
           (!options->point || strcmp(output_text(capture, "point"), options->point) == 0) &&
           strcmp(output_text(capture, "time"),
                  clock_format(export_earliest_us(options), earliest)) >= 0;
}

static bool copy_beside(const char *manifest, const char *from, const char *to,
                        struct bd_error *error)
{
    char *copy = memory_format("%s", manifest);
    char *path = memory_format("%s/%s", dirname(copy), to);
    *strrchr(path, '/') = '\0';
    bool made = file_make_folder(path, error);
    path[strlen(path)] = '/';
    size_t size;
    char *data = made ? file_read(from, CAPTURE_MOST_WAV_BYTES, &size, error) : nullptr;
    bool copied = data && file_replace(path, data, size, error);
    free(data);
    free(path);
    free(copy);
    return copied;
}

/* Sets "file" to the waveform's copy beside the manifest or, without one, to where it is. */
static bool place_waveform(const char *state_dir, const char *name, json_t *capture,
                           const char *manifest, struct bd_error *error)
{
    char *path = capture_path(state_dir, name, "wav");
    char *file = manifest ? memory_format("captures/%s.wav", name) : realpath(path, nullptr);
    bool placed = file ? !manifest || copy_beside(manifest, path, file, error)
                       : bd_fail(error, "cannot read %s: %s", path, strerror(errno));
    json_object_set_new(capture, "file", json_string_nocheck(file));
    free(file);
    free(path);
    return placed;
}

static bool gather_captures(const char *state_dir, const struct export_options *options,
                            json_t *captures, struct bd_error *error)
{
    json_t *names = capture_names(state_dir, error);
    bool good = names != nullptr;
    for (size_t i = 0; good && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        json_t *capture = capture_read(state_dir, name, error);
        good = capture != nullptr;
        if (good && is_wanted(capture, options)) {
            good = place_waveform(state_dir, name, capture, options->out, error);
            json_array_append(captures, capture);
        }
        json_decref(capture);
    }
    json_decref(names);
    return good && (json_array_size(captures) ||
                    bd_fail(error, "there is no labelled capture to export; see bearingctl label"));
}

/* The seconds before a fault was found may be healthy, and a model must not learn them as it. */
static double start_s_of(const json_t *capture)
{
    bool healthy = strcmp(output_text(capture, "fault"), fault_names[FAULT_NONE]) == 0;
    return healthy ? 0 : json_number_value(json_object_get(capture, "onset_s"));
}

static void write_manifest(FILE *out, const json_t *captures, bool as_json)
{
    static const char *const columns[] = {"file", "label", "fault", "point", "time"};
    if (!as_json)
        fputs("file,label,fault,point,time,rpm,start_s\n", out);
    for (size_t row = 0; row < json_array_size(captures); row++) {
        const json_t *capture = json_array_get(captures, row);
        json_t *rpm = json_object_get(json_object_get(capture, "condition"), "rpm");
        if (as_json) {
            json_t *object = json_pack("{sO? sf}", "rpm", rpm, "start_s", start_s_of(capture));
            for (size_t i = 0; i < COUNT_OF(columns); i++)
                json_object_set(object, columns[i], json_object_get(capture, columns[i]));
            export_object(out, object);
            continue;
        }
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            export_text(out, output_text(capture, columns[i]));
            fputc(',', out);
        }
        if (json_number_value(rpm) > 0)
            fprintf(out, "%.6g", json_number_value(rpm));
        fprintf(out, ",%.6g\n", start_s_of(capture));
    }
}

bool export_captures(const char *state_dir, const struct export_options *options,
                     struct bd_error *error)
{
    json_auto_t *captures = json_array();
    if (!gather_captures(state_dir, options, captures, error))
        return false;
    FILE *out = export_open(options, error);
    if (out)
        write_manifest(out, captures, options->link.json);
    return out && export_close(out, options, error);
}
