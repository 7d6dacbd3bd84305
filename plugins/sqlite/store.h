/* The sink's connection: makes the database, and commits the backlog. The sink's thread only. */
#pragma once

#include "backlog.h"
#include "retention.h"

enum store_result {
    STORE_DONE,
    STORE_LATER,   /* locked, full or failing: the same call may work later */
    STORE_CORRUPT, /* the file is beyond use */
    STORE_REFUSED, /* the file is not ours to write */
};

struct store;

/* Opens the database, making it if need be. `path` must outlive the store. */
enum store_result store_open(const char *path, struct store **opened, struct bd_error *error);

/* Marks every point's condition as no longer current, and closes. */
void store_close(struct store *store);

/* Closes without writing another byte to the file. */
void store_abandon(struct store *store);

/* Whether the file has been removed or replaced since it was opened. */
bool store_moved(struct store *store);

uint64_t store_last_alarm(const struct store *store);

/* Commits the alarms alone, or everything, and takes it off the backlog. */
enum store_result store_commit(struct store *store, struct backlog *backlog, bool alarms_only,
                               struct bd_error *error);

/* Brings the trends up to date, then makes one pass of retention. */
enum store_result store_keep_up(struct store *store, struct retention *retention,
                                struct bd_error *error);

/* Whether the write-ahead log is over `limit_bytes`, and a reader prevents emptying it. */
bool store_pinned(struct store *store, int64_t limit_bytes);
