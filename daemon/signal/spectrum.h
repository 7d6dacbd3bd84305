/* The Hann-windowed spectrum of a stretch of samples, and what is read from one. One thread. */
#pragma once

#include "signal/fft.h"

/* Starts zeroed, may be measured again and again, and is released once. */
struct spectrum {
    float *power; /* a sine of peak amplitude A, centred on a bin, gives A squared there */
    size_t bins;
    double bin_hz;
    double line_bins; /* how many times its peak a line sums to: 1.5, or more with zero padding */
    struct buffer real, transformed;
};

/* Takes at least two finite samples, and pads them to at least `size`. The mean is removed. */
void spectrum_measure(struct spectrum *spectrum, struct fft *fft, const float *samples,
                      size_t count, double rate_hz, size_t size);
void spectrum_release(struct spectrum *spectrum);

/* The first bin at or above `hz`, or `bins`. */
size_t spectrum_bin(const struct spectrum *spectrum, double hz);

/* The RMS of what lies from `low_hz` up to `high_hz`, and of its integral over time. */
double spectrum_rms(const struct spectrum *spectrum, double low_hz, double high_hz);
double spectrum_integral_rms(const struct spectrum *spectrum, double low_hz, double high_hz);

/*
 * The level between the lines: the geometric mean of each `block` bins, joined by straight lines.
 * It is never zero. Noise that has not been averaged has a mean of 1.78 times this.
 */
void spectrum_floor(const float *power, size_t bins, size_t block, float *floor);

/* To within 6%. It is never zero. */
float spectrum_geometric_mean(const float *values, size_t count);

/* Where the line that peaks at bin `peak`, which has two neighbours, really lies, in bins. */
double spectrum_centre(const float *power, size_t peak);
