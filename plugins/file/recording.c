#include "file/recording.h"

#include "base/error.h"
#include "base/memory.h"
#include "file/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const struct bd_setting channel_settings[] = {
    {BD_KEY(struct channel_options, channel, BD_TEXT),
     .help = "the recording's channel, by name or by number from 1"},
    {BD_KEY(struct channel_options, unit, BD_TEXT),
     .help = "the recording's unit: g, mg, m/s2, mm/s2, in/s2, V or mV"},
    {BD_KEY(struct channel_options, scale, BD_NUMBER), .least = 1e-15, .most = 1e9,
     .help = "units per count"},
    {BD_KEY(struct channel_options, mv_per_g, BD_NUMBER), .least = 1e-3, .most = 1e6,
     .help = "the sensor's sensitivity, for a recording in V or mV"},
    {0},
};

const struct bd_setting recording_settings[] = {
    {BD_KEY(struct recording_options, rate_hz, BD_NUMBER), .flag = "rate",
     .least = RECORDING_LEAST_RATE_HZ, .most = RECORDING_MOST_RATE_HZ,
     .help = "the recording's sample rate in Hz, in place of any it states"},
    {BD_KEY(struct recording_options, channel, BD_INCLUDE), .table = channel_settings},
    {0},
};

struct recording {
    char *path;
    const struct format *format;
    void *reader;
    float gain;
};

static const struct format *format_by_content(const char *head, size_t size)
{
    static const char *const sound_marks[] = {"RIFF", "RIFX", "RF64", "riff", "fLaC"};
    if (size >= 128 && memcmp(head, "MATLAB 7.", 9) == 0)
        return &matlab73_format;
    if (size >= 128 && memcmp(head, "MATLAB", 6) == 0 &&
        (memcmp(head + 126, "IM", 2) == 0 || memcmp(head + 126, "MI", 2) == 0))
        return &matlab5_format;
    for (size_t i = 0; i < COUNT_OF(sound_marks); i++)
        if (size >= 4 && memcmp(head, sound_marks[i], 4) == 0)
            return &sound_format;
    return &text_format;
}

static const struct format *find_format(const char *path, struct bd_error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        bd_explain(error, "%s", strerror(errno));
        return nullptr;
    }
    struct stat status;
    bool regular = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
    char head[128];
    ssize_t size = regular ? read(file, head, sizeof head) : 0;
    if (size <= 0)
        bd_explain(error, "%s",
                   size < 0  ? strerror(errno)
                   : regular ? "the file is empty"
                             : "a recording must be a plain file, not a folder, pipe or device");
    close(file);
    return size > 0 ? format_by_content(head, (size_t)size) : nullptr;
}

static bool settle_rate(double given_hz, const struct stated *stated, struct recording_info *info,
                        struct bd_error *error)
{
    info->rate_hz = given_hz > 0 ? given_hz : stated->rate_hz;
    if (info->rate_hz == 0)
        return bd_fail(error, "it does not state its sample rate; give it with --rate or the key "
                              "rate_hz");
    if (!(info->rate_hz >= RECORDING_LEAST_RATE_HZ && info->rate_hz <= RECORDING_MOST_RATE_HZ))
        return bd_fail(error,
                       "%g Hz is no sample rate for vibration; give the true one with --rate or "
                       "the key rate_hz",
                       info->rate_hz);
    return true;
}

static bool settle_unit(const struct channel_options *options, const struct stated *stated,
                        const struct unit **unit, struct bd_error *error)
{
    bool unscaled_counts = stated->full_scale > 0 && options->scale == 0;
    *unit = unscaled_counts ? nullptr : stated->unit;
    if (options->unit && *options->unit) {
        *unit = unit_find(span_of(options->unit));
        if (!*unit || (*unit)->quantity == QUANTITY_TIME)
            return bd_fail(error, "the unit \"%.60s\" is not g, mg, m/s2, mm/s2, in/s2, V or mV",
                           options->unit);
        if (unscaled_counts)
            return bd_fail(error,
                           "it holds whole counts, so a unit needs --scale or the key scale: the "
                           "%s in one count, which is %.10g if full scale is 1 %s",
                           options->unit, 1 / stated->full_scale, options->unit);
    }
    if (options->mv_per_g > 0 && (!*unit || (*unit)->quantity != QUANTITY_VOLTAGE))
        return bd_fail(error, "a sensitivity in mV/g needs a recording in volts; say which with "
                              "--unit V or --unit mV");
    return true;
}

static bool calibrate(struct recording *recording, const struct channel_options *options,
                      const struct stated *stated, struct recording_info *info,
                      struct bd_error *error)
{
    const struct unit *unit;
    if (!settle_unit(options, stated, &unit, error))
        return false;
    double gain = options->scale > 0       ? options->scale
                  : stated->full_scale > 0 ? 1 / stated->full_scale
                                           : 1;
    if (unit && unit->quantity == QUANTITY_ACCELERATION) {
        gain *= unit->size;
        info->in_g = true;
    } else if (unit && options->mv_per_g > 0) {
        info->g_per_volt = (float)(1000 / options->mv_per_g);
        gain *= unit->size * 1000 / options->mv_per_g;
        info->in_g = true;
    }
    recording->gain = (float)gain;
    if (stated->full_scale > 0) {
        info->rail_low = (float)-stated->full_scale * recording->gain;
        info->rail_high = (float)(stated->full_scale - 1) * recording->gain;
    }
    return true;
}

struct recording *recording_open(const char *path, const struct recording_options *options,
                                 struct recording_info *info, struct bd_error *error)
{
    struct recording *recording = memory_new(1, sizeof *recording);
    struct stated stated = {};
    *info = (struct recording_info){};
    recording->path = memory_format("%s", path);
    recording->format = find_format(path, error);
    if (recording->format)
        recording->reader = recording->format->open(path, options->channel.channel,
                                                    !(options->rate_hz > 0), &stated, error);
    if (recording->reader && settle_rate(options->rate_hz, &stated, info, error) &&
        calibrate(recording, &options->channel, &stated, info, error))
        return recording;
    error_prefix(error, "%s", path);
    recording_close(recording);
    return nullptr;
}

bool recording_read(struct recording *recording, float *samples, size_t capacity, size_t *count,
                    struct bd_error *error)
{
    *count = 0;
    if (!recording->format->read(recording->reader, samples, capacity, count, error))
        return error_within(error, "%s", recording->path);
    if (recording->gain != 1)
        for (size_t i = 0; i < *count; i++)
            samples[i] *= recording->gain;
    return true;
}

bool recording_rewind(struct recording *recording, struct bd_error *error)
{
    return recording->format->rewind(recording->reader, error) ||
           error_within(error, "%s", recording->path);
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    if (recording->format && recording->reader)
        recording->format->close(recording->reader);
    free(recording->path);
    free(recording);
}

static bool read_rest(struct recording *recording, float **samples, size_t *count,
                      struct bd_error *error)
{
    enum { MOST_SAMPLES = 1 << 29 }; /* 2 GiB, or seven hours at 20.48 kHz */
    for (size_t capacity = 1 << 16; capacity <= MOST_SAMPLES; capacity *= 2) {
        size_t added;
        *samples = memory_resize(*samples, capacity, sizeof **samples);
        if (!recording_read(recording, *samples + *count, capacity - *count, &added, error))
            return false;
        *count += added;
        if (*count < capacity)
            return *count > 0 || bd_fail(error, "%s: it holds no samples", recording->path);
    }
    return bd_fail(error, "%s: over %d samples are too many to hold at once; split the file",
                   recording->path, MOST_SAMPLES);
}

float *recording_read_all(const char *path, const struct recording_options *options,
                          struct recording_info *info, size_t *count, struct bd_error *error)
{
    struct recording *recording = recording_open(path, options, info, error);
    float *samples = nullptr;
    *count = 0;
    bool done = recording && read_rest(recording, &samples, count, error);
    recording_close(recording);
    if (done)
        return memory_resize(samples, *count, sizeof *samples);
    free(samples);
    return nullptr;
}
