#include "diagnosis/shaft.h"

#include <math.h>

/* The candidates span 8% either way: more than an induction motor slips from its nameplate. */
constexpr double STEP = 0.001;
enum { MIDDLE = SHAFT_CANDIDATES / 2, HARMONICS = 8, AVERAGED_SECONDS = 4 };

/* Noise passes this many times its floor in one bin of 800. */
constexpr float LEAST_PROMINENCE = 12;
/* No single tone decides, however loud: each counts for at most this, in natural logarithms. */
constexpr double MOST_EVIDENCE = 3;
constexpr double ENOUGH_EVIDENCE = 4.5;
/* The candidates must differ by a bin at the last harmonic. */
constexpr double LEAST_BINS = 4;

/* Noise passes this in one bin of ten million. */
constexpr float CERTAIN_PROMINENCE = 30;
/* Below this a sensor's drift and settling look like tones. */
constexpr double LOWEST_TONE_HZ = 4;
/* The mains keep to a tenth of a percent, and a peak is placed about as well. */
constexpr double HUM_TOLERANCE = 0.002;

/* Where the tone at bin `k` lies, in bins; NaN if there is none, or it is mains hum. */
static double tone_at(const struct spectrum *spectrum, const float *floor, size_t k, float least)
{
    const float *power = spectrum->power;
    if (power[k] <= least * floor[k] || power[k] <= power[k - 1] || power[k] < power[k + 1])
        return NAN;
    double centre = spectrum_centre(power, k), hz = centre * spectrum->bin_hz;
    double from_hum = fmin(fabs(remainder(hz, 50)), fabs(remainder(hz, 60)));
    return from_hum < fmax(HUM_TOLERANCE * hz, 0.15 * spectrum->bin_hz) ? NAN : centre;
}

double shaft_lowest_tone_hz(const struct spectrum *spectrum, const float *floor)
{
    for (size_t k = spectrum_bin(spectrum, LOWEST_TONE_HZ); k + 1 < spectrum->bins; k++) {
        double centre = tone_at(spectrum, floor, k, CERTAIN_PROMINENCE);
        if (!isnan(centre))
            return centre * spectrum->bin_hz;
    }
    return NAN;
}

/* Credits the candidates that have a harmonic on the tone at `centre` bins. */
static void credit(float *evidence, double centre, double strength, double stated_bins)
{
    for (int harmonic = 1; harmonic <= HARMONICS; harmonic++) {
        double position = MIDDLE + (centre / (harmonic * stated_bins) - 1) / STEP;
        /* A peak is placed to a third of a bin, and the speed wanders by a step or two. */
        double reach = 2 + 0.33 / (harmonic * stated_bins * STEP);
        /* Imbalance and misalignment are on every machine; higher tones may be a defect's. */
        double weight = harmonic <= 2 ? 1.5 * strength : strength;
        int last = (int)fmin(position + reach, SHAFT_CANDIDATES - 1);
        for (int c = (int)fmax(ceil(position - reach), 0); c <= last; c++) {
            double off = (c - position) / reach;
            evidence[c] += (float)(weight * fmax(0, 1 - off * off));
        }
    }
}

double shaft_refine(struct shaft *shaft, const struct spectrum *spectrum, const float *floor,
                    double stated_hz)
{
    double stated_bins = stated_hz / spectrum->bin_hz;
    if (stated_bins < LEAST_BINS * spectrum->line_bins / 1.5)
        return NAN;

    float evidence[SHAFT_CANDIDATES] = {};
    size_t end = spectrum_bin(spectrum, (HARMONICS + 1) * stated_hz);
    for (size_t k = 1; k + 1 < end; k++) {
        double centre = tone_at(spectrum, floor, k, LEAST_PROMINENCE);
        if (isnan(centre))
            continue;
        double strength = 1 + logf(spectrum->power[k] / floor[k] / LEAST_PROMINENCE);
        credit(evidence, centre, fmin(strength, MOST_EVIDENCE), stated_bins);
    }

    shaft->seconds += shaft->seconds < AVERAGED_SECONDS;
    int best = 0;
    for (int c = 0; c < SHAFT_CANDIDATES; c++) {
        shaft->evidence[c] += (evidence[c] - shaft->evidence[c]) / (float)shaft->seconds;
        if (shaft->evidence[c] > shaft->evidence[best])
            best = c;
    }
    return shaft->evidence[best] >= ENOUGH_EVIDENCE ? 1 + (best - MIDDLE) * STEP : NAN;
}
