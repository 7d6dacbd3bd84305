#include "diagnosis/monitor.h"

#include "base/memory.h"
#include "diagnosis/fusion.h"
#include "diagnosis/history.h"
#include "diagnosis/motion.h"
#include "diagnosis/shaft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr double LEAST_S = 0.1;
enum { LEAST_SAMPLES = 16 };
/* With no speed or geometry, regular impacts are sought as on a common motor. */
constexpr double USUAL_SHAFT_HZ = 30;
constexpr double USUAL_ORDER = 5.5;
/* After a step this large, older frames and levels describe another state of the machine. */
constexpr double SPEED_STEP = 0.1;
/* A speed that moves faster than this, each second, is being passed through, not learned. */
constexpr double SPEED_DRIFT = 0.01;
constexpr double FLOOR_WIDTH_HZ = 64;
constexpr double SAVE_EVERY_S = 60;
constexpr double SAME_RATE = 0.01;

struct monitor {
    struct geometry geometry;
    struct limits limits;
    double bias_volts[2];
    struct monitor_stream stream;

    struct motion motion;
    struct shaft shaft;
    struct history history;
    struct modulation *modulation;
    struct defects defects;
    struct baseline baseline;

    bool has_run;
    double last_rpm;
    enum state last_state;
    enum fault last_fault;
    enum state alarm;
};

struct monitor_scratch *monitor_scratch_create(void)
{
    struct monitor_scratch *scratch = memory_new(1, sizeof *scratch);
    scratch->fft = fft_create();
    return scratch;
}

void monitor_scratch_destroy(struct monitor_scratch *scratch)
{
    if (!scratch)
        return;
    fft_destroy(scratch->fft);
    envelope_release(&scratch->envelope);
    spectrum_release(&scratch->raw);
    spectrum_release(&scratch->frame);
    free(scratch->block.items);
    free(scratch->floor.items);
    free(scratch->squared.items);
    free(scratch);
}

struct monitor *monitor_create(const struct monitor_settings *settings,
                               const struct geometry *geometry)
{
    struct monitor *monitor = memory_new(1, sizeof *monitor);
    monitor->geometry = *geometry;
    limits_init(&monitor->limits, settings);
    if (settings->bias_volts.count)
        memcpy(monitor->bias_volts, settings->bias_volts.items, sizeof monitor->bias_volts);
    motion_init(&monitor->motion, settings);
    monitor->baseline.period_s = settings->baseline_s;
    monitor->last_rpm = NAN;
    return monitor;
}

void monitor_destroy(struct monitor *monitor)
{
    if (monitor)
        modulation_destroy(monitor->modulation);
    free(monitor);
}

/* What comes next must share no frame with what went before. */
static void break_frames(struct monitor *monitor)
{
    if (monitor->modulation)
        modulation_restart(monitor->modulation);
    history_restart(&monitor->history);
    monitor->shaft = (struct shaft){};
}

void monitor_start(struct monitor *monitor, const struct monitor_stream *stream)
{
    monitor->stream = *stream;
    modulation_destroy(monitor->modulation);
    const struct geometry *geometry = &monitor->geometry;
    double highest_order = fmax(geometry->bpfi, geometry_order(geometry, FAULT_BALL));
    monitor->modulation =
        modulation_create(stream->rate_hz, highest_order > 0 ? highest_order : USUAL_ORDER);
    break_frames(monitor);
    tachometer_restart(&monitor->motion.tachometer);
}

/* Levels learned at another rate or in another unit say nothing about these. */
static bool baseline_applies(const struct monitor *monitor)
{
    const struct baseline *baseline = &monitor->baseline;
    return baseline->count == 0 || !monitor->modulation ||
           (baseline->in_g == monitor->stream.in_g &&
            fabs(baseline->rate_hz / monitor->stream.rate_hz - 1) < SAME_RATE);
}

static const struct speed_band *band_at(const struct monitor *monitor, double rpm)
{
    return baseline_applies(monitor) ? baseline_band(&monitor->baseline, rpm) : nullptr;
}

static void show_baseline(const struct monitor *monitor, struct baseline_evidence *shown)
{
    const struct baseline *baseline = &monitor->baseline;
    const struct speed_band *band =
        monitor->has_run ? band_at(monitor, monitor->last_rpm) : baseline_main_band(baseline);
    shown->state = baseline->period_s > 0 ? BASELINE_LEARNING : BASELINE_OFF;
    if (band && band->frozen)
        shown->state = BASELINE_READY;
    shown->progress = baseline_progress(baseline, band);
    shown->rms = band ? exp(band->levels[LEVEL_RMS].mean) : NAN;
    shown->velocity_mm_s = band && baseline->in_g ? exp(band->levels[LEVEL_VELOCITY].mean) : NAN;
}

static void show_network(const struct votes *votes, struct network_evidence *shown)
{
    shown->classified = votes->due ? fmin(1, (double)votes->classified / votes->due) : 0;
    if (!votes->classified)
        return;
    snprintf(shown->label, sizeof shown->label, "%s", votes->label ? votes->label : "unknown");
    shown->fits = strcmp(shown->label, "unknown") != 0;
    shown->fault = votes->fault;
    shown->share = votes->share;
}

static void show_defects(const struct monitor *monitor, const struct evidence *evidence,
                         struct condition *condition)
{
    const struct defects *defects = evidence->defects;
    if (defects && !isnan(defects->shaft_order))
        condition->rpm *= defects->shaft_order;
    if (!defects || !evidence->seeks_lines)
        return;
    struct defect_evidence *shown = &condition->defects;
    shown->measured = true;
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++) {
        const struct finding *line = defects->best + fault;
        shown->score[fault] = line->score;
        shown->hz[fault] = line->clear
                               ? line->order * evidence->stated_hz
                               : geometry_order(&monitor->geometry, fault) * condition->rpm / 60;
    }
    memcpy(shown->band_hz, monitor->modulation->band_hz[defects->best[defects->likeliest].band],
           sizeof shown->band_hz);
}

static void begin(const struct monitor *monitor, double seconds, struct condition *condition)
{
    *condition = (struct condition){
        .seconds = seconds,
        .rpm = NAN,
        .levels = {monitor->stream.in_g, NAN, NAN, NAN, NAN, .velocity_mm_s = NAN},
        .network = {.present = monitor->stream.has_model, .share = NAN},
    };
    show_baseline(monitor, &condition->baseline);
}

static void learn(struct monitor *monitor, const struct evidence *evidence,
                  const struct observation *observation, bool steady, struct condition *condition)
{
    struct baseline *baseline = &monitor->baseline;
    if (baseline->period_s <= 0 && baseline_applies(monitor))
        return;
    const char *objection = fusion_objection(evidence, condition);
    if (!baseline_applies(monitor)) {
        objection = "it was begun at another sample rate or in another unit, and needs a reset";
    } else if (!objection && steady && evidence->defects) {
        baseline->rate_hz = monitor->stream.rate_hz;
        baseline->in_g = monitor->stream.in_g;
        objection = baseline_learn(baseline, observation);
    }
    show_baseline(monitor, &condition->baseline);
    if (objection) {
        condition->baseline.state = BASELINE_REFUSED;
        condition_add(condition, "The baseline is not learning, because %s.", objection);
    } else if (condition->state == STATE_UNKNOWN) {
        condition_add(condition, "The baseline is %.0f%% learned.",
                      floor(100 * condition->baseline.progress));
    }
}

static void find_defects(struct monitor *monitor, struct monitor_scratch *scratch,
                         const struct monitor_second *second, struct evidence *evidence)
{
    struct shaft_order shaft = {.stated = !isnan(monitor->motion.rpm), .refined = NAN};
    evidence->stated_hz = shaft.stated ? monitor->motion.rpm / 60 : USUAL_SHAFT_HZ;
    evidence->seeks_lines = shaft.stated && monitor->geometry.bpfo > 0;
    evidence->lacks_speed = !shaft.stated && monitor->geometry.bpfo > 0;
    if (shaft.stated)
        shaft.refined =
            shaft_refine(&monitor->shaft, &scratch->raw, scratch->floor.items, evidence->stated_hz);
    if (modulation_feed(monitor->modulation, scratch, second->samples, second->count,
                        evidence->stated_hz))
        defects_find(&monitor->defects, monitor->modulation, &monitor->geometry, shaft);
    evidence->defects = monitor->modulation->averages > 0 ? &monitor->defects : nullptr;
}

static void judge_running(struct monitor *monitor, struct monitor_scratch *scratch,
                          const struct monitor_second *second, struct observation *observation,
                          bool silent, struct condition *condition)
{
    double rpm = observation->rpm, drift = fabs(log(rpm / monitor->last_rpm));
    if (drift > SPEED_STEP || isnan(rpm) != isnan(monitor->last_rpm))
        break_frames(monitor);
    monitor->has_run = true;
    monitor->last_rpm = rpm;
    if (!silent)
        history_note_running(&monitor->history, condition->levels.rms);
    history_steady(&monitor->history, observation->levels);

    struct evidence evidence = {
        .limits = &monitor->limits,
        .modulation = monitor->modulation,
        .votes = monitor->stream.has_model ? &second->votes : nullptr,
        .silent = silent,
        .impulsive = history_impulsive(&monitor->history),
        .unsteady = history_unsteady(&monitor->history),
        .last_state = monitor->last_state,
        .last_fault = monitor->last_fault,
        .alarm = monitor->alarm,
    };
    find_defects(monitor, scratch, second, &evidence);
    show_defects(monitor, &evidence, condition);
    observation->defects = evidence.defects;
    observation->seeks_lines = evidence.seeks_lines;

    struct change change;
    const struct speed_band *band = band_at(monitor, rpm);
    if (band && band->frozen) {
        change = baseline_compare(band, observation, fusion_leniency(&evidence));
        evidence.change = &change;
    }
    evidence.unlearned_speed = !evidence.change && baseline_in_force(&monitor->baseline);
    fusion_decide(&evidence, condition);
    if (evidence.change)
        show_baseline(monitor, &condition->baseline);
    else
        learn(monitor, &evidence, observation, !evidence.unsteady && !(drift > SPEED_DRIFT),
              condition);
}

/* Returns false if the machine was not judged: it is stopped, or the signal cannot be believed. */
static bool judge(struct monitor *monitor, struct monitor_scratch *scratch,
                  const struct monitor_second *second, struct condition *condition)
{
    const struct monitor_stream *stream = &monitor->stream;
    struct statistics statistics;
    sensor_measure(&statistics, second->samples, second->count, stream);
    if (!statistics.invalid)
        levels_from_statistics(&condition->levels, &statistics);
    if (sensor_faulty(&statistics, second, stream, monitor->bias_volts,
                      monitor->motion.running == RUNNING_NO, condition))
        return false;

    struct spectrum *raw = &scratch->raw;
    spectrum_measure(raw, scratch->fft, second->samples, second->count, stream->rate_hz, 0);
    float *floor = buffer_reserve(&scratch->floor, raw->bins, sizeof *floor);
    spectrum_floor(raw->power, raw->bins, (size_t)fmax(32, FLOOR_WIDTH_HZ / raw->bin_hz), floor);
    struct observation observation = {.seconds = condition->seconds,
                                      .rpm = monitor->motion.rpm,
                                      .tone_hz = shaft_lowest_tone_hz(raw, floor)};
    levels_from_spectrum(&condition->levels, observation.levels, raw, monitor->modulation,
                         &monitor->limits, observation.rpm);

    const struct speed_band *band = band_at(monitor, observation.rpm);
    struct loudness loudness = {
        .rms = statistics.rms,
        .silent = levels_silent(&condition->levels, observation.levels, &statistics,
                                !isnan(observation.tone_hz)),
        .learned_rms = band ? exp(band->levels[LEVEL_RMS].mean) : NAN,
        .quietest_rms = baseline_applies(monitor) ? baseline_quietest_rms(&monitor->baseline) : NAN,
        .typical_rms = history_typical_rms(&monitor->history),
    };
    if (motion_settles(&monitor->motion, &loudness, condition))
        return false;
    judge_running(monitor, scratch, second, &observation, loudness.silent, condition);
    return true;
}

bool monitor_feed(struct monitor *monitor, struct monitor_scratch *scratch,
                  const struct monitor_second *second, struct condition *condition)
{
    double seconds = (double)second->count / monitor->stream.rate_hz;
    bool usable = seconds >= LEAST_S && second->count >= LEAST_SAMPLES;
    if (second->lost || !usable) {
        break_frames(monitor);
        tachometer_restart(&monitor->motion.tachometer);
    }
    if (!usable && !second->lost)
        return false;
    if (!usable) {
        monitor_fail(monitor, "samples are being lost", condition);
        condition->seconds = seconds + fmin(1, (double)second->lost / monitor->stream.rate_hz);
        return true;
    }

    begin(monitor, seconds, condition);
    show_network(&second->votes, &condition->network);
    motion_observe(&monitor->motion, second, monitor->stream.rate_hz);
    condition->rpm = monitor->motion.rpm;
    if (!judge(monitor, scratch, second, condition))
        break_frames(monitor);
    monitor->last_state = condition->state;
    monitor->last_fault = condition->fault;
    return true;
}

void monitor_fail(struct monitor *monitor, const char *cause, struct condition *condition)
{
    break_frames(monitor);
    tachometer_restart(&monitor->motion.tachometer);
    begin(monitor, 1, condition);
    condition_set(condition, STATE_SENSOR_FAULT,
                  "Check the device, its settings and the link to it.",
                  "The bearing is not watched: %.400s.", cause);
}

void monitor_set_speed(struct monitor *monitor, double rpm)
{
    monitor->motion.commanded_rpm = rpm;
}

void monitor_set_alarm(struct monitor *monitor, enum state finding)
{
    monitor->alarm = finding;
}

void monitor_baseline_reset(struct monitor *monitor)
{
    monitor->baseline.count = 0;
    monitor->baseline.unsaved_s = INFINITY;
    monitor->history = (struct history){};
}

bool monitor_baseline_changed(const struct monitor *monitor)
{
    return monitor->baseline.unsaved_s >= SAVE_EVERY_S;
}

json_t *monitor_baseline_export(struct monitor *monitor)
{
    monitor->baseline.unsaved_s = 0;
    return baseline_to_json(&monitor->baseline);
}

bool monitor_baseline_import(struct monitor *monitor, const json_t *saved, struct bd_error *error)
{
    return baseline_from_json(&monitor->baseline, saved, error);
}
