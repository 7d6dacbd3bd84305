#include "diagnosis/summary.h"

#include "base/memory.h"
#include "diagnosis/levels.h"

#include <math.h>
#include <stdlib.h>

/* A finding counts once it has lasted so long, or fills so much of a short recording. */
constexpr double LASTING_S = 3;
constexpr double TELLING_SHARE = 0.3;
constexpr double RELIEF = 0.5;
constexpr double UNRELIABLE_SHARE = 0.1;
/* Starts and stops bring doubtful seconds; more than this share speaks against `normal`. */
constexpr double DOUBTFUL_SHARE = 0.2;

/* One kind of second. */
struct record {
    double seconds, pressure_s;
    double first_s; /* where its first lasting run began; until there is one, its latest */
    bool lasted;
    struct condition example;
};

/* Sums over the running seconds, weighted by their length. */
struct pooled {
    double seconds, squares, fourths, velocity_squares, peak;
};

struct summary {
    double seconds, doubtful_s;
    struct record states[STATE_COUNT], faults[FAULT_COUNT], findings;
    struct pooled pooled;
    struct condition last, last_running;
};

struct summary *summary_create(void)
{
    return memory_new(1, sizeof(struct summary));
}

void summary_destroy(struct summary *summary)
{
    free(summary);
}

static void note(struct record *record, bool present, const struct condition *condition,
                 double offset_s)
{
    if (!present) {
        record->pressure_s = fmax(0, record->pressure_s - RELIEF * condition->seconds);
        return;
    }
    if (!record->lasted && record->pressure_s <= 0)
        record->first_s = offset_s;
    record->pressure_s = fmin(record->pressure_s + condition->seconds, LASTING_S);
    record->lasted |= record->pressure_s >= LASTING_S - 0.01;
    /* The latest of the worst has the most frames behind it; a last fragment has less to show. */
    const struct condition *kept = &record->example;
    if (condition->severity > kept->severity ||
        (condition->severity == kept->severity && condition->seconds > 0.9 * kept->seconds))
        record->example = *condition;
    record->seconds += condition->seconds;
}

static void pool(struct pooled *pooled, const struct levels *levels, double seconds)
{
    pooled->seconds += seconds;
    pooled->squares += seconds * pow(levels->rms, 2);
    pooled->fourths += seconds * pow(levels->rms, 4) * levels->kurtosis;
    pooled->velocity_squares += seconds * pow(levels->velocity_mm_s, 2);
    pooled->peak = fmax(pooled->peak, levels->peak);
}

void summary_add(struct summary *summary, const struct condition *condition, double offset_s)
{
    enum state state = condition->state;
    summary->seconds += condition->seconds;
    summary->last = *condition;
    for (enum state each = 0; each < STATE_COUNT; each++)
        note(summary->states + each, state == each, condition, offset_s);
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++)
        note(summary->faults + fault, condition->fault == fault, condition, offset_s);
    note(&summary->findings, state == STATE_ABNORMAL || state == STATE_FAULT, condition, offset_s);
    if (state == STATE_STOPPED || state == STATE_SENSOR_FAULT)
        return;
    pool(&summary->pooled, &condition->levels, condition->seconds);
    if (state == STATE_UNKNOWN && condition->doubtful)
        summary->doubtful_s += condition->seconds;
    if (condition->seconds > 0.9 * summary->last_running.seconds)
        summary->last_running = *condition;
}

static bool tells(const struct summary *summary, const struct record *record)
{
    return record->lasted ||
           (record->seconds > 0 && record->seconds >= TELLING_SHARE * summary->pooled.seconds);
}

static const struct record *leading_fault(const struct summary *summary)
{
    const struct record *leader = nullptr;
    for (const struct record *record = summary->faults; record < summary->faults + FAULT_COUNT;
         record++)
        if (tells(summary, record) && (!leader || record->seconds > leader->seconds))
            leader = record;
    return leader;
}

/* Nothing lasted. That is `normal` only if nothing spoke against it. */
static struct condition quiet_verdict(const struct summary *summary)
{
    struct condition verdict = summary->last_running;
    double findings_s = summary->findings.seconds;
    double unreliable_s = summary->states[STATE_SENSOR_FAULT].seconds;
    if (findings_s > 0)
        condition_set(&verdict, STATE_UNKNOWN, "Record for longer.",
                      "For %.3g s, too short to be sure of: %.400s", findings_s,
                      summary->findings.example.reason);
    else if (unreliable_s > 0)
        condition_set(&verdict, STATE_UNKNOWN, summary->states[STATE_SENSOR_FAULT].example.action,
                      "Nothing was found, but for %.3g s: %.400s", unreliable_s,
                      summary->states[STATE_SENSOR_FAULT].example.reason);
    else if (verdict.state == STATE_NORMAL &&
             summary->doubtful_s > DOUBTFUL_SHARE * summary->pooled.seconds)
        condition_set(&verdict, STATE_UNKNOWN, nullptr,
                      "It ends normal, but %.3g of its %.3g running seconds were in doubt.",
                      summary->doubtful_s, summary->pooled.seconds);
    verdict.fault = FAULT_NONE;
    return verdict;
}

static struct condition choose(const struct summary *summary)
{
    const struct record *fault = leading_fault(summary);
    const struct record *sensor = summary->states + STATE_SENSOR_FAULT;
    if (fault)
        return fault->example;
    if (tells(summary, &summary->findings)) {
        struct condition verdict = summary->findings.example;
        if (verdict.fault)
            condition_add(&verdict, "That location does not hold for long enough to name it.");
        verdict.state = STATE_ABNORMAL;
        verdict.fault = FAULT_NONE;
        return verdict;
    }
    if (sensor->lasted ||
        (sensor->seconds > 0 && sensor->seconds >= UNRELIABLE_SHARE * summary->seconds - 0.05))
        return sensor->example;
    if (summary->pooled.seconds > 0)
        return quiet_verdict(summary);
    if (summary->seconds > 0)
        return summary->last;
    struct condition nothing = {.rpm = NAN,
                                .levels = {false, NAN, NAN, NAN, NAN, .velocity_mm_s = NAN},
                                .baseline = {.rms = NAN, .velocity_mm_s = NAN}};
    condition_set(&nothing, STATE_UNKNOWN, "Record for at least a second.",
                  "The recording is too short to judge.");
    return nothing;
}

/* The deciding second's finding, with the levels of all the running seconds. */
static struct condition verdict_of(const struct summary *summary)
{
    struct condition verdict = choose(summary);
    const struct pooled *pooled = &summary->pooled;
    if (pooled->seconds <= 0)
        return verdict;
    struct levels *levels = &verdict.levels;
    *levels = summary->last_running.levels;
    levels->rms = sqrt(pooled->squares / pooled->seconds);
    levels->peak = pooled->peak;
    levels->crest = levels->peak / levels->rms;
    levels->kurtosis = pooled->fourths / pooled->seconds / pow(levels->rms, 4);
    levels->velocity_mm_s = sqrt(pooled->velocity_squares / pooled->seconds);
    levels->zone = levels_zone(levels->velocity_mm_s, levels->zone_limits_mm_s);
    return verdict;
}

static json_t *first_json(const struct summary *summary, const struct record *record)
{
    return record && tells(summary, record) ? json_real(record->first_s) : json_null();
}

void summary_to_json(const struct summary *summary, json_t *object)
{
    struct condition verdict = verdict_of(summary);
    condition_to_json(&verdict, object);
    json_t *by_state = json_object();
    for (enum state state = 0; state < STATE_COUNT; state++)
        json_object_set_new(by_state, state_names[state],
                            json_real(summary->states[state].seconds));
    json_object_update_new(
        object, json_pack("{sf so so so}", "seconds", summary->seconds, "seconds_by_state",
                          by_state, "first_finding_s", first_json(summary, &summary->findings),
                          "first_fault_s", first_json(summary, leading_fault(summary))));
}

static void print_history(FILE *out, const struct summary *summary)
{
    const char *separator = "History:    ";
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (summary->states[state].seconds > 0) {
            fprintf(out, "%s%s %.6g s", separator, state_names[state],
                    round(10 * summary->states[state].seconds) / 10);
            separator = ", ";
        }
    const struct record *fault = leading_fault(summary);
    if (tells(summary, &summary->findings))
        fprintf(out, "; first finding at %.0f s", summary->findings.first_s);
    if (fault)
        fprintf(out, "; %s named from %.0f s", condition_part(fault->example.fault),
                fault->first_s);
    if (summary->seconds > 0)
        fprintf(out, "; ends %s\n", state_names[summary->last.state]);
}

static void print_levels(FILE *out, const struct levels *levels)
{
    if (!isfinite(levels->crest))
        return;
    const char *unit = levels->in_g ? " g" : "";
    fprintf(out, "Levels:     RMS %.3g%s, peak %.3g%s, crest factor %.1f, kurtosis %.1f\n",
            levels->rms, unit, levels->peak, unit, levels->crest, levels->kurtosis);
    const double *limits = levels->zone_limits_mm_s;
    if (!levels->in_g)
        fputs("Velocity:   not known, as the recording's unit is not\n", out);
    else if (levels->zone)
        fprintf(out, "Velocity:   %.2f mm/s RMS, zone %c (bounds %g, %g and %g mm/s)\n",
                levels->velocity_mm_s, levels->zone, limits[0], limits[1], limits[2]);
    else if (!isnan(levels->velocity_mm_s))
        fprintf(out, "Velocity:   %.2f mm/s RMS\n", levels->velocity_mm_s);
}

static void print_evidence(FILE *out, const struct condition *verdict)
{
    const struct defect_evidence *defects = &verdict->defects;
    if (verdict->rpm > 0)
        fprintf(out, "Speed:      %.0f rpm\n", verdict->rpm);
    for (enum fault fault = FAULT_INNER; defects->measured && fault < FAULT_COUNT; fault++)
        fprintf(out, "%-12s%-16s%7.1f Hz  score %.1f\n", fault == FAULT_INNER ? "Lines:" : "",
                condition_part(fault), defects->hz[fault], defects->score[fault]);
    if (!defects->measured && verdict->state != STATE_SENSOR_FAULT)
        fputs("Lines:      not sought: they need the speed, the bearing and eight turns\n", out);
    if (verdict->baseline.state == BASELINE_READY)
        fprintf(out, "Baseline:   RMS %.3g%s\n", verdict->baseline.rms,
                verdict->levels.in_g ? " g" : "");
    if (*verdict->network.label)
        fprintf(out, "Network:    %s, in %.0f%% of windows\n", verdict->network.label,
                100 * verdict->network.share);
}

char *summary_text(const struct summary *summary)
{
    struct condition verdict = verdict_of(summary);
    char *text = nullptr;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return memory_format("Verdict:    %s\n", state_names[verdict.state]);
    fprintf(out, "Verdict:    %s", state_names[verdict.state]);
    if (verdict.fault)
        fprintf(out, ", %s", condition_part(verdict.fault));
    if (verdict.severity)
        fprintf(out, " (%s)", severity_names[verdict.severity]);
    fprintf(out, "\nFinding:    %s\n", verdict.reason);
    if (verdict.action)
        fprintf(out, "Action:     %s\n", verdict.action);
    print_history(out, summary);
    print_levels(out, &verdict.levels);
    print_evidence(out, &verdict);
    fclose(out);
    return text;
}
