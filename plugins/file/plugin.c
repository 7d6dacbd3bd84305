/* The `file` source: plays a recording, one channel to each point. */
#include "base/memory.h"
#include "file/recording.h"

#include <stdlib.h>

/* Short enough to pace in real time, and long enough that a call costs nothing. */
enum { BLOCK_SAMPLES = 4096, PACED_BLOCKS_PER_S = 100 };

struct settings {
    const char *path;
    double rate_hz;
    bool real_time, loop;
};

struct player {
    const struct settings *settings;
    size_t channel_count, block_samples;
    struct recording **recordings;
    float **samples;
    bool played; /* any sample, since the start or the last rewind */
};

static const struct bd_setting settings_table[] = {
    {BD_KEY(struct settings, path, BD_PATH), .required = true,
     .help = "the recording: WAV, FLAC, MATLAB or delimited text"},
    {BD_KEY(struct settings, rate_hz, BD_NUMBER), .flag = "rate", .least = RECORDING_LEAST_RATE_HZ,
     .most = RECORDING_MOST_RATE_HZ, .help = "its sample rate in Hz, in place of any it states"},
    {BD_KEY(struct settings, real_time, BD_SWITCH),
     .help = "play at the sample rate, not as fast as the analysis goes"},
    {BD_KEY(struct settings, loop, BD_SWITCH), .help = "start again at the end"},
    {0},
};

static void *player_create(const struct bd_host *, const void *settings, struct bd_error *)
{
    struct player *player = memory_new(1, sizeof *player);
    player->settings = settings;
    return player;
}

static void player_close(void *self)
{
    struct player *player = self;
    for (size_t c = 0; c < player->channel_count; c++) {
        recording_close(player->recordings[c]);
        free(player->samples[c]);
    }
    free(player->recordings);
    free(player->samples);
    *player = (struct player){.settings = player->settings};
}

static bool open_channel(struct player *player, size_t c, struct bd_channel *channel,
                         struct bd_stream *stream, struct bd_error *error)
{
    const char *path = player->settings->path;
    struct recording_options options = {
        .rate_hz = player->settings->rate_hz,
        .channel = *(const struct channel_options *)channel->settings,
    };
    struct recording_info info;
    player->samples[c] = memory_new(BLOCK_SAMPLES, sizeof(float));
    player->recordings[c] = recording_open(path, &options, &info, error);
    if (!player->recordings[c])
        return false;
    if (c > 0 && info.rate_hz != stream->rate_hz)
        return bd_fail(error, "%s: its channels are at %g and %g Hz; give each a source of its own",
                       path, stream->rate_hz, info.rate_hz);
    stream->rate_hz = info.rate_hz;
    channel->in_g = info.in_g;
    channel->rail_low = info.rail_low;
    channel->rail_high = info.rail_high;
    channel->g_per_volt = info.g_per_volt;
    return true;
}

static bool player_open(void *self, struct bd_stream *stream, struct bd_channel *channels,
                        size_t count, struct bd_error *error)
{
    struct player *player = self;
    player->channel_count = count;
    player->recordings = memory_new(count, sizeof(struct recording *));
    player->samples = memory_new(count, sizeof *player->samples);
    *stream = (struct bd_stream){.paced = player->settings->real_time};
    for (size_t c = 0; c < count; c++) {
        if (!open_channel(player, c, &channels[c], stream, error)) {
            player_close(player);
            return false;
        }
    }
    size_t paced_samples = (size_t)stream->rate_hz / PACED_BLOCKS_PER_S;
    player->block_samples =
        stream->paced && paced_samples < BLOCK_SAMPLES ? paced_samples : BLOCK_SAMPLES;
    return true;
}

/* The recording ends with its shortest channel. */
static bool read_block(struct player *player, size_t *count, struct bd_error *error)
{
    *count = player->block_samples;
    for (size_t c = 0; c < player->channel_count; c++)
        if (!recording_read(player->recordings[c], player->samples[c], *count, count, error))
            return false;
    return true;
}

static enum bd_read player_read(void *self, struct bd_block *block, struct bd_error *error)
{
    struct player *player = self;
    *block = (struct bd_block){.samples = (const float *const *)player->samples};
    while (read_block(player, &block->count, error)) {
        if (block->count > 0) {
            player->played = true;
            return BD_READ_BLOCK;
        }
        if (!player->played) {
            bd_explain(error, "%s: it holds no samples", player->settings->path);
            break;
        }
        if (!player->settings->loop)
            return BD_READ_END;
        player->played = false;
        for (size_t c = 0; c < player->channel_count; c++)
            if (!recording_rewind(player->recordings[c], error))
                return BD_READ_FAILED;
    }
    return BD_READ_FAILED;
}

static const struct bd_source_ops source = {
    .channel_settings = channel_settings,
    .channel_settings_size = sizeof(struct channel_options),
    .open = player_open,
    .read = player_read,
    .close = player_close,
};

BD_PLUGIN = {
    .abi = BD_PLUGIN_ABI,
    .settings = settings_table,
    .settings_size = sizeof(struct settings),
    .create = player_create,
    .destroy = free,
    .source = &source,
};
