#include "diagnosis/alarm.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const alarm_kind_names[] = {"machine", "sensor", nullptr};
static const char *const ALARM_STATE_NAMES[] = {"normal",   "unacknowledged", "acknowledged",
                                                "returned", "shelved",        nullptr};

/* A clean second undoes half a second of a finding, so one present a third of the time counts. */
constexpr double RELIEF = 0.5;
/* A sensor is seen to work at once, where a machine has to prove itself. */
constexpr double SENSOR_CLEAR_S = 10;

/* Seconds of persistence: of any finding, of danger, and of each defect. */
struct pressure {
    double any, danger, faults[FAULT_COUNT];
};

struct alarm {
    enum alarm_kind kind;
    double delay_s, clear_s;
    struct pressure pressure;
    double clean_s;

    bool active, acknowledged, shelved;
    int64_t raised_us, shelved_until_us;
    enum severity severity; /* SEVERITY_NONE until it is first raised */
    enum state condition;
    enum fault fault;
    unsigned faults_told; /* a bit for each, so that two defects do not raise it by turns */
    json_t *reason, *by, *note, *capture;
};

static void set_text(json_t **field, const char *text)
{
    json_decref(*field);
    *field = text_to_json(text);
}

static void sign(struct alarm *alarm, const char *by, const char *note)
{
    set_text(&alarm->by, by);
    set_text(&alarm->note, note);
}

struct alarm *alarm_create(enum alarm_kind kind, const struct monitor_settings *settings)
{
    struct alarm *alarm = memory_new(1, sizeof *alarm);
    alarm->kind = kind;
    alarm->delay_s = settings->alarm_delay_s;
    alarm->clear_s =
        fmin(settings->alarm_clear_s, kind == ALARM_SENSOR ? SENSOR_CLEAR_S : INFINITY);
    alarm->acknowledged = true;
    return alarm;
}

void alarm_destroy(struct alarm *alarm)
{
    if (!alarm)
        return;
    json_decref(alarm->reason);
    json_decref(alarm->by);
    json_decref(alarm->note);
    json_decref(alarm->capture);
    free(alarm);
}

enum alarm_state alarm_state(const struct alarm *alarm)
{
    if (alarm->shelved)
        return ALARM_SHELVED;
    if (alarm->active)
        return alarm->acknowledged ? ALARM_ACKNOWLEDGED : ALARM_UNACKNOWLEDGED;
    return alarm->acknowledged ? ALARM_NORMAL : ALARM_RETURNED;
}

enum state alarm_finding(const struct alarm *alarm)
{
    return alarm->active ? alarm->condition : STATE_UNKNOWN;
}

/* Returns whether the finding is there now, and has persisted. */
static bool press(const struct alarm *alarm, double *pressure, bool present, double seconds)
{
    *pressure = fmax(0, fmin(*pressure + (present ? seconds : -RELIEF * seconds), alarm->delay_s));
    return present && *pressure >= alarm->delay_s - 0.01;
}

static void announce(struct alarm *alarm, const struct condition *condition, enum severity severity,
                     int64_t utc_us)
{
    /* Whoever shelved a warning did not know that it would become a danger. */
    if (alarm->severity == SEVERITY_WARNING && severity == SEVERITY_DANGER)
        alarm->shelved = false;
    if (!alarm->active) {
        alarm->raised_us = utc_us;
        alarm->faults_told = 0;
        alarm->severity = SEVERITY_NONE;
        alarm->fault = FAULT_NONE;
    }
    alarm->active = true;
    alarm->acknowledged = false;
    alarm->severity = severity > alarm->severity ? severity : alarm->severity;
    alarm->fault = condition->fault ? condition->fault : alarm->fault;
    alarm->condition = alarm->fault ? STATE_FAULT : condition->state;
    alarm->faults_told |= 1U << condition->fault;

    char *reason = memory_format("%s%s%s", condition->reason, condition->action ? " " : "",
                                 condition->action ? condition->action : "");
    set_text(&alarm->reason, reason);
    free(reason);
    set_text(&alarm->capture, nullptr);
    if (!alarm->shelved)
        sign(alarm, nullptr, nullptr);
}

/* Returns true if it raised the alarm or made it worse. */
static bool weigh(struct alarm *alarm, const struct condition *condition, bool found,
                  int64_t utc_us)
{
    struct pressure *pressure = &alarm->pressure;
    double seconds = condition->seconds;
    bool dangerous = found && condition->severity == SEVERITY_DANGER;
    bool lasting = press(alarm, &pressure->any, found, seconds);
    bool danger = press(alarm, &pressure->danger, dangerous, seconds);
    bool new_fault = false;
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++)
        new_fault |=
            press(alarm, pressure->faults + fault, found && condition->fault == fault, seconds) &&
            !(alarm->faults_told & 1U << fault);

    if (!alarm->active && lasting)
        danger = dangerous && pressure->danger >= alarm->delay_s / 2;
    else if (!alarm->active || !(new_fault || (danger && alarm->severity < SEVERITY_DANGER)))
        return false;
    announce(alarm, condition, danger ? SEVERITY_DANGER : SEVERITY_WARNING, utc_us);
    return true;
}

/* A machine that is stopped, or is not heard, proves nothing either way. */
static bool speaks_for_clearing(const struct alarm *alarm, const struct condition *condition)
{
    bool running = condition->state == STATE_NORMAL || condition->state == STATE_UNKNOWN;
    return alarm->kind == ALARM_SENSOR || (running && !condition->doubtful);
}

static void end_shelving(struct alarm *alarm)
{
    alarm->shelved = false;
    alarm->acknowledged = !alarm->active;
}

enum alarm_change alarm_feed(struct alarm *alarm, const struct condition *condition, int64_t utc_us)
{
    enum alarm_change change = ALARM_UNCHANGED;
    if (alarm->shelved && utc_us >= alarm->shelved_until_us) {
        end_shelving(alarm);
        sign(alarm, nullptr, nullptr);
        change = ALARM_CHANGED;
    }
    bool found = alarm->kind == ALARM_SENSOR
                     ? condition->state == STATE_SENSOR_FAULT
                     : condition->state == STATE_ABNORMAL || condition->state == STATE_FAULT;
    if (found)
        alarm->clean_s = 0;
    if (weigh(alarm, condition, found, utc_us))
        return ALARM_RAISED;
    if (found || !alarm->active || !speaks_for_clearing(alarm, condition))
        return change;
    alarm->clean_s += condition->seconds;
    if (alarm->clean_s < alarm->clear_s - 0.01)
        return change;
    alarm->active = false;
    alarm->pressure = (struct pressure){};
    return ALARM_CHANGED;
}

bool alarm_acknowledge(struct alarm *alarm, const char *by, const char *note,
                       struct bd_error *error)
{
    if (alarm->shelved || alarm->acknowledged)
        return bd_fail(error, "the %s alarm is %s: there is nothing to acknowledge",
                       alarm_kind_names[alarm->kind], ALARM_STATE_NAMES[alarm_state(alarm)]);
    alarm->acknowledged = true;
    sign(alarm, by, note);
    return true;
}

bool alarm_shelve(struct alarm *alarm, int64_t until_utc_us, const char *by, const char *note,
                  struct bd_error *error)
{
    if (until_utc_us <= 0)
        return bd_fail(error, "an alarm is shelved until a stated time, never for good");
    alarm->shelved = true;
    alarm->shelved_until_us = until_utc_us;
    sign(alarm, by, note);
    return true;
}

bool alarm_unshelve(struct alarm *alarm, const char *by, const char *note, struct bd_error *error)
{
    if (!alarm->shelved)
        return bd_fail(error, "the %s alarm is not shelved", alarm_kind_names[alarm->kind]);
    end_shelving(alarm);
    sign(alarm, by, note);
    return true;
}

void alarm_set_capture(struct alarm *alarm, const char *name)
{
    set_text(&alarm->capture, name);
}

void alarm_to_json(const struct alarm *alarm, json_t *object)
{
    char raised[CLOCK_TEXT_SIZE], until[CLOCK_TEXT_SIZE];
    bool ever = alarm->severity != SEVERITY_NONE;
    json_object_update_new(
        object,
        json_pack(
            "{ss ss sb ss? ss? so ss? ss? ss? ss? ss? ss?}", "alarm", alarm_kind_names[alarm->kind],
            "state", ALARM_STATE_NAMES[alarm_state(alarm)], "active", alarm->active, "severity",
            ever ? severity_names[alarm->severity] : nullptr, "condition",
            ever ? state_names[alarm->condition] : nullptr, "fault",
            condition_fault_json(alarm->fault), "reason", json_string_value(alarm->reason),
            "raised", ever ? clock_format(alarm->raised_us, raised) : nullptr, "shelved_until",
            alarm->shelved ? clock_format(alarm->shelved_until_us, until) : nullptr, "by",
            json_string_value(alarm->by), "note", json_string_value(alarm->note), "capture",
            json_string_value(alarm->capture)));
}

static const char *text_of(const json_t *event, const char *key)
{
    return json_string_value(json_object_get(event, key));
}

/* Null stands for the first name. Gives -1 for a text that is not among them. */
static int choice_of(const json_t *event, const char *key, const char *const *names)
{
    const char *text = text_of(event, key);
    for (int i = 0; names[i]; i++)
        if (!text || strcmp(text, names[i]) == 0)
            return i;
    return -1;
}

bool alarm_restore(struct alarm *alarm, const json_t *event, struct bd_error *error)
{
    int state = choice_of(event, "state", ALARM_STATE_NAMES);
    int severity = choice_of(event, "severity", severity_names);
    int condition = choice_of(event, "condition", state_names);
    int fault = choice_of(event, "fault", fault_names);
    int64_t raised_us = 0, until_us = 0;
    if (!text_of(event, "state") || state < 0 || severity < 0 || condition < 0 || fault < 0 ||
        (severity && !clock_parse(text_of(event, "raised"), &raised_us)) ||
        (state == ALARM_SHELVED && !clock_parse(text_of(event, "shelved_until"), &until_us)))
        return bd_fail(error, "the last event of the %s alarm is damaged",
                       alarm_kind_names[alarm->kind]);

    alarm->shelved = state == ALARM_SHELVED;
    alarm->active = state == ALARM_UNACKNOWLEDGED || state == ALARM_ACKNOWLEDGED ||
                    (alarm->shelved && json_is_true(json_object_get(event, "active")));
    alarm->acknowledged = state == ALARM_NORMAL || state == ALARM_ACKNOWLEDGED;
    alarm->raised_us = raised_us;
    alarm->shelved_until_us = until_us;
    alarm->severity = severity;
    alarm->condition = condition;
    alarm->fault = fault;
    alarm->faults_told = 1U << fault;
    set_text(&alarm->reason, text_of(event, "reason"));
    set_text(&alarm->capture, text_of(event, "capture"));
    sign(alarm, text_of(event, "by"), text_of(event, "note"));
    return true;
}
