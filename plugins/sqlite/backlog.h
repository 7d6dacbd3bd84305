/*
 * What waits in memory for the next commit, with labels joined into runs. It is bounded, and rides
 * out a locked or full database for a while. The sink's thread only.
 */
#pragma once

#include <bearingd/plugin.h>

struct label_run {
    struct backlog_point *point;
    char *label;
    int64_t first_us, last_us;
    double first_offset_s, confidence_sum;
    int64_t windows;
    int64_t row;     /* where an earlier commit stored its beginning, or 0 */
    int64_t new_row; /* where the commit under way has put it */
};

struct backlog_point {
    char *name;
    int64_t row;      /* in the open database, or 0 until the store looks it up */
    int64_t served_s; /* each of its conditions is a second */
    struct label_run open_run;
    bool open_run_grew;
    struct backlog_point *next;
};

struct held_message {
    struct backlog_point *point;
    const char *type;
    int64_t time_us, received_us;
    char *json;
};

struct held_messages {
    struct held_message *items;
    size_t count, room, bytes;
};

/* Starts zeroed. */
struct backlog {
    struct backlog_point *points;
    void *points_by_name;
    struct label_run *runs; /* those that have ended */
    size_t run_count, run_room;
    struct held_messages alarms, others;
    int64_t served_s, stored_served_s; /* seconds of monitoring since the start */
};

/* False if there is no room for the message. */
bool backlog_add(struct backlog *backlog, const struct bd_message *message);

size_t backlog_rows(const struct backlog *backlog);

void backlog_drop_alarms(struct backlog *backlog);

/* After a commit of everything. The open runs go on. */
void backlog_stored(struct backlog *backlog);

/* The next commit goes to a database that may not have the rows stored so far. */
void backlog_forget_rows(struct backlog *backlog);

void backlog_release(struct backlog *backlog);
