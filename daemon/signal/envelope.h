/*
 * Demodulation. A stretch of samples is whitened and its tones are cut down, so that neither a loud
 * part of the spectrum nor shaft, gear and mains harmonics mask the impacts. Any band of it then
 * gives an envelope. One thread.
 */
#pragma once

#include "signal/spectrum.h"

/* Starts zeroed, may be loaded again and again, and is released once. */
struct envelope {
    size_t size;
    double bin_hz;
    struct buffer real, bins, band, analytic;
};

/* The samples are finite. The first and last `taper` of them are faded, at most half each. */
void envelope_load(struct envelope *envelope, struct fft *fft, const float *samples, size_t count,
                   double rate_hz, size_t taper);
void envelope_release(struct envelope *envelope);

/*
 * The squared envelope of a band, in arbitrary units and free of aliases up to `reach_hz`. It
 * starts at the first sample, runs at `*rate_hz` to the last or beyond, and lasts until the next
 * call.
 */
const float *envelope_band(struct envelope *envelope, struct fft *fft, double low_hz,
                           double high_hz, double reach_hz, double *rate_hz);

/* The spectrum of a band's envelope, for drawing, in shares of the mean envelope. */
void envelope_spectrum(struct spectrum *spectrum, struct fft *fft, const float *samples,
                       size_t count, double rate_hz, double low_hz, double high_hz);
