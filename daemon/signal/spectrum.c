#include "signal/spectrum.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void spectrum_measure(struct spectrum *spectrum, struct fft *fft, const float *samples,
                      size_t count, double rate_hz, size_t size)
{
    size = fft_size(size > count ? size : count);
    spectrum->bins = size / 2 + 1;
    spectrum->bin_hz = rate_hz / (double)size;
    spectrum->line_bins = 1.5 * (double)size / (double)count;
    float *real = buffer_reserve(&spectrum->real, size, sizeof *real);
    float complex *bins = buffer_reserve(&spectrum->transformed, spectrum->bins, sizeof *bins);

    /* The mean under the window is the one that leaves nothing to leak into the lowest bins. */
    const float *window = fft_hann(fft, count);
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += (double)(samples[i] - samples[0]) * window[i];
    float mean = samples[0] + (float)(2 * sum / (double)count), scale = 4 / (float)count;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        real[i] = (samples[i] - mean) * window[i] * scale;
    memset(real + count, 0, (size - count) * sizeof *real);

    fft_real(fft, real, size, bins);
    for (size_t k = 0; k < spectrum->bins; k++)
        real[k] = fft_power(bins[k]);
    spectrum->power = real;
}

void spectrum_release(struct spectrum *spectrum)
{
    free(spectrum->real.items);
    free(spectrum->transformed.items);
    *spectrum = (struct spectrum){};
}

size_t spectrum_bin(const struct spectrum *spectrum, double hz)
{
    return (size_t)fmin(ceil(fmax(hz, 0) / spectrum->bin_hz), (double)spectrum->bins);
}

double spectrum_rms(const struct spectrum *spectrum, double low_hz, double high_hz)
{
    size_t first = spectrum_bin(spectrum, low_hz), end = spectrum_bin(spectrum, high_hz);
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t k = first; k < end; k++)
        sum += spectrum->power[k];
    return sqrt(sum / (2 * spectrum->line_bins));
}

double spectrum_integral_rms(const struct spectrum *spectrum, double low_hz, double high_hz)
{
    size_t end = spectrum_bin(spectrum, high_hz);
    double sum = 0;
    for (size_t k = spectrum_bin(spectrum, fmax(low_hz, spectrum->bin_hz)); k < end; k++)
        sum += spectrum->power[k] / ((double)k * (double)k);
    return sqrt(sum / (2 * spectrum->line_bins)) / (2 * M_PI * spectrum->bin_hz);
}

/* A float's bits are its logarithm, scaled and shifted, to within 6%: ample for a noise floor. */
float spectrum_geometric_mean(const float *values, size_t count)
{
    uint64_t sum = 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(&bits, values + i, sizeof bits);
        sum += bits;
    }
    bits = count ? (uint32_t)(sum / count) : 0;
    float mean = 0;
    memcpy(&mean, &bits, sizeof mean);
    return fmaxf(mean, FLT_MIN);
}

void spectrum_floor(const float *power, size_t bins, size_t block, float *floor)
{
    size_t blocks = bins > block ? bins / block : 1, done = 0;
    float last = 0;
    for (size_t b = 0; b < blocks; b++) {
        size_t first = b * bins / blocks, end = (b + 1) * bins / blocks, middle = (first + end) / 2;
        float level = spectrum_geometric_mean(power + first, end - first);
        float start = b ? last : level, slope = (level - start) / (float)(middle - done + 1);
        int span = (int)(middle - done);
#pragma omp simd
        for (int i = 0; i < span; i++)
            floor[done + i] = start + slope * (float)i;
        done = middle;
        last = level;
    }
    while (done < bins)
        floor[done++] = last;
}

double spectrum_centre(const float *power, size_t peak)
{
    /* A Hann line is close to a Gaussian, which is a parabola in logarithms. */
    double left = logf(power[peak - 1] + FLT_MIN), top = logf(power[peak] + FLT_MIN),
           right = logf(power[peak + 1] + FLT_MIN), bend = 2 * top - left - right;
    return (double)peak + (bend > 0 ? fmax(-0.5, fmin(0.5, (right - left) / (2 * bend))) : 0);
}
