/*
 * A point's healthy history, in bands of speed. Each band is learned and then frozen, so that it
 * cannot absorb a slow fault. Levels are natural logarithms throughout. One thread at a time.
 */
#pragma once

#include "diagnosis/defects.h"
#include "diagnosis/levels.h"

/* Enough for a range of ten to one, however the bands come to lie. */
enum { BASELINE_BANDS = 48 };

struct tally {
    double count, mean, squares, most;
};

struct speed_band {
    double centre_rpm; /* zero if the speed is not known */
    double seconds;
    bool frozen;
    struct tally speed, tone;
    struct tally levels[LEVEL_COUNT];
    struct tally impacts[MODULATION_BANDS];
    struct tally lines[FAULT_COUNT][MODULATION_BANDS];
};

struct baseline {
    double period_s; /* zero: it learns nothing */
    double rate_hz;  /* with `in_g`, what it was learned on */
    bool in_g;
    double unsaved_s;
    size_t count;
    struct speed_band bands[BASELINE_BANDS];
};

/* One running second, as the baseline sees it. */
struct observation {
    double seconds;
    double rpm;     /* as stated, or NaN */
    double tone_hz; /* the lowest, or NaN */
    double levels[LEVEL_COUNT];
    const struct defects *defects; /* nullptr until they are measured */
    bool seeks_lines;
};

/* How a second compares with its band. Each measure is 0 at the mean and 1 at its limit. */
struct change {
    enum level level;   /* the one nearest its limit, or furthest past it */
    double ratio;       /* of that level to its mean */
    double excess;      /* against the limit for a change alone */
    double slight;      /* against the lower limit, which needs a defect line beside it */
    bool grave;         /* far past the limit */
    bool low;           /* much quieter than was learned */
    double speed_ratio; /* how much faster than learned the machine sounds; 1 if it does not */
    enum fault grown;   /* a defect whose line has grown, or FAULT_NONE */
    struct finding line;
    struct finding impacts; /* at any rate, if they have grown; otherwise zero */
};

/* The band that covers a speed, or nullptr. */
const struct speed_band *baseline_band(const struct baseline *baseline, double rpm);

/* The band that has run longest, or nullptr. */
const struct speed_band *baseline_main_band(const struct baseline *baseline);

double baseline_progress(const struct baseline *baseline, const struct speed_band *band);

/* Whether any band is frozen. */
bool baseline_in_force(const struct baseline *baseline);

/* The mean RMS of the quietest band that has been heard for some seconds, or NaN. */
double baseline_quietest_rms(const struct baseline *baseline);

/* Takes a second that looks healthy. Gives nullptr, or a phrase that says why it was not learned.
 */
const char *baseline_learn(struct baseline *baseline, const struct observation *observation);

/* `leniency`, from 0 to 1, lowers the bar for a line that was already found. */
struct change baseline_compare(const struct speed_band *band, const struct observation *observation,
                               double leniency);

json_t *baseline_to_json(const struct baseline *baseline);

/* Keeps `period_s`. A failure changes nothing. */
bool baseline_from_json(struct baseline *baseline, const json_t *saved, struct bd_error *error);
