/* The statistics of one second's samples, and whether they can be believed. Any thread. */
#pragma once

#include "diagnosis/monitor.h"

struct statistics {
    size_t invalid; /* not finite, or absurd; if there are any, the rest is not measured */
    float low, high;
    double mean, rms, peak, kurtosis; /* the last three about the mean */
    bool coarse;                      /* it spans only a few steps of the converter */
    double stuck_share;               /* the longest run of one value, if it is a long one */
    double clipped_share;
};

void sensor_measure(struct statistics *statistics, const float *samples, size_t count,
                    const struct monitor_stream *stream);

/*
 * Makes `condition` a sensor fault and returns true if a check fails. `bias_volts` is a range, or
 * two equal numbers. At `standstill` a flat signal is no fault.
 */
bool sensor_faulty(const struct statistics *statistics, const struct monitor_second *second,
                   const struct monitor_stream *stream, const double bias_volts[2], bool standstill,
                   struct condition *condition);
