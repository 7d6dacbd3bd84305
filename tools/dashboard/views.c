/* The page's questions to the database's views, answered as JSON. */
#include "exchange.h"

#include "sqlite/database.h"

#include <stdlib.h>

enum {
    MINUTE_S = 60,
    HOUR_S = 3600,
    LONGEST_BY_SECOND_S = 900,
    LONGEST_BY_MINUTE_S = 86400, /* what retention spares when space is short */
    MOST_STEPS = 720,            /* about a chart's width */
};

static const char points_sql[] =
    "SELECT now.*, health, problems, rate_hz, model, samples_lost"
    " FROM current_condition AS now LEFT JOIN current_status USING (point) ORDER BY point";

static const char alarms_sql[] =
    "SELECT * FROM active_alarms ORDER BY CASE state WHEN 'unacknowledged' THEN 0"
    " WHEN 'returned' THEN 1 WHEN 'acknowledged' THEN 2 ELSE 3 END, severity IS NOT 'danger',"
    " raised DESC";

static const char day_sql[] =
    "SELECT point, unixepoch() / 3600 - unix_time / 3600 AS hours_ago, state, severity, rms"
    " FROM trend_hourly"
    " WHERE unix_time > unixepoch() - 86400 AND unix_time <= unixepoch()";

/* A span ends with the point's last second, so that a stopped daemon's history still shows. */
#define SPAN_END "coalesce((SELECT unix_time FROM current_condition WHERE point = ?1), unixepoch())"
#define IN_SPAN " WHERE point = ?1 AND unix_time > " SPAN_END " - ?2 AND unix_time <= " SPAN_END

static const char seconds_sql[] =
    "SELECT unix_time, state, fault, severity, label, rms, velocity_mm_s, inner_score, outer_score,"
    " ball_score, cage_score FROM conditions" IN_SPAN " ORDER BY unix_time";

/* Behind its row's time, in 11 digits, the greatest fault or label is the last one. */
#define STEPS_OF(view)                                                                        \
    "SELECT unix_time / ?3 * ?3 AS unix_time, CASE WHEN max(fault_s) THEN 'fault'"            \
    " WHEN max(abnormal_s) THEN 'abnormal' WHEN max(sensor_fault_s) THEN 'sensor_fault'"      \
    " WHEN max(unknown_s) THEN 'unknown' WHEN max(normal_s) THEN 'normal' ELSE 'stopped' END" \
    " AS state, min(severity) AS severity,"                                                   \
    " substr(max((unix_time + 10000000000) || fault), 12) AS fault,"                          \
    " substr(max((unix_time + 10000000000) || label), 12) AS label,"                          \
    " avg(rms) AS rms, avg(velocity_mm_s) AS velocity_mm_s,"                                  \
    " max(inner_score) AS inner_score, max(outer_score) AS outer_score,"                      \
    " max(ball_score) AS ball_score, max(cage_score) AS cage_score FROM " view IN_SPAN        \
    " GROUP BY 1 ORDER BY 1"

/* Adds a query's rows to the reply as `name`. It may use ?1 for the point, ?2 and ?3 as given. */
static bool add_rows(struct exchange *exchange, const char *name, const char *sql, int64_t second,
                     int64_t third)
{
    sqlite3_stmt *query;
    if (sqlite3_prepare_v2(exchange->database, sql, -1, &query, nullptr))
        return bd_fail(&exchange->error, "the database: %s", sqlite3_errmsg(exchange->database));
    sqlite3_bind_text(query, 1, exchange_parameter(exchange, "point"), -1, SQLITE_STATIC);
    sqlite3_bind_int64(query, 2, second);
    sqlite3_bind_int64(query, 3, third);
    json_t *rows = json_array();
    while (sqlite3_step(query) == SQLITE_ROW)
        json_array_append_new(rows, database_row(query));
    if (!exchange->json)
        exchange->json = json_object();
    json_object_set_new(exchange->json, name, rows);
    return sqlite3_finalize(query) == SQLITE_OK ||
           bd_fail(&exchange->error, "the database: %s", sqlite3_errmsg(exchange->database));
}

bool answer_plant(struct exchange *exchange)
{
    return add_rows(exchange, "points", points_sql, 0, 0) &&
           add_rows(exchange, "alarms", alarms_sql, 0, 0);
}

bool answer_day(struct exchange *exchange)
{
    return add_rows(exchange, "hours", day_sql, 0, 0);
}

bool answer_trend(struct exchange *exchange)
{
    int64_t span_s = strtoll(exchange_parameter(exchange, "seconds"), nullptr, 10);
    const char *sql = seconds_sql;
    int64_t step_s = 1;
    if (span_s > LONGEST_BY_SECOND_S) {
        bool hourly = span_s > LONGEST_BY_MINUTE_S;
        int64_t period_s = hourly ? HOUR_S : MINUTE_S;
        sql = hourly ? STEPS_OF("trend_hourly") : STEPS_OF("trend_minutely");
        step_s = ((span_s - 1) / MOST_STEPS / period_s + 1) * period_s;
    }
    exchange->json = json_pack("{sI}", "step_s", (json_int_t)step_s);
    return add_rows(exchange, "rows", sql, span_s, step_s);
}

bool answer_history(struct exchange *exchange)
{
    const char *sql = exchange_parameter(exchange, "point")[0]
                          ? "SELECT * FROM alarm_history WHERE point = ?1 ORDER BY id DESC LIMIT 20"
                          : "SELECT * FROM alarm_history ORDER BY id DESC LIMIT 100";
    return add_rows(exchange, "events", sql, 0, 0);
}

bool answer_captures(struct exchange *exchange)
{
    return add_rows(exchange, "captures",
                    "SELECT name, time, \"trigger\" FROM captures WHERE point = ?1"
                    " ORDER BY unix_time DESC LIMIT 100",
                    0, 0);
}
