#include "runtime/runtime.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/spelling.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

/* The rings hold the samples meanwhile. A disk that takes longer makes the reload fail. */
constexpr double RELOAD_PATIENCE_S = 3;

static struct loaded_model *find_network(const struct assembly *assembly, const char *name)
{
    for (size_t i = 0; name && i < assembly->network_count; i++) {
        if (strcmp(assembly->networks[i]->name, name) == 0)
            return assembly->networks[i];
    }
    return nullptr;
}

static bool has_source(const struct assembly *assembly, const struct source *source)
{
    for (size_t i = 0; assembly->config && i < assembly->config->source_count; i++) {
        if (assembly->sources[i] == source)
            return true;
    }
    return false;
}

static struct point *find_point(const struct assembly *assembly, const char *name)
{
    for (size_t i = 0; i < assembly->point_count; i++) {
        if (assembly->points[i] && strcmp(assembly->points[i]->outbox.point, name) == 0)
            return assembly->points[i];
    }
    return nullptr;
}

static void release_points(struct assembly *assembly, const struct assembly *kept)
{
    for (size_t i = 0; i < assembly->point_count; i++) {
        struct point *point = assembly->points[i];
        if (point && find_point(kept, point->outbox.point) != point)
            point_destroy(point);
    }
    assembly->point_count = 0;
}

/* Releases all that `kept` does not share. */
static void release(struct assembly *assembly, const struct assembly *kept)
{
    if (!assembly->config)
        return;
    release_points(assembly, kept);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < assembly->config->source_count; i++) {
            if (assembly->sources[i] && !has_source(kept, assembly->sources[i]))
                (pass == 0 ? source_cancel : source_destroy)(assembly->sources[i]);
        }
    }
    for (size_t i = 0; i < assembly->network_count; i++)
        loaded_model_destroy(assembly->networks[i]);
    free(assembly->points);
    free(assembly->sources);
    free(assembly->networks);
    config_release(assembly->config);
    *assembly = (struct assembly){};
}

static bool load_networks(struct assembly *next, const struct plugin_config *source,
                          struct bd_error *error)
{
    for (const struct point_config *point = source->points;
         point < source->points + source->point_count; point++) {
        if (!point->model || find_network(next, point->model))
            continue;
        struct loaded_model *network = loaded_model_create(
            point->model, next->staffing.workers * next->staffing.team_size, error);
        if (!network)
            return point->place && error_within(error, "%s", point->place);
        next->networks[next->network_count++] = network;
    }
    return true;
}

static struct source *find_unchanged(const struct assembly *old, const struct assembly *next,
                                     const struct plugin_config *settings)
{
    for (size_t i = 0; old->config && i < old->config->source_count; i++) {
        if (!has_source(next, old->sources[i]) &&
            config_same_plugin(source_settings(old->sources[i]), settings))
            return old->sources[i];
    }
    return nullptr;
}

/* Does everything that can fail, but for opening sinks, and disturbs nothing that runs. */
static bool prepare(struct assembly *next, struct config *config, const struct assembly *old,
                    struct bell *bell, struct bd_error *error)
{
    *next = (struct assembly){.config = config_retain(config)};
    for (size_t i = 0; i < config->source_count; i++)
        next->point_count += config->sources[i].point_count;
    next->staffing = workers_staffing((size_t)config->workers, next->point_count);
    next->networks = memory_new(next->point_count, sizeof(struct loaded_model *));
    next->sources = memory_new(config->source_count, sizeof(struct source *));
    next->points = memory_new(next->point_count, sizeof(struct point *));
    for (size_t i = 0; i < config->source_count; i++) {
        const struct plugin_config *settings = &config->sources[i];
        next->sources[i] = find_unchanged(old, next, settings);
        if (!next->sources[i])
            next->sources[i] = source_create(config, settings, bell, error);
        if (!next->sources[i] || !load_networks(next, settings, error)) {
            release(next, old);
            return false;
        }
    }
    return true;
}

static void attach_points(struct assembly *next, const struct assembly *old, struct site *site)
{
    struct point **point = next->points;
    for (size_t s = 0; s < next->config->source_count; s++) {
        const struct plugin_config *source = &next->config->sources[s];
        for (size_t p = 0; p < source->point_count; p++, point++) {
            const struct point_config *config = &source->points[p];
            *point = find_point(old, config->name);
            if (!*point)
                *point = point_create(site, config);
            point_configure(*point, config, &next->config->captures,
                            source_feed(next->sources[s], p), find_network(next, config->model));
        }
    }
}

/* Nobody could acknowledge the alarm of a point that is gone, so it ends, with a note. */
static void end_orphaned_alarms(struct runtime *runtime)
{
    json_auto_t *latest = journal_latest(runtime->site.publisher.journal, nullptr);
    const char *name = nullptr;
    json_t *alarms = nullptr;
    json_object_foreach (latest, name, alarms) {
        for (int kind = 0; kind < ALARM_KINDS && !find_point(&runtime->assembly, name); kind++) {
            json_t *event = json_object_get(alarms, alarm_kind_names[kind]);
            struct envelope envelope;
            if (!message_is_standing_alarm(event) || !message_parse(event, BD_ALARM, &envelope))
                continue;
            log_line(BD_WARNING, "%s is no longer configured, which ends its %s alarm", name,
                     alarm_kind_names[kind]);
            envelope.moment.time_us = clock_utc_us();
            envelope.seq++;
            json_t *fields = message_fields(event);
            json_object_update_new(fields,
                                   json_pack("{ss sb sn sn ss}", "state", "normal", "active", false,
                                             "shelved_until", "by", "note",
                                             "the point was removed from the configuration"));
            publish(&runtime->site.publisher, &envelope, fields);
        }
    }
}

static void start_workers(struct runtime *runtime)
{
    const struct assembly *assembly = &runtime->assembly;
    runtime->workers = workers_start(assembly->staffing, assembly->points, assembly->point_count,
                                     &runtime->site.publisher, &runtime->bell);
}

static void switch_to(struct runtime *runtime, const struct assembly *next,
                      point_farewell *farewell)
{
    struct assembly old = runtime->assembly;
    runtime->assembly = *next;
    attach_points(&runtime->assembly, &old, &runtime->site);
    for (size_t i = 0; farewell && i < old.point_count; i++)
        if (!find_point(next, old.points[i]->outbox.point))
            farewell(runtime, old.points[i]);
    /* A changed source lets go of its device before its successor takes it. */
    release(&old, next);
    end_orphaned_alarms(runtime);
    start_workers(runtime);
    for (size_t i = 0; i < next->config->source_count; i++)
        source_start(next->sources[i]);
}

bool runtime_check(struct config *config, struct bd_error *error)
{
    const struct assembly none = {};
    struct assembly trial;
    bool good = prepare(&trial, config, &none, nullptr, error);
    release(&trial, &none);
    return good;
}

bool runtime_start(struct runtime *runtime, struct config *config, struct bd_error *error)
{
    struct site *site = &runtime->site;
    const char *state_dir = config->host.state_dir;
    struct assembly next;
    bell_init(&runtime->bell);
    problem_init(&runtime->reload_problem, "the last reload");
    if (!prepare(&next, config, &runtime->assembly, &runtime->bell, error))
        return false;
    if ((!state_dir || (site->store = store_open(state_dir, &site->publisher, error))) &&
        publisher_open(&site->publisher, state_dir, error) &&
        publisher_set_sinks(&site->publisher, config, nullptr, error)) {
        switch_to(runtime, &next, nullptr);
        return true;
    }
    release(&next, &runtime->assembly);
    runtime_stop(runtime, nullptr);
    return false;
}

bool runtime_reload(struct runtime *runtime, struct config *config, point_farewell *farewell,
                    struct bd_error *error)
{
    struct site *site = &runtime->site;
    struct config *old = runtime->assembly.config;
    struct assembly next;
    if (strcmp(config->host.state_dir, old->host.state_dir) != 0)
        return bd_fail(error, "state_dir changes only with a restart");
    if (!prepare(&next, config, &runtime->assembly, &runtime->bell, error))
        return false;
    workers_stop(runtime->workers);
    bool settled = (store_settle(site->store, RELOAD_PATIENCE_S) &&
                    publisher_settle(&site->publisher, RELOAD_PATIENCE_S)) ||
                   bd_fail(error, "the disk is too slow just now: try again");
    if (settled && publisher_set_sinks(&site->publisher, config, old, error)) {
        switch_to(runtime, &next, farewell);
        return true;
    }
    release(&next, &runtime->assembly);
    start_workers(runtime);
    return false;
}

void runtime_stop(struct runtime *runtime, void (*last_words)(struct runtime *runtime))
{
    struct site *site = &runtime->site;
    workers_stop(runtime->workers);
    if (last_words)
        last_words(runtime);
    release(&runtime->assembly, &(struct assembly){});
    if (site->store)
        store_drain(site->store);
    publisher_close(&site->publisher);
    if (site->store)
        store_close(site->store);
}

void runtime_tick(struct runtime *runtime)
{
    bool streaming = false;
    for (size_t i = 0; i < runtime->assembly.config->source_count; i++)
        streaming |= !source_has_ended(runtime->assembly.sources[i]);
    runtime->site.streaming = streaming;
    publisher_tick(&runtime->site.publisher);
}

bool runtime_has_ended(const struct runtime *runtime)
{
    for (size_t i = 0; i < runtime->assembly.point_count; i++) {
        if (!runtime->assembly.points[i]->ended)
            return false;
    }
    return publisher_is_idle(&runtime->site.publisher);
}

bool runtime_check_points(struct runtime *runtime, struct bd_error *error)
{
    for (size_t i = 0; i < runtime->assembly.point_count; i++) {
        struct point *point = runtime->assembly.points[i];
        if (problem_get(point->feed->problem, error) || problem_get(&point->model_problem, error))
            return false;
    }
    return true;
}

double runtime_silent_s(const struct runtime *runtime)
{
    double silent_s = workers_silent_s(runtime->workers);
    for (size_t i = 0; i < runtime->assembly.config->source_count; i++)
        silent_s = fmax(silent_s, source_silent_s(runtime->assembly.sources[i]));
    return silent_s;
}

struct point *runtime_point(const struct runtime *runtime, const char *name, struct bd_error *error)
{
    struct spelling spelling = {.typed = name};
    for (size_t i = 0; i < runtime->assembly.point_count; i++) {
        struct point *point = runtime->assembly.points[i];
        if (strcasecmp(point->outbox.point, name) == 0)
            return point;
        spelling_offer(&spelling, point->outbox.point);
    }
    bd_explain(error, "no point is named \"%.100s\"; the nearest is \"%s\"", name,
               spelling.nearest);
    return nullptr;
}
