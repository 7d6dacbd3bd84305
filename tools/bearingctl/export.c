#include "commands.h"
#include "daemon_link.h"
#include "output.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "runtime/capture_store.h"
#include "sqlite/database.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

struct export_options {
    struct link_options link;
    const char *out, *point;
    double since;
};

static const struct bd_setting option_table[] = {
    {BD_KEY(struct export_options, out, BD_PATH), .help = "the file to write, instead of printing"},
    {BD_KEY(struct export_options, point, BD_TEXT), .help = "only this point"},
    {BD_KEY(struct export_options, since, BD_SECONDS), .least = 1, .most = 1e10,
     .help = "only what is younger than this, such as 30d"},
    LINK_OPTIONS(struct export_options),
    {0},
};

/* ---- Output ---- */

static FILE *open_output(const struct export_options *options, struct bd_error *error)
{
    FILE *out = options->out ? fopen(options->out, "we") : stdout;
    if (!out)
        bd_explain(error, "cannot write %s: %s", options->out, strerror(errno));
    return out;
}

static bool close_output(FILE *out, const struct export_options *options, struct bd_error *error)
{
    bool failed = ferror(out);
    failed |= (options->out ? fclose(out) : fflush(out)) != 0;
    return !failed || bd_fail(error, "cannot write %s: %s",
                              options->out ? options->out : "the output", strerror(errno));
}

/*
 * An apostrophe keeps a spreadsheet from running a cell as a formula. One that expects semicolons
 * or tabs starts a new cell after those, whatever the quotes.
 */
static void write_text(FILE *out, const char *text)
{
    bool quoted = strpbrk(text, ",;\"\t\r\n");
    if (quoted)
        fputc_unlocked('"', out);
    for (const char *letter = text; *letter; letter++) {
        const char *first = letter + strspn(letter, " \"");
        if ((letter == text || strchr(";\t\r\n", letter[-1])) && *first && strchr("=+-@", *first))
            fputc_unlocked('\'', out);
        if (*letter == '"')
            fputc_unlocked('"', out);
        fputc_unlocked(*letter, out);
    }
    if (quoted)
        fputc_unlocked('"', out);
}

/* Takes over `object`. */
static void write_object(FILE *out, json_t *object)
{
    json_dumpf(object, out, JSON_COMPACT | JSON_REAL_PRECISION(16));
    fputc('\n', out);
    json_decref(object);
}

static int64_t earliest_us(const struct export_options *options)
{
    return options->since ? clock_utc_us() - (int64_t)(options->since * 1e6) : 0;
}

/* ---- Views ---- */

static void write_objects(FILE *out, sqlite3_stmt *query)
{
    while (sqlite3_step(query) == SQLITE_ROW)
        write_object(out, database_row(query));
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
                write_text(out, (const char *)sqlite3_column_text(query, i));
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
    int failed = sqlite3_prepare_v2(database, sql, -1, &query, NULL);
    free(sql);
    if (failed)
        return database_fail(database, view, error);
    sqlite3_bind_int64(query, 1, earliest_us(options) / 1000000);
    sqlite3_bind_text(query, 2, options->point, -1, SQLITE_STATIC);
    FILE *out = open_output(options, error);
    if (out)
        (options->link.json ? write_objects : write_rows)(out, query);
    bool read = sqlite3_finalize(query) == SQLITE_OK || database_fail(database, view, error);
    return out && close_output(out, options, error) && read;
}

/* ---- Captures ---- */

static bool is_wanted(const json_t *capture, const struct export_options *options)
{
    char earliest[CLOCK_TEXT_SIZE];
    return output_text(capture, "label")[0] &&
           (!options->point || strcmp(output_text(capture, "point"), options->point) == 0) &&
           strcmp(output_text(capture, "time"), clock_format(earliest_us(options), earliest)) >= 0;
}

static bool copy_beside(const char *manifest, const char *from, const char *to,
                        struct bd_error *error)
{
    char *copy = memory_format("%s", manifest);
    char *path = memory_format("%s/%s", dirname(copy), to);
    *strrchr(path, '/') = '\0';
    bool made = file_make_folder(path, error);
    path[strlen(path)] = '/';
    size_t size;
    char *data = made ? file_read(from, CAPTURE_MOST_WAV_BYTES, &size, error) : NULL;
    bool copied = data && file_replace(path, data, size, error);
    free(data);
    free(path);
    free(copy);
    return copied;
}

/* Sets "file" to the waveform's copy beside the manifest or, without one, to where it is. */
static bool place_waveform(const char *state_dir, const char *name, json_t *capture,
                           const char *manifest, struct bd_error *error)
{
    char *path = capture_path(state_dir, name, "wav");
    char *file = manifest ? memory_format("captures/%s.wav", name) : realpath(path, NULL);
    bool placed = file ? !manifest || copy_beside(manifest, path, file, error)
                       : bd_fail(error, "cannot read %s: %s", path, strerror(errno));
    json_object_set_new(capture, "file", json_string_nocheck(file));
    free(file);
    free(path);
    return placed;
}

static bool gather_captures(const char *state_dir, const struct export_options *options,
                            json_t *captures, struct bd_error *error)
{
    json_t *names = capture_names(state_dir, error);
    bool good = names != NULL;
    for (size_t i = 0; good && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        json_t *capture = capture_read(state_dir, name, error);
        good = capture != NULL;
        if (good && is_wanted(capture, options)) {
            good = place_waveform(state_dir, name, capture, options->out, error);
            json_array_append(captures, capture);
        }
        json_decref(capture);
    }
    json_decref(names);
    return good && (json_array_size(captures) ||
                    bd_fail(error, "there is no labelled capture to export; see bearingctl label"));
}

static void write_manifest(FILE *out, const json_t *captures, bool as_json)
{
    static const char *const columns[] = {"file", "label", "fault", "point", "time"};
    if (!as_json)
        fputs("file,label,fault,point,time,rpm\n", out);
    for (size_t row = 0; row < json_array_size(captures); row++) {
        const json_t *capture = json_array_get(captures, row);
        json_t *rpm = json_object_get(json_object_get(capture, "condition"), "rpm");
        if (as_json) {
            json_t *object = json_pack("{sO?}", "rpm", rpm);
            for (size_t i = 0; i < COUNT_OF(columns); i++)
                json_object_set(object, columns[i], json_object_get(capture, columns[i]));
            write_object(out, object);
            continue;
        }
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            write_text(out, output_text(capture, columns[i]));
            fputc(',', out);
        }
        if (json_number_value(rpm) > 0)
            fprintf(out, "%.6g", json_number_value(rpm));
        fputc('\n', out);
    }
}

static bool export_captures(const char *state_dir, const struct export_options *options,
                            struct bd_error *error)
{
    json_auto_t *captures = json_array();
    if (!gather_captures(state_dir, options, captures, error))
        return false;
    FILE *out = open_output(options, error);
    if (out)
        write_manifest(out, captures, options->link.json);
    return out && close_output(out, options, error);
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

static enum exit_code run(const void *given, char *const *operands, struct bd_error *error)
{
    const struct export_options *options = given;
    bool captures = strcmp(operands[0], "captures") == 0;
    bool alarms = strcmp(operands[0], "alarms") == 0;
    if (!captures && !alarms && strcmp(operands[0], "trends") != 0) {
        bd_explain(error, "export takes captures, trends or alarms, not \"%s\"", operands[0]);
        return EXIT_USAGE;
    }
    char *state_dir = link_state_dir(&options->link, error);
    bool done = state_dir && (captures ? export_captures(state_dir, options, error)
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
