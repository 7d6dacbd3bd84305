#include "runtime/status.h"

#include "base/clock.h"
#include "base/text.h"

static void add_problem(json_t *problems, struct problem *problem)
{
    struct bd_error sentence;
    if (problem_get(problem, &sentence))
        json_array_append_new(problems, text_to_json(sentence.text));
}

/* A limit that cannot be applied must not pass for one that is kept. */
static void add_idle_keys(json_t *problems, const struct point *point)
{
    const struct monitor_settings *keys = &point->verdicts.config->monitor;
    bool has_limits = keys->acceleration_limits_g.count || keys->velocity_limits_mm_s.count ||
                      keys->iso_group == ISO_GROUP_1 || keys->iso_group == ISO_GROUP_2;
    if (has_limits && !point->stream.in_g)
        json_array_append_new(problems,
                              json_string("its limits and ISO zones are not checked, as the "
                                          "signal is not in g: give its unit or mv_per_g"));
    if (keys->bias_volts.count && point->stream.g_per_volt == 0)
        json_array_append_new(problems, json_string("bias_volts is not checked, as that needs a "
                                                    "voltage input with mv_per_g"));
}

static json_t *problems_of(struct runtime *runtime, struct point *point)
{
    struct publisher *publisher = &runtime->site.publisher;
    json_t *problems = json_array();
    add_problem(problems, point->feed->problem);
    add_problem(problems, &point->model_problem);
    add_problem(problems, &point->verdicts.baseline_problem);
    add_problem(problems, &runtime->reload_problem);
    add_problem(problems, journal_problem(publisher->journal));
    for (int part = 0; part < STORE_PARTS; part++)
        add_problem(problems, store_problem(runtime->site.store, part));
    for (size_t i = 0; i < publisher->sink_count; i++) {
        struct bd_error sentence;
        if (sink_problem(publisher->sinks[i], &sentence))
            json_array_append_new(problems, text_to_json(sentence.text));
    }
    if (point->verdicts.last.state == STATE_SENSOR_FAULT && json_array_size(problems) == 0)
        json_array_append_new(problems, text_to_json(point->verdicts.last.reason));
    if (point->labeller && point->labelling.share < 1)
        json_array_append_new(
            problems,
            json_string(
                "this PC is overloaded, and skips windows: use fewer points or a smaller model"));
    if (point->stream.rate_hz > 0)
        add_idle_keys(problems, point);
    return problems;
}

static json_t *standing_alarms(struct runtime *runtime, const struct point *point)
{
    json_auto_t *latest = journal_latest(runtime->site.publisher.journal, point->outbox.point);
    json_t *alarms = json_array();
    for (int kind = 0; kind < ALARM_KINDS; kind++) {
        json_t *event = json_object_get(latest, alarm_kind_names[kind]);
        if (message_is_standing_alarm(event))
            json_array_append(alarms, event);
    }
    return alarms;
}

json_t *status_fields(struct runtime *runtime, struct point *point)
{
    const struct point_counts *counts = &point->counts;
    const struct condition *last = &point->verdicts.last;
    json_t *problems = problems_of(runtime, point);
    json_t *counters = json_pack(
        "{sI sI sI sI sI sI}", "samples", (json_int_t)counts->samples, "samples_lost",
        (json_int_t)counts->lost, "gaps", (json_int_t)counts->gaps, "windows",
        (json_int_t)counts->windows.due, "windows_skipped", (json_int_t)counts->windows.skipped,
        "messages_dropped", (json_int_t)publisher_dropped(&runtime->site.publisher));
    return json_pack("{ss so ss ss? so? so? so so}", "health",
                     json_array_size(problems) ? "degraded" : "ok", "problems", problems, "state",
                     state_names[last->state], "fault",
                     last->state == STATE_FAULT ? fault_names[last->fault] : nullptr, "rate_hz",
                     point->stream.rate_hz > 0 ? json_real(point->stream.rate_hz) : nullptr,
                     "model", point->network ? text_to_json(point->network->name) : nullptr,
                     "counters", counters, "alarms", standing_alarms(runtime, point));
}

static struct status_totals publish_all(struct runtime *runtime, bool down)
{
    struct status_totals totals = {};
    for (size_t i = 0; i < runtime->assembly.point_count; i++) {
        struct point *point = runtime->assembly.points[i];
        point_lock(point);
        json_t *fields = status_fields(runtime, point);
        totals.degraded += json_array_size(json_object_get(fields, "problems")) > 0;
        totals.alarms += json_array_size(json_object_get(fields, "alarms"));
        if (down)
            json_object_set_new(fields, "health", json_string("down"));
        outbox_publish(&point->outbox, BD_STATUS, fields);
        point_unlock(point);
    }
    publisher_wake(&runtime->site.publisher);
    bell_ring(&runtime->bell, 1); /* a worker may have passed a point by while it was locked */
    return totals;
}

void status_publish_removed(struct runtime *runtime, struct point *point)
{
    point->outbox.now.time_us = clock_utc_us();
    verdicts_withdraw(&point->verdicts);
    json_t *fields = status_fields(runtime, point);
    json_object_update_new(fields, json_pack("{ss s[]}", "health", "down", "alarms"));
    outbox_publish(&point->outbox, BD_STATUS, fields);
}

struct status_totals status_publish(struct runtime *runtime)
{
    return publish_all(runtime, false);
}

void status_publish_down(struct runtime *runtime)
{
    publish_all(runtime, true);
}
