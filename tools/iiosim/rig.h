/*
 * The simulated device: what it measures, and the knobs that clients turn while it runs. Its time
 * starts when the first buffer opens. Once made, it is shared by every connection's thread.
 */
#pragma once

#include "base/fault.h"
#include "file/recording.h"

#include <stdatomic.h>

#define RIG_DEVICE_ID "iio:device0"
#define RIG_DEVICE_NAME "bearing-sim"

enum { RIG_MOST_CHANNELS = 256 };

struct rig_options {
    const char *play;
    struct recording_options recording;
    bool loop;
    double start_s, device_rate_hz;

    int fault; /* enum fault */
    double severity, fault_at_s, grow_s, rpm;
    int64_t seed;

    int64_t channels, faulty_channels;
    bool tachometer;
    const char *format;
    double range_g, iepe_mv_per_g, crystal_ppm;
};

/* Each is an attribute of the device. */
enum knob {
    KNOB_RPM,
    KNOB_FAULT,
    KNOB_SEVERITY,
    KNOB_FLAT,        /* 1: every sample is zero */
    KNOB_SILENT,      /* 1: no sample comes */
    KNOB_SHORT_READS, /* 1: each read gives only part of what was asked */
    KNOB_STALL_S,     /* the next read waits this long, and the kernel's buffers may overflow */
    KNOB_DROP,        /* this many samples vanish before the next read */
    KNOB_STARTED_S,   /* CLOCK_MONOTONIC at sample 0; read only */
    KNOB_COUNT,
};

/* As in IIO's "le:s24/32>>8". */
struct sample_format {
    bool big_endian, is_signed;
    unsigned bits, length, shift;
};

struct rig {
    struct rig_options options;
    double rate_hz;
    size_t channel_count; /* the tachometer, if any, is the last */
    struct sample_format format;
    float *recording; /* at `rate_hz`; nullptr for the simulated machine */
    size_t recording_count;
    bool unit_known;
    double range_g;
    _Atomic double knobs[KNOB_COUNT];
    atomic_bool ended;            /* the recording has run out */
    atomic_size_t kernel_buffers; /* of the next stream to open */
};

/* How a channel turns g, or the tachometer's volts, into counts, and how IIO states that. */
struct rig_channel {
    char id[32];
    double counts_per_unit, zero_count;
    double scale, offset; /* no scale where it is zero */
};

struct rig *rig_create(const struct rig_options *options, struct bd_error *error);
void rig_destroy(struct rig *rig);

struct rig_channel rig_channel(const struct rig *rig, size_t index);

/* Text to and from an attribute; `channel` is nullptr for the device's. Each returns 0 or an errno.
 */
int rig_read_attribute(struct rig *rig, const char *channel, const char *name, char *text,
                       size_t size);
int rig_write_attribute(struct rig *rig, const char *name, const char *text);

/* The description that iiod's PRINT gives. The caller frees it. */
char *rig_describe(const struct rig *rig);
