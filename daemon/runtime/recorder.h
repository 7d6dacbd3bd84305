/* Keeps a point's last seconds of raw signal, and makes captures of them. One thread at a time. */
#pragma once

#include "runtime/outbox.h"
#include "runtime/store.h"

enum capture_trigger { CAPTURE_ALARM, CAPTURE_SCHEDULE, CAPTURE_REQUEST };
enum { CAPTURE_NAME_SIZE = POINT_NAME_SIZE + 48 };

struct recorder;

/* `store` and `outbox` must outlive it. */
struct recorder *recorder_create(const struct capture_settings *settings, double rate_hz, bool in_g,
                                 struct store *store, struct outbox *outbox);

/* Saves a capture that is under way. Takes nullptr too. */
void recorder_destroy(struct recorder *recorder);

void recorder_push(struct recorder *recorder, const float *samples, size_t count);

/* Marks a gap. A capture never spans one, so one that is under way is saved as it is. */
void recorder_break(struct recorder *recorder);

/* Marks the end of a finding's first second. The machine may have been sound until then. */
void recorder_mark_onset(struct recorder *recorder);

/* Whether a scheduled capture is due, by the sample clock. Asking moves the schedule on. */
bool recorder_is_due(struct recorder *recorder);

/*
 * Starts a capture and names it; an alarm's is saved once the time after it has passed, and any
 * other at once. Takes over `context`, whose members join the description. False with no signal.
 */
bool recorder_trigger(struct recorder *recorder, enum capture_trigger trigger, json_t *context,
                      char name[CAPTURE_NAME_SIZE]);
