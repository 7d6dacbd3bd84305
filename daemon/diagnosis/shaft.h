/* The true shaft speed, found near the stated one from the spectrum's harmonics. One thread. */
#pragma once

#include "signal/spectrum.h"

enum { SHAFT_CANDIDATES = 161 };

/* Starts zeroed. */
struct shaft {
    float evidence[SHAFT_CANDIDATES];
    unsigned seconds;
};

/* `floor` is that of `spectrum`. Gives the true speed over the stated one, or NaN if in doubt. */
double shaft_refine(struct shaft *shaft, const struct spectrum *spectrum, const float *floor,
                    double stated_hz);

/* The lowest tone that is not mains hum, or NaN. On most machines it is the shaft's own. */
double shaft_lowest_tone_hz(const struct spectrum *spectrum, const float *floor);
