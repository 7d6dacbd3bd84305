/* The last few running seconds of a point, which steady each judgement. One thread at a time. */
#pragma once

#include "diagnosis/levels.h"

/* Starts zeroed. */
struct history {
    double levels[3][LEVEL_COUNT]; /* the newest first */
    unsigned count;
    unsigned impulsive; /* a bit for each second, the newest lowest */
    double typical_rms; /* of the last minutes of running; zero at first */
    double typical_s;
};

/* The next second does not follow the last. What is typical is kept. */
void history_restart(struct history *history);

/* Replaces each level with the median of three seconds, so that one knock changes nothing. */
void history_steady(struct history *history, double levels[LEVEL_COUNT]);

/* Of the second last given: whether its level jumped, and whether impulses are its habit. */
bool history_unsteady(const struct history *history);
bool history_impulsive(const struct history *history);

void history_note_running(struct history *history, double rms);

/* The level at which the machine usually runs, or NaN. */
double history_typical_rms(const struct history *history);
