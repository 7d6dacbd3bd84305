/*
 * The diagnosis of a point, and all that follows from each condition: its message, the alarms, the
 * saved baseline and captures. One thread at a time.
 */
#pragma once

#include "diagnosis/alarm.h"
#include "diagnosis/monitor.h"
#include "runtime/recorder.h"

#include <stdatomic.h>

/* What every point shares. */
struct site {
    struct publisher publisher;
    struct store *store;   /* nullptr where nothing is stored */
    atomic_bool streaming; /* a source of the daemon goes on, so that an ended one is a fault */
    /* Optional: sees each condition, from whichever thread made it. */
    void (*observe)(void *observer, const struct condition *condition, double offset_s);
    void *observer;
};

struct verdicts {
    struct site *site;
    struct outbox *outbox;
    const struct point_config *config;
    struct monitor *monitor;
    struct alarm *alarms[ALARM_KINDS];
    struct recorder *recorder; /* nullptr until there is a stream, and where nothing is stored */
    struct condition last;
    struct problem baseline_problem; /* the saved one is unusable, and waits for a reset */
};

/* Takes up the saved baseline and the alarms' last events. */
void verdicts_init(struct verdicts *verdicts, struct site *site, struct outbox *outbox,
                   const struct point_config *config);

/* Saves the baseline, and any capture that is under way. */
void verdicts_release(struct verdicts *verdicts);

/* Moves to another configuration. True if that made a new monitor, which must then be started. */
bool verdicts_configure(struct verdicts *verdicts, const struct point_config *config);

/* Publishes a condition, and acts on it. */
void verdicts_conclude(struct verdicts *verdicts, const struct condition *condition);

/* Publishes a last `unknown`, so that no broker or display keeps a removed point as `normal`. */
void verdicts_withdraw(struct verdicts *verdicts);

/* Publishes an alarm that has changed. */
void verdicts_publish_alarm(struct verdicts *verdicts, enum alarm_kind kind);

bool verdicts_capture(struct verdicts *verdicts, enum capture_trigger trigger,
                      char name[CAPTURE_NAME_SIZE]);

/* Its result is as for `verdicts_configure`. */
bool verdicts_reset_baseline(struct verdicts *verdicts);
