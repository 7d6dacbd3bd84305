/* The `iio` source: streams the channels of one Industrial I/O device through libiio 0.x. */
#include "base/error.h"
#include "base/memory.h"
#include "context.h"
#include "decoder.h"
#include "device.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr double CONNECT_PATIENCE_S = 1;
constexpr double DEFAULT_BUFFER_S = 0.01;
constexpr double LONGEST_BUFFER_S = 0.5; /* a longer one would outlast the read's time limit */
enum { CANCEL_GRACE_MS = 30 };

struct settings {
    const char *uri, *device, *trigger;
    double rate_hz;
    int64_t buffer_samples, kernel_buffers;
    struct bd_texts attributes;
};

struct point_settings {
    const char *channel;
    double mv_per_g;
};

struct input {
    struct iio_channel *channel;
    struct decoder decoder;
    size_t offset; /* in a scan, which is one sample of each channel */
};

struct source {
    const struct bd_host *host;
    const struct settings *settings;
    struct attempt *attempt;
    double reported_rate_hz; /* the last substituted rate that the log has told of */

    struct iio_context *context;
    struct iio_device *device;
    struct input *inputs;
    float **samples;
    size_t input_count;
    size_t step;   /* libiio's size of a scan */
    size_t stride; /* the kernel's */

    pthread_mutex_t lock; /* lets `cancel` meet `open` and `close` */
    struct iio_buffer *buffer;
    atomic_bool reading, cancelled;
};

static const struct bd_setting settings_table[] = {
    {BD_KEY(struct settings, uri, BD_TEXT), .fallback = "local:",
     .help = "where the device is: local:, ip:HOST[:PORT], usb:... or serial:..."},
    {BD_KEY(struct settings, device, BD_TEXT), .required = true,
     .help = "the device's name, label or id"},
    {BD_KEY(struct settings, rate_hz, BD_NUMBER), .least = 100, .most = 1e7,
     .help = "the sample rate to ask for; without it the device keeps its own"},
    {BD_KEY(struct settings, trigger, BD_TEXT), .help = "the trigger, if the device needs one"},
    {BD_KEY(struct settings, attributes, BD_PAIRS),
     .help = "values to write first, under NAME or CHANNEL/NAME"},
    {BD_KEY(struct settings, buffer_samples, BD_INTEGER), .least = 1, .most = 1 << 20,
     .help = "samples fetched at a time; a hundredth of a second's by default"},
    {BD_KEY(struct settings, kernel_buffers, BD_INTEGER), .fallback = "256", .least = 2,
     .most = 4096, .help = "how many such buffers the kernel holds for a reader that is late"},
    {0},
};

static const struct bd_setting point_table[] = {
    {BD_KEY(struct point_settings, channel, BD_TEXT),
     .help = "the device's channel, by id, name or number from 1"},
    {BD_KEY(struct point_settings, mv_per_g, BD_NUMBER), .least = 1e-3, .most = 1e6,
     .help = "the sensitivity of a sensor on a voltage input"},
    {0},
};

static void *source_create(const struct bd_host *host, const void *settings, struct bd_error *error)
{
    if (!context_check_uri(((const struct settings *)settings)->uri, error))
        return nullptr;
    struct source *source = memory_new(1, sizeof *source);
    source->host = host;
    source->settings = settings;
    pthread_mutex_init(&source->lock, nullptr);
    return source;
}

static void source_destroy(void *self)
{
    struct source *source = self;
    context_abandon(source->attempt);
    pthread_mutex_destroy(&source->lock);
    free(source);
}

static void source_cancel(void *self)
{
    struct source *source = self;
    source->cancelled = true;
    /* libiio prints an error if it is interrupted, so a healthy read may end by itself. */
    for (int waited_ms = 0; source->reading && waited_ms < CANCEL_GRACE_MS; waited_ms++)
        usleep(1000);
    pthread_mutex_lock(&source->lock);
    if (source->buffer)
        iio_buffer_cancel(source->buffer);
    pthread_mutex_unlock(&source->lock);
}

/* Returns the buffer that was there. */
static struct iio_buffer *swap_buffer(struct source *source, struct iio_buffer *buffer)
{
    pthread_mutex_lock(&source->lock);
    struct iio_buffer *old = source->buffer;
    source->buffer = buffer;
    pthread_mutex_unlock(&source->lock);
    return old;
}

static void source_close(void *self)
{
    struct source *source = self;
    struct iio_buffer *buffer = swap_buffer(source, nullptr);
    if (buffer) {
        iio_buffer_cancel(buffer); /* or destroying it would wait for a dead peer */
        iio_buffer_destroy(buffer);
    }
    if (source->context)
        iio_context_destroy(source->context);
    for (size_t i = 0; i < source->input_count; i++)
        free(source->samples[i]);
    free(source->samples);
    free(source->inputs);
    source->context = nullptr;
    source->samples = nullptr;
    source->inputs = nullptr;
    source->input_count = 0;
}

static bool set_up_device(struct source *source, struct bd_error *error)
{
    const struct settings *settings = source->settings;
    if (settings->trigger && !device_set_trigger(source->device, settings->trigger, error))
        return false;
    for (size_t i = 0; i + 1 < settings->attributes.count; i += 2)
        if (!device_set_attribute(source->device, settings->attributes.items[i],
                                  settings->attributes.items[i + 1], error))
            return false;
    return true;
}

static bool enable_channels(struct source *source, const struct bd_channel *channels, size_t count,
                            struct bd_error *error)
{
    source->inputs = memory_new(count, sizeof *source->inputs);
    source->samples = memory_new(count, sizeof *source->samples);
    source->input_count = count;
    for (size_t i = 0; i < count; i++) {
        const struct point_settings *point = channels[i].settings;
        source->inputs[i].channel = device_find_channel(source->device, point->channel, error);
        if (!source->inputs[i].channel)
            return false;
        iio_channel_enable(source->inputs[i].channel);
    }
    return true;
}

static bool settle_rate(struct source *source, double *rate_hz, struct bd_error *error)
{
    double wanted_hz = source->settings->rate_hz;
    int refusal = 0;
    for (size_t i = 0; i < source->input_count; i++) {
        const struct iio_channel *channel = source->inputs[i].channel;
        double found_hz = device_rate_hz(channel);
        if (wanted_hz > 0 && found_hz != 0 && found_hz != wanted_hz) {
            refusal = device_request_rate(channel, wanted_hz);
            found_hz = device_rate_hz(channel);
        }
        if (isnan(found_hz))
            return bd_fail(error, "cannot read its sample rate");
        if (found_hz == 0 && wanted_hz == 0)
            return bd_fail(error, "it does not report its sample rate; give it as rate_hz");
        if (i > 0 && found_hz > 0 && found_hz != *rate_hz)
            return bd_fail(error, "its channels run at %g and %g Hz; set rate_hz", *rate_hz,
                           found_hz);
        if (i == 0)
            *rate_hz = found_hz > 0 ? found_hz : wanted_hz;
    }
    if (wanted_hz > 0 && *rate_hz != wanted_hz && *rate_hz != source->reported_rate_hz) {
        source->host->log(BD_WARNING, "%s runs at %.10g Hz, not at the %.10g Hz asked for%s%s",
                          source->settings->device, *rate_hz, wanted_hz, refusal ? ": " : "",
                          refusal ? strerror(refusal) : "");
        source->reported_rate_hz = *rate_hz;
    }
    return true;
}

/* After the rate, since a converter's scale may depend on it. */
static bool prepare_decoders(struct source *source, struct bd_channel *channels,
                             struct bd_error *error)
{
    size_t widest = 1;
    for (size_t i = 0; i < source->input_count; i++) {
        struct input *input = &source->inputs[i];
        const struct point_settings *point = channels[i].settings;
        if (!decoder_prepare(&input->decoder, input->channel, point->mv_per_g, &channels[i], error))
            return false;
        if (input->decoder.format.length / 8 > widest)
            widest = input->decoder.format.length / 8;
    }
    /* The kernel pads a scan to a multiple of its widest sample, which libiio 0.24 forgets. */
    source->step = (size_t)iio_device_get_sample_size(source->device);
    source->stride = (source->step + widest - 1) / widest * widest;
    return true;
}

static const char *advice_on_start(int failure)
{
    switch (failure) {
    case EBUSY:
        return "; another program is reading it";
    case EACCES:
    case EPERM:
        return "; its udev rule must let this user write to the device and its sysfs files";
    case EINVAL:
        return "; it may need a trigger, or other channels or attributes";
    default:
        return "";
    }
}

static bool start_buffer(struct source *source, struct bd_stream *stream, struct bd_error *error)
{
    const struct settings *settings = source->settings;
    if (!(stream->rate_hz <= 1e7))
        return bd_fail(error, "%g Hz is too fast; set rate_hz", stream->rate_hz);
    size_t scans = settings->buffer_samples ? (size_t)settings->buffer_samples
                                            : (size_t)ceil(DEFAULT_BUFFER_S * stream->rate_hz);
    if ((double)scans > LONGEST_BUFFER_S * stream->rate_hz)
        return bd_fail(error, "%zu buffer_samples take over %g s at %g Hz", scans, LONGEST_BUFFER_S,
                       stream->rate_hz);
    while (scans * source->step % source->stride)
        scans++; /* until libiio's bytes are whole scans of the kernel's */

    iio_device_set_kernel_buffers_count(source->device, (unsigned)settings->kernel_buffers);
    struct iio_buffer *buffer = iio_device_create_buffer(source->device, scans, false);
    if (!buffer) {
        int failure = errno;
        return bd_fail(error, "cannot start streaming: %s%s", strerror(failure),
                       advice_on_start(failure));
    }
    swap_buffer(source, buffer);
    for (size_t i = 0; i < source->input_count; i++) {
        const char *first = iio_buffer_first(buffer, source->inputs[i].channel);
        source->inputs[i].offset = (size_t)(first - (const char *)iio_buffer_start(buffer));
        source->samples[i] = memory_new(scans, sizeof(float));
    }
    stream->live = true;
    stream->buffered_s = (double)settings->kernel_buffers * (double)scans / stream->rate_hz;
    return true;
}

static bool source_open(void *self, struct bd_stream *stream, struct bd_channel *channels,
                        size_t count, struct bd_error *error)
{
    struct source *source = self;
    const struct settings *settings = source->settings;
    *stream = (struct bd_stream){};
    source->context = context_connect(settings->uri, CONNECT_PATIENCE_S, &source->attempt, error);
    if (!source->context)
        return false;
    source->device = device_find(source->context, settings->device, error);
    if (source->device && set_up_device(source, error) &&
        enable_channels(source, channels, count, error) &&
        settle_rate(source, &stream->rate_hz, error) && prepare_decoders(source, channels, error) &&
        start_buffer(source, stream, error))
        return true;
    error_prefix(error, "%s", source->device ? settings->device : settings->uri);
    source_close(source);
    return false;
}

/* After any failure the buffer is dead, and the host opens the source anew. */
static bool refill(struct source *source, size_t *scans, struct bd_error *error)
{
    source->reading = true;
    ssize_t bytes = source->cancelled ? -ECANCELED : iio_buffer_refill(source->buffer);
    source->reading = false;
    if (bytes == 0 || bytes == -ETIMEDOUT)
        return bd_fail(error, "no samples are coming");
    if (bytes < 0)
        return bd_fail(error, "the stream broke off: %s", strerror((int)-bytes));
    /* iiod then sends the union of its clients' channels, and drops what does not fit. */
    if ((size_t)iio_buffer_step(source->buffer) != source->step)
        return bd_fail(error, "another program is reading other channels of it; the points of one "
                              "device belong in one source");
    if ((size_t)bytes % source->stride)
        return bd_fail(error, "the stream broke off within a sample");
    *scans = (size_t)bytes / source->stride;
    return true;
}

static enum bd_read source_read(void *self, struct bd_block *block, struct bd_error *error)
{
    struct source *source = self;
    *block = (struct bd_block){.samples = (const float *const *)source->samples};
    if (!refill(source, &block->count, error)) {
        error_prefix(error, "%s", source->settings->device);
        return BD_READ_FAILED;
    }
    const uint8_t *raw = iio_buffer_start(source->buffer);
    for (size_t i = 0; i < source->input_count; i++)
        decoder_run(&source->inputs[i].decoder, raw + source->inputs[i].offset, source->stride,
                    block->count, source->samples[i]);
    return BD_READ_BLOCK;
}

static const struct bd_source_ops source_ops = {
    .channel_settings = point_table,
    .channel_settings_size = sizeof(struct point_settings),
    .reconnects = true,
    .open = source_open,
    .read = source_read,
    .close = source_close,
    .cancel = source_cancel,
};

BD_PLUGIN = {
    .abi = BD_PLUGIN_ABI,
    .settings = settings_table,
    .settings_size = sizeof(struct settings),
    .create = source_create,
    .destroy = source_destroy,
    .source = &source_ops,
};
