/* Tells a recording's time column from its signals, and takes the sample rate from it. */
#pragma once

#include "file/unit.h"

#define GIVE_RATE "give the sample rate with --rate or the key rate_hz"

enum {
    CADENCE_PROBE_ROWS = 2048, /* over which no vibration keeps rising */
    CADENCE_ROWS = 1 << 15,    /* enough to fix a rate */
};

struct cadence {
    double rate_hz;
    double first_s;
    double step_s; /* the usual move of the clock, which is over a sample if the clock is coarse */
    bool jumps;    /* why a fit failed, if it is set */
};

bool cadence_is_time_name(struct span name);

/* Whether a name, such as "Sampling frequency" or "fs", is that of the sample rate. */
bool cadence_is_rate_name(struct span name);

/* Whether a name, such as "dt", is that of the time between two samples. */
bool cadence_is_interval_name(struct span name);

/* Whether a name is that of a spectrum's axis. */
bool cadence_is_frequency_name(struct span name);

/*
 * The roundest rate within the share `doubt` of an interval's, or zero where that is too vague.
 * With no unit of time the interval is taken as seconds only if no other unit is plausible.
 */
double cadence_of_interval(double interval, const struct unit *unit, double doubt);

/* Whether values count up, as a clock or a row number does and no vibration can. */
bool cadence_counts_up(const double *values, size_t count);

/*
 * Finds the roundest rate that the times allow. Where `unit_known` is false they are taken as
 * seconds only if no other unit is plausible. Fails on a gap and on too coarse a clock.
 */
bool cadence_fit(const double *times_s, size_t count, bool unit_known, struct cadence *cadence,
                 struct bd_error *error);

/* Fails if two times are not those of neighbouring samples. */
bool cadence_check(const struct cadence *cadence, double before_s, double now_s,
                   struct bd_error *error);

/* Adds a statement of the rate to `rate_hz`, which is zero at first. Fails if they disagree. */
bool cadence_agree(double *rate_hz, double stated_hz, struct bd_error *error);
