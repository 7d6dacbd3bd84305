/*
 * Drives a source plugin as the daemon does, so that system tests see its very samples:
 *
 *     tap PLUGIN.so SAMPLES KEY=VALUE... point KEY=VALUE... point ...
 *
 * It prints a line of JSON about the stream, then up to SAMPLES scans of raw floats.
 */
#include "base/log.h"
#include "base/memory.h"
#include "config/setting.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_POINTS = 256 };

static struct pool pool;
static struct bd_error error;
static struct bd_channel channels[MOST_POINTS];
static size_t channel_count;

static bool take_key(const struct slots *slots, const char *word)
{
    size_t length = strcspn(word, "=");
    for (const struct slot *slot = slots->items; slot < slots->items + slots->count; slot++)
        if (word[length] && strlen(slot->setting->name) == length &&
            strncmp(slot->setting->name, word, length) == 0)
            return setting_parse(slot->setting, word + length + 1, slot->value, &pool, &error);
    return bd_fail(&error, "no such key: %s", word);
}

/* Takes the words up to the next "point". */
static void *take_settings(const struct bd_setting *table, size_t size, char ***words)
{
    void *settings = pool_new(&pool, 1, size);
    struct slots slots = {};
    slots_add(&slots, table, settings);
    setting_defaults(table, settings, &pool);
    for (; **words && strcmp(**words, "point") != 0; ++*words)
        if (!take_key(&slots, **words))
            return nullptr;
    return settings;
}

static void describe(const struct bd_stream *stream)
{
    printf("{\"rate_hz\": %.17g, \"buffered_s\": %g, \"channels\": [", stream->rate_hz,
           stream->buffered_s);
    for (size_t c = 0; c < channel_count; c++)
        printf("%s{\"in_g\": %d, \"rails\": [%.17g, %.17g], \"g_per_volt\": %g}", c ? ", " : "",
               channels[c].in_g, channels[c].rail_low, channels[c].rail_high,
               channels[c].g_per_volt);
    puts("]}");
    fflush(stdout);
}

static size_t write_scans(const struct bd_block *block, size_t count)
{
    float *scans = memory_new(count, channel_count * sizeof *scans);
    for (size_t c = 0; c < channel_count; c++)
        for (size_t i = 0; i < count; i++)
            scans[i * channel_count + c] = block->samples[c][i];
    fwrite(scans, channel_count * sizeof *scans, count, stdout);
    free(scans);
    return count;
}

static bool copy_samples(const struct bd_source_ops *source, void *self, size_t wanted)
{
    struct bd_stream stream = {};
    if (!source->open(self, &stream, channels, channel_count, &error))
        return false;
    describe(&stream);
    struct bd_block block;
    enum bd_read result = BD_READ_END;
    while (wanted && (result = source->read(self, &block, &error)) == BD_READ_BLOCK)
        wanted -= write_scans(&block, block.count < wanted ? block.count : wanted);
    source->close(self);
    return result != BD_READ_FAILED;
}

static bool run(const struct bd_plugin *plugin, size_t wanted, char **words)
{
    static const struct bd_host host = {.log = log_line};
    const struct bd_source_ops *source = plugin->source;
    void *settings = take_settings(plugin->settings, plugin->settings_size, &words);
    while (settings && *words && channel_count < MOST_POINTS) {
        words++;
        channels[channel_count].settings =
            take_settings(source->channel_settings, source->channel_settings_size, &words);
        if (!channels[channel_count++].settings)
            return false;
    }
    void *self = settings ? plugin->create(&host, settings, &error) : nullptr;
    if (!self)
        return false;
    bool done = copy_samples(source, self, wanted);
    plugin->destroy(self);
    return done;
}

int main(int argc, char **argv)
{
    void *library = argc > 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
    const struct bd_plugin *plugin = library ? dlsym(library, "bd_plugin") : nullptr;
    if (plugin && run(plugin, strtoull(argv[2], nullptr, 10), argv + 3))
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", plugin ? error.text : "usage: tap PLUGIN.so SAMPLES KEY=VALUE...");
    return EXIT_FAILURE;
}
