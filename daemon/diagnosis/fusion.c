#include "diagnosis/fusion.h"

/* A finding stands until its measure has fallen by this share. */
constexpr double HYSTERESIS = 0.3;
/* Lines this strong outweigh a network that names another place. */
constexpr double DECISIVE_SCORE = 2;
/*
 * Shares of a second's classified windows. On its own machine a model is almost unanimous; on a
 * bearing that it has not seen it wavers, and so it needs more to stand without the lines.
 */
constexpr double AGREED = 0.8;
constexpr double AGREED_WITHOUT_LINES = 0.9;
constexpr double MAJORITY = 0.5;
constexpr double MINORITY = 0.2;
/* A baseline, or a model this sure, knows the machine's own knocks and light impacts. */
constexpr double UNANIMOUS = 0.95;
constexpr double FAMILIAR_IMPACTS = 1.5;
/* With no group stated, danger is where it is for the most tolerant group of ISO 20816-3. */
constexpr double ANY_GROUP_DANGER_MM_S = 11;
constexpr double NEAR_LIMIT = 0.9;
constexpr double OTHER_SPEED_RATIO = 1.05;

static const char PLAN_REPAIR[] = "Confirm it on the envelope spectrum, check the lubrication, and "
                                  "plan to replace the bearing.";
static const char REPAIR_NOW[] =
    "Replace the bearing at the first chance, and watch it until then.";
static const char INSPECT[] = "Inspect the machine: lubrication, load, alignment, balance and the "
                              "sensor's mounting.";
static const char INSPECT_NOW[] = "Inspect the machine now, and consider stopping it.";
static const char INSPECT_BEARING[] = "Inspect the bearing, and look at the envelope spectrum.";

static double share_of(const struct votes *votes, unsigned count)
{
    return votes && votes->classified ? (double)count / votes->classified : 0;
}

/* The share of windows that the model fits and puts at one location. */
static double voted(const struct votes *votes, enum fault fault)
{
    return votes ? share_of(votes, votes->by_fault[fault]) : 0;
}

static double voted_damaged(const struct votes *votes)
{
    double share = 0;
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++)
        share += voted(votes, fault);
    return share;
}

/* The location with so large a share, or FAULT_NONE. */
static enum fault voted_location(const struct votes *votes, double share)
{
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++)
        if (voted(votes, fault) >= share)
            return fault;
    return FAULT_NONE;
}

static bool was_found(const struct evidence *evidence)
{
    return evidence->last_state == STATE_ABNORMAL || evidence->last_state == STATE_FAULT;
}

static double bar(bool standing)
{
    return standing ? 1 - HYSTERESIS : 1;
}

double fusion_leniency(const struct evidence *evidence)
{
    return 1 - bar(was_found(evidence));
}

/* `nearness` scales the limits, to ask whether a level is close to one. */
static enum severity velocity_severity(const struct limits *limits, const struct levels *levels,
                                       double nearness)
{
    if (!levels->zone)
        return SEVERITY_NONE;
    double warning = limits->zones_mm_s[limits->assumed ? 2 : 1];
    double danger = limits->assumed ? ANY_GROUP_DANGER_MM_S : limits->zones_mm_s[2];
    return (levels->velocity_mm_s > nearness * warning) + (levels->velocity_mm_s > danger);
}

static enum severity acceleration_severity(const struct limits *limits, const struct levels *levels,
                                           double nearness)
{
    if (!levels->in_g || limits->warning_g <= 0)
        return SEVERITY_NONE;
    return (levels->rms > nearness * limits->warning_g) + (levels->rms > limits->danger_g);
}

static void tell_change(const struct evidence *evidence, struct condition *condition)
{
    static const char *const NAMES[] = {"RMS acceleration", "Velocity", "Kurtosis"};
    const struct change *change = evidence->change;
    if (change->level < LEVEL_OCTAVES) {
        condition_add(condition, "%s is %.2f times its baseline.", NAMES[change->level],
                      change->ratio);
        return;
    }
    const double *hz = evidence->modulation->band_hz[change->level - LEVEL_OCTAVES + 1];
    condition_add(condition, "The level from %.0f to %.0f Hz is %.2f times its baseline.", hz[0],
                  hz[1], change->ratio);
}

/* Tells of every limit that is passed, and gives the worst. */
static enum severity judge_levels(const struct evidence *evidence, struct condition *condition,
                                  bool line_has_grown)
{
    const struct limits *limits = evidence->limits;
    const struct levels *levels = &condition->levels;
    enum severity worst = velocity_severity(limits, levels, 1);
    if (worst)
        condition_add(condition, "Velocity is %.1f mm/s, in zone %c (over %g mm/s%s).",
                      levels->velocity_mm_s, levels->zone, limits->zones_mm_s[levels->zone - 'B'],
                      limits->assumed ? ", taking the machine to be of ISO group 2" : "");
    enum severity severity = acceleration_severity(limits, levels, 1);
    if (severity)
        condition_add(condition, "RMS acceleration is %.3g g, over its limit of %g g.", levels->rms,
                      severity == SEVERITY_DANGER ? limits->danger_g : limits->warning_g);
    worst = severity > worst ? severity : worst;

    const struct change *change = evidence->change;
    if (!change)
        return worst;
    bool with_impacts = change->impacts.clear && change->slight >= bar(was_found(evidence));
    if (change->excess < bar(was_found(evidence)) && !line_has_grown && !with_impacts)
        return worst;
    tell_change(evidence, condition);
    if (with_impacts && !condition->fault)
        condition_add(condition, "Regular impacts at %.1f Hz have grown.",
                      change->impacts.order * evidence->stated_hz);
    severity = change->grave ? SEVERITY_DANGER : SEVERITY_WARNING;
    return severity > worst ? severity : worst;
}

struct named_line {
    enum fault fault;
    struct finding finding;
    bool grown; /* named only because it and the level have both grown */
};

static struct named_line name_line(const struct evidence *evidence)
{
    const struct defects *defects = evidence->defects;
    const struct change *change = evidence->change;
    if (!defects)
        return (struct named_line){};
    enum fault fault = defects->likeliest;
    /* A ball strikes in bursts, and a race steadily. */
    double held = fault == FAULT_BALL ? bar(true) : NEAR_LIMIT;
    if (defects->best[fault].score >= (fault == evidence->last_fault ? held : 1))
        return (struct named_line){fault, defects->best[fault], false};
    if (change && change->grown && change->slight >= bar(change->grown == evidence->last_fault))
        return (struct named_line){change->grown, change->line, true};
    return (struct named_line){};
}

static void tell_line(const struct evidence *evidence, const struct named_line *line,
                      struct condition *condition)
{
    static const char *const RATES[FAULT_COUNT] = {"", "BPFI", "BPFO", "2 x BSF", "FTF"};
    const double *band_hz = evidence->modulation->band_hz[line->finding.band];
    condition_add(
        condition,
        "Impacts at %.1f Hz match the %s (%s), with harmonics, in the envelope of %.0f to "
        "%.0f Hz: score %.1f%s.",
        line->finding.order * evidence->stated_hz, condition_part(line->fault), RATES[line->fault],
        band_hz[0], band_hz[1], line->finding.score,
        line->grown ? ", well above its baseline" : " against a limit of 1");
    condition->defects.band_hz[0] = band_hz[0];
    condition->defects.band_hz[1] = band_hz[1];
}

static void judge_with_line(const struct evidence *evidence, const struct named_line *line,
                            struct condition *condition)
{
    condition_set(condition, STATE_FAULT, PLAN_REPAIR, "%s", "");
    tell_line(evidence, line, condition);
    enum fault other = voted_location(evidence->votes, AGREED);
    if (other == line->fault) {
        condition_add(condition, "The network agrees.");
    } else if (other) {
        condition_add(condition, "The network disagrees: it names the %s.", condition_part(other));
        if (line->finding.score < DECISIVE_SCORE) {
            condition->state = STATE_ABNORMAL;
            condition->action = INSPECT_BEARING;
            return;
        }
    } else if (voted(evidence->votes, FAULT_NONE) >= AGREED) {
        condition_add(condition, "The network disagrees: it finds the signal normal.");
    }
    condition->fault = line->fault;
}

static void judge_by_network(const struct evidence *evidence, struct condition *condition)
{
    const struct votes *votes = evidence->votes;
    const struct defects *defects = evidence->seeks_lines ? evidence->defects : nullptr;
    enum fault fault = voted_location(votes, defects ? AGREED_WITHOUT_LINES : AGREED);
    if (fault) {
        condition_set(condition, STATE_FAULT, PLAN_REPAIR,
                      "The network, which fits this signal, names the %s in %.0f%% of windows.",
                      condition_part(fault), 100 * voted(votes, fault));
        condition->fault = fault;
        if (defects)
            condition_add(condition, "The envelope spectrum does not confirm it.");
    } else if (voted_damaged(votes) >= MAJORITY) {
        condition_set(condition, STATE_ABNORMAL, INSPECT_BEARING,
                      "The network finds damage in %.0f%% of windows, but not surely enough to say "
                      "where.",
                      100 * voted_damaged(votes));
    }
}

static bool has_impacts(const struct evidence *evidence, double score)
{
    return evidence->defects && evidence->defects->impacts.score >= score;
}

/* What falls short of a finding, but forbids `normal` and keeps an alarm from clearing. */
static bool tell_doubt(const struct evidence *evidence, struct condition *condition)
{
    const struct change *change = evidence->change;
    bool familiar = change || voted(evidence->votes, FAULT_NONE) >= UNANIMOUS;
    if (evidence->silent)
        condition_add(condition, "The signal is no more than a sensor's own noise: the machine may "
                                 "be stopped.");
    else if (evidence->unsteady || (change && change->low))
        condition_add(condition, "The level is %s: the machine may be starting or stopping.",
                      evidence->unsteady ? "changing fast" : "far below its baseline");
    else if (change && change->speed_ratio > OTHER_SPEED_RATIO)
        condition_add(condition, "The machine seems to run %.0f%% faster than its baseline did.",
                      100 * (change->speed_ratio - 1));
    else if (has_impacts(evidence, familiar ? FAMILIAR_IMPACTS : 1))
        condition_add(condition, "There are regular impacts at %.1f Hz, %s.",
                      evidence->defects->impacts.order * evidence->stated_hz,
                      evidence->seeks_lines ? "which is no defect frequency of this bearing"
                                            : "which the speed and the bearing would identify");
    else if (!familiar && evidence->impulsive)
        condition_add(condition, "The signal is impulsive (kurtosis %.1f).",
                      condition->levels.kurtosis);
    else if (voted_damaged(evidence->votes) >= MINORITY)
        condition_add(condition, "The network finds damage in %.0f%% of windows.",
                      100 * voted_damaged(evidence->votes));
    else if (evidence->seeks_lines && !evidence->defects)
        condition_add(condition, "The shaft has not yet turned enough to show defect lines.");
    else
        return false;
    return true;
}

static bool near_a_finding(const struct evidence *evidence, const struct levels *levels)
{
    const struct defects *defects = evidence->defects;
    return velocity_severity(evidence->limits, levels, NEAR_LIMIT) ||
           acceleration_severity(evidence->limits, levels, NEAR_LIMIT) ||
           (evidence->change && evidence->change->excess >= bar(true)) ||
           (defects && defects->best[defects->likeliest].score >= NEAR_LIMIT);
}

/* With no model, it was lines that named the alarm's defect, and they cannot be sought now. */
static bool alarm_needs_speed(const struct evidence *evidence)
{
    return evidence->alarm == STATE_FAULT && evidence->lacks_speed && !evidence->votes;
}

static void judge_without_finding(const struct evidence *evidence, struct condition *condition)
{
    if (tell_doubt(evidence, condition)) {
        condition->doubtful = true;
        return;
    }
    condition->doubtful =
        near_a_finding(evidence, &condition->levels) || alarm_needs_speed(evidence);
    bool network = voted(evidence->votes, FAULT_NONE) >= AGREED;
    const char *lines = evidence->seeks_lines ? ", and no defect lines show" : "";
    if (evidence->change) {
        condition_set(condition, STATE_NORMAL, nullptr, "Every level is within its baseline%s.",
                      lines);
    } else if (network) {
        condition_set(condition, STATE_NORMAL, nullptr,
                      "The network fits this signal and finds it normal%s.", lines);
    } else {
        condition_add(condition, "Nothing was found, but %s vouches for the machine.",
                      evidence->votes ? "the model does not fit this signal, and no baseline"
                                      : "neither a baseline nor a model");
        /* Whatever raised an alarm cannot be asked now, so its silence proves nothing. */
        condition->doubtful |= evidence->votes || evidence->unlearned_speed;
    }
}

void fusion_decide(const struct evidence *evidence, struct condition *condition)
{
    struct named_line line = name_line(evidence);
    if (line.fault)
        judge_with_line(evidence, &line, condition);
    else if (!evidence->silent)
        judge_by_network(evidence, condition);

    enum severity severity = judge_levels(evidence, condition, line.grown);
    if (severity && condition->state == STATE_UNKNOWN) {
        condition->state = STATE_ABNORMAL;
        condition->action = INSPECT;
    }
    if (severity > condition->severity)
        condition->severity = severity;
    if (severity == SEVERITY_DANGER)
        condition->action = condition->state == STATE_FAULT ? REPAIR_NOW : INSPECT_NOW;
    if (condition->state == STATE_UNKNOWN)
        judge_without_finding(evidence, condition);
}

const char *fusion_objection(const struct evidence *evidence, const struct condition *condition)
{
    if (condition->state == STATE_FAULT)
        return "the bearing shows a defect";
    if (evidence->silent)
        return "the signal is silent";
    if (evidence->impulsive)
        return "the signal is impulsive";
    if (has_impacts(evidence, 1))
        return "the signal shows regular impacts";
    if (condition->levels.zone >= 'C')
        return evidence->limits->assumed ? "the velocity is in zone C or D of ISO group 2 (set "
                                           "iso_group if it is another)"
                                         : "the velocity is in zone C or D";
    if (condition->state == STATE_ABNORMAL || voted_damaged(evidence->votes) >= MINORITY)
        return "the machine may be damaged";
    if (alarm_needs_speed(evidence))
        return "an alarm stands, and its defect cannot be sought without the speed";
    /* Slowed down, a damaged machine is as quiet as a sound one was. */
    if (evidence->unlearned_speed && evidence->alarm != STATE_UNKNOWN)
        return "an alarm stands (run at a learned speed, or reset the baseline after a repair)";
    return nullptr;
}
