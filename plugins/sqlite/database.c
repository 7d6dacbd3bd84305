#include "sqlite/database.h"

#include <string.h>

enum {
    WRITER_PATIENCE_MS = 100, /* it tries again later, and must not hold up its queue */
    READER_PATIENCE_MS = 2000,
};

bool database_integer(sqlite3 *database, const char *sql, int64_t *value)
{
    sqlite3_stmt *query = nullptr;
    bool found = sqlite3_prepare_v2(database, sql, -1, &query, nullptr) == SQLITE_OK &&
                 sqlite3_step(query) == SQLITE_ROW;
    if (found)
        *value = sqlite3_column_int64(query, 0);
    if (query)
        sqlite3_finalize(query);
    return found;
}

bool database_fail(sqlite3 *database, const char *path, struct bd_error *error)
{
    int code = sqlite3_errcode(database);
    int cause = sqlite3_system_errno(database);
    if ((code == SQLITE_CANTOPEN || code == SQLITE_IOERR) && cause)
        return bd_fail(error, "%s: %s (%s)", path, sqlite3_errmsg(database), strerror(cause));
    return bd_fail(error, "%s: %s", path, sqlite3_errmsg(database));
}

enum database_kind database_open(const char *path, bool writable, sqlite3 **database,
                                 struct bd_error *error)
{
    int flags = SQLITE_OPEN_NOMUTEX | (writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
    bool opened = sqlite3_open_v2(path, database, flags, nullptr) == SQLITE_OK;
    if (opened) {
        /* A reader who cannot write the folder needs the -wal and -shm files to stay. */
        sqlite3_file_control(*database, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
        sqlite3_busy_timeout(*database, writable ? WRITER_PATIENCE_MS : READER_PATIENCE_MS);
    }
    int64_t application, version, objects;
    if (!opened || !database_integer(*database, "PRAGMA application_id", &application) ||
        !database_integer(*database, "PRAGMA user_version", &version) ||
        !database_integer(*database, "SELECT count(*) FROM sqlite_schema", &objects)) {
        database_fail(*database, path, error);
        return DATABASE_UNREADABLE;
    }
    if (version > DATABASE_VERSION) {
        bd_explain(error,
                   "%s is from a newer bearingd: its version is %lld and this one knows %d; "
                   "upgrade, or move the file away",
                   path, (long long)version, DATABASE_VERSION);
        return DATABASE_REFUSED;
    }
    if (application == DATABASE_APPLICATION)
        return DATABASE_OURS;
    bd_explain(error, objects ? "%s is another program's database" : "%s is empty", path);
    return objects ? DATABASE_REFUSED : DATABASE_EMPTY;
}

sqlite3 *database_open_reader(const char *path, struct bd_error *error)
{
    sqlite3 *database;
    if (database_open(path, false, &database, error) == DATABASE_OURS)
        return database;
    sqlite3_close(database);
    return nullptr;
}

static json_t *cell(sqlite3_stmt *query, int column)
{
    switch (sqlite3_column_type(query, column)) {
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(query, column));
    case SQLITE_FLOAT:
        return json_real(sqlite3_column_double(query, column));
    case SQLITE_TEXT:
        return json_string((const char *)sqlite3_column_text(query, column));
    default:
        return json_null();
    }
}

json_t *database_row(sqlite3_stmt *query)
{
    json_t *row = json_object();
    for (int column = 0; column < sqlite3_column_count(query); column++)
        json_object_set_new(row, sqlite3_column_name(query, column), cell(query, column));
    return row;
}
