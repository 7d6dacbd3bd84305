/*
 * One channel of a recording: WAV, FLAC, MATLAB 5 and 7.3, or delimited text. The format is told
 * from the content. Where the rate or the channel is unknown or ambiguous, opening fails and lists
 * the choices. Errors name the file. A recording belongs to one thread at a time.
 */
#pragma once

#include <bearingd/plugin.h>

/* Outside these a stated rate is a misreading, such as "25.600" for 25600. */
constexpr int RECORDING_LEAST_RATE_HZ = 100;
constexpr double RECORDING_MOST_RATE_HZ = 1e7;

/* Which channel to take, and what its numbers mean. Zero and nullptr stand for "not given". */
struct channel_options {
    const char *channel; /* a name, or a number from 1 */
    const char *unit;    /* g, mg, m/s2, mm/s2, in/s2, V or mV; see unit.h */
    double scale;        /* units per count */
    double mv_per_g;     /* the sensor's sensitivity, where the unit is V or mV */
};

struct recording_options {
    double rate_hz;
    struct channel_options channel;
};

/* The keys channel, unit, scale and mv_per_g. */
extern const struct bd_setting channel_settings[];

/*
 * Those and rate_hz (--rate). A command takes them all with
 * {BD_KEY(struct my_options, recording, BD_INCLUDE), .table = recording_settings}.
 */
extern const struct bd_setting recording_settings[];

struct recording_info {
    double rate_hz;
    bool in_g;                 /* false where the unit is neither given nor stated */
    float rail_low, rail_high; /* where an integer format clips, as samples; equal if unknown */
    float g_per_volt;          /* where volts were turned into g; or zero */
};

struct recording;

/* A sound file states its unit as "unit=g" anywhere in its comment. */
struct recording *recording_open(const char *path, const struct recording_options *options,
                                 struct recording_info *info, struct bd_error *error);

/* Fills `samples`, and sets `count` below `capacity` only at the end. NaNs are passed on. */
bool recording_read(struct recording *recording, float *samples, size_t capacity, size_t *count,
                    struct bd_error *error);

/* Goes back to the first sample. */
bool recording_rewind(struct recording *recording, struct bd_error *error);

/* Takes nullptr too. */
void recording_close(struct recording *recording);

/* Opens, reads every sample (at least one) and closes. The caller frees the result. */
float *recording_read_all(const char *path, const struct recording_options *options,
                          struct recording_info *info, size_t *count, struct bd_error *error);
