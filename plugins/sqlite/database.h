/* What the sqlite sink shares with the tools that read its database. One thread a connection. */
#pragma once

#include <bearingd/plugin.h>
#include <jansson.h>
#include <sqlite3.h>

enum {
    DATABASE_APPLICATION = 0x42726e67, /* "Brng", in the file's header */
    DATABASE_VERSION = 1,
};

enum database_kind {
    DATABASE_OURS,
    DATABASE_EMPTY,
    DATABASE_REFUSED,    /* another program's, or a newer version's */
    DATABASE_UNREADABLE, /* the connection's error code says why */
};

/*
 * Opens a connection and says what it found, explaining all but DATABASE_OURS. The caller closes
 * `*database` whatever the result.
 */
enum database_kind database_open(const char *path, bool writable, sqlite3 **database,
                                 struct bd_error *error);

/* Opens a database of this version for reading, or returns NULL. */
sqlite3 *database_open_reader(const char *path, struct bd_error *error);

/* Runs a query that yields one integer. */
bool database_integer(sqlite3 *database, const char *sql, int64_t *value);

/* A query's current row as an object, which the caller releases. */
json_t *database_row(sqlite3_stmt *query);

/* Explains the connection's last error, and yields false. */
bool database_fail(sqlite3 *database, const char *path, struct bd_error *error);
