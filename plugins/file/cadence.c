#include "file/cadence.h"

#include "file/recording.h"

#include <float.h>
#include <math.h>

/* Read as milliseconds, times that give this rate in seconds would mean 500 kHz. */
constexpr double LEAST_UNSTATED_HZ = 500;
/* Defect lines are sought within a per cent or two, so a vaguer rate is of no use. */
constexpr double MOST_DOUBT = 0.01;
/* A rounded clock moves by up to twice its usual step. */
constexpr double MOST_STEPS = 2.5;
/* Times written to five significant digits grow coarser by this share of their value. */
constexpr double COARSENING = 1e-4;

bool cadence_is_time_name(struct span name)
{
    static const char *const names[] = {
        "t",    "time",  "times",  "timestamp", "datetime",     "elapsed",       "x_value", "date",
        "zeit", "temps", "tiempo", "tempo",     "elapsed time", "relative time", nullptr};
    struct span stem;
    const struct unit *unit = unit_in_name(name, &stem);
    return notation_among(stem, names) ||
           (unit && unit->quantity == QUANTITY_TIME && span_size(stem) == span_size(name) &&
            span_size(name) > 2);
}

bool cadence_is_rate_name(struct span name)
{
    /* A bare "rate" or "frequency" is as often the shaft's. */
    static const char *const names[] = {"fs",
                                        "sr",
                                        "srate",
                                        "fs_hz",
                                        "rate_hz",
                                        "sample rate",
                                        "sample rate hz",
                                        "sampling rate",
                                        "sampling rate hz",
                                        "sample frequency",
                                        "sampling frequency",
                                        "sampling freq",
                                        "samples per second",
                                        "input rate",
                                        "scan rate",
                                        "abtastrate",
                                        "abtastfrequenz",
                                        nullptr};
    return notation_among(name, names);
}

bool cadence_is_interval_name(struct span name)
{
    static const char *const names[] = {"dt",
                                        "delta t",
                                        "delta x",
                                        "tinterval",
                                        "x increment",
                                        "sample interval",
                                        "sampling interval",
                                        "sample period",
                                        "sampling period",
                                        nullptr};
    return notation_among(name, names);
}

bool cadence_is_frequency_name(struct span name)
{
    static const char *const names[] = {"freq",    "frequency",    "frequenz", "hz",   "cpm",
                                        "freq hz", "frequency hz", "orders",   nullptr};
    struct span stem;
    unit_in_name(name, &stem);
    return notation_among(stem, names);
}

bool cadence_counts_up(const double *values, size_t count)
{
    size_t rises = 0, falls = 0;
    for (size_t i = 1; i < count; i++) {
        rises += values[i] > values[i - 1];
        falls += values[i] < values[i - 1];
    }
    return rises >= 3 && falls <= rises / 100; /* a counter may wrap */
}

/* Rates are short decimals, or a power of two times a power of ten, such as 20480. */
static double roundest(double rate_hz, double doubt_hz)
{
    double magnitude = floor(log10(rate_hz));
    for (int digits = 1; digits < 12; digits++) {
        double place = magnitude + 1 - digits;
        double power = pow(10, fabs(place));
        double decimal =
            place < 0 ? round(rate_hz * power) / power : round(rate_hz / power) * power;
        if (fabs(decimal - rate_hz) <= doubt_hz)
            return decimal;
        for (int tens = 1000; digits == 1 && tens; tens /= 10) {
            double binary = tens * exp2(round(log2(rate_hz / tens)));
            if (fabs(binary - rate_hz) <= doubt_hz)
                return binary;
        }
    }
    return rate_hz;
}

static bool is_plausible(double rate_hz, bool unit_known)
{
    return rate_hz > (unit_known ? 0 : LEAST_UNSTATED_HZ * (1 - MOST_DOUBT)) &&
           rate_hz < RECORDING_MOST_RATE_HZ;
}

double cadence_of_interval(double interval, const struct unit *unit, double doubt)
{
    bool unit_known = unit && unit->quantity == QUANTITY_TIME;
    double rate_hz = 1 / (unit_known ? interval * unit->size : interval);
    return is_plausible(rate_hz, unit_known) && doubt <= MOST_DOUBT
               ? roundest(rate_hz, rate_hz * doubt)
               : 0;
}

/* The clock's precision shows in how far its times stray from a straight line. */
static double precision_s(const double *times_s, size_t count, double period_s)
{
    double least = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        double stray = times_s[i] - times_s[0] - (double)i * period_s;
        least = stray < least ? stray : least;
        most = stray > most ? stray : most;
    }
    return most - least + 4 * DBL_EPSILON * fabs(times_s[count - 1]);
}

bool cadence_fit(const double *times_s, size_t count, bool unit_known, struct cadence *cadence,
                 struct bd_error *error)
{
    size_t moves = 0;
    double moved_s = 0;
    for (size_t i = 1; i < count; i++) {
        if (times_s[i] > times_s[i - 1]) {
            moves++;
            moved_s += times_s[i] - times_s[i - 1];
        }
    }
    if (moves < 2)
        return bd_fail(error, "its time column hardly moves; " GIVE_RATE);
    *cadence = (struct cadence){.first_s = times_s[0], .step_s = moved_s / (double)moves};
    for (size_t i = 1; i < count && !cadence->jumps; i++)
        cadence->jumps = !cadence_check(cadence, times_s[i - 1], times_s[i], error);
    if (cadence->jumps)
        return false;

    double span_s = times_s[count - 1] - times_s[0];
    double period_s = span_s / (double)(count - 1);
    double rate_hz = 1 / period_s;
    if (!is_plausible(rate_hz, unit_known))
        return bd_fail(error, "a column counts up in steps of %g, of no known unit; " GIVE_RATE,
                       period_s);
    double doubt = precision_s(times_s, count, period_s) / span_s;
    if (!(doubt <= MOST_DOUBT))
        return bd_fail(error, "its time column is too coarse or uneven (about %.0f Hz); " GIVE_RATE,
                       rate_hz);
    cadence->rate_hz = roundest(rate_hz, rate_hz * doubt);
    return true;
}

bool cadence_check(const struct cadence *cadence, double before_s, double now_s,
                   struct bd_error *error)
{
    double step_s = now_s - before_s;
    double slack_s = COARSENING * fabs(before_s - cadence->first_s);
    if (step_s >= -slack_s && step_s <= MOST_STEPS * cadence->step_s + slack_s)
        return true;
    if (isnan(step_s))
        return bd_fail(error, "a row has no time; to read it as evenly sampled, " GIVE_RATE);
    return bd_fail(error,
                   "its time jumps by %g s, %g s after the start; split the file there or, to read "
                   "it as evenly sampled, " GIVE_RATE,
                   step_s, before_s - cadence->first_s);
}

bool cadence_agree(double *rate_hz, double stated_hz, struct bd_error *error)
{
    if (*rate_hz == 0)
        *rate_hz = stated_hz;
    if (fabs(*rate_hz - stated_hz) <= MOST_DOUBT * stated_hz)
        return true;
    return bd_fail(error, "it states both %.10g Hz and %.10g Hz; " GIVE_RATE, *rate_hz, stated_hz);
}
