/* Prometheus's text format. A point that is not current has no levels, rather than old ones. */
#include "exchange.h"

#include "base/memory.h"

/* Each query gives the labels, by their names, and last the value. A null value is left out. */
#define CURRENT(value) "SELECT point, " value " FROM current_condition WHERE NOT stale"
#define COUNTER(column) "SELECT point, " column " FROM current_status"
#define EACH(name, list) "(SELECT column1 AS " name " FROM (VALUES " list "))"

static const struct metric {
    const char *name, *type, *help, *sql;
} metrics[] = {
    {"up", "gauge", "Whether the daemon runs and writes its database.",
     "SELECT count(*) > 0 FROM current_status WHERE health <> 'down'"},
    {"stale", "gauge", "Whether the point has no current condition.",
     "SELECT point, stale FROM current_condition"},
    {"degraded", "gauge", "Whether the daemon reports a problem for the point.",
     "SELECT point, health <> 'ok' FROM current_status"},
    {"state", "gauge", "1 for the point's state, 0 for the others.",
     "SELECT point, name AS state, name = state FROM current_condition, " EACH(
         "name", "('normal'), ('unknown'), ('abnormal'), ('fault'), ('stopped'),"
                 " ('sensor_fault')")},
    {"alarm", "gauge", "1 for each alarm that is not normal.",
     "SELECT point, alarm, state, severity, fault, 1 FROM active_alarms"},
    {"velocity_mm_per_second", "gauge", "RMS velocity.", CURRENT("velocity_mm_s")},
    {"acceleration_rms_g", "gauge", "RMS acceleration.", CURRENT("iif(unit = 'g', rms, NULL)")},
    {"acceleration_peak_g", "gauge", "Peak acceleration.", CURRENT("iif(unit = 'g', peak, NULL)")},
    {"baseline_ratio", "gauge", "RMS acceleration over its baseline.",
     CURRENT("rms / baseline_rms")},
    {"kurtosis", "gauge", "Kurtosis of the acceleration.", CURRENT("kurtosis")},
    {"speed_rpm", "gauge", "Shaft speed.", CURRENT("rpm")},
    {"defect_score", "gauge", "Strength of a defect's lines in the envelope spectrum.",
     "SELECT point, name AS fault, CASE name WHEN 'inner' THEN inner_score WHEN 'outer' THEN"
     " outer_score WHEN 'ball' THEN ball_score ELSE cage_score END FROM current_condition, " EACH(
         "name", "('inner'), ('outer'), ('ball'), ('cage')") " WHERE NOT stale"},
    {"samples_total", "counter", "Samples read.", COUNTER("samples")},
    {"samples_lost_total", "counter", "Samples lost.", COUNTER("samples_lost")},
    {"gaps_total", "counter", "Gaps in the samples.", COUNTER("gaps")},
    {"windows_total", "counter", "Windows due, skipped ones included.", COUNTER("windows")},
    {"windows_skipped_total", "counter", "Windows skipped.", COUNTER("windows_skipped")},
    {"messages_dropped_total", "counter", "Messages that a sink did not take.",
     COUNTER("messages_dropped")},
};

static void write_label(FILE *out, const char *name, const unsigned char *value)
{
    fprintf(out, "%s=\"", name);
    for (; value && *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            fputc('\\', out);
        fputc(*value == '\n' ? 'n' : *value, out);
    }
    fputc('"', out);
}

static bool write_metric(FILE *out, sqlite3 *database, const struct metric *metric)
{
    sqlite3_stmt *query;
    if (sqlite3_prepare_v2(database, metric->sql, -1, &query, nullptr))
        return false;
    fprintf(out, "# HELP bearingd_%s %s\n", metric->name, metric->help);
    fprintf(out, "# TYPE bearingd_%s %s\n", metric->name, metric->type);
    int labels = sqlite3_column_count(query) - 1;
    while (sqlite3_step(query) == SQLITE_ROW) {
        if (sqlite3_column_type(query, labels) == SQLITE_NULL)
            continue;
        fprintf(out, "bearingd_%s", metric->name);
        for (int i = 0; i < labels; i++) {
            fputc(i ? ',' : '{', out);
            write_label(out, sqlite3_column_name(query, i), sqlite3_column_text(query, i));
        }
        fprintf(out, "%s %s\n", labels ? "}" : "", sqlite3_column_text(query, labels));
    }
    return sqlite3_finalize(query) == SQLITE_OK;
}

bool answer_metrics(struct exchange *exchange)
{
    char *text = nullptr;
    FILE *out = open_memstream(&text, &exchange->reply_size);
    if (!out)
        return bd_fail(&exchange->error, "out of memory");
    bool written = true;
    for (size_t i = 0; i < COUNT_OF(metrics) && written; i++)
        written = write_metric(out, exchange->database, &metrics[i]);
    fclose(out);
    exchange->reply = text;
    return written ||
           bd_fail(&exchange->error, "the database: %s", sqlite3_errmsg(exchange->database));
}
