#include "runtime/verdicts.h"

#include "base/log.h"
#include "config/setting_json.h"

static bool baseline_is_unusable(struct verdicts *verdicts)
{
    struct bd_error sentence;
    return problem_get(&verdicts->baseline_problem, &sentence);
}

/* Learning anew might absorb a fault, so a point whose baseline is unusable goes without one. */
static void create_monitor(struct verdicts *verdicts)
{
    struct monitor_settings settings = verdicts->config->monitor;
    if (baseline_is_unusable(verdicts))
        settings.baseline_s = 0;
    verdicts->monitor = monitor_create(&settings, &verdicts->config->geometry);
}

/* From `learned`, or if that is nullptr from the disk. */
static void load_baseline(struct verdicts *verdicts, json_t *learned)
{
    const char *point = verdicts->config->name;
    if (verdicts->site->store && verdicts->config->monitor.baseline_s == 0)
        return;
    json_auto_t *saved = json_incref(learned);
    struct bd_error error;
    struct store *store = verdicts->site->store;
    if ((saved || !store || store_load_baseline(store, point, &saved, &error)) &&
        (!saved || monitor_baseline_import(verdicts->monitor, saved, &error)))
        return;
    struct bd_error advice;
    bd_explain(
        &advice,
        "%s. Restore the file and reload, or learn anew with: bearingctl baseline '%s' --reset",
        error.text, point);
    problem_set(&verdicts->baseline_problem, advice.text);
    monitor_destroy(verdicts->monitor);
    create_monitor(verdicts);
}

static void save_baseline(struct verdicts *verdicts)
{
    if (verdicts->site->store && verdicts->config->monitor.baseline_s > 0 &&
        !baseline_is_unusable(verdicts))
        store_save_baseline(verdicts->site->store, verdicts->config->name,
                            monitor_baseline_export(verdicts->monitor));
}

static void create_alarms(struct verdicts *verdicts)
{
    const char *point = verdicts->config->name;
    json_auto_t *latest = journal_latest(verdicts->site->publisher.journal, point);
    for (int kind = 0; kind < ALARM_KINDS; kind++) {
        const json_t *event = json_object_get(latest, alarm_kind_names[kind]);
        struct bd_error error;
        verdicts->alarms[kind] = alarm_create(kind, &verdicts->config->monitor);
        if (event && !alarm_restore(verdicts->alarms[kind], event, &error))
            log_line(BD_ERROR, "%s: cannot restore its %s alarm: %s", point, alarm_kind_names[kind],
                     error.text);
    }
}

static void tell_monitor_of_alarm(struct verdicts *verdicts)
{
    monitor_set_alarm(verdicts->monitor, alarm_finding(verdicts->alarms[ALARM_MACHINE]));
}

static void create_diagnosis(struct verdicts *verdicts, json_t *learned)
{
    create_monitor(verdicts);
    load_baseline(verdicts, learned);
    create_alarms(verdicts);
    tell_monitor_of_alarm(verdicts);
}

static void destroy_diagnosis(struct verdicts *verdicts)
{
    monitor_destroy(verdicts->monitor);
    for (int kind = 0; kind < ALARM_KINDS; kind++)
        alarm_destroy(verdicts->alarms[kind]);
}

void verdicts_init(struct verdicts *verdicts, struct site *site, struct outbox *outbox,
                   const struct point_config *config)
{
    *verdicts = (struct verdicts){.site = site, .outbox = outbox, .config = config};
    problem_init(&verdicts->baseline_problem, "the saved baseline of %s", config->name);
    create_diagnosis(verdicts, config->baseline);
}

void verdicts_release(struct verdicts *verdicts)
{
    recorder_destroy(verdicts->recorder);
    save_baseline(verdicts);
    destroy_diagnosis(verdicts);
}

bool verdicts_configure(struct verdicts *verdicts, const struct point_config *config)
{
    const struct geometry *a = &verdicts->config->geometry;
    const struct geometry *b = &config->geometry;
    bool same = settings_equal(monitor_point_keys, &verdicts->config->monitor, &config->monitor) &&
                a->bpfo == b->bpfo && a->bpfi == b->bpfi && a->bsf == b->bsf && a->ftf == b->ftf;
    if (same && !baseline_is_unusable(verdicts)) {
        verdicts->config = config;
        return false;
    }
    bool carried = verdicts->config->monitor.baseline_s > 0 && config->monitor.baseline_s > 0 &&
                   !baseline_is_unusable(verdicts);
    json_auto_t *learned = carried ? monitor_baseline_export(verdicts->monitor) : nullptr;
    save_baseline(verdicts);
    destroy_diagnosis(verdicts);
    verdicts->config = config;
    problem_clear(&verdicts->baseline_problem);
    create_diagnosis(verdicts, learned);
    return true;
}

bool verdicts_reset_baseline(struct verdicts *verdicts)
{
    bool renewed = baseline_is_unusable(verdicts);
    if (renewed) {
        problem_clear(&verdicts->baseline_problem);
        monitor_destroy(verdicts->monitor);
        create_monitor(verdicts);
    }
    monitor_baseline_reset(verdicts->monitor);
    save_baseline(verdicts);
    return renewed;
}

void verdicts_publish_alarm(struct verdicts *verdicts, enum alarm_kind kind)
{
    json_t *fields = json_object();
    alarm_to_json(verdicts->alarms[kind], fields);
    const char *reason = json_string_value(json_object_get(fields, "reason"));
    if (verdicts->site->store)
        log_line(BD_INFO, "%s: %s alarm %s: %s", verdicts->config->name, alarm_kind_names[kind],
                 json_string_value(json_object_get(fields, "state")),
                 reason ? reason : "none raised");
    outbox_publish(verdicts->outbox, BD_ALARM, fields);
}

/* What `analyze` needs to reach the same finding on another PC, where no catalogue may name the
 * bearing. */
static json_t *capture_context(struct verdicts *verdicts)
{
    const struct point_config *config = verdicts->config;
    const struct geometry *geometry = &config->geometry;
    json_t *settings = settings_to_json(monitor_point_keys, &config->monitor);
    json_object_del(settings, "bearing");
    json_object_del(settings, "catalogue");
    json_object_del(settings, "dimensions");
    if (geometry->bpfo > 0)
        json_object_set_new(
            settings, "defects",
            json_pack("[ffff]", geometry->bpfo, geometry->bpfi, geometry->bsf, geometry->ftf));
    if (verdicts->last.rpm > 0)
        json_object_set_new(settings, "rpm", json_real(verdicts->last.rpm));
    json_t *condition = json_object();
    condition_to_json(&verdicts->last, condition);
    bool learned = verdicts->last.baseline.state == BASELINE_READY;
    return json_pack("{so so so? so?}", "condition", condition, "settings", settings, "model",
                     json_string(config->model), "baseline",
                     learned ? monitor_baseline_export(verdicts->monitor) : nullptr);
}

bool verdicts_capture(struct verdicts *verdicts, enum capture_trigger trigger,
                      char name[CAPTURE_NAME_SIZE])
{
    return verdicts->recorder &&
           recorder_trigger(verdicts->recorder, trigger, capture_context(verdicts), name);
}

static void feed_alarms(struct verdicts *verdicts, struct condition condition)
{
    /* The baseline that raised an alarm cannot be asked, so its silence proves nothing. */
    condition.doubtful |= condition.state == STATE_UNKNOWN && baseline_is_unusable(verdicts);

    for (int kind = 0; kind < ALARM_KINDS; kind++) {
        char name[CAPTURE_NAME_SIZE];
        enum alarm_change change =
            alarm_feed(verdicts->alarms[kind], &condition, verdicts->outbox->now.time_us);
        if (change == ALARM_RAISED && verdicts_capture(verdicts, CAPTURE_ALARM, name))
            alarm_set_capture(verdicts->alarms[kind], name);
        if (change != ALARM_UNCHANGED)
            verdicts_publish_alarm(verdicts, kind);
    }
    tell_monitor_of_alarm(verdicts);
}

static void publish_condition(struct verdicts *verdicts, const struct condition *condition)
{
    verdicts->last = *condition;
    json_t *fields = json_object();
    condition_to_json(condition, fields);
    outbox_publish(verdicts->outbox, BD_CONDITION, fields);
}

void verdicts_withdraw(struct verdicts *verdicts)
{
    struct condition condition;
    monitor_fail(verdicts->monitor, "it was removed from the configuration", &condition);
    condition.state = STATE_UNKNOWN;
    condition.action = nullptr;
    publish_condition(verdicts, &condition);
}

static bool is_finding(const struct condition *condition)
{
    return condition->state == STATE_ABNORMAL || condition->state == STATE_FAULT;
}

void verdicts_conclude(struct verdicts *verdicts, const struct condition *condition)
{
    struct site *site = verdicts->site;
    if (verdicts->recorder && is_finding(condition) && !is_finding(&verdicts->last))
        recorder_mark_onset(verdicts->recorder);
    publish_condition(verdicts, condition);
    if (site->observe)
        site->observe(site->observer, condition, verdicts->outbox->now.offset_s);

    feed_alarms(verdicts, *condition);
    char name[CAPTURE_NAME_SIZE];
    if (verdicts->recorder && recorder_is_due(verdicts->recorder))
        verdicts_capture(verdicts, CAPTURE_SCHEDULE, name);
    if (monitor_baseline_changed(verdicts->monitor))
        save_baseline(verdicts);
}
