/*
 * The diagnosis of one point: it takes each second of signal and gives its condition. A monitor
 * lives across reconnections. It does no I/O and reads no clock. One thread at a time may call it.
 */
#pragma once

#include "diagnosis/condition.h"
#include "diagnosis/settings.h"

struct monitor;

/* Working memory and FFT plans, which grow to what the monitors need. One for each thread. */
struct monitor_scratch;

struct monitor_stream {
    double rate_hz;
    bool in_g;
    float rail_low, rail_high; /* equal if unknown */
    float g_per_volt;          /* zero unless on a voltage input */
    bool has_model;
};

/* What the network said about the windows of one second. */
struct votes {
    unsigned due, classified;
    unsigned unknown;               /* of those classified, how many the model did not fit */
    unsigned by_fault[FAULT_COUNT]; /* the rest, by their class's location */
    const char *label;              /* the fused class; nullptr or "unknown" where there is none */
    enum fault fault;               /* of that class */
    double share;                   /* of the classified windows that agree with it */
};

/*
 * Contiguous samples: one second of them, or fewer before a gap or the end. The constant part is
 * left in, and they may hold NaN.
 */
struct monitor_second {
    const float *samples;
    const float *tachometer, *run_signal; /* `count` samples each, or nullptr */
    size_t count;
    uint64_t lost; /* samples missing just before these */
    struct votes votes;
};

struct monitor_scratch *monitor_scratch_create(void);
void monitor_scratch_destroy(struct monitor_scratch *scratch);

/* Copies what it needs. The settings have passed `monitor_settings_check`. */
struct monitor *monitor_create(const struct monitor_settings *settings,
                               const struct geometry *geometry);
void monitor_destroy(struct monitor *monitor);

/* The stream has started or restarted. Comes before the first `monitor_feed`. */
void monitor_start(struct monitor *monitor, const struct monitor_stream *stream);

/* False if the piece is too short to say anything (under 0.1 s): then publish nothing. */
bool monitor_feed(struct monitor *monitor, struct monitor_scratch *scratch,
                  const struct monitor_second *second, struct condition *condition);

/*
 * A second without usable samples, at any time, even before `monitor_start`. `cause` is a phrase
 * such as "no samples arrive: connection refused". The condition is a sensor fault.
 */
void monitor_fail(struct monitor *monitor, const char *cause, struct condition *condition);

/* The speed from now on. Zero is a stopped machine; NaN returns to the configured speed. */
void monitor_set_speed(struct monitor *monitor, double rpm);

/* What the machine alarm stands for, from `alarm_finding`. Call it whenever that may change. */
void monitor_set_alarm(struct monitor *monitor, enum state finding);

/* Forgets every baseline and starts to learn again. */
void monitor_baseline_reset(struct monitor *monitor);

/* True when enough has changed since the last export to be worth saving: at most once a minute. */
bool monitor_baseline_changed(const struct monitor *monitor);

/* What has been learned so far, finished or not. The caller owns the object. */
json_t *monitor_baseline_export(struct monitor *monitor);

/* Works before or after `monitor_start`, and with the baseline off. A failure changes nothing. */
bool monitor_baseline_import(struct monitor *monitor, const json_t *saved, struct bd_error *error);
