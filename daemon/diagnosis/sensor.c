#include "diagnosis/sensor.h"

#include <float.h>
#include <math.h>

/* Above any converter's counts, and low enough that a spectrum's power fits a float. */
constexpr float ABSURD = 1e11F;
/* So few steps carry no waveform: it is a converter's idle noise. */
constexpr float COARSE_STEPS = 8;
/* No live signal holds one value for this share of a second. */
constexpr double STUCK_SHARE = 0.1;
/* Less than this changes no level that matters. */
constexpr double CLIPPED_SHARE = 0.001;
constexpr double LOST_SHARE = 0.01;
/* The share of the range, just inside an extreme, with which a pile-up on it is compared. */
constexpr float SHOULDER = 0.02F;

static void measure_range(struct statistics *statistics, const float *samples, size_t count)
{
    float low = FLT_MAX, high = -FLT_MAX;
    double sum = 0;
    int invalid = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : sum, invalid)
    for (size_t i = 0; i < count; i++) {
        invalid += !(fabsf(samples[i]) < ABSURD);
        low = samples[i] < low ? samples[i] : low;
        high = samples[i] > high ? samples[i] : high;
        sum += samples[i];
    }
    *statistics = (struct statistics){
        .invalid = (size_t)invalid, .low = low, .high = high, .mean = sum / (double)count};
}

static void measure_moments(struct statistics *statistics, const float *samples, size_t count)
{
    double mean = statistics->mean, second = 0, fourth = 0;
#pragma omp simd reduction(+ : second, fourth)
    for (size_t i = 0; i < count; i++) {
        double square = (samples[i] - mean) * (samples[i] - mean);
        second += square;
        fourth += square * square;
    }
    statistics->rms = sqrt(second / (double)count);
    statistics->peak = fmax(statistics->high - mean, mean - statistics->low);
    statistics->kurtosis = (double)count * fourth / (second * second);
}

static size_t longest_run(const float *samples, size_t count)
{
    size_t longest = 1;
    for (size_t i = 1, run = 1; i < count; i++) {
        run = samples[i] == samples[i - 1] ? run + 1 : 1;
        longest = run > longest ? run : longest;
    }
    return longest;
}

static void measure_steps(struct statistics *statistics, const float *samples, size_t count,
                          double rate_hz)
{
    float range = statistics->high - statistics->low;
    int repeats = 0, small = 0;
#pragma omp simd reduction(+ : repeats, small)
    for (size_t i = 1; i < count; i++) {
        float step = fabsf(samples[i] - samples[i - 1]);
        repeats += step == 0;
        small += step * COARSE_STEPS <= range;
    }
    statistics->coarse = small == repeats;
    if (repeats >= STUCK_SHARE * rate_hz && !statistics->coarse)
        statistics->stuck_share = (double)longest_run(samples, count) / rate_hz;
}

static size_t count_between(const float *samples, size_t count, float low, float high)
{
    int inside = 0;
#pragma omp simd reduction(+ : inside)
    for (size_t i = 0; i < count; i++)
        inside += (samples[i] >= low) & (samples[i] <= high);
    return (size_t)inside;
}

/*
 * An amplifier or an earlier recorder clips short of the rails. That piles samples on one extreme
 * value, more than lie just inside it. A tone locked to the sample clock repeats its extreme too,
 * but has few other values near it, and never rests there.
 */
static size_t count_piled(const float *samples, size_t count, float extreme, float inward)
{
    size_t piled = count_between(samples, count, extreme, extreme), near = 0, resting = 0;
    if (piled < 3 || (double)piled < CLIPPED_SHARE / 2 * (double)count)
        return 0;
    uint64_t values_near = 0;
    for (size_t i = 2; i < count; i++) {
        float depth = (samples[i] - extreme) / inward;
        if (depth > 0 && depth < 1) {
            near++;
            values_near |= UINT64_C(1) << (int)(depth * 63);
        }
        resting += samples[i] == extreme && samples[i - 1] == extreme && samples[i - 2] == extreme;
    }
    bool varied = __builtin_popcountll(values_near) >= 4, rests = resting > count / 25;
    return piled > near && (varied || rests) ? piled : 0;
}

static size_t count_clipped(const struct statistics *statistics, const float *samples, size_t count,
                            const struct monitor_stream *stream)
{
    size_t at_rails = 0;
    if (stream->rail_low < stream->rail_high &&
        (statistics->low <= stream->rail_low || statistics->high >= stream->rail_high))
        at_rails = count_between(samples, count, -FLT_MAX, stream->rail_low) +
                   count_between(samples, count, stream->rail_high, FLT_MAX);
    if (at_rails || statistics->coarse)
        return at_rails;
    float shoulder = SHOULDER * (statistics->high - statistics->low);
    return count_piled(samples, count, statistics->low, shoulder) +
           count_piled(samples, count, statistics->high, -shoulder);
}

void sensor_measure(struct statistics *statistics, const float *samples, size_t count,
                    const struct monitor_stream *stream)
{
    measure_range(statistics, samples, count);
    if (statistics->invalid)
        return;
    measure_moments(statistics, samples, count);
    measure_steps(statistics, samples, count, stream->rate_hz);
    statistics->clipped_share =
        (double)count_clipped(statistics, samples, count, stream) / (double)count;
}

bool sensor_faulty(const struct statistics *statistics, const struct monitor_second *second,
                   const struct monitor_stream *stream, const double bias_volts[2], bool standstill,
                   struct condition *condition)
{
    static const char CHECK_SENSOR[] = "Check the sensor, its cable and its power.";
    double bias = statistics->mean / stream->g_per_volt;
    bool has_bias = stream->g_per_volt != 0 && bias_volts[0] < bias_volts[1];
    bool flat = statistics->low == statistics->high;

    if (statistics->invalid)
        condition_set(condition, STATE_SENSOR_FAULT, "Check the device and its scale.",
                      "%zu of %zu samples are not finite numbers in a sensor's range.",
                      statistics->invalid, second->count);
    else if (has_bias && (bias < bias_volts[0] || bias > bias_volts[1]))
        condition_set(condition, STATE_SENSOR_FAULT, CHECK_SENSOR,
                      "The sensor's bias is %.1f V, outside %g to %g V: %s.", bias, bias_volts[0],
                      bias_volts[1],
                      bias < bias_volts[0] ? "a short circuit or no supply" : "an open circuit");
    else if (flat && (!standstill || statistics->clipped_share > 0))
        condition_set(condition, STATE_SENSOR_FAULT, CHECK_SENSOR,
                      "The signal is flat: every sample is %g.", statistics->mean);
    else if (statistics->stuck_share >= STUCK_SHARE && !standstill)
        condition_set(condition, STATE_SENSOR_FAULT, CHECK_SENSOR, "The signal is flat for %.2f s.",
                      statistics->stuck_share);
    else if (statistics->clipped_share >= CLIPPED_SHARE)
        condition_set(condition, STATE_SENSOR_FAULT,
                      "Widen the input range, and look at the machine: it may be shaking hard.",
                      "The signal is clipped: %.1f%% of its samples are at the limit.",
                      100 * statistics->clipped_share);
    else if ((double)second->lost >= LOST_SHARE * stream->rate_hz)
        condition_set(condition, STATE_SENSOR_FAULT,
                      "Check the link to the device and the load on this computer.",
                      "%.0f samples (%.2f s) were lost.", (double)second->lost,
                      (double)second->lost / stream->rate_hz);
    return condition->state == STATE_SENSOR_FAULT;
}
