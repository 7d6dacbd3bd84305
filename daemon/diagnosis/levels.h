/* The levels of one second, and the limits that they are held against. Any thread. */
#pragma once

#include "diagnosis/modulation.h"
#include "diagnosis/sensor.h"

struct limits {
    double zones_mm_s[3]; /* zero if there are none */
    bool assumed;         /* nobody has said which group the machine is in */
    double warning_g, danger_g;
};

void limits_init(struct limits *limits, const struct monitor_settings *settings);

/* 'A' to 'D', or 0 without a velocity or bounds. */
char levels_zone(double velocity_mm_s, const double zones_mm_s[3]);

/* What a baseline follows. The octaves are those of `struct modulation`. */
enum level {
    LEVEL_RMS,
    LEVEL_VELOCITY,
    LEVEL_KURTOSIS,
    LEVEL_OCTAVES,
    LEVEL_COUNT = LEVEL_OCTAVES + MODULATION_BANDS - 1
};

/* Fills in all that needs no spectrum. */
void levels_from_statistics(struct levels *levels, const struct statistics *statistics);

/* Adds the velocity and its zone, and gives the natural logarithm of each `enum level`. */
void levels_from_spectrum(struct levels *levels, double logs[LEVEL_COUNT],
                          const struct spectrum *spectrum, const struct modulation *modulation,
                          const struct limits *limits, double rpm);

/* Whether the signal is no more than a sensor gives at rest. */
bool levels_silent(const struct levels *levels, const double logs[LEVEL_COUNT],
                   const struct statistics *statistics, bool has_tone);
