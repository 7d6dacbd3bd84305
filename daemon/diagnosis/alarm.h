/*
 * One ISA-18.2 alarm. A point has two, and each is fed every condition. Persistence is counted in
 * seconds of signal; the time of day is an argument. One thread at a time may call.
 *
 * After each change, journal and publish `alarm_to_json`.
 */
#pragma once

#include "diagnosis/condition.h"
#include "diagnosis/settings.h"

enum alarm_kind { ALARM_MACHINE, ALARM_SENSOR, ALARM_KINDS };
extern const char *const alarm_kind_names[ALARM_KINDS + 1];

enum alarm_state {
    ALARM_NORMAL,
    ALARM_UNACKNOWLEDGED,
    ALARM_ACKNOWLEDGED,
    ALARM_RETURNED,
    ALARM_SHELVED,
    ALARM_STATES
};

enum alarm_change {
    ALARM_UNCHANGED,
    ALARM_RAISED, /* newly, or made worse, even while shelved: worth a capture */
    ALARM_CHANGED,
};

struct alarm;

struct alarm *alarm_create(enum alarm_kind kind, const struct monitor_settings *settings);
void alarm_destroy(struct alarm *alarm);

enum alarm_state alarm_state(const struct alarm *alarm);

/* The state that it stands for while it is active, even if shelved; otherwise STATE_UNKNOWN. */
enum state alarm_finding(const struct alarm *alarm);

/* Also ends a shelving whose time is up. Anything but ALARM_UNCHANGED is an event. */
enum alarm_change alarm_feed(struct alarm *alarm, const struct condition *condition,
                             int64_t utc_us);

/* These fail, saying why, where the state does not allow them. `by` and `note` may be nullptr. */
bool alarm_acknowledge(struct alarm *alarm, const char *by, const char *note,
                       struct bd_error *error);
bool alarm_shelve(struct alarm *alarm, int64_t until_utc_us, const char *by, const char *note,
                  struct bd_error *error);
bool alarm_unshelve(struct alarm *alarm, const char *by, const char *note, struct bd_error *error);

/* Names the waveform saved for it. Call it after ALARM_RAISED and before `alarm_to_json`. */
void alarm_set_capture(struct alarm *alarm, const char *name);

/* Adds the fields of an `alarm` message, other than `id` and those of every message. */
void alarm_to_json(const struct alarm *alarm, json_t *object);

/* Takes up the state of its last event. A failure changes nothing. */
bool alarm_restore(struct alarm *alarm, const json_t *event, struct bd_error *error);
