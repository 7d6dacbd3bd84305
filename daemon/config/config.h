/*
 * The daemon's configuration, as docs/configuration.md describes it. It never changes once loaded.
 * References are counted, by the main thread only, because a source or sink can outlive a reload.
 */
#pragma once

#include "base/pool.h"
#include "diagnosis/settings.h"

#include <jansson.h>

enum { POINT_NAME_SIZE = 65, MOST_POINTS = 1024, MOST_SINKS = 16 };

/* The channels of a point. Only the first is required. */
enum lane { LANE_VIBRATION, LANE_TACHOMETER, LANE_RUN_SIGNAL, LANES };

struct point_config {
    const char *place; /* FILE:LINE */
    const char *name;
    const char *model; /* a shipped model's name, a path, or nullptr */
    struct monitor_settings monitor;
    struct geometry geometry;
    json_t *baseline;            /* to start from, where there is no state_dir; or nullptr */
    const void *channels[LANES]; /* the source plugin's channel settings, or nullptr */
};

/* A source or a sink. */
struct plugin_config {
    const char *place;
    const char *name;
    const struct bd_plugin *plugin;
    void *settings;
    struct point_config *points; /* of a source */
    size_t point_count;
};

struct capture_settings {
    double before, after, every; /* seconds */
    int64_t max_size;
};

struct config {
    struct pool pool;
    int references;
    struct bd_host host; /* holds state_dir, which is nullptr where nothing is to be stored */
    int64_t workers;
    struct capture_settings captures;
    struct plugin_config *sources, *sinks;
    size_t source_count, sink_count;
};

/* An empty configuration with one reference, for a program that fills it in itself. */
struct config *config_create(void);

/* Reads and checks a file, loading the plugins that it names. */
struct config *config_load(const char *path, struct bd_error *error);

/* The same from memory. `path` is for messages and relative paths. */
struct config *config_parse(const char *path, const char *text, size_t size,
                            struct bd_error *error);

/*
 * Only its state_dir, so that a mistake further down keeps nobody from the daemon.
 * The caller frees it.
 */
char *config_state_dir(const char *path, struct bd_error *error);

struct config *config_retain(struct config *config);
void config_release(struct config *config);

/* A name must serve unchanged in topics, JSON, file names and spreadsheets. */
bool config_check_point_name(const char *name, struct bd_error *error);

/* Checks a point's diagnosis settings and finds its geometry. */
bool config_finish_point(struct point_config *point, struct bd_error *error);

/* Whether two sources read the same channels in the same way, or two sinks are the same. */
bool config_same_plugin(const struct plugin_config *a, const struct plugin_config *b);
