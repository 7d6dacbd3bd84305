/* Whether a point's machine runs, and how fast. One thread at a time. */
#pragma once

#include "diagnosis/monitor.h"
#include "diagnosis/tachometer.h"

enum running { RUNNING_UNKNOWN, RUNNING_YES, RUNNING_NO };

struct motion {
    double configured_rpm, commanded_rpm; /* NaN for none */
    double run_threshold;
    struct tachometer tachometer;
    double contradicted_s;

    double rpm; /* as stated for the last second, or NaN */
    enum running running;
    const char *witness; /* what says so, such as "The tachometer" */
};

/* The point's own history, by which its level is judged. Each RMS may be NaN. */
struct loudness {
    double rms;
    bool silent;
    double learned_rms; /* at this speed */
    double quietest_rms, typical_rms;
};

void motion_init(struct motion *motion, const struct monitor_settings *settings);

/* Reads the tachometer and the run signal. */
void motion_observe(struct motion *motion, const struct monitor_second *second, double rate_hz);

/* Returns true, having set the condition, if the machine is stopped or the witnesses conflict. */
bool motion_settles(struct motion *motion, const struct loudness *loudness,
                    struct condition *condition);
