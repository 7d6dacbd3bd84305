#include "runtime/control_requests.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "runtime/status.h"

#include <math.h>
#include <stdlib.h>

/* A reply comes once the change is on the disk; a disk slower than this is not waited for. */
constexpr double DISK_PATIENCE_S = 3;
/* A shelved alarm must come back: ISA-18.2 has no shelving for ever. */
constexpr double LONGEST_SHELVING_S = 366 * 86400.0;
constexpr double FASTEST_RPM = 200000;
enum { MOST_NOTE_BYTES = 200, MOST_BY_BYTES = 60 };

struct request {
    struct runtime *runtime;
    const char *point_name, *alarm, *by, *note, *name, *label, *fault;
    json_t *seconds, *rpm;
    struct bd_error *error;
};

/* Each of these runs for one point, whose lock is held, and returns what to say of it or nullptr.
 */

static json_t *answer_status(const struct request *request, struct point *point)
{
    struct envelope envelope = outbox_envelope(&point->outbox, BD_STATUS);
    envelope.seq = --point->outbox.seq[BD_STATUS]; /* it is not published, so it takes no number */
    json_auto_t *fields = status_fields(request->runtime, point);
    json_t *condition = json_null();
    if (point->outbox.seq[BD_CONDITION] > 0)
        condition_to_json(&point->verdicts.last, condition = json_object());
    json_object_set_new(fields, "condition", condition);
    char *text = message_text(&envelope, fields);
    json_t *message = json_loads(text, 0, nullptr);
    free(text);
    return message;
}

static bool change_alarm(const struct request *request, struct point *point, struct alarm *alarm)
{
    double seconds = json_number_value(request->seconds);
    if (!request->seconds)
        return alarm_acknowledge(alarm, request->by, request->note, request->error);
    if (seconds == 0)
        return alarm_unshelve(alarm, request->by, request->note, request->error);
    return alarm_shelve(alarm, point->outbox.now.time_us + llround(seconds * 1e6), request->by,
                        request->note, request->error);
}

/* With no alarm named, it changes whichever of the point's alarms can be changed so. */
static json_t *change_alarms(const struct request *request, struct point *point, const char *named)
{
    json_auto_t *changed = json_array();
    bd_explain(request->error, "an alarm is \"machine\" or \"sensor\"");
    for (int kind = ALARM_KINDS - 1; kind >= 0; kind--) {
        struct alarm *alarm = point->verdicts.alarms[kind];
        if ((named && strcmp(named, alarm_kind_names[kind]) != 0) ||
            !change_alarm(request, point, alarm))
            continue;
        verdicts_publish_alarm(&point->verdicts, kind);
        json_t *fields = json_pack("{ss}", "point", point->outbox.point);
        alarm_to_json(alarm, fields);
        json_array_insert_new(changed, 0, fields);
    }
    return json_array_size(changed) ? json_incref(changed) : nullptr;
}

static json_t *answer_ack(const struct request *request, struct point *point)
{
    struct request plain = *request;
    plain.seconds = nullptr;
    return change_alarms(&plain, point, request->alarm);
}

static json_t *answer_shelve(const struct request *request, struct point *point)
{
    double seconds = json_number_value(request->seconds);
    if (!json_is_number(request->seconds) || seconds < 0 || seconds > LONGEST_SHELVING_S) {
        bd_explain(request->error, "shelving needs a time of up to %.0f days",
                   LONGEST_SHELVING_S / 86400);
        return nullptr;
    }
    /* Shelving hides what is to come too, so with no alarm named it takes only one. */
    const char *named = request->alarm;
    if (!named && seconds > 0) {
        bool only_sensor = alarm_state(point->verdicts.alarms[ALARM_MACHINE]) == ALARM_NORMAL &&
                           alarm_state(point->verdicts.alarms[ALARM_SENSOR]) != ALARM_NORMAL;
        named = alarm_kind_names[only_sensor ? ALARM_SENSOR : ALARM_MACHINE];
    }
    return change_alarms(request, point, named);
}

static json_t *answer_reset(const struct request *request, struct point *point)
{
    if (point->verdicts.config->monitor.baseline_s == 0) {
        bd_explain(request->error, "the baseline of %s is off in the configuration",
                   point->outbox.point);
        return nullptr;
    }
    if (verdicts_reset_baseline(&point->verdicts))
        point_start_monitor(point);
    log_line(BD_INFO, "%s: the baseline was reset, and is being learned anew", point->outbox.point);
    return json_pack("{ss ss}", "point", point->outbox.point, "baseline", "reset");
}

static json_t *answer_speed(const struct request *request, struct point *point)
{
    double rpm = json_is_null(request->rpm) ? NAN : json_number_value(request->rpm);
    if (!(json_is_null(request->rpm) || json_is_number(request->rpm)) || rpm < 0 ||
        rpm > FASTEST_RPM) {
        bd_explain(request->error, "a speed lies between 0 and %.0f rpm", FASTEST_RPM);
        return nullptr;
    }
    point->commanded_rpm = rpm;
    monitor_set_speed(point->verdicts.monitor, rpm);
    return json_pack("{ss sO}", "point", point->outbox.point, "rpm", request->rpm);
}

static json_t *answer_capture(const struct request *request, struct point *point)
{
    char name[CAPTURE_NAME_SIZE];
    if (verdicts_capture(&point->verdicts, CAPTURE_REQUEST, name))
        return json_pack("{ss ss}", "point", point->outbox.point, "name", name);
    bd_explain(request->error, "%s has no signal to capture", point->outbox.point);
    return nullptr;
}

static const struct verb {
    const char *name;
    json_t *(*answer)(const struct request *request, struct point *point);
    bool reads; /* it changes nothing, so with no point named it is for all */
} verbs[] = {
    {"status", answer_status, true},  {"ack", answer_ack, false},
    {"shelve", answer_shelve, false}, {"reset_baseline", answer_reset, false},
    {"speed", answer_speed, false},   {"capture", answer_capture, false},
};

static bool answer_for(const struct request *request, const struct verb *verb, struct point *point,
                       json_t *results)
{
    point_lock(point);
    json_auto_t *result = verb->answer(request, point);
    point_unlock(point);
    bell_ring(&request->runtime->bell, 1);
    return result && (json_is_array(result) ? json_array_extend(results, result)
                                            : json_array_append(results, result)) == 0;
}

/* What the disk refused must not be reported as saved. */
static bool settle(const struct request *request, const struct verb *verb)
{
    if (verb->answer == answer_speed)
        return true;
    struct site *site = &request->runtime->site;
    bool journalled = verb->answer == answer_ack || verb->answer == answer_shelve;
    enum store_part part = verb->answer == answer_capture ? STORE_CAPTURES : STORE_BASELINES;
    struct problem *problem =
        journalled ? journal_problem(site->publisher.journal) : store_problem(site->store, part);
    struct bd_error cause = {"the disk is too slow"};
    bool in_time = journalled ? publisher_settle(&site->publisher, DISK_PATIENCE_S)
                              : store_settle(site->store, DISK_PATIENCE_S);
    return (in_time && !problem_get(problem, &cause)) ||
           bd_fail(request->error, "done, but not stored yet, so a restart would undo it: %s",
                   cause.text);
}

static bool answer(const struct request *request, const char *command, json_t *results)
{
    struct runtime *runtime = request->runtime;
    if (strcmp(command, "label") == 0) {
        if (!request->name || !request->label)
            return bd_fail(request->error, "label needs \"name\" and \"label\"");
        return store_label_capture(runtime->site.store, request->name, request->label,
                                   request->fault, request->error);
    }
    const struct verb *verb = verbs;
    while (verb < verbs + COUNT_OF(verbs) && strcmp(verb->name, command) != 0)
        verb++;
    if (verb == verbs + COUNT_OF(verbs))
        return bd_fail(request->error, "unknown command \"%.100s\"", command);
    if (request->point_name) {
        struct point *point = runtime_point(runtime, request->point_name, request->error);
        return point && answer_for(request, verb, point, results) &&
               (verb->reads || settle(request, verb));
    }
    if (!verb->reads)
        return bd_fail(request->error, "%s needs a \"point\"", command);
    for (size_t i = 0; i < runtime->assembly.point_count; i++)
        answer_for(request, verb, runtime->assembly.points[i], results);
    return true;
}

static bool parse(json_t *object, struct request *request, const char **command)
{
    const char *key = nullptr;
    json_t *value = nullptr;
    void *next = nullptr;
    json_object_foreach_safe(object, next, key, value)
    {
        if (json_is_null(value) && strcmp(key, "rpm") != 0)
            json_object_del(object, key);
    }
    json_error_t flaw;
    if (json_unpack_ex(object, &flaw, JSON_STRICT, "{ss s?s s?s s?s s?s s?s s?s s?s s?o s?o}",
                       "command", command, "point", &request->point_name, "alarm", &request->alarm,
                       "by", &request->by, "note", &request->note, "name", &request->name, "label",
                       &request->label, "fault", &request->fault, "seconds", &request->seconds,
                       "rpm", &request->rpm))
        return bd_fail(request->error, "not a valid request: %s", flaw.text);
    if ((request->by && strlen(request->by) > MOST_BY_BYTES) ||
        (request->note && strlen(request->note) > MOST_NOTE_BYTES))
        return bd_fail(request->error, "a name may take %d bytes, and a note %d", MOST_BY_BYTES,
                       MOST_NOTE_BYTES);
    return true;
}

json_t *control_answer(struct runtime *runtime, const char *line, size_t size)
{
    struct bd_error error = {""};
    struct request request = {.runtime = runtime, .error = &error};
    const char *command = nullptr;
    json_error_t flaw;
    json_auto_t *object = json_loadb(line, size, 0, &flaw);
    json_auto_t *results = json_array();
    if (!object)
        bd_explain(&error, "a request is one line of JSON: %s", flaw.text);
    else if (parse(object, &request, &command) && answer(&request, command, results))
        return json_pack("{sO}", "results", results);
    return json_pack("{so}", "error", text_to_json(error.text));
}
