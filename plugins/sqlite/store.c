#include "store.h"

#include "base/memory.h"
#include "sqlite/database.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char schema_sql[] = {
#embed "schema.sql" suffix(, 0)
};
static const char intake_sql[] = {
#embed "intake.sql" suffix(, 0)
};

enum {
    PAGE_BYTES = 4096,
    CHECKPOINT_PAGES = 500, /* also how much a power cut can take: a checkpoint syncs */
};

/* Alarms are durable in the daemon's journal, so a commit need not wait for the disk. */
static const char connection_sql[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                                     "PRAGMA journal_size_limit = 4194304;"
                                     "PRAGMA temp_store = MEMORY";

enum statement { FIND_POINT, ADD_POINT, ADD_MESSAGE, ADD_RUN, ADD_SERVICE, STATEMENT_COUNT };

static const char add_run_sql[] =
    "INSERT INTO label_runs"
    " VALUES (nullif(?, 0), (SELECT served_s FROM progress), ?, ? / 1e6, ?, ?, ?, ?)"
    " ON CONFLICT DO UPDATE SET span_ms = excluded.span_ms,"
    " windows = excluded.windows, confidence_permille = excluded.confidence_permille";

static const char *const statement_sql[STATEMENT_COUNT] = {
    [FIND_POINT] = "SELECT id FROM points WHERE name = ?",
    [ADD_POINT] = "INSERT INTO points (name) VALUES (?)",
    [ADD_MESSAGE] = "INSERT INTO intake VALUES (?, ?, ? / 1e6, ? / 1e6, ?)",
    [ADD_RUN] = add_run_sql,
    [ADD_SERVICE] = "UPDATE progress SET served_s = served_s + ?",
};

struct store {
    const char *path;
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    int64_t last_alarm; /* when it was opened */
    int64_t log_pages;
};

static bool execute(struct store *store, const char *sql)
{
    return sqlite3_exec(store->database, sql, nullptr, nullptr, nullptr) == SQLITE_OK;
}

/* Explains the last error, and undoes the transaction that it broke. */
static enum store_result give_up(struct store *store, struct bd_error *error)
{
    int code = sqlite3_errcode(store->database);
    database_fail(store->database, store->path, error);
    if (!sqlite3_get_autocommit(store->database))
        execute(store, "ROLLBACK");
    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB ? STORE_CORRUPT : STORE_LATER;
}

/* As SQL's max(a, b), but a null loses. */
static void greater(sqlite3_context *context, int, sqlite3_value **values)
{
    bool second = sqlite3_value_type(values[0]) == SQLITE_NULL ||
                  (sqlite3_value_type(values[1]) != SQLITE_NULL &&
                   sqlite3_value_double(values[1]) > sqlite3_value_double(values[0]));
    sqlite3_result_value(context, values[second]);
}

static int after_commit(void *context, sqlite3 *database, const char *name, int log_pages)
{
    struct store *store = context;
    store->log_pages = log_pages;
    if (log_pages >= CHECKPOINT_PAGES)
        sqlite3_wal_checkpoint(database, name);
    return SQLITE_OK;
}

/* SQLite gives its other files this one's mode, which lets the group read whatever the umask. */
static enum store_result make_file(const char *path, struct bd_error *error)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    if (file >= 0) {
        fchmod(file, 0640);
        close(file);
    } else if (errno != EEXIST || eaccess(path, R_OK | W_OK)) {
        int cause = errno;
        bd_explain(error, "cannot write %s: %s", path, strerror(cause));
        return cause == EACCES || cause == ENOENT ? STORE_REFUSED : STORE_LATER;
    }
    return STORE_DONE;
}

static bool make_schema(struct store *store)
{
    char *sql = memory_format("PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; %s;"
                              "BEGIN IMMEDIATE; %s PRAGMA application_id = %d;"
                              "PRAGMA user_version = %d; COMMIT",
                              PAGE_BYTES, connection_sql, schema_sql, DATABASE_APPLICATION,
                              DATABASE_VERSION);
    bool made = execute(store, sql);
    free(sql);
    return made;
}

static bool prepare(struct store *store)
{
    sqlite3_wal_hook(store->database, after_commit, store);
    if (sqlite3_create_function(store->database, "greater", 2, SQLITE_UTF8, nullptr, greater,
                                nullptr, nullptr) ||
        !execute(store, connection_sql) || !execute(store, intake_sql))
        return false;
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        if (sqlite3_prepare_v2(store->database, statement_sql[i], -1, &store->statements[i],
                               nullptr))
            return false;
    return database_integer(store->database, "SELECT max(id) FROM alarm_events",
                            &store->last_alarm);
}

enum store_result store_open(const char *path, struct store **opened, struct bd_error *error)
{
    enum store_result result = make_file(path, error);
    if (result != STORE_DONE)
        return result;
    struct store *store = memory_new(1, sizeof *store);
    store->path = path;
    enum database_kind kind = database_open(path, true, &store->database, error);
    if (kind == DATABASE_REFUSED)
        result = STORE_REFUSED;
    else if (kind == DATABASE_UNREADABLE || (kind == DATABASE_EMPTY && !make_schema(store)) ||
             !prepare(store))
        result = give_up(store, error);
    if (result == STORE_DONE)
        *opened = store;
    else
        store_abandon(store);
    return result;
}

static void release(struct store *store)
{
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(store->statements[i]);
    sqlite3_close(store->database);
    free(store);
}

void store_close(struct store *store)
{
    execute(store, "BEGIN IMMEDIATE; UPDATE latest_conditions SET received = 0;"
                   "UPDATE latest_statuses SET received = 0; COMMIT");
    release(store);
}

void store_abandon(struct store *store)
{
    if (store->database)
        sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    release(store);
}

bool store_moved(struct store *store)
{
    int moved = 0;
    sqlite3_file_control(store->database, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

uint64_t store_last_alarm(const struct store *store)
{
    return (uint64_t)store->last_alarm;
}

static bool run(sqlite3_stmt *statement)
{
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

/* Comes before the transaction, so that a rollback cannot take a row that we remember. */
static bool find_point(struct store *store, struct backlog_point *point)
{
    sqlite3_stmt *find = store->statements[FIND_POINT];
    sqlite3_bind_text(find, 1, point->name, -1, SQLITE_STATIC);
    if (sqlite3_step(find) == SQLITE_ROW)
        point->row = sqlite3_column_int64(find, 0);
    if (sqlite3_reset(find) != SQLITE_OK || point->row)
        return point->row != 0;
    sqlite3_bind_text(store->statements[ADD_POINT], 1, point->name, -1, SQLITE_STATIC);
    if (!run(store->statements[ADD_POINT]))
        return false;
    point->row = sqlite3_last_insert_rowid(store->database);
    return true;
}

static bool add_messages(struct store *store, const struct held_messages *held)
{
    sqlite3_stmt *add = store->statements[ADD_MESSAGE];
    for (size_t i = 0; i < held->count; i++) {
        const struct held_message *message = &held->items[i];
        sqlite3_bind_text(add, 1, message->type, -1, SQLITE_STATIC);
        sqlite3_bind_int64(add, 2, message->point->row);
        sqlite3_bind_int64(add, 3, message->time_us);
        sqlite3_bind_int64(add, 4, message->received_us);
        sqlite3_bind_text(add, 5, message->json, -1, SQLITE_STATIC);
        if (!run(add))
            return false;
    }
    return true;
}

static bool add_run(struct store *store, struct label_run *labels)
{
    sqlite3_stmt *add = store->statements[ADD_RUN];
    sqlite3_bind_int64(add, 1, labels->row);
    sqlite3_bind_int64(add, 2, labels->point->row);
    sqlite3_bind_int64(add, 3, labels->first_us);
    sqlite3_bind_int64(add, 4, (labels->last_us - labels->first_us) / 1000);
    sqlite3_bind_text(add, 5, labels->label, -1, SQLITE_STATIC);
    sqlite3_bind_int64(add, 6, labels->windows);
    sqlite3_bind_double(add, 7, round(1000 * labels->confidence_sum / (double)labels->windows));
    if (!run(add))
        return false;
    labels->new_row = labels->row ? labels->row : sqlite3_last_insert_rowid(store->database);
    return true;
}

static bool add_readings(struct store *store, struct backlog *backlog)
{
    sqlite3_stmt *service = store->statements[ADD_SERVICE];
    sqlite3_bind_int64(service, 1, backlog->served_s - backlog->stored_served_s);
    bool added = run(service) && add_messages(store, &backlog->others);
    for (size_t i = 0; i < backlog->run_count && added; i++)
        added = add_run(store, &backlog->runs[i]);
    /* A run that is still open is stored too, and grows in place, so that a crash loses little. */
    for (struct backlog_point *point = backlog->points; point && added; point = point->next)
        added = !point->open_run_grew || add_run(store, &point->open_run);
    return added;
}

enum store_result store_commit(struct store *store, struct backlog *backlog, bool alarms_only,
                               struct bd_error *error)
{
    for (struct backlog_point *point = backlog->points; point; point = point->next)
        if (!point->row && !find_point(store, point))
            return give_up(store, error);
    if (!execute(store, "BEGIN IMMEDIATE") || !add_messages(store, &backlog->alarms) ||
        !(alarms_only || add_readings(store, backlog)) || !execute(store, "COMMIT"))
        return give_up(store, error);
    if (alarms_only)
        backlog_drop_alarms(backlog);
    else
        backlog_stored(backlog);
    return STORE_DONE;
}

enum store_result store_keep_up(struct store *store, struct retention *retention,
                                struct bd_error *error)
{
    if (execute(store, "BEGIN IMMEDIATE; INSERT INTO roll_up VALUES (0)") &&
        retention_pass(store->database, retention) && execute(store, "COMMIT"))
        return STORE_DONE;
    return give_up(store, error);
}

bool store_pinned(struct store *store, int64_t limit_bytes)
{
    if (store->log_pages * PAGE_BYTES <= limit_bytes)
        return false;
    if (sqlite3_wal_checkpoint_v2(store->database, "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                                  nullptr))
        return sqlite3_errcode(store->database) == SQLITE_BUSY;
    store->log_pages = 0;
    return false;
}
