/* WAV and FLAC, through libsndfile. */
#include "base/memory.h"
#include "file/format.h"

#include <pthread.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_VALUES = 1 << 14 };

struct sound {
    SNDFILE *file;
    size_t channel, channel_count;
    sf_count_t frames, frames_read;
    float block[BLOCK_VALUES];
};

static double full_scale(int format)
{
    switch (format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_FLOAT:
    case SF_FORMAT_DOUBLE:
        return 0;
    case SF_FORMAT_PCM_S8:
    case SF_FORMAT_PCM_U8:
        return 0x1p7;
    case SF_FORMAT_PCM_24:
        return 0x1p23;
    case SF_FORMAT_PCM_32:
        return 0x1p31;
    default:
        return 0x1p15;
    }
}

static const struct unit *unit_in_comment(const char *comment)
{
    static const char KEY[] = "unit=";
    const char *at = comment ? strstr(comment, KEY) : nullptr;
    if (!at)
        return nullptr;
    at += strlen(KEY);
    return unit_find((struct span){at, at + strcspn(at, " \t\r\n;,")});
}

/* libsndfile keeps the reason for a failed open in a global. */
static SNDFILE *open_file(const char *path, SF_INFO *info, struct bd_error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    SNDFILE *file = sf_open(path, SFM_READ, info);
    if (!file)
        bd_explain(error, "a damaged sound file: %s", sf_strerror(nullptr));
    pthread_mutex_unlock(&lock);
    return file;
}

/*
 * libsndfile takes a WAV that was cut short for a shorter one, so its header is asked. A recorder
 * that cannot go back to the header leaves a length of about 2 or 4 GiB there, which says nothing.
 */
static sf_count_t promised_frames(SNDFILE *file, const SF_INFO *info)
{
    enum { LEAST_PLACEHOLDER = 0x7fff0000 };
    SF_CHUNK_INFO data = {.id = "data", .id_size = 4};
    const SF_CHUNK_ITERATOR *chunk = sf_get_chunk_iterator(file, &data);
    const div_t frame_bytes = div(sf_current_byterate(file), info->samplerate);
    const bool compressed = frame_bytes.quot <= 0 || frame_bytes.rem;
    if (compressed || !chunk || sf_get_chunk_size(chunk, &data) ||
        data.datalen >= LEAST_PLACEHOLDER)
        return info->frames;
    const sf_count_t frames = data.datalen / frame_bytes.quot;
    return frames > info->frames + 1 ? frames : info->frames; /* some count a byte of padding */
}

static bool choose(struct sound *sound, const char *wanted, struct bd_error *error)
{
    struct offer *offers = memory_new(sound->channel_count, sizeof *offers);
    for (size_t c = 0; c < sound->channel_count; c++)
        offers[c] = (struct offer){"", c};
    const struct offer *chosen = offer_choose(offers, sound->channel_count, wanted, error);
    bool found = chosen != nullptr;
    if (found)
        sound->channel = chosen->column;
    free(offers);
    return found;
}

static void sound_close(void *self)
{
    struct sound *sound = self;
    sf_close(sound->file);
    free(sound);
}

static void *sound_open(const char *path, const char *channel, bool, struct stated *stated,
                        struct bd_error *error)
{
    SF_INFO info = {};
    SNDFILE *file = open_file(path, &info, error);
    if (!file)
        return nullptr;
    struct sound *sound = memory_new(1, sizeof *sound);
    sound->file = file;
    sound->channel_count = (size_t)info.channels;
    sound->frames = promised_frames(file, &info);
    if (!choose(sound, channel, error)) {
        sound_close(sound);
        return nullptr;
    }
    sf_command(file, SFC_SET_NORM_FLOAT, nullptr, SF_FALSE);
    stated->rate_hz = info.samplerate;
    stated->full_scale = full_scale(info.format);
    stated->unit = unit_in_comment(sf_get_string(file, SF_STR_COMMENT));
    return sound;
}

static bool sound_read(void *self, float *samples, size_t capacity, size_t *count,
                       struct bd_error *error)
{
    struct sound *sound = self;
    while (*count < capacity) {
        size_t wanted = BLOCK_VALUES / sound->channel_count;
        if (wanted > capacity - *count)
            wanted = capacity - *count;
        sf_count_t got = sf_readf_float(sound->file, sound->block, (sf_count_t)wanted);
        for (sf_count_t i = 0; i < got; i++)
            samples[(*count)++] = sound->block[i * sound->channel_count + sound->channel];
        sound->frames_read += got;
        bool cut = got == 0 && sound->frames_read < sound->frames && sound->frames != SF_COUNT_MAX;
        if (sf_error(sound->file) || cut)
            return bd_fail(error, "it is damaged or cut short after %lld samples",
                           (long long)sound->frames_read);
        if (got == 0)
            break;
    }
    return true;
}

static bool sound_rewind(void *self, struct bd_error *error)
{
    struct sound *sound = self;
    sound->frames_read = 0;
    return sf_seek(sound->file, 0, SEEK_SET) == 0 || bd_fail(error, "%s", sf_strerror(sound->file));
}

const struct format sound_format = {sound_open, sound_read, sound_rewind, sound_close};
