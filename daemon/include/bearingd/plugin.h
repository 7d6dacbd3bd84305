/*
 * The interface between bearingd and its plugins. A plugin is a shared object NAME.so that defines
 * one constant table, with BD_PLUGIN, and keeps all of its state per instance. An `open` that fails
 * cleans up after itself: `close` follows only one that succeeded.
 *
 * The host calls an instance from one thread at a time. The only exception is a source's `cancel`.
 */
#ifndef BEARINGD_PLUGIN_H
#define BEARINGD_PLUGIN_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define BD_PLUGIN_ABI 1

/* ---- Errors ---- */

/* A sentence for the user: what failed, on what, and what to do about it. */
struct bd_error {
    char text[1024];
};

__attribute__((format(printf, 2, 3))) static inline void bd_explain(struct bd_error *error,
                                                                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
}

/* Explains and yields false, as in `return bd_fail(error, "no device %s", name);`. */
#define bd_fail(...) (bd_explain(__VA_ARGS__), false)

/* ---- Settings ---- */

enum bd_type {
    BD_END,     /* ends a table */
    BD_TEXT,    /* const char * */
    BD_PATH,    /* const char *; a relative path starts at the configuration file */
    BD_NUMBER,  /* double */
    BD_INTEGER, /* int64_t */
    BD_SWITCH,  /* bool */
    BD_SECONDS, /* double, written as 90, 90s, 15m, 24h, 30d or 5y */
    BD_BYTES,   /* int64_t, written as 4096, 500MB or 2GiB */
    BD_CHOICE,  /* int, an index into `choices` */
    BD_NUMBERS, /* struct bd_numbers */
    BD_TEXTS,   /* struct bd_texts */
    BD_PAIRS,   /* struct bd_texts, from a mapping: key, value, key, value... */
    BD_SECTION, /* a struct that `table` describes, as a mapping under `name` */
    BD_INCLUDE, /* a struct that `table` describes, its keys standing among this table's own */
};

struct bd_numbers {
    const double *items;
    size_t count;
};

struct bd_texts {
    const char *const *items;
    size_t count;
};

/*
 * One key of the configuration, or one command-line option. The host parses and checks it, and
 * stores it at `offset` in a zeroed struct. A key that is absent and has no fallback stays zero.
 */
struct bd_setting {
    const char *name;
    enum bd_type type;
    bool required;
    size_t offset;
    const char *help;
    const char *fallback;           /* the default, as a user would write it */
    double least, most;             /* the range of a number, unless both are zero */
    const char *const *choices;     /* BD_CHOICE; ends with NULL */
    const struct bd_setting *table; /* BD_SECTION and BD_INCLUDE */
    const char *flag;               /* the option's name, where it is not `name` with dashes */
};

/* Starts a table's row: {BD_KEY(struct my_settings, port, BD_INTEGER), .help = "..."} */
#define BD_KEY(owner, member, kind) \
    .name = #member, .type = (kind), .offset = offsetof(owner, member)

/* ---- The host ---- */

enum bd_level { BD_ERROR = 3, BD_WARNING = 4, BD_INFO = 6 }; /* as in syslog */

/* Outlives the instance, as do its settings. */
struct bd_host {
    const char *state_dir;
    __attribute__((format(printf, 2, 3))) void (*log)(enum bd_level level, const char *format, ...);
};

/* ---- Sources ---- */

enum bd_role {
    BD_VIBRATION, /* delivered in g where the unit is known */
    BD_AUXILIARY, /* a tachometer or run signal, delivered in the device's own unit */
};

/* One channel that the host wants. The source fills in the second half when it opens. */
struct bd_channel {
    const void *settings; /* as `channel_settings` describes */
    enum bd_role role;

    bool in_g;                 /* false where the unit is unknown */
    float rail_low, rail_high; /* the samples at which the converter clips; equal if unknown */
    float g_per_volt;          /* of a sensor on a voltage input, to recover its bias; or zero */
};

struct bd_stream {
    double rate_hz;    /* what the device really delivers */
    bool live;         /* samples that are not read in time are lost, and failures are retried */
    bool paced;        /* not live, but the host is to play it in real time */
    double buffered_s; /* live: how far behind a reader can fall before the device drops samples */
};

/* The source owns the samples, which last until its next call. The constant part is left in. */
struct bd_block {
    const float *const *samples; /* [channel][count] */
    size_t count;
    uint64_t lost; /* samples known to be missing before this block */
};

enum bd_read { BD_READ_BLOCK, BD_READ_END, BD_READ_FAILED };

/*
 * The host calls open, read until it fails or ends, then close. For a `reconnects` source it goes
 * round again with back-off, marking a gap. It also compares a live stream with the clock.
 */
struct bd_source_ops {
    const struct bd_setting *channel_settings; /* the plugin's keys of each point */
    size_t channel_settings_size;
    bool reconnects;
    /* `channels` stays at the same address until `close`. */
    bool (*open)(void *self, struct bd_stream *stream, struct bd_channel *channels, size_t count,
                 struct bd_error *error);
    /* Fails if no sample comes within two seconds. Allocates nothing on a live stream. */
    enum bd_read (*read)(void *self, struct bd_block *block, struct bd_error *error);
    void (*close)(void *self);
    /* Optional. From any thread: makes the current and every later `read` fail at once. */
    void (*cancel)(void *self);
};

/* ---- Sinks ---- */

enum bd_message_type { BD_LABEL, BD_CONDITION, BD_ALARM, BD_STATUS, BD_CAPTURE };

/* Lasts for the call that receives it. Every string ends with a NUL. */
struct bd_message {
    enum bd_message_type type;
    const char *topic; /* TYPE/POINT */
    const char *point;
    const char *json;
    size_t json_size;
    int64_t time_us; /* UTC, since 1970 */
    double offset_s;
    uint64_t alarm_id; /* BD_ALARM: the event's number in the journal, from 1 */
    const char *label; /* BD_LABEL */
    float confidence;  /* BD_LABEL */
};

/*
 * Each sink has a thread and a bounded queue of its own. No call should block for over half a
 * second. A failure shows in `status` until a later `flush` succeeds; the sink mends itself.
 */
struct bd_sink_ops {
    /* Takes the port or file. A failure here stops the daemon from starting. */
    bool (*open)(void *self, struct bd_error *error);
    bool (*write)(void *self, const struct bd_message *message, struct bd_error *error);
    /* Optional. Called every quarter of a second, and before `close`. */
    bool (*flush)(void *self, struct bd_error *error);
    /*
     * Optional. The last alarm event that the sink has taken and not lost since. The host writes
     * every later one, in order, so a sink catches up by moving its cursor back.
     */
    uint64_t (*alarm_cursor)(void *self);
    void (*close)(void *self);
};

/* ---- The plugin ---- */

struct bd_plugin {
    int abi; /* BD_PLUGIN_ABI */
    const struct bd_setting *settings;
    size_t settings_size;
    /* Checks what the table cannot. Takes no device, port or file: `--check` calls it too. */
    void *(*create)(const struct bd_host *host, const void *settings, struct bd_error *error);
    void (*destroy)(void *self);
    const struct bd_source_ops *source; /* exactly one of these two */
    const struct bd_sink_ops *sink;
};

/* BD_PLUGIN = {.abi = BD_PLUGIN_ABI, ...}; */
#define BD_PLUGIN __attribute__((visibility("default"))) const struct bd_plugin bd_plugin

#endif
