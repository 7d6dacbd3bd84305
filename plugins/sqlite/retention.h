/*
 * Deletes old rows, a little at a time. Age is counted in seconds of monitoring, never by the time
 * of day. Alarms are never deleted. The sink's thread only.
 */
#pragma once

#include <bearingd/plugin.h>
#include <sqlite3.h>

struct retention_settings {
    double keep_seconds, keep_minutes, keep_hours;
    int64_t max_size;
};

extern const struct bd_setting retention_table[];

struct retention {
    const struct bd_host *host;
    const struct retention_settings *settings;
    bool unfinished;   /* the last pass left work for another */
    double held_bytes; /* the file's size when the disk became short; 0 while it is not */
    bool warned_of_disk, warned_of_hours;
};

/* The part of `max_size` that is left to the write-ahead log. */
int64_t retention_log_bytes(const struct retention_settings *settings);

/* One pass, inside a transaction. On failure the connection has the error. */
bool retention_pass(sqlite3 *database, struct retention *self);
