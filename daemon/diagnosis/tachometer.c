#include "diagnosis/tachometer.h"

#include <float.h>
#include <math.h>

/* No shaft changes speed by more than this from one pulse to the next; noise does. */
constexpr double REGULAR_RATIO = 1.25;
constexpr double LEAST_REGULAR_SHARE = 0.8;
/* After this many missed pulses the shaft has stopped. */
constexpr double MISSED_PULSES = 3;
/* A level that stands for less than this is the output's offset. */
constexpr double LEAST_LEVEL_RPM = 5;
constexpr double MOST_RPM = 120000;

void tachometer_init(struct tachometer *tachometer, const struct monitor_settings *settings)
{
    *tachometer = (struct tachometer){
        .pulses_per_turn = settings->pulses_per_turn > 0 ? settings->pulses_per_turn : 1,
        .fixed_threshold = settings->pulse_threshold,
        .rpm_per_unit = settings->rpm_per_unit,
    };
}

void tachometer_restart(struct tachometer *tachometer)
{
    tachometer->armed = tachometer->counting = false;
    tachometer->since_pulse = 0;
}

struct pulses {
    size_t count, regular;
    double regular_span;
};

static void count_pulse(struct tachometer *tachometer, struct pulses *pulses, double late)
{
    double interval = tachometer->since_pulse - late, last = tachometer->interval;
    if (tachometer->counting) {
        pulses->count += last > 0;
        if (interval < REGULAR_RATIO * last && last < REGULAR_RATIO * interval) {
            pulses->regular++;
            pulses->regular_span += interval;
        }
        tachometer->interval = interval;
    }
    tachometer->counting = true;
    tachometer->armed = false;
    tachometer->since_pulse = late;
}

static struct pulses find_pulses(struct tachometer *tachometer, const float *samples, size_t count,
                                 float low, float high)
{
    float rise =
        tachometer->fixed_threshold != 0 ? (float)tachometer->fixed_threshold : (low + high) / 2;
    float fall = rise - fmaxf(rise - low, 0) / 2;
    struct pulses pulses = {};
    for (size_t i = 0; i < count; i++) {
        tachometer->since_pulse++;
        if (tachometer->armed && samples[i] >= rise) {
            double late = (samples[i] - rise) / (samples[i] - tachometer->previous);
            count_pulse(tachometer, &pulses, late >= 0 && late < 1 ? late : 0);
        } else if (samples[i] < fall) {
            tachometer->armed = true;
        }
        tachometer->previous = samples[i];
    }
    return pulses;
}

/* The samples from one pulse to the next: infinite at rest, NaN if the pulses are erratic. */
static double pulse_interval(struct tachometer *tachometer, const float *samples, size_t count,
                             float low, float high)
{
    /* Between pulses, and at rest, the swing is only noise: keep to the last pulses' levels. */
    bool faint = high - low < (tachometer->high - tachometer->low) / 2;
    if (faint) {
        low = tachometer->low;
        high = tachometer->high;
    }
    struct pulses pulses = find_pulses(tachometer, samples, count, low, high);
    bool known = tachometer->high > tachometer->low;
    if (pulses.regular > 0 &&
        (double)pulses.regular >= LEAST_REGULAR_SHARE * (double)pulses.count) {
        tachometer->low = low;
        tachometer->high = high;
        return pulses.regular_span / (double)pulses.regular;
    }
    if (pulses.count > 0)
        return known ? NAN : INFINITY;
    if (!known || tachometer->since_pulse > MISSED_PULSES * tachometer->interval)
        return INFINITY;
    return fmax(tachometer->interval, tachometer->since_pulse);
}

double tachometer_rpm(struct tachometer *tachometer, const float *samples, size_t count,
                      double rate_hz)
{
    float low = FLT_MAX, high = -FLT_MAX;
    double sum = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : sum)
    for (size_t i = 0; i < count; i++) {
        low = samples[i] < low ? samples[i] : low;
        high = samples[i] > high ? samples[i] : high;
        sum += samples[i];
    }
    if (!isfinite(sum)) {
        tachometer_restart(tachometer);
        return NAN;
    }
    double rpm = fabs(sum) / (double)count * tachometer->rpm_per_unit;
    if (tachometer->rpm_per_unit <= 0)
        rpm = 60 * rate_hz / tachometer->pulses_per_turn /
              pulse_interval(tachometer, samples, count, low, high);
    else if (rpm < LEAST_LEVEL_RPM)
        rpm = 0;
    return rpm <= MOST_RPM ? rpm : NAN;
}
