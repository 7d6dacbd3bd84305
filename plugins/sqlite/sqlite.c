/* The sqlite sink: when to commit and prune, and how to carry on when the database fails. */
#include "retention.h"
#include "store.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Every second flush: a crash loses half a second, and the disk sees few writes. */
static const double commit_period_s = 0.4;
static const double upkeep_period_s = 15; /* a roll-up dirties two pages for each point */
static const double notice_s = 60;        /* how long `status` tells of a file set aside */

/* A replay brings months of rows in seconds, so rows set the pace too. */
enum { COMMIT_ROWS = 1000, UPKEEP_ROWS = 10000, ROW_BYTES = 4000 };

struct recorder {
    const struct bd_host *host;
    char *path;
    struct store *store; /* NULL while the database cannot be opened */
    struct backlog backlog;
    struct retention retention;
    uint64_t alarm_cursor;
    double next_commit_s, next_upkeep_s;
    int64_t rows_since_upkeep;
    bool failing;
    struct bd_error failure;
    double notice_until_s;
    struct bd_error notice;
};

static void *recorder_create(const struct bd_host *host, const void *settings, struct bd_error *)
{
    struct recorder *self = memory_new(1, sizeof *self);
    self->host = host;
    self->path = memory_format("%s/bearingd.db", host->state_dir);
    self->retention = (struct retention){.host = host, .settings = settings};
    return self;
}

static void recorder_destroy(void *instance)
{
    struct recorder *self = instance;
    free(self->path);
    free(self);
}

static void disconnect(struct recorder *self)
{
    if (self->store)
        store_abandon(self->store);
    self->store = nullptr;
}

/* The main file goes last: a new database must not meet the old one's log. */
static bool set_aside(struct recorder *self)
{
    disconnect(self);
    char now[CLOCK_TEXT_SIZE];
    char *aside = memory_format("%s.corrupt-%s", self->path, clock_format(clock_utc_us(), now));
    static const char *const suffixes[] = {"-wal", "-shm", ""};
    bool moved = true;
    for (size_t i = 0; i < COUNT_OF(suffixes) && moved; i++) {
        char *from = memory_format("%s%s", self->path, suffixes[i]);
        char *to = memory_format("%s%s", aside, suffixes[i]);
        if (rename(from, to) && errno != ENOENT)
            moved = bd_fail(&self->failure, "%s is corrupt, and cannot be set aside: %s", from,
                            strerror(errno));
        free(from);
        free(to);
    }
    if (moved) {
        bd_explain(&self->notice, "the database was corrupt, and is set aside as %s", aside);
        self->notice_until_s = clock_monotonic_s() + notice_s;
        self->host->log(BD_ERROR, "sqlite: %s", self->failure.text);
    }
    free(aside);
    return moved;
}

static enum store_result connect_store(struct recorder *self)
{
    enum store_result result = store_open(self->path, &self->store, &self->failure);
    if (result == STORE_CORRUPT && set_aside(self))
        result = store_open(self->path, &self->store, &self->failure);
    if (result == STORE_DONE) {
        backlog_forget_rows(&self->backlog);
        backlog_drop_alarms(&self->backlog);
        self->alarm_cursor = store_last_alarm(self->store);
    }
    return result;
}

/* A full or locked database is no reason to leave the machines unwatched. */
static bool recorder_open(void *instance, struct bd_error *error)
{
    struct recorder *self = instance;
    enum store_result result = connect_store(self);
    self->failing = result != STORE_DONE;
    return result != STORE_REFUSED || bd_fail(error, "%s", self->failure.text);
}

static enum store_result keep_up(struct recorder *self)
{
    int64_t rows = self->retention.settings->max_size / ROW_BYTES;
    if (clock_monotonic_s() < self->next_upkeep_s && !self->retention.unfinished &&
        self->rows_since_upkeep < (rows < UPKEEP_ROWS ? rows : UPKEEP_ROWS))
        return STORE_DONE;
    if (self->backlog.served_s)
        self->next_upkeep_s = clock_monotonic_s() + upkeep_period_s;
    self->rows_since_upkeep = 0;
    return store_keep_up(self->store, &self->retention, &self->failure);
}

static enum store_result commit_backlog(struct recorder *self)
{
    bool pinned = store_pinned(self->store, retention_log_bytes(self->retention.settings));
    self->rows_since_upkeep += (int64_t)backlog_rows(&self->backlog);
    enum store_result result = store_commit(self->store, &self->backlog, pinned, &self->failure);
    if (result != STORE_DONE)
        return result;
    if (!pinned)
        return keep_up(self);
    bd_explain(&self->failure,
               "%s: a reader has kept a transaction open for too long; only alarms are stored "
               "until it ends",
               self->path);
    return STORE_LATER;
}

static void commit(struct recorder *self)
{
    self->next_commit_s = clock_monotonic_s() + commit_period_s;
    if (self->store && store_moved(self->store))
        disconnect(self);
    enum store_result result = self->store ? STORE_DONE : connect_store(self);
    if (result == STORE_DONE)
        result = commit_backlog(self);
    if (result == STORE_CORRUPT)
        set_aside(self);
    self->failing = result != STORE_DONE;
}

static bool recorder_write(void *instance, const struct bd_message *message, struct bd_error *error)
{
    struct recorder *self = instance;
    /* A commit can move the cursor back, which must not happen amid a series of alarms. */
    if (message->type != BD_ALARM && !self->failing && backlog_rows(&self->backlog) >= COMMIT_ROWS)
        commit(self);
    if (!backlog_add(&self->backlog, message)) {
        *error = self->failure;
        return false;
    }
    if (message->type == BD_ALARM) {
        self->alarm_cursor = message->alarm_id;
        self->next_commit_s = 0;
    }
    return true;
}

static bool recorder_flush(void *instance, struct bd_error *error)
{
    struct recorder *self = instance;
    if (clock_monotonic_s() >= self->next_commit_s)
        commit(self);
    if (self->failing)
        return bd_fail(error, "%s", self->failure.text);
    return clock_monotonic_s() >= self->notice_until_s || bd_fail(error, "%s", self->notice.text);
}

static uint64_t recorder_alarm_cursor(void *instance)
{
    return ((struct recorder *)instance)->alarm_cursor;
}

static void recorder_close(void *instance)
{
    struct recorder *self = instance;
    self->next_upkeep_s = 0;
    commit(self);
    if (self->failing)
        self->host->log(BD_ERROR, "sqlite: %zu rows were not stored: %s",
                        backlog_rows(&self->backlog), self->failure.text);
    if (self->store)
        store_close(self->store);
    self->store = nullptr;
    backlog_release(&self->backlog);
}

static const struct bd_sink_ops operations = {
    .open = recorder_open,
    .write = recorder_write,
    .flush = recorder_flush,
    .alarm_cursor = recorder_alarm_cursor,
    .close = recorder_close,
};

BD_PLUGIN = {
    .abi = BD_PLUGIN_ABI,
    .settings = retention_table,
    .settings_size = sizeof(struct retention_settings),
    .create = recorder_create,
    .destroy = recorder_destroy,
    .sink = &operations,
};
