#include "diagnosis/baseline.h"

#include <math.h>

/* A band covers this much either side of the speed at which it was first learned. */
constexpr double BAND_REACH = 0.05;
/* Imbalance grows with the square of the speed; this leaves room for a resonance's flank. */
constexpr double SPEED_EXPONENT = 2.5;
/* A slower machine is quieter, unless it meets a resonance: this much is put down to one. */
constexpr double RESONANCE_RATIO = 2;
/* A band needs this share of the period, or a minute if that is more, before it freezes. */
constexpr double LEAST_SHARE = 1.0 / 24;
constexpr double LEAST_S = 60;
constexpr double HEARD_S = 5;

/* A limit lies so many deviations above the mean, but within two ratios. */
struct margin {
    double deviations;
    double least_over_mean;
    double most_over_highest; /* where several loads widen the deviation beyond all sense */
};

static const struct margin LEVEL_MARGIN = {6, 1.25, 1.4};
/* These rest on a few lines or a few peaks, and move with the load and the temperature. */
static const struct margin FICKLE_MARGIN = {6, 1.6, 1.6};
static const struct margin SLIGHT_MARGIN = {4, 1.08, 1.08};
/* From warning to danger is the step between two ISO zones, twice. */
constexpr double GRAVE_RATIO = 2.5;
constexpr double LOW_RATIO = 2;
/* What is this much louder than all that was learned shows that to have been a standstill. */
constexpr double START_UP_RATIO = 8;

/* A line has grown when it is this far above its healthy scores, and is not faint. */
constexpr double LINE_DEVIATIONS = 3;
constexpr double LINE_RATIO = 1.5;
constexpr double LEAST_LINE_SCORE = 0.35;

/* A steady lowest tone is the shaft's. Near twice the speed it could be the second harmonic. */
constexpr double STEADY_TONE = 0.03;
constexpr double MOST_SPEED_RATIO = 1.9;

static void tally_add(struct tally *tally, double value)
{
    if (isnan(value))
        return;
    double before = value - tally->mean;
    tally->most = tally->count++ > 0 ? fmax(tally->most, value) : value;
    tally->mean += before / tally->count;
    tally->squares += before * (value - tally->mean);
}

/* Widened while there are few seconds, which overlap and so understate it. */
static double deviation(const struct tally *tally)
{
    return tally->count > 0 ? sqrt(tally->squares / tally->count * (1 + 20 / tally->count)) : 0;
}

static double headroom(const struct tally *tally, const struct margin *margin)
{
    double most = tally->most - tally->mean + log(margin->most_over_highest);
    return fmax(log(margin->least_over_mean), fmin(margin->deviations * deviation(tally), most));
}

/* Zero where neither speed is known, and infinite where only one is. */
static double speed_distance(const struct speed_band *band, double rpm)
{
    if (isnan(rpm) || band->centre_rpm <= 0)
        return isnan(rpm) && band->centre_rpm <= 0 ? 0 : INFINITY;
    return fabs(log(rpm / band->centre_rpm));
}

static const struct speed_band *nearest(const struct baseline *baseline, double rpm, bool frozen,
                                        double reach)
{
    const struct speed_band *best = nullptr;
    for (const struct speed_band *band = baseline->bands; band < baseline->bands + baseline->count;
         band++)
        if ((band->frozen || !frozen) && speed_distance(band, rpm) < reach) {
            reach = speed_distance(band, rpm);
            best = band;
        }
    return best;
}

const struct speed_band *baseline_band(const struct baseline *baseline, double rpm)
{
    const struct speed_band *band = nearest(baseline, rpm, true, BAND_REACH);
    if (!band)
        band = nearest(baseline, rpm, false, BAND_REACH);
    /* Learned at one speed only, and now nobody says what the speed is: or the other way round. */
    if (!band && baseline->count == 1 && baseline->bands->frozen &&
        isinf(speed_distance(baseline->bands, rpm)))
        band = baseline->bands;
    return band;
}

const struct speed_band *baseline_main_band(const struct baseline *baseline)
{
    const struct speed_band *longest = nullptr;
    for (size_t i = 0; i < baseline->count; i++)
        if (!longest || baseline->bands[i].seconds > longest->seconds)
            longest = baseline->bands + i;
    return longest;
}

double baseline_progress(const struct baseline *baseline, const struct speed_band *band)
{
    if (!band || band->frozen || baseline->period_s <= 0)
        return band && band->frozen;
    double total_s = 0, period_s = baseline->period_s;
    for (size_t i = 0; i < baseline->count; i++)
        total_s += baseline->bands[i].seconds;
    double least_s = fmax(LEAST_SHARE * period_s, fmin(LEAST_S, period_s));
    return fmin(1, fmin(total_s / period_s, band->seconds / least_s));
}

bool baseline_in_force(const struct baseline *baseline)
{
    for (size_t i = 0; i < baseline->count; i++)
        if (baseline->bands[i].frozen)
            return true;
    return false;
}

double baseline_quietest_rms(const struct baseline *baseline)
{
    double least = NAN;
    for (size_t i = 0; i < baseline->count; i++)
        if (baseline->bands[i].frozen || baseline->bands[i].seconds >= HEARD_S)
            least = fmin(least, baseline->bands[i].levels[LEVEL_RMS].mean);
    return exp(least);
}

/* With every band taken, one that was only passed through makes way. nullptr if all are frozen. */
static struct speed_band *new_band(struct baseline *baseline, double rpm)
{
    struct speed_band *band = nullptr;
    if (baseline->count < BASELINE_BANDS)
        band = baseline->bands + baseline->count++;
    else
        for (struct speed_band *old = baseline->bands; old < baseline->bands + BASELINE_BANDS;
             old++)
            if (!old->frozen && (!band || old->seconds < band->seconds))
                band = old;
    if (band)
        *band = (struct speed_band){.centre_rpm = isnan(rpm) ? 0 : rpm};
    return band;
}

static void add_observation(struct speed_band *band, const struct observation *observation)
{
    band->seconds += observation->seconds;
    tally_add(&band->speed, log(observation->rpm));
    tally_add(&band->tone, log(observation->tone_hz));
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        tally_add(band->levels + i, observation->levels[i]);
    const struct defects *defects = observation->defects;
    for (size_t b = 0; defects && b < MODULATION_BANDS; b++) {
        tally_add(band->impacts + b, defects->any_in_band[b].score);
        for (enum fault fault = FAULT_INNER; observation->seeks_lines && fault < FAULT_COUNT;
             fault++)
            tally_add(&band->lines[fault][b], defects->in_band[fault][b].score);
    }
}

/*
 * A speed first met months later must not learn a fault that has grown since. Where none is
 * nearest, as when the speed is not known, any frozen band may speak for the level.
 */
static bool too_high_for_frozen(const struct baseline *baseline,
                                const struct observation *observation)
{
    const struct speed_band *band = nearest(baseline, observation->rpm, true, INFINITY);
    if (band)
        return baseline_compare(band, observation, 0).excess >= 1;
    for (band = baseline->bands; band < baseline->bands + baseline->count; band++)
        if (band->frozen && baseline_compare(band, observation, 0).excess < 1)
            return false;
    return baseline_in_force(baseline);
}

const char *baseline_learn(struct baseline *baseline, const struct observation *observation)
{
    if (too_high_for_frozen(baseline, observation))
        return "the level is too high beside the baseline of the nearest speed";

    const struct speed_band *found = baseline_band(baseline, observation->rpm);
    struct speed_band *band =
        found ? baseline->bands + (found - baseline->bands) : new_band(baseline, observation->rpm);
    if (!band || band->frozen)
        return band ? nullptr : "it has no room for another speed";
    /* It may be standing, shaken by its neighbours. */
    double rms = observation->levels[LEVEL_RMS];
    if (band->seconds >= HEARD_S && rms < band->levels[LEVEL_RMS].mean - log(LOW_RATIO))
        return "the level is far below what has been learned";
    if (band->seconds > 0 && rms > band->levels[LEVEL_RMS].most + log(START_UP_RATIO))
        *band = (struct speed_band){.centre_rpm = band->centre_rpm};
    add_observation(band, observation);
    baseline->unsaved_s += observation->seconds;

    for (band = baseline->bands; band < baseline->bands + baseline->count; band++)
        if (!band->frozen && baseline_progress(baseline, band) >= 1 - 1e-9) {
            band->frozen = true;
            baseline->unsaved_s = INFINITY;
        }
    return nullptr;
}

/* Where nothing reports the speed, a shaft tone that has moved up explains a rise in level. */
static double heard_speed_ratio(const struct speed_band *band, double tone_hz)
{
    const struct tally *tone = &band->tone;
    double ratio = tone_hz / exp(tone->mean);
    bool steady = tone->count > band->seconds / 2 && deviation(tone) < STEADY_TONE;
    return steady && ratio > 1 && ratio < MOST_SPEED_RATIO ? ratio : 1;
}

/* From 1 up, the line has grown. */
static double growth(const struct tally *healthy, const struct finding *line)
{
    double limit = fmax(healthy->mean + LINE_DEVIATIONS * deviation(healthy),
                        fmax(LINE_RATIO * healthy->mean, LEAST_LINE_SCORE));
    return healthy->count > 0 && line->clear ? line->score / limit : 0;
}

static void find_grown_lines(struct change *change, const struct speed_band *band,
                             const struct defects *defects, double leniency)
{
    double most = 1 - leniency;
    for (size_t b = 0; b < MODULATION_BANDS; b++) {
        const struct finding *any = defects->any_in_band + b;
        if (growth(band->impacts + b, any) > 1 - leniency && any->score > change->impacts.score)
            change->impacts = *any;
        for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++) {
            double grown = growth(&band->lines[fault][b], &defects->in_band[fault][b]);
            if (grown > most) {
                most = grown;
                change->grown = fault;
                change->line = defects->in_band[fault][b];
            }
        }
    }
}

struct change baseline_compare(const struct speed_band *band, const struct observation *observation,
                               double leniency)
{
    struct change change = {.speed_ratio = heard_speed_ratio(band, observation->tone_hz),
                            .excess = -INFINITY};
    double stated = band->speed.count > 0 ? log(observation->rpm) - band->speed.mean : NAN;
    double allowance = SPEED_EXPONENT * fmax(fabs(stated), log(change.speed_ratio));
    if (stated < 0)
        allowance = fmin(allowance, log(RESONANCE_RATIO));
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        const struct tally *healthy = band->levels + level;
        bool fickle = level == LEVEL_VELOCITY || level == LEVEL_KURTOSIS;
        double rise = observation->levels[level] - healthy->mean;
        double unexplained = level == LEVEL_KURTOSIS ? rise : rise - allowance;
        double room = headroom(healthy, fickle ? &FICKLE_MARGIN : &LEVEL_MARGIN);
        if (unexplained / room > change.excess) {
            change.excess = unexplained / room;
            change.level = level;
            change.ratio = exp(rise);
        }
        if (!fickle)
            change.slight = fmax(change.slight, unexplained / headroom(healthy, &SLIGHT_MARGIN));
        if (level == LEVEL_RMS || level == LEVEL_VELOCITY)
            change.grave |= unexplained > room + log(GRAVE_RATIO);
        if (level == LEVEL_RMS)
            change.low = -rise > fmax(log(LOW_RATIO), room);
    }
    if (observation->defects)
        find_grown_lines(&change, band, observation->defects, leniency);
    return change;
}
