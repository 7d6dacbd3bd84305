#include "iiosim/stream.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "iiosim/feed.h"

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

struct stream {
    struct rig *rig;
    double started_s, true_rate_hz;
    size_t buffer_scans;
    uint64_t kernel_scans;
    uint64_t position;   /* of the next scan, in the rig's samples */
    uint64_t lost_from;  /* a full kernel keeps the old scans and drops the new, from here... */
    uint64_t lost_until; /* ...to here; zero if it has dropped none */

    size_t channel_count;
    struct feed *feeds[RIG_MOST_CHANNELS + 1];
    struct rig_channel channels[RIG_MOST_CHANNELS + 1];
    float *samples;
    uint8_t *raw;
};

static uint64_t measured_by_now(const struct stream *stream)
{
    return (uint64_t)(fmax(0, clock_monotonic_s() - stream->started_s) * stream->true_rate_hz);
}

static void sleep_until(double monotonic_s)
{
    struct timespec until = {(time_t)monotonic_s, (long)(1e9 * (monotonic_s - floor(monotonic_s)))};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr) == EINTR)
        continue;
}

struct stream *stream_open(struct rig *rig, const bool *enabled, size_t buffer_scans)
{
    prctl(PR_SET_TIMERSLACK, 1); /* or each buffer would be 50 microseconds late */
    struct stream *stream = memory_new(1, sizeof *stream);
    stream->rig = rig;
    stream->true_rate_hz = rig->rate_hz * (1 + 1e-6 * rig->options.crystal_ppm);
    stream->buffer_scans = buffer_scans;
    stream->kernel_scans = (uint64_t)buffer_scans * rig->kernel_buffers;
    double now_s = clock_monotonic_s();
    if (atomic_compare_exchange_strong(&rig->knobs[KNOB_STARTED_S], &stream->started_s, now_s))
        stream->started_s = now_s;
    else
        stream->position = measured_by_now(stream);

    for (size_t c = 0; c < rig->channel_count; c++) {
        if (enabled[c]) {
            stream->channels[stream->channel_count] = rig_channel(rig, c);
            stream->feeds[stream->channel_count++] = feed_create(rig, c, stream->position);
        }
    }
    stream->samples = memory_new(buffer_scans, sizeof *stream->samples);
    stream->raw = memory_new(buffer_scans, stream_scan_bytes(stream));
    return stream;
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    for (size_t c = 0; c < stream->channel_count; c++)
        feed_destroy(stream->feeds[c]);
    free(stream->samples);
    free(stream->raw);
    free(stream);
}

size_t stream_scan_bytes(const struct stream *stream)
{
    return stream->channel_count * stream->rig->format.length / 8;
}

static void encode(struct stream *stream, size_t c, size_t count)
{
    const struct sample_format format = stream->rig->format;
    const struct rig_channel channel = stream->channels[c];
    size_t bytes = format.length / 8, stride = stream_scan_bytes(stream);
    int64_t highest = (INT64_C(1) << format.bits) - 1;
    int64_t lift = format.is_signed ? (highest + 1) / 2 : 0; /* so that truncating rounds */
    uint8_t *raw = stream->raw + c * bytes;
    for (size_t i = 0; i < count; i++, raw += stride) {
        int64_t level = (int64_t)(stream->samples[i] * channel.counts_per_unit +
                                  (channel.zero_count + (double)lift + 0.5));
        level = level < 0 ? 0 : level > highest ? highest : level;
        uint32_t word = (uint32_t)((level - lift) & highest) << format.shift;
        word = format.big_endian ? htobe32(word << (32 - format.length)) : htole32(word);
        if (bytes == sizeof word)
            memcpy(raw, &word, sizeof word);
        else
            memcpy(raw, &word, bytes);
    }
}

/* Waits out a silence, after which the stream goes on from the present. */
static bool wait_for_sound(struct stream *stream, double timeout_s)
{
    static const double LOOK_EVERY_S = 0.02;
    double until_s = clock_monotonic_s() + timeout_s;
    while (stream->rig->knobs[KNOB_SILENT] != 0) {
        if (clock_monotonic_s() > until_s)
            return false;
        sleep_until(clock_monotonic_s() + LOOK_EVERY_S);
        stream->position = measured_by_now(stream);
        stream->lost_until = 0;
    }
    return true;
}

/* Steps over what was lost, and returns how many scans follow without a break. */
static uint64_t skip_losses(struct stream *stream)
{
    stream->position += (uint64_t)atomic_exchange(&stream->rig->knobs[KNOB_DROP], 0);
    if (stream->lost_until && stream->position >= stream->lost_from) {
        if (stream->position < stream->lost_until)
            stream->position = stream->lost_until;
        stream->lost_until = 0;
    }
    uint64_t measured = measured_by_now(stream);
    if (!stream->lost_until && measured > stream->position + stream->kernel_scans) {
        stream->lost_from = stream->position + stream->kernel_scans;
        stream->lost_until = measured;
    }
    return stream->lost_until ? stream->lost_from - stream->position : UINT64_MAX;
}

static size_t at_most(size_t count, uint64_t limit)
{
    return count < limit ? count : (size_t)limit;
}

const uint8_t *stream_read(struct stream *stream, size_t *scans, double timeout_s)
{
    struct rig *rig = stream->rig;
    double stall_s = atomic_exchange(&rig->knobs[KNOB_STALL_S], 0);
    if (stall_s > 0)
        sleep_until(clock_monotonic_s() + stall_s);
    if (!wait_for_sound(stream, timeout_s)) {
        errno = ETIMEDOUT;
        return nullptr;
    }
    size_t count = at_most(at_most(*scans, stream->buffer_scans), skip_losses(stream));
    count = at_most(count, feed_remaining(rig, stream->position));
    if (count == 0) {
        if (!atomic_exchange(&rig->ended, true))
            log_line(BD_INFO, "the recording has ended; --loop would play it again");
        errno = ENODATA;
        return nullptr;
    }
    if (rig->knobs[KNOB_SHORT_READS] != 0)
        count = 1 + stream->position * 7919 % count;

    /* The work comes before the wait, so that it adds nothing to a client's latency. */
    for (size_t c = 0; c < stream->channel_count; c++) {
        feed_run(stream->feeds[c], stream->position, stream->samples, count);
        encode(stream, c, count);
    }
    stream->position += count;
    sleep_until(stream->started_s + (double)stream->position / stream->true_rate_hz);
    *scans = count;
    return stream->raw;
}
