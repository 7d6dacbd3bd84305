#include "diagnosis/history.h"

#include <math.h>
#include <string.h>

/* Noise has a kurtosis of 3, and healthy bearings seldom pass 4. */
constexpr double IMPULSIVE_KURTOSIS = 5;
/* A damaged ball strikes in bursts: three seconds in ten make a habit, where one is a knock. */
enum { REMEMBERED = 10, HABIT = 3 };
constexpr double JUMP_RATIO = 1.5;
constexpr double LEAST_TYPICAL_S = 3;
constexpr double TYPICAL_S = 600;

void history_restart(struct history *history)
{
    history->count = history->impulsive = 0;
}

void history_steady(struct history *history, double levels[LEVEL_COUNT])
{
    memmove(history->levels[1], history->levels[0], 2 * sizeof history->levels[0]);
    memcpy(history->levels[0], levels, sizeof history->levels[0]);
    history->count += history->count < REMEMBERED;
    bool impulsive = levels[LEVEL_KURTOSIS] > log(IMPULSIVE_KURTOSIS);
    history->impulsive = (history->impulsive << 1 | impulsive) & ((1U << REMEMBERED) - 1);

    for (size_t i = 0; i < LEVEL_COUNT && history->count > 1; i++) {
        double a = history->levels[0][i], b = history->levels[1][i];
        double c = history->count > 2 ? history->levels[2][i] : -INFINITY;
        levels[i] = fmax(fmin(a, b), fmin(fmax(a, b), c));
    }
}

bool history_unsteady(const struct history *history)
{
    return history->count > 1 &&
           fabs(history->levels[0][LEVEL_RMS] - history->levels[1][LEVEL_RMS]) > log(JUMP_RATIO);
}

bool history_impulsive(const struct history *history)
{
    return (history->impulsive & 1) || __builtin_popcount(history->impulsive) >= HABIT;
}

void history_note_running(struct history *history, double rms)
{
    history->typical_s = fmin(history->typical_s + 1, TYPICAL_S);
    if (history->typical_rms > 0)
        rms = history->typical_rms * pow(rms / history->typical_rms, 1 / history->typical_s);
    history->typical_rms = rms;
}

double history_typical_rms(const struct history *history)
{
    return history->typical_s >= LEAST_TYPICAL_S ? history->typical_rms : NAN;
}
