#include "runtime/timebase.h"

#include <math.h>

/* Crystals are within 200 ppm, and the oscillators inside MEMS sensors within about 1%. */
constexpr double MOST_DRIFT = 0.001;
constexpr double MOST_RATE_ERROR = 0.02;
/* Delays come and go, but a loss makes every later block late. This long tells them apart. */
constexpr double CHECK_S = 2;

struct timebase timebase_start(double rate_hz, double buffered_s)
{
    return (struct timebase){
        .rate_hz = rate_hz, .buffered_s = buffered_s, .least_late_s = INFINITY};
}

/* Returns the samples lost since the last check. */
static uint64_t check(struct timebase *timebase, double now_s)
{
    double late_s = timebase->least_late_s;
    double error = -(timebase->corrected_s + late_s) / (now_s - timebase->opened_s);
    /* One loss is a step. A wrong rate is the same slope, check after check. */
    bool steady = fabs(error) > MOST_RATE_ERROR && error * timebase->last_error > 0 &&
                  fabs(timebase->last_error) > MOST_RATE_ERROR;
    timebase->wrong_rate_hz = steady ? timebase->rate_hz * (1 + error) : 0;
    timebase->last_error = error;
    timebase->due_s += late_s;
    timebase->opened_s = now_s;
    timebase->least_late_s = INFINITY;
    timebase->corrected_s = 0;
    bool lost = late_s > MOST_RATE_ERROR * CHECK_S && !steady;
    return lost ? (uint64_t)llround(late_s * timebase->rate_hz) : 0;
}

struct timing timebase_block(struct timebase *timebase, uint64_t count, double now_s)
{
    if (!timebase->started) {
        timebase->started = true;
        timebase->due_s = timebase->arrived_s = timebase->opened_s = now_s;
        return (struct timing){.taken_s = now_s};
    }
    timebase->due_s += (double)count / timebase->rate_hz;
    /* No sample comes from the future, and a slow crystal may fall behind by its drift. */
    double shift_s = fmin(now_s - timebase->due_s, MOST_DRIFT * (now_s - timebase->arrived_s));
    timebase->due_s += shift_s;
    timebase->corrected_s += shift_s;
    timebase->arrived_s = now_s;

    double late_s = now_s - timebase->due_s;
    struct timing timing = {.overflowed =
                                timebase->buffered_s > 0 && late_s > timebase->buffered_s};
    timebase->least_late_s = fmin(timebase->least_late_s, late_s);
    if (now_s - timebase->opened_s >= CHECK_S && !timing.overflowed)
        timing.lost = check(timebase, now_s);
    timing.taken_s = timebase->due_s;
    return timing;
}
