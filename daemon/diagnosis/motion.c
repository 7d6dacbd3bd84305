#include "diagnosis/motion.h"

#include <math.h>

/* No load or speed within a band makes a machine this much quieter; less will do for mere noise. */
constexpr double STOPPED_RATIO = 8;
constexpr double SILENT_STOPPED_RATIO = 3;
/* From this speed any machine is heard above a sensor's noise of this level. */
constexpr double AUDIBLE_RPM = 600;
constexpr double DEAD_G = 0.003;
/* Longer than all but the largest machines take to coast down to half their level. */
constexpr double COASTING_S = 300;
constexpr double COASTING_RATIO = 2;

void motion_init(struct motion *motion, const struct monitor_settings *settings)
{
    *motion = (struct motion){.configured_rpm = settings->rpm > 0 ? settings->rpm : NAN,
                              .commanded_rpm = NAN,
                              .run_threshold = settings->run_threshold,
                              .rpm = NAN};
    tachometer_init(&motion->tachometer, settings);
}

/* The RMS serves a contact, a level and an alternating motor current alike. */
static double rms_of(const float *samples, size_t count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += (double)samples[i] * samples[i];
    return sqrt(sum / (double)count);
}

void motion_observe(struct motion *motion, const struct monitor_second *second, double rate_hz)
{
    motion->running = RUNNING_UNKNOWN;
    motion->rpm = motion->configured_rpm;
    if (second->tachometer) {
        motion->rpm =
            tachometer_rpm(&motion->tachometer, second->tachometer, second->count, rate_hz);
        motion->witness = "The tachometer";
        if (!isnan(motion->rpm))
            motion->running = motion->rpm > 0 ? RUNNING_YES : RUNNING_NO;
    }
    /* A command may be stale, so it can stop a machine but cannot prove that one runs. */
    if (!isnan(motion->commanded_rpm)) {
        motion->rpm = motion->commanded_rpm;
        motion->witness = "The speed command";
        motion->running = motion->rpm > 0 ? RUNNING_UNKNOWN : RUNNING_NO;
    }
    double level = second->run_signal ? rms_of(second->run_signal, second->count) : NAN;
    if (isfinite(level) && motion->running == RUNNING_UNKNOWN) {
        motion->witness = "The run signal";
        motion->running = level > motion->run_threshold ? RUNNING_YES : RUNNING_NO;
    }
}

static void judge_said_stopped(struct motion *motion, const struct loudness *loudness,
                               struct condition *condition)
{
    double usual_rms =
        isnan(loudness->quietest_rms) ? loudness->typical_rms : loudness->quietest_rms;
    bool loud =
        !loudness->silent && (isnan(usual_rms) || loudness->rms * COASTING_RATIO > usual_rms);
    motion->contradicted_s = loud ? motion->contradicted_s + condition->seconds : 0;
    /* Never heard running, it may be shaken by its neighbours, or the signal may be miswired. */
    condition->doubtful = motion->contradicted_s > COASTING_S;
    if (condition->doubtful && isnan(usual_rms))
        condition_set(condition, STATE_UNKNOWN, "Check that signal, if the machine is running.",
                      "%s has only ever said that the machine is stopped, but it vibrates.",
                      motion->witness);
    else if (condition->doubtful)
        condition_set(condition, STATE_SENSOR_FAULT,
                      "Check that signal: the bearing is not watched.",
                      "%s says that the machine is stopped, but it vibrates as when it runs.",
                      motion->witness);
    else
        condition_set(condition, STATE_STOPPED, nullptr, "%s says that the machine is stopped.",
                      motion->witness);
}

static bool is_hushed(const struct loudness *loudness, double usual_rms)
{
    return loudness->rms * (loudness->silent ? SILENT_STOPPED_RATIO : STOPPED_RATIO) < usual_rms;
}

static void judge_said_running(const struct motion *motion, const struct loudness *loudness,
                               struct condition *condition)
{
    bool dead = loudness->silent && motion->rpm >= AUDIBLE_RPM &&
                ((condition->levels.in_g && loudness->rms < DEAD_G) ||
                 is_hushed(loudness, loudness->typical_rms));
    if (dead || is_hushed(loudness, loudness->learned_rms))
        condition_set(condition, STATE_SENSOR_FAULT,
                      "Check that the sensor is still mounted, connected and powered.",
                      "%s says that the machine runs, but the signal is quiet (RMS %.2g).",
                      motion->witness, loudness->rms);
}

static void judge_by_history(const struct loudness *loudness, struct condition *condition)
{
    /* Without a baseline the usual level may be a damaged bearing's, and a quiet one a new one's.
     */
    double usual_rms = loudness->quietest_rms;
    if (isnan(usual_rms) && loudness->silent)
        usual_rms = loudness->typical_rms;
    if (is_hushed(loudness, usual_rms))
        condition_set(condition, STATE_STOPPED, nullptr,
                      "The level is %.1f%% of that at which this machine runs.",
                      100 * loudness->rms / usual_rms);
}

bool motion_settles(struct motion *motion, const struct loudness *loudness,
                    struct condition *condition)
{
    if (motion->running == RUNNING_NO) {
        judge_said_stopped(motion, loudness, condition);
    } else {
        motion->contradicted_s = 0;
        if (motion->running == RUNNING_YES)
            judge_said_running(motion, loudness, condition);
        else
            judge_by_history(loudness, condition);
    }
    if (condition->state == STATE_STOPPED)
        condition->rpm = 0;
    return motion->running == RUNNING_NO || condition->state != STATE_UNKNOWN;
}
