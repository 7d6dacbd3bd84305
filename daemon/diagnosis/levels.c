#include "diagnosis/levels.h"

#include <math.h>
#include <string.h>

constexpr double MM_S2_PER_G = 9806.65;

/* ISO 20816-3: the band of the velocity, and the bounds of zones A to D by group and mounting. */
constexpr double VELOCITY_LOW_HZ = 10;
constexpr double SLOW_LOW_HZ = 2;
constexpr double VELOCITY_HIGH_HZ = 1000;
constexpr double SLOW_RPM = 600;
static const double GROUP_1_MM_S[2][3] = {{2.3, 4.5, 7.1}, {3.5, 7.1, 11.0}};
static const double GROUP_2_MM_S[2][3] = {{1.4, 2.8, 4.5}, {2.3, 4.5, 7.1}};

/* The own noise of a good industrial accelerometer, and of the noisiest MEMS one. */
constexpr double SENSOR_NOISE_G = 0.003;
constexpr double MOST_SENSOR_NOISE_G = 0.02;
/* White noise grows by 1.4 an octave, and other noise of a sensor by less: this is a resonance. */
constexpr double RESONANCE_RATIO = 2.5;
/* Stands in for a level of zero, so that its logarithm is finite. */
constexpr double LEAST_LEVEL = 1e-30;

void limits_init(struct limits *limits, const struct monitor_settings *settings)
{
    *limits = (struct limits){};
    const double *zones = settings->iso_group == ISO_GROUP_1 ? GROUP_1_MM_S[settings->mounting]
                                                             : GROUP_2_MM_S[settings->mounting];
    if (settings->velocity_limits_mm_s.count)
        zones = settings->velocity_limits_mm_s.items;
    else
        limits->assumed = settings->iso_group == ISO_GROUP_UNSTATED;
    if (settings->iso_group != ISO_GROUP_NONE)
        memcpy(limits->zones_mm_s, zones, sizeof limits->zones_mm_s);
    if (settings->acceleration_limits_g.count) {
        limits->warning_g = settings->acceleration_limits_g.items[0];
        limits->danger_g = settings->acceleration_limits_g.items[1];
    }
}

char levels_zone(double velocity_mm_s, const double zones_mm_s[3])
{
    if (isnan(velocity_mm_s) || zones_mm_s[0] <= 0)
        return 0;
    char zone = 'A';
    for (size_t i = 0; i < 3; i++)
        zone += velocity_mm_s > zones_mm_s[i];
    return zone;
}

void levels_from_statistics(struct levels *levels, const struct statistics *statistics)
{
    levels->rms = statistics->rms;
    levels->peak = statistics->peak;
    levels->crest = statistics->peak / statistics->rms;
    levels->kurtosis = statistics->kurtosis;
}

void levels_from_spectrum(struct levels *levels, double logs[LEVEL_COUNT],
                          const struct spectrum *spectrum, const struct modulation *modulation,
                          const struct limits *limits, double rpm)
{
    double low_hz = rpm > 0 && rpm < SLOW_RPM ? SLOW_LOW_HZ : VELOCITY_LOW_HZ;
    /* A line is three bins wide, and one on the band's edge belongs to it: the shaft at 600 rpm. */
    double margin_hz = 1.5 * spectrum->bin_hz;
    double velocity =
        MM_S2_PER_G * spectrum_integral_rms(spectrum, fmax(low_hz - margin_hz, margin_hz),
                                            VELOCITY_HIGH_HZ + margin_hz);
    if (levels->in_g) {
        levels->velocity_mm_s = velocity;
        levels->zone = levels_zone(velocity, limits->zones_mm_s);
        memcpy(levels->zone_limits_mm_s, limits->zones_mm_s, sizeof limits->zones_mm_s);
    }

    double values[LEVEL_COUNT] = {levels->rms, velocity, levels->kurtosis};
    for (size_t band = 1; band < modulation->bands; band++)
        values[LEVEL_OCTAVES + band - 1] =
            spectrum_rms(spectrum, modulation->band_hz[band][0], modulation->band_hz[band][1]);
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        logs[i] = log(fmax(values[i], LEAST_LEVEL));
}

bool levels_silent(const struct levels *levels, const double logs[LEVEL_COUNT],
                   const struct statistics *statistics, bool has_tone)
{
    if (statistics->coarse || (levels->in_g && levels->rms < SENSOR_NOISE_G))
        return true;
    if (has_tone || (levels->in_g && levels->rms > MOST_SENSOR_NOISE_G))
        return false;
    for (size_t i = LEVEL_OCTAVES; i + 2 < LEVEL_COUNT && logs[i + 2] > log(LEAST_LEVEL); i++)
        if (logs[i] - logs[i + 2] > log(RESONANCE_RATIO))
            return false;
    return true;
}
