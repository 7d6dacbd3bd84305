#include "config/config.h"

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "catalogue/catalogue.h"
#include "config/document.h"
#include "config/plugin_loader.h"
#include "config/setting_json.h"

#include <ctype.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The most points, each written out in full, take a quarter of this. */
enum { MOST_FILE_BYTES = 2 << 20, MOST_WORKERS = 256 };

static const struct bd_setting capture_keys[] = {
    {BD_KEY(struct capture_settings, before, BD_SECONDS), .fallback = "8s", .least = 1,
     .most = 120},
    {BD_KEY(struct capture_settings, after, BD_SECONDS), .fallback = "2s", .least = 0, .most = 120},
    {BD_KEY(struct capture_settings, every, BD_SECONDS), .fallback = "24h"},
    {BD_KEY(struct capture_settings, max_size, BD_BYTES), .fallback = "2GB"},
    {0},
};

static const struct bd_setting top_keys[] = {
    {.name = "state_dir",
     .type = BD_PATH,
     .offset = offsetof(struct config, host.state_dir),
     .required = true,
     .help = "the folder for the database, baselines and captures"},
    {BD_KEY(struct config, workers, BD_INTEGER), .least = 1, .most = MOST_WORKERS},
    {BD_KEY(struct config, captures, BD_SECTION), .table = capture_keys},
    {0},
};

static const struct bd_setting point_keys[] = {
    {BD_KEY(struct point_config, name, BD_TEXT), .required = true,
     .help = "what the point is called in messages and on dashboards"},
    {BD_KEY(struct point_config, model, BD_TEXT)},
    {BD_KEY(struct point_config, monitor, BD_INCLUDE), .table = monitor_point_keys},
    {0},
};

/* The keys of the lanes after the first. */
static const char *const lane_keys[LANES] = {"tachometer", "run_signal", nullptr};

struct config *config_create(void)
{
    struct config *config = memory_new(1, sizeof *config);
    config->references = 1;
    config->host.log = log_line;
    setting_defaults(top_keys, config, &config->pool);
    cpu_set_t cores;
    config->workers = sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
    return config;
}

struct config *config_retain(struct config *config)
{
    config->references++;
    return config;
}

void config_release(struct config *config)
{
    if (!config || --config->references > 0)
        return;
    pool_release(&config->pool);
    free(config);
}

bool config_check_point_name(const char *name, struct bd_error *error)
{
    size_t length = strlen(name);
    bool good = length > 0 && length < POINT_NAME_SIZE && name[length - 1] != ' ';
    for (size_t i = 0; good && i < length; i++) {
        unsigned char c = name[i];
        bool control = c == 0xc2 && (unsigned char)name[i + 1] < 0xa0; /* U+0080 to U+009F */
        good = isalnum(c) || (c >= 0x80 && !control) || (i > 0 && strchr(" -_.:()", c));
    }
    return good || bd_fail(error,
                           "\"%s\" cannot name a point: use up to %d bytes of letters, digits, "
                           "inner spaces and - _ . : ( ), starting with a letter or digit",
                           name, POINT_NAME_SIZE - 1);
}

bool config_finish_point(struct point_config *point, struct bd_error *error)
{
    return monitor_settings_check(&point->monitor, error) &&
           catalogue_geometry(&point->monitor, &point->geometry, error);
}

/* Makes a struct of defaults, and adds its keys to `slots`. */
static void *new_settings(struct slots *slots, const struct bd_setting *table, size_t size,
                          struct pool *pool)
{
    void *settings = pool_new(pool, 1, size);
    setting_defaults(table, settings, pool);
    slots_add(slots, table, settings);
    return settings;
}

/* `tachometer: voltage3` is short for `tachometer: {channel: voltage3}`. */
static bool read_lane(struct document *document, const yaml_node_t *node,
                      const struct bd_source_ops *ops, const char *key, const void **channel)
{
    struct slots slots = {};
    void *settings =
        new_settings(&slots, ops->channel_settings, ops->channel_settings_size, document->pool);
    *channel = settings;
    if (!document_text(node))
        return document_read(document, node, &slots, (const char *[]){nullptr}, key);
    json_auto_t *keys = json_pack("{ss?}", "channel", document_text(node));
    return settings_from_json(ops->channel_settings, settings, keys, document->pool,
                              document->error) ||
           document_blame(document, node);
}

static bool check_name_is_new(const struct config *config, const struct point_config *point,
                              struct bd_error *error)
{
    size_t count = 0;
    for (size_t s = 0; s < config->source_count; s++) {
        for (size_t p = 0; p < config->sources[s].point_count; p++) {
            const struct point_config *other = &config->sources[s].points[p];
            if (other == point)
                return count < MOST_POINTS ||
                       bd_fail(error, "more points than the limit of %d", MOST_POINTS);
            if (strcasecmp(other->name, point->name) == 0)
                return bd_fail(error, "the point at %s is also named \"%s\"", other->place,
                               other->name);
            count++;
        }
    }
    return true;
}

static bool read_point(struct document *document, const yaml_node_t *node, struct config *config,
                       const struct bd_source_ops *ops, struct point_config *point)
{
    struct slots slots = {};
    point->place = document_place(document, node);
    setting_defaults(point_keys, point, document->pool);
    slots_add(&slots, point_keys, point);
    point->channels[LANE_VIBRATION] =
        new_settings(&slots, ops->channel_settings, ops->channel_settings_size, document->pool);
    if (!document_read(document, node, &slots, lane_keys, "a point"))
        return false;
    for (int lane = 1; lane < LANES; lane++) {
        const yaml_node_t *value = document_find(document, node, lane_keys[lane - 1]);
        if (value && !read_lane(document, value, ops, lane_keys[lane - 1], &point->channels[lane]))
            return false;
    }
    if (point->model && strpbrk(point->model, "/."))
        point->model = document_path(document, point->model);
    return (config_check_point_name(point->name, document->error) &&
            check_name_is_new(config, point, document->error) &&
            config_finish_point(point, document->error)) ||
           document_blame(document, node);
}

static bool read_plugin(struct document *document, const yaml_node_t *node, bool is_source,
                        const struct config *config, struct plugin_config *part)
{
    const char *kind = is_source ? "source" : "sink";
    const char *name = document_text(document_find(document, node, "plugin"));
    part->place = document_place(document, node);
    if (!name)
        return bd_fail(document->error, "%s: a %s needs \"plugin\", such as \"plugin: %s\"",
                       part->place, kind, is_source ? "iio" : "zmq");
    part->name = pool_text(document->pool, name);
    part->plugin =
        plugin_load(strchr(name, '/') ? document_path(document, name) : name, document->error);
    if (!part->plugin)
        return document_blame(document, node);
    if (is_source != (part->plugin->source != nullptr))
        return bd_fail(document->error, "%s: the plugin %s is not a %s", part->place, name, kind);

    struct slots slots = {};
    part->settings =
        new_settings(&slots, part->plugin->settings, part->plugin->settings_size, document->pool);
    const char *others[] = {"plugin", is_source ? "points" : nullptr, nullptr};
    const char *what = pool_keep(document->pool, memory_format("the %s %s", name, kind));
    if (!document_read(document, node, &slots, others, what))
        return false;
    void *trial = part->plugin->create(&config->host, part->settings, document->error);
    if (!trial)
        return document_blame(document, node);
    part->plugin->destroy(trial);
    return true;
}

static bool read_source(struct document *document, const yaml_node_t *node, struct config *config,
                        struct plugin_config *source)
{
    if (!read_plugin(document, node, true, config, source) ||
        !document_list(document, node, "points", MOST_POINTS, &source->point_count))
        return false;
    if (source->point_count == 0)
        return bd_fail(document->error, "%s: a source needs a list of \"points\"", source->place);
    source->points = pool_new(document->pool, source->point_count, sizeof *source->points);
    for (size_t i = 0; i < source->point_count; i++) {
        if (!read_point(document, document_item(document, node, "points", i), config,
                        source->plugin->source, &source->points[i]))
            return false;
    }
    return true;
}

static bool read_config(struct document *document, struct config *config)
{
    const yaml_node_t *top = yaml_document_get_root_node(&document->yaml);
    struct slots slots = {};
    slots_add(&slots, top_keys, config);
    if (!document_read(document, top, &slots, (const char *[]){"sources", "sinks", nullptr},
                       "the configuration") ||
        !document_list(document, top, "sources", MOST_POINTS, &config->source_count) ||
        !document_list(document, top, "sinks", MOST_SINKS, &config->sink_count))
        return false;
    config->sources = pool_new(&config->pool, config->source_count, sizeof *config->sources);
    config->sinks = pool_new(&config->pool, config->sink_count, sizeof *config->sinks);
    for (size_t i = 0; i < config->source_count; i++) {
        if (!read_source(document, document_item(document, top, "sources", i), config,
                         &config->sources[i]))
            return false;
    }
    for (size_t i = 0; i < config->sink_count; i++) {
        if (!read_plugin(document, document_item(document, top, "sinks", i), false, config,
                         &config->sinks[i]))
            return false;
        for (size_t j = 0; j < i; j++) {
            if (config_same_plugin(&config->sinks[i], &config->sinks[j]))
                return bd_fail(document->error, "%s: the same sink as at %s",
                               config->sinks[i].place, config->sinks[j].place);
        }
    }
    if (config->source_count == 0)
        return bd_fail(document->error, "%s: the configuration needs a list of \"sources\"",
                       document_place(document, top));
    if (config->sink_count == 0)
        return bd_fail(
            document->error,
            "%s: the configuration needs a list of \"sinks\", or no alarm would reach anyone",
            document_place(document, top));
    return true;
}

struct config *config_parse(const char *path, const char *text, size_t size, struct bd_error *error)
{
    struct config *config = config_create();
    struct document document;
    bool good = document_open(&document, path, text, size, &config->pool, error);
    if (good) {
        good = read_config(&document, config);
        document_close(&document);
    }
    if (good)
        return config;
    config_release(config);
    return nullptr;
}

struct config *config_load(const char *path, struct bd_error *error)
{
    size_t size = 0;
    char *text = file_read(path, MOST_FILE_BYTES, &size, error);
    struct config *config = text ? config_parse(path, text, size, error) : nullptr;
    free(text);
    return config;
}

char *config_state_dir(const char *path, struct bd_error *error)
{
    size_t size = 0;
    char *text = file_read(path, MOST_FILE_BYTES, &size, error);
    struct pool pool = {};
    struct document document;
    char *state_dir = nullptr;
    if (text && document_open(&document, path, text, size, &pool, error)) {
        const char *given = document_text(
            document_find(&document, yaml_document_get_root_node(&document.yaml), "state_dir"));
        if (given)
            state_dir = memory_format("%s", document_path(&document, given));
        else
            bd_explain(error, "%s gives no state_dir", path);
        document_close(&document);
    }
    pool_release(&pool);
    free(text);
    return state_dir;
}

bool config_same_plugin(const struct plugin_config *a, const struct plugin_config *b)
{
    bool same = a->plugin == b->plugin && a->point_count == b->point_count &&
                settings_equal(a->plugin->settings, a->settings, b->settings);
    for (size_t i = 0; same && i < a->point_count; i++) {
        for (int lane = 0; same && lane < LANES; lane++)
            same = settings_equal(a->plugin->source->channel_settings, a->points[i].channels[lane],
                                  b->points[i].channels[lane]);
    }
    return same;
}
