/* The shaft speed from a tachometer's pulses or level. One thread at a time. */
#pragma once

#include "diagnosis/settings.h"

struct tachometer {
    double pulses_per_turn, fixed_threshold, rpm_per_unit;
    float low, high; /* the levels of the last regular pulses */
    float previous;
    bool armed, counting;
    double since_pulse, interval; /* in samples; the interval is zero until there is one */
};

void tachometer_init(struct tachometer *tachometer, const struct monitor_settings *settings);

/* The next samples do not follow the last. */
void tachometer_restart(struct tachometer *tachometer);

/* The mean speed over these samples: zero at rest, NaN where they do not tell. */
double tachometer_rpm(struct tachometer *tachometer, const float *samples, size_t count,
                      double rate_hz);
