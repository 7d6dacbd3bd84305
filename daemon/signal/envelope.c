#include "signal/envelope.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Narrow enough to follow a resonance, and wide enough that tones do not lift it. */
constexpr double FLOOR_WIDTH_HZ = 64;

/*
 * A tone is cut to this many times its floor: above any noise, and too little for a few tones to
 * beat. The many lines of evenly spaced impacts keep their phases, and still add up to impacts.
 */
constexpr float TALLEST_TONE = 20;

/* Whitening stops 80 dB below the mean power, where there is only leakage and rounding. */
constexpr double LEAST_FLOOR = 1e-8;

static void whiten(struct envelope *envelope)
{
    size_t count = envelope->size / 2 + 1;
    float complex *bins = envelope->bins.items;
    float *power = envelope->real.items, *floor = power + count;
    double sum = 0;
    for (size_t k = 0; k < count; k++)
        sum += power[k] = fft_power(bins[k]);
    spectrum_floor(power, count, (size_t)fmax(16, FLOOR_WIDTH_HZ / envelope->bin_hz), floor);
    float least = fmaxf((float)(LEAST_FLOOR * sum / (double)count), FLT_MIN);
    for (size_t k = 0; k < count; k++) {
        float level = floor[k] > least ? floor[k] : least, tone = power[k] * (1 / TALLEST_TONE);
        bins[k] *= 1 / sqrtf(tone > level ? tone : level);
    }
}

void envelope_load(struct envelope *envelope, struct fft *fft, const float *samples, size_t count,
                   double rate_hz, size_t taper)
{
    size_t size = envelope->size = fft_size(count);
    envelope->bin_hz = rate_hz / (double)size;
    float *real = buffer_reserve(&envelope->real, size + 2, sizeof *real);
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += samples[i];
    float mean = (float)(sum / (double)count);
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        real[i] = samples[i] - mean;
    memset(real + count, 0, (size - count) * sizeof *real);

    const float *fade = taper ? fft_hann(fft, 2 * taper) : nullptr;
    for (size_t i = 0; i < taper; i++) {
        real[i] *= fade[i];
        real[count - 1 - i] *= fade[i];
    }
    fft_real(fft, real, size, buffer_reserve(&envelope->bins, size / 2 + 1, sizeof(float complex)));
    whiten(envelope);
}

void envelope_release(struct envelope *envelope)
{
    free(envelope->real.items);
    free(envelope->bins.items);
    free(envelope->band.items);
    free(envelope->analytic.items);
    *envelope = (struct envelope){};
}

const float *envelope_band(struct envelope *envelope, struct fft *fft, double low_hz,
                           double high_hz, double reach_hz, double *rate_hz)
{
    double nyquist = (double)envelope->size / 2;
    size_t first = (size_t)fmin(fmax(low_hz / envelope->bin_hz, 0), nyquist);
    size_t width = (size_t)fmin(fmax(high_hz / envelope->bin_hz, (double)first), nyquist) - first;
    size_t reach = (size_t)(reach_hz / envelope->bin_hz);
    size_t size = fft_size(reach + (width > reach ? width : reach));
    *rate_hz = envelope->bin_hz * (double)size;

    /* Moved down to 0 Hz, the band needs only a transform of its own width. */
    float complex *band = buffer_reserve(&envelope->band, size, sizeof *band);
    float complex *analytic = buffer_reserve(&envelope->analytic, size, sizeof *analytic);
    memcpy(band, (float complex *)envelope->bins.items + first, width * sizeof *band);
    memset(band + width, 0, (size - width) * sizeof *band);
    fft_inverse(fft, band, size, analytic);

    float *squared = buffer_reserve(&envelope->real, size, sizeof *squared);
    for (size_t i = 0; i < size; i++)
        squared[i] = fft_power(analytic[i]);
    return squared;
}

void envelope_spectrum(struct spectrum *spectrum, struct fft *fft, const float *samples,
                       size_t count, double rate_hz, double low_hz, double high_hz)
{
    struct envelope envelope = {};
    double envelope_hz = 0, sum = FLT_MIN;
    envelope_load(&envelope, fft, samples, count, rate_hz, count / 64);
    envelope_band(&envelope, fft, low_hz, high_hz, fmin(fabs(high_hz - low_hz), rate_hz / 2),
                  &envelope_hz);
    float *values = envelope.real.items;
    size_t length = (size_t)fmax(2, (double)count * envelope_hz / rate_hz);
    for (size_t i = 0; i < length; i++)
        sum += values[i] = sqrtf(values[i]);
    for (size_t i = 0; i < length; i++)
        values[i] = (float)(values[i] * (double)length / sum);
    spectrum_measure(spectrum, fft, values, length, envelope_hz, 0);
    envelope_release(&envelope);
}
