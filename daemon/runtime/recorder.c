#include "runtime/recorder.h"

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/capture_store.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* 64 MB, which only a device in the megahertz reaches. */
enum { MOST_SAMPLES = 16 << 20 };
/* The first scheduled capture comes this early, so that frequent restarts do not put it off for
 * ever. */
constexpr double FIRST_SCHEDULED_S = 600;
/* Points spread their scheduled captures over this long, so that they do not all write at once. */
constexpr double SPREAD_S = 120;

static const char *const trigger_names[] = {"alarm", "schedule", "request"};

struct recorder {
    struct capture_settings settings;
    double rate_hz;
    bool in_g;
    struct store *store;
    struct outbox *outbox;

    float *history; /* a circle */
    size_t room, next, count;
    bool broken; /* the history is from before a gap, and goes when the next sample comes */

    size_t since_onset; /* samples since the latest finding began, or `room` if that is fewer */

    json_t *pending; /* the description of an alarm's capture */
    size_t awaited;  /* samples that it still lacks */
    double scheduled_s;
};

struct recorder *recorder_create(const struct capture_settings *settings, double rate_hz, bool in_g,
                                 struct store *store, struct outbox *outbox)
{
    struct recorder *recorder = memory_new(1, sizeof *recorder);
    *recorder = (struct recorder){
        .settings = *settings, .rate_hz = rate_hz, .in_g = in_g, .store = store, .outbox = outbox};
    recorder->room =
        (size_t)fmin(round((settings->before + settings->after) * rate_hz), MOST_SAMPLES);
    recorder->since_onset = recorder->room;
    recorder->history = memory_new(recorder->room, sizeof(float));

    unsigned hash = 0;
    for (const char *c = outbox->point; *c; c++)
        hash = (hash + (unsigned char)*c) * 2654435761U;
    double first_s = fmin(settings->every, FIRST_SCHEDULED_S);
    recorder->scheduled_s =
        outbox->now.offset_s + first_s + fmin(first_s / 4, SPREAD_S) * hash * 0x1p-32;
    return recorder;
}

/* Takes over `description`. */
static void save(struct recorder *recorder, json_t *description)
{
    size_t count = recorder->count;
    size_t newer = MIN(count, recorder->next);
    size_t older = count - newer;
    float *samples = memory_resize(nullptr, count, sizeof(float));
    memcpy(samples, recorder->history + recorder->room - older, older * sizeof(float));
    memcpy(samples + older, recorder->history + recorder->next - newer, newer * sizeof(float));
    json_object_set_new(description, "seconds", json_real((double)count / recorder->rate_hz));
    /* At least a second is left, should the finding be as new as the capture's end. */
    double with_finding = fmax((double)recorder->since_onset, recorder->rate_hz);
    json_object_set_new(description, "onset_s",
                        json_real(fmax(0, (double)count - with_finding) / recorder->rate_hz));
    struct envelope envelope = outbox_envelope(recorder->outbox, BD_CAPTURE);
    store_save_capture(recorder->store, &envelope, description, samples, count,
                       recorder->settings.max_size);
}

static void save_pending(struct recorder *recorder)
{
    if (recorder->pending)
        save(recorder, recorder->pending);
    recorder->pending = nullptr;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    save_pending(recorder);
    free(recorder->history);
    free(recorder);
}

void recorder_push(struct recorder *recorder, const float *samples, size_t count)
{
    if (recorder->broken) {
        save_pending(recorder);
        recorder->count = 0;
        recorder->broken = false;
    }
    while (count > 0) {
        size_t part = MIN(count, recorder->room - recorder->next);
        if (recorder->pending)
            part = MIN(part, recorder->awaited);
        memcpy(recorder->history + recorder->next, samples, part * sizeof(float));
        recorder->next = (recorder->next + part) % recorder->room;
        recorder->count = MIN(recorder->count + part, recorder->room);
        recorder->since_onset = MIN(recorder->since_onset + part, recorder->room);
        samples += part;
        count -= part;
        if (recorder->pending && (recorder->awaited -= part) == 0)
            save_pending(recorder);
    }
}

void recorder_break(struct recorder *recorder)
{
    save_pending(recorder);
    recorder->broken = true;
}

void recorder_mark_onset(struct recorder *recorder)
{
    if (!recorder->pending)
        recorder->since_onset = 0;
}

bool recorder_is_due(struct recorder *recorder)
{
    double now_s = recorder->outbox->now.offset_s;
    if (recorder->settings.every == 0 || recorder->broken || now_s < recorder->scheduled_s)
        return false;
    recorder->scheduled_s = now_s + recorder->settings.every;
    return true;
}

/* Such as pump-20270104T174338.250Z-alarm. */
static void make_name(const char *point, const char *time, enum capture_trigger trigger,
                      char name[CAPTURE_NAME_SIZE])
{
    snprintf(name, CAPTURE_NAME_SIZE, "%s-%.4s%.2s%.5s%.2s%.6sZ-%s", point, time, time + 5,
             time + 8, time + 14, time + 17, trigger_names[trigger]);
}

bool recorder_trigger(struct recorder *recorder, enum capture_trigger trigger, json_t *context,
                      char name[CAPTURE_NAME_SIZE])
{
    json_auto_t *members = context;
    if (recorder->count == 0 || (recorder->broken && trigger != CAPTURE_ALARM))
        return false;
    if (recorder->pending && trigger == CAPTURE_ALARM) {
        snprintf(name, CAPTURE_NAME_SIZE, "%s",
                 json_string_value(json_object_get(recorder->pending, "name")));
        return true;
    }
    char time[CLOCK_TEXT_SIZE];
    const char *point = recorder->outbox->point;
    make_name(point, clock_format(recorder->outbox->now.time_us, time), trigger, name);
    json_t *description =
        json_pack("{si ss ss ss ss sf ss? sn sn}", "v", CAPTURE_VERSION, "name", name, "point",
                  point, "time", time, "trigger", trigger_names[trigger], "rate_hz",
                  recorder->rate_hz, "unit", recorder->in_g ? "g" : nullptr, "label", "fault");
    json_object_update(description, members);
    json_object_clear(members); /* another thread is to be their only owner */
    const struct capture_settings *settings = &recorder->settings;
    size_t after =
        (size_t)((double)recorder->room * settings->after / (settings->before + settings->after));
    if (trigger == CAPTURE_ALARM && !recorder->broken && after > 0) {
        recorder->pending = description;
        recorder->awaited = after;
    } else {
        save(recorder, description);
    }
    return true;
}
