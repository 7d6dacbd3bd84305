/* The export command, and the database's views as CSV. */
#include "export.h"
#include "commands.h"

#include "base/memory.h"
#include "cli/outfile.h"
#include "sqlite/database.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const struct bd_setting option_table[] = {
    {BD_KEY(struct export_options, out, BD_PATH), .help = "the file to write, instead of printing"},
    {BD_KEY(struct export_options, point, BD_TEXT), .help = "only this point"},
    {BD_KEY(struct export_options, since, BD_SECONDS), .least = 1, .most = 1e10,
     .help = "only what is younger than this, such as 30d"},
    LINK_OPTIONS(struct export_options),
    {0},
};

static void write_objects(FILE *out, sqlite3_stmt *query)
{
    while (sqlite3_step(query) == SQLITE_ROW)
        export_object(out, database_row(query));
}

static void write_rows(FILE *out, sqlite3_stmt *query)
{
    int columns = sqlite3_column_count(query);
    for (int i = 0; i < columns; i++)
        fprintf(out, "%s%c", sqlite3_column_name(query, i), i + 1 < columns ? ',' : '\n');
    while (sqlite3_step(query) == SQLITE_ROW) {
        for (int i = 0; i < columns; i++) {
            int type = sqlite3_column_type(query, i);
            if (type == SQLITE_TEXT)
                export_text(out, (const char *)sqlite3_column_text(query, i));
            else if (type != SQLITE_NULL)
                fputs_unlocked((const char *)sqlite3_column_text(query, i), out);
            fputc_unlocked(i + 1 < columns ? ',' : '\n', out);
        }
    }
}

static bool knows_point(sqlite3 *database, const char *point, struct bd_error *error)
{
    char *sql = sqlite3_mprintf("SELECT EXISTS (SELECT 1 FROM trends WHERE point = %Q) OR"
                                " EXISTS (SELECT 1 FROM alarm_history WHERE point = %Q)",
                                point, point);
    int64_t known = 1;
    database_integer(database, sql, &known);
    sqlite3_free(sql);
    return known || bd_fail(error, "the database has nothing on a point named \"%s\"", point);
}

static bool export_view(sqlite3 *database, const char *view, const char *order,
                        const struct export_options *options, struct bd_error *error)
{
    if (options->point && !knows_point(database, options->point, error))
        return false;
    char *sql = memory_format("SELECT * FROM %s WHERE unix_time >= ?1 %s ORDER BY %s", view,
                              options->point ? "AND point = ?2" : "", order);
    sqlite3_stmt *query;
    int failed = sqlite3_prepare_v2(database, sql, -1, &query, nullptr);
    free(sql);
    if (failed)
        return database_fail(database, view, error);
    sqlite3_bind_int64(query, 1, export_earliest_us(options) / 1000000);
    sqlite3_bind_text(query, 2, options->point, -1, SQLITE_STATIC);
    FILE *out = export_open(options, error);
    if (out)
        (options->link.json ? write_objects : write_rows)(out, query);
    bool read = sqlite3_finalize(query) == SQLITE_OK || database_fail(database, view, error);
    return out && export_close(out, options, error) && read;
}

static bool export_history(const char *state_dir, bool alarms, const struct export_options *options,
                           struct bd_error *error)
{
    char *path = memory_format("%s/bearingd.db", state_dir);
    sqlite3 *database = database_open_reader(path, error);
    bool done = database && export_view(database, alarms ? "alarm_history" : "trend_hourly",
                                        alarms ? "id" : "point, unix_time", options, error);
    sqlite3_close(database);
    free(path);
    return done;
}

/* The alarm journal, baselines and keys are text too. */
static bool spares_state(const char *out, const char *state_dir, struct bd_error *error)
{
    char *file = out ? realpath(out, nullptr) : nullptr, *folder = realpath(state_dir, nullptr);
    bool inside =
        file && folder && strncmp(file, folder, strlen(folder)) == 0 && file[strlen(folder)] == '/';
    bool spared = !inside || fnmatch("*.csv", file, FNM_CASEFOLD) == 0;
    free(file);
    free(folder);
    return spared ||
           bd_fail(error, "%s is in the state folder, so it is not replaced: choose another name",
                   out);
}

static enum exit_code run(const void *given, char *const *operands, struct bd_error *error)
{
    const struct export_options *options = given;
    bool captures = strcmp(operands[0], "captures") == 0;
    bool alarms = strcmp(operands[0], "alarms") == 0;
    if (!captures && !alarms && strcmp(operands[0], "trends") != 0) {
        bd_explain(error, "export takes captures, trends or alarms, not \"%s\"", operands[0]);
        return EXIT_USAGE;
    }
    if (options->out && !outfile_check_text(options->out, error))
        return EXIT_FAILED;
    char *state_dir = link_state_dir(&options->link, error);
    bool done = state_dir && spares_state(options->out, state_dir, error) &&
                (captures ? export_captures(state_dir, options, error)
                          : export_history(state_dir, alarms, options, error));
    free(state_dir);
    return done ? EXIT_DONE : EXIT_FAILED;
}

const struct command export_command = {
    .name = "export",
    .operands = "captures|trends|alarms",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "write labelled captures as a manifest, or trends or alarms as CSV",
    .details =
        "With --out, the captures' waveforms are copied beside the manifest, so that the "
        "folder can go to another PC. Trends are by the hour. The daemon need not be running.",
    .examples = "bearingctl export captures --out site/manifest.csv\n"
                "bearingctl export trends --point pump-1 --since 30d --out pump-1.csv\n"
                "bearingctl export alarms --config plant.yaml",
    .options = option_table,
    .options_size = sizeof(struct export_options),
    .run = run,
};
