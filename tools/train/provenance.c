#include "train/provenance.h"

#include "base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CHECKSUM_SIZE = 17 };

static char *checksum_text(const struct take *take, char text[CHECKSUM_SIZE])
{
    snprintf(text, CHECKSUM_SIZE, "%016" PRIx64, take->checksum);
    return text;
}

json_t *provenance_of(const struct dataset *dataset, const struct selection *selection)
{
    json_t *recordings = json_array();
    for (size_t i = 0; i < selection->count;) {
        const struct take *take = selection->items[i].take;
        size_t start = take->offset + selection->items[i].start;
        size_t end = start;
        for (; i < selection->count && selection->items[i].take == take; i++)
            end = take->offset + selection->items[i].end;
        char checksum[CHECKSUM_SIZE];
        /* The name alone: a model travels, and the folders of its maker's disk should not. */
        json_array_append_new(
            recordings,
            json_pack("{so? ss ss sf sf}", "file", json_string(basename(take->row->file)), "label",
                      dataset->manifest->classes[take->row->class_index].name, "checksum",
                      checksum_text(take, checksum), "start_s", (double)start / dataset->rate_hz,
                      "end_s", (double)end / dataset->rate_hz));
    }
    return recordings;
}

static json_t *all_recordings(const struct model *model)
{
    json_t *all = json_array();
    json_array_extend(all, json_object_get(model->provenance, "recordings"));
    json_array_extend(all, json_object_get(model->provenance, "inherited"));
    return all;
}

void provenance_inherit(struct model *model, const struct model *source)
{
    json_object_set_new(model->provenance, "inherited", all_recordings(source));
}

static size_t sample_at(const struct dataset *dataset, const struct take *take,
                        const json_t *recording, const char *key)
{
    double at = json_number_value(json_object_get(recording, key)) * dataset->rate_hz;
    return (size_t)fmin(fmax(0, round(at) - (double)take->offset), (double)take->count);
}

static void add_unseen(const json_t *recordings, const struct dataset *dataset,
                       const struct take *take, struct selection *unseen)
{
    char checksum[CHECKSUM_SIZE];
    checksum_text(take, checksum);
    bool *seen = memory_new(take->count, sizeof(bool));
    size_t index;
    const json_t *recording;
    json_array_foreach (recordings, index, recording) {
        const char *other = json_string_value(json_object_get(recording, "checksum"));
        size_t start = sample_at(dataset, take, recording, "start_s");
        size_t end = sample_at(dataset, take, recording, "end_s");
        if (other && strcmp(other, checksum) == 0 && start < end)
            memset(seen + start, true, end - start);
    }
    for (size_t start = 0, end = 0; end <= take->count; end++)
        if (end == take->count || seen[end]) {
            selection_add(unseen, dataset, (struct stretch){take, start, end});
            start = end + 1;
        }
    free(seen);
}

struct selection provenance_unseen(const struct model *model, const struct dataset *dataset)
{
    struct selection unseen = {};
    json_t *recordings = all_recordings(model);
    for (size_t i = 0; i < dataset->take_count; i++)
        add_unseen(recordings, dataset, &dataset->takes[i], &unseen);
    json_decref(recordings);
    return unseen;
}
