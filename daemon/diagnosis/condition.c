#include "diagnosis/condition.h"

#include "base/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

const char *const state_names[] = {"unknown", "normal",       "abnormal", "fault",
                                   "stopped", "sensor_fault", nullptr};
const char *const severity_names[] = {"none", "warning", "danger", nullptr};
static const char *const baseline_state_names[] = {"off", "learning", "refused", "ready"};

const char *condition_part(enum fault fault)
{
    static const char *const PARTS[FAULT_COUNT] = {"bearing", "inner race", "outer race",
                                                   "rolling element", "cage"};
    return PARTS[fault];
}

void condition_set(struct condition *condition, enum state state, const char *action,
                   const char *format, ...)
{
    bool finding = state == STATE_ABNORMAL || state == STATE_FAULT || state == STATE_SENSOR_FAULT;
    condition->state = state;
    condition->severity = finding ? SEVERITY_WARNING : SEVERITY_NONE;
    condition->action = action;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(condition->reason, sizeof condition->reason, format, arguments);
    va_end(arguments);
}

void condition_add(struct condition *condition, const char *format, ...)
{
    size_t length = strlen(condition->reason);
    if (length > 0 && length + 1 < sizeof condition->reason)
        condition->reason[length++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(condition->reason + length, sizeof condition->reason - length, format, arguments);
    va_end(arguments);
}

json_t *condition_fault_json(enum fault fault)
{
    return fault == FAULT_NONE ? json_null() : json_string(fault_names[fault]);
}

static json_t *number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *levels_json(const struct levels *levels)
{
    const double *limits = levels->zone_limits_mm_s;
    return json_pack("{ss? so so so so so ss? so?}", "unit", levels->in_g ? "g" : nullptr, "rms",
                     number(levels->rms), "peak", number(levels->peak), "crest",
                     number(levels->crest), "kurtosis", number(levels->kurtosis), "velocity_mm_s",
                     number(levels->velocity_mm_s), "zone",
                     levels->zone ? (char[]){levels->zone, '\0'} : nullptr, "zone_limits_mm_s",
                     levels->zone ? json_pack("[fff]", limits[0], limits[1], limits[2]) : nullptr);
}

static json_t *defects_json(const struct defect_evidence *defects)
{
    if (!defects->measured)
        return json_null();
    json_t *object = json_object();
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++)
        json_object_set_new(object, fault_names[fault],
                            json_pack("{soso}", "hz", number(defects->hz[fault]), "score",
                                      number(defects->score[fault])));
    return object;
}

static json_t *network_json(const struct network_evidence *network)
{
    if (!network->present)
        return json_null();
    return json_pack(
        "{so ss? so}", "label", text_to_json(*network->label ? network->label : nullptr), "fault",
        network->fits ? fault_names[network->fault] : nullptr, "share", number(network->share));
}

static json_t *evidence_json(const struct condition *condition)
{
    const struct baseline_evidence *baseline = &condition->baseline;
    const double *band = condition->defects.band_hz;
    return json_pack("{so so? s{ss so so so} so}", "defects", defects_json(&condition->defects),
                     "band_hz", band[1] > 0 ? json_pack("[ff]", band[0], band[1]) : nullptr,
                     "baseline", "state", baseline_state_names[baseline->state], "progress",
                     number(baseline->progress), "rms", number(baseline->rms), "velocity_mm_s",
                     number(baseline->velocity_mm_s), "network", network_json(&condition->network));
}

void condition_to_json(const struct condition *condition, json_t *object)
{
    json_object_update_new(
        object,
        json_pack("{ss so ss? so ss? so so so so}", "state", state_names[condition->state], "fault",
                  condition_fault_json(condition->fault), "severity",
                  condition->severity ? severity_names[condition->severity] : nullptr, "reason",
                  text_to_json(condition->reason), "action", condition->action, "rpm",
                  number(condition->rpm), "levels", levels_json(&condition->levels), "evidence",
                  evidence_json(condition), "classified",
                  number(condition->network.present ? condition->network.classified : NAN)));
}
