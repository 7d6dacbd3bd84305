#include "retention.h"

#include "base/clock.h"
#include "base/memory.h"
#include "sqlite/database.h"

#include <math.h>
#include <sys/statvfs.h>

enum {
    MINUTE_S = 60,
    HOUR_S = 3600,
    DAY_S = 86400,
    STEP_ROWS = 500,
};

static const double pass_s = 0.1; /* the queue fills meanwhile */

/* The database stops growing when the disk has less free than the smaller of these. */
static const double reserve_share = 0.1;
static const double reserve_bytes = 1e9;

/* The share of its pages that a database which may not grow keeps free for new rows. */
static const double slack_share = 0.02;

const struct bd_setting retention_table[] = {
    {BD_KEY(struct retention_settings, keep_seconds, BD_SECONDS), .fallback = "7d",
     .least = MINUTE_S, .most = 1e10, .help = "how long labels and conditions stay"},
    {BD_KEY(struct retention_settings, keep_minutes, BD_SECONDS), .fallback = "30d",
     .least = MINUTE_S, .most = 1e10, .help = "how long the trend by the minute stays"},
    {BD_KEY(struct retention_settings, keep_hours, BD_SECONDS), .fallback = "10y", .least = HOUR_S,
     .most = 1e10, .help = "how long the trend by the hour stays"},
    {BD_KEY(struct retention_settings, max_size, BD_BYTES), .fallback = "4GB", .least = 1e6,
     .most = 1e15, .help = "the size at which the oldest detail goes early"},
    {0},
};

enum tier { SECONDS, MINUTES, HOURS, TIER_COUNT };

/* Each deletes at most ?2 of the rows that are older than ?1. */
#define CUTOFF "(SELECT served_s - ?1 FROM progress)"
#define OLDEST(table, cutoff)                                                             \
    "DELETE FROM " table " WHERE rowid IN (SELECT id FROM (SELECT rowid AS id, served_s " \
    "FROM " table " ORDER BY rowid LIMIT ?2) WHERE served_s < " cutoff ")"
#define OLDEST_ROLL_UPS(period)                                                                    \
    "DELETE FROM roll_ups WHERE period_s = " period " AND (point_id, unix_time) IN ("              \
    "SELECT point_id, unix_time FROM roll_ups INDEXED BY roll_ups_by_age WHERE period_s = " period \
    " AND served_s < " CUTOFF " ORDER BY served_s LIMIT ?2)"

#define FIRST_SECOND "(SELECT served_s FROM condition_seconds ORDER BY id LIMIT 1)"

/*
 * A step takes the first of its tier's deletions that finds rows. So labels, which can be a hundred
 * times as many as conditions, are cut back to the first condition before another of those goes.
 */
static const struct {
    enum tier tier;
    const char *sql;
} deletions[] = {
    {SECONDS, OLDEST("label_runs", "min(" CUTOFF ", " FIRST_SECOND ")")},
    {SECONDS, OLDEST("condition_seconds", CUTOFF)},
    {MINUTES, OLDEST_ROLL_UPS("60")},
    {HOURS, OLDEST_ROLL_UPS("3600")},
    {HOURS, OLDEST("saved_captures", CUTOFF)},
};

/* What gives way to the size limit, in order. A full disk takes the first two steps alone. */
static const struct {
    enum tier tier;
    double spared_s;
} sacrifices[] = {
    {SECONDS, HOUR_S}, {MINUTES, DAY_S}, {SECONDS, MINUTE_S}, {MINUTES, HOUR_S}, {HOURS, DAY_S},
};
enum { DISK_SACRIFICES = 2 };

/* Every configured point has a status. One that has had none for an hour was removed. */
static const char retire_sql[] =
    "DELETE FROM latest_conditions WHERE point_id IN (SELECT point_id FROM latest_statuses"
    " WHERE served_s < (SELECT served_s - 3600 FROM progress)) AND received < unixepoch() - 60;"
    "DELETE FROM latest_statuses WHERE point_id NOT IN (SELECT point_id FROM latest_conditions)";

int64_t retention_log_bytes(const struct retention_settings *settings)
{
    return (int64_t)fmin((double)settings->max_size / 4, 256e6);
}

static bool delete_older(sqlite3 *database, enum tier tier, double age_s, bool *deleted)
{
    *deleted = false;
    for (size_t i = 0; i < COUNT_OF(deletions) && !*deleted; i++) {
        if (deletions[i].tier != tier)
            continue;
        sqlite3_stmt *statement;
        if (sqlite3_prepare_v2(database, deletions[i].sql, -1, &statement, nullptr))
            return false;
        sqlite3_bind_int64(statement, 1, (int64_t)age_s);
        sqlite3_bind_int(statement, 2, STEP_ROWS);
        sqlite3_step(statement);
        if (sqlite3_finalize(statement))
            return false;
        *deleted = sqlite3_changes(database) > 0;
    }
    return true;
}

static bool measure(sqlite3 *database, double *file_bytes, double *used_bytes)
{
    int64_t page_bytes, pages, free_pages;
    if (!database_integer(database, "PRAGMA page_size", &page_bytes) ||
        !database_integer(database, "PRAGMA page_count", &pages) ||
        !database_integer(database, "PRAGMA freelist_count", &free_pages))
        return false;
    *file_bytes = (double)(pages * page_bytes);
    *used_bytes = (double)((pages - free_pages) * page_bytes);
    return true;
}

static bool disk_is_short(const char *folder)
{
    struct statvfs disk;
    if (statvfs(folder, &disk))
        return false;
    double block_bytes = (double)disk.f_frsize;
    return (double)disk.f_bavail * block_bytes <
           fmin(reserve_share * (double)disk.f_blocks * block_bytes, reserve_bytes);
}

static void warn_once(struct retention *self, bool *warned, const char *text)
{
    if (!*warned)
        self->host->log(BD_WARNING, "sqlite: %s", text);
    *warned = true;
}

static bool make_room(sqlite3 *database, struct retention *self, bool *deleted)
{
    double limit_bytes = (double)(self->settings->max_size - retention_log_bytes(self->settings));
    double file_bytes, used_bytes;
    if (!measure(database, &file_bytes, &used_bytes))
        return false;
    /* Held to its present size, a file would creep whenever more than its slack came at once. */
    if (!disk_is_short(self->host->state_dir))
        self->held_bytes = 0;
    else if (!self->held_bytes)
        self->held_bytes = file_bytes;
    size_t steps = 0;
    if (used_bytes > (1 - slack_share) * limit_bytes)
        steps = COUNT_OF(sacrifices);
    else if (self->held_bytes && used_bytes > (1 - slack_share) * self->held_bytes)
        steps = DISK_SACRIFICES;

    *deleted = false;
    for (size_t i = 0; i < steps && !*deleted; i++) {
        if (!delete_older(database, sacrifices[i].tier, sacrifices[i].spared_s, deleted))
            return false;
        if (*deleted && steps == DISK_SACRIFICES)
            warn_once(self, &self->warned_of_disk,
                      "the disk is nearly full, so the oldest detail goes early");
        if (*deleted && sacrifices[i].tier == HOURS)
            warn_once(self, &self->warned_of_hours,
                      "the oldest hours of the trend go early; raise max_size to keep them");
    }
    if (*deleted || file_bytes <= limit_bytes || used_bytes == file_bytes)
        return true;
    *deleted = true;
    return sqlite3_exec(database, "PRAGMA incremental_vacuum(64)", nullptr, nullptr, nullptr) ==
           SQLITE_OK;
}

bool retention_pass(sqlite3 *database, struct retention *self)
{
    const double keep_s[TIER_COUNT] = {self->settings->keep_seconds, self->settings->keep_minutes,
                                       self->settings->keep_hours};
    double deadline_s = clock_monotonic_s() + pass_s;
    do {
        self->unfinished = false;
        for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
            bool deleted;
            if (!delete_older(database, tier, keep_s[tier], &deleted))
                return false;
            self->unfinished |= deleted;
        }
        if (!self->unfinished && !make_room(database, self, &self->unfinished))
            return false;
    } while (self->unfinished && clock_monotonic_s() < deadline_s);
    return sqlite3_exec(database, retire_sql, nullptr, nullptr, nullptr) == SQLITE_OK;
}
