#include "runtime/capture_writer.h"

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "runtime/capture_store.h"

#include <errno.h>
#include <math.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* One name for every draft, so that a crash leaves at most one behind. */
static const char DRAFT[] = ".draft";

static bool write_wav(const char *path, const json_t *description, const float *samples,
                      size_t count, struct bd_error *error)
{
    double rate_hz = json_number_value(json_object_get(description, "rate_hz"));
    SF_INFO format = {.samplerate = (int)lround(rate_hz),
                      .channels = 1,
                      .format = SF_FORMAT_WAV | SF_FORMAT_FLOAT};
    SNDFILE *file = sf_open(path, SFM_WRITE, &format);
    if (!file)
        return bd_fail(error, "cannot write %s: %s", path, sf_strerror(nullptr));
    if (json_is_string(json_object_get(description, "unit")))
        sf_set_string(file, SF_STR_COMMENT, "unit=g");
    bool whole = sf_write_float(file, samples, (sf_count_t)count) == (sf_count_t)count;
    if (!whole)
        bd_explain(error, "cannot write %s: %s", path, strerror(errno));
    sf_command(file, SFC_UPDATE_HEADER_NOW, nullptr, 0);
    sf_write_sync(file);
    sf_close(file);
    return whole;
}

bool capture_write(const char *state_dir, const json_t *description, const float *samples,
                   size_t count, struct bd_error *error)
{
    const char *name = json_string_value(json_object_get(description, "name"));
    char *folder = memory_format("%s/captures", state_dir);
    char *draft = capture_path(state_dir, DRAFT, "part");
    char *wav = capture_path(state_dir, name, "wav");
    char *json = capture_path(state_dir, name, "json");
    char *text = json_dumps(description, JSON_INDENT(1));
    bool written =
        file_make_folder(folder, error) && write_wav(draft, description, samples, count, error) &&
        (rename(draft, wav) == 0 || bd_fail(error, "cannot write %s: %s", wav, strerror(errno))) &&
        file_replace(json, text, strlen(text), error);
    if (!written) {
        unlink(draft);
        unlink(wav);
    }
    free(folder);
    free(draft);
    free(wav);
    free(json);
    free(text);
    return written;
}

struct stored {
    const char *name;
    bool scheduled;
    double written_s;
    int64_t bytes;
};

static struct stored measure(const char *state_dir, const char *name)
{
    struct stored stored = {
        .name = name,
        .scheduled = strcmp(strrchr(name, '-') ? strrchr(name, '-') : "", "-schedule") == 0};
    static const char *const extensions[] = {"json", "wav"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        char *path = capture_path(state_dir, name, extensions[i]);
        struct stat status = {};
        stat(path, &status);
        free(path);
        stored.bytes += status.st_size;
        stored.written_s = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
    }
    return stored;
}

static int by_turn_to_go(const void *first, const void *second)
{
    const struct stored *a = first;
    const struct stored *b = second;
    if (a->scheduled != b->scheduled)
        return b->scheduled - a->scheduled;
    return (a->written_s > b->written_s) - (a->written_s < b->written_s);
}

/* One that cannot be read may be labelled, so it stays too. */
static bool delete_unlabelled(const char *state_dir, const struct stored *stored)
{
    struct bd_error error;
    json_auto_t *description = capture_read(state_dir, stored->name, &error);
    if (!description || json_is_string(json_object_get(description, "label")))
        return false;
    char *json = capture_path(state_dir, stored->name, "json");
    char *wav = capture_path(state_dir, stored->name, "wav");
    unlink(json);
    unlink(wav);
    free(json);
    free(wav);
    if (!stored->scheduled)
        log_line(BD_INFO, "deleted the capture %s to stay within captures.max_size", stored->name);
    return true;
}

bool capture_prune(const char *state_dir, int64_t most_bytes, const char *newest,
                   struct bd_error *error)
{
    json_auto_t *names = capture_names(state_dir, error);
    if (!names)
        return false;
    size_t count = json_array_size(names);
    struct stored *all = memory_new(count, sizeof *all);
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        all[i] = measure(state_dir, json_string_value(json_array_get(names, i)));
        bytes += all[i].bytes;
    }
    qsort(all, count, sizeof *all, by_turn_to_go);
    for (size_t i = 0; i < count && bytes > most_bytes; i++) {
        if (strcmp(all[i].name, newest) != 0 && delete_unlabelled(state_dir, &all[i]))
            bytes -= all[i].bytes;
    }
    free(all);
    return bytes <= most_bytes ||
           bd_fail(
               error,
               "labelled captures and the newest one take %.1f MB, more than max_size: raise it",
               (double)bytes / 1e6);
}
