/* The sqlite sink through its plugin interface, with days of messages and a clock of our own. */
#include "unit.h"

#include "base/memory.h"
#include "base/random.h"
#include "sqlite/database.h"
#include "sqlite/retention.h"

#include <dlfcn.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HOUR_S = 3600, DAY_S = 86400, YEAR_S = 365 * DAY_S };

struct rig {
    char folder[32];
    char *path;
    struct bd_host host;
    struct retention_settings settings;
    const struct bd_plugin *plugin;
    void *sink;
    int64_t clock_s; /* the time of day */
    struct bd_error error;
};

static void ignore(enum bd_level, const char *, ...)
{
}

static void start(struct rig *rig)
{
    rig->sink = rig->plugin->create(&rig->host, &rig->settings, &rig->error);
    assert_true(rig->plugin->sink->open(rig->sink, &rig->error));
}

static void stop(struct rig *rig)
{
    rig->plugin->sink->close(rig->sink);
    rig->plugin->destroy(rig->sink);
}

static int set_up(void **state)
{
    struct rig *rig = *state = memory_new(1, sizeof *rig);
    *rig = (struct rig){.folder = "/tmp/bearingd-XXXXXX",
                        .host = {rig->folder, ignore},
                        .settings = {7 * DAY_S, 30 * DAY_S, 10 * YEAR_S, 4000000000},
                        .plugin = dlsym(dlopen(PLUGIN, RTLD_NOW), "bd_plugin"),
                        .clock_s = 1800000000};
    rig->path = memory_format("%s/bearingd.db", mkdtemp(rig->folder));
    return rig->plugin == nullptr;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    int result = nftw(rig->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(rig->path);
    free(rig);
    return result;
}

static void send_json(struct rig *rig, enum bd_message_type type, uint64_t alarm_id, char *json)
{
    struct bd_message message = {.type = type,
                                 .point = "pump",
                                 .json = json,
                                 .json_size = strlen(json),
                                 .time_us = rig->clock_s * 1000000,
                                 .alarm_id = alarm_id};
    assert_true(rig->plugin->sink->write(rig->sink, &message, &rig->error));
    free(json);
}

static void send_condition(struct rig *rig, const char *state, double rms)
{
    send_json(rig, BD_CONDITION, 0,
              memory_format("{\"state\":\"%s\",\"reason\":\"%0100d\",\"levels\":{\"rms\":%.17g}}",
                            state, 0, rms));
    rig->clock_s++;
}

static void send_label(struct rig *rig, const char *label, double offset_s)
{
    struct bd_message message = {.type = BD_LABEL,
                                 .point = "pump",
                                 .label = label,
                                 .confidence = 0.5F,
                                 .offset_s = offset_s,
                                 .time_us = rig->clock_s * 1000000 + llround(offset_s * 1e6)};
    assert_true(rig->plugin->sink->write(rig->sink, &message, &rig->error));
}

/* An alarm also makes the next flush commit. */
static bool send_alarm_and_flush(struct rig *rig)
{
    uint64_t id = rig->plugin->sink->alarm_cursor(rig->sink) + 1;
    send_json(
        rig, BD_ALARM, id,
        memory_format("{\"id\":%d,\"alarm\":\"machine\",\"state\":\"unacknowledged\"}", (int)id));
    return rig->plugin->sink->flush(rig->sink, &rig->error);
}

static void play(struct rig *rig, int seconds)
{
    for (int i = 0; i < seconds; i++) {
        send_label(rig, i % 2 ? "normal" : "unknown", 0);
        send_condition(rig, "normal", 0.1);
    }
}

/* Retention works against the clock, so a slow machine needs several passes. */
static void settle(struct rig *rig)
{
    stop(rig);
    for (int pass = 0; pass < 8; pass++) {
        start(rig);
        stop(rig);
    }
}

static int64_t ask(struct rig *rig, const char *sql)
{
    sqlite3 *database = database_open_reader(rig->path, &rig->error);
    int64_t value = -1;
    assert_true(database && database_integer(database, sql, &value));
    sqlite3_close(database);
    return value;
}

static int64_t file_bytes(struct rig *rig, const char *suffix)
{
    char *path = memory_format("%s%s", rig->path, suffix);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    free(path);
    return status.st_size;
}

static void runs_keep_every_window_however_commits_fall(void **state)
{
    struct rig *rig = *state;
    struct random random = {1};
    int inner = 0;
    bool is_inner = false;
    start(rig);
    for (int window = 1; window <= 6000; window++) {
        is_inner ^= random_below(&random, 100) == 0;
        inner += is_inner;
        send_label(rig, is_inner ? "inner" : "normal", window / 60.0);
        if (random_below(&random, 40) == 0) {
            assert_true(send_alarm_and_flush(rig));
            assert_int_equal(ask(rig, "SELECT sum(windows) FROM labels"), window);
        }
    }
    stop(rig);
    assert_int_equal(ask(rig, "SELECT sum(windows) FROM labels"), 6000);
    assert_int_equal(ask(rig, "SELECT sum(windows) FROM labels WHERE label = 'inner'"), inner);
    assert_int_equal(ask(rig, "SELECT max(windows) FROM labels"), 60);
    assert_int_equal(ask(rig, "SELECT count(*) FROM labels WHERE confidence <> 0.5"), 0);
}

static void trends_add_up_across_restarts_and_leave_out_stops(void **state)
{
    struct rig *rig = *state;
    struct random random = {2};
    double sum = 0, most = 0;
    int running = 0;
    start(rig);
    for (int second = 0; second < HOUR_S + 10; second++) {
        double rms = random_uniform(&random, 1, 2);
        bool stopped = random_below(&random, 4) == 0;
        send_condition(rig,
                       stopped        ? "stopped"
                       : second == 77 ? "fault"
                                      : "normal",
                       stopped ? 9 : rms);
        if (!stopped && second < HOUR_S)
            sum += rms, most = fmax(most, rms), running++;
        if (second % 1111 == 0) {
            stop(rig);
            start(rig);
        }
    }
    stop(rig);
#define FIRST_HOUR(value) "SELECT " value " FROM trend_hourly WHERE time = '2027-01-15T08:00:00Z'"
    assert_int_equal(ask(rig, FIRST_HOUR("seconds")), HOUR_S);
    assert_int_equal(ask(rig, FIRST_HOUR("stopped_s")), HOUR_S - running);
    assert_int_equal(ask(rig, FIRST_HOUR("round(rms * 1e6)")), llround(sum / running * 1e6));
    assert_int_equal(ask(rig, FIRST_HOUR("round(rms_max * 1e6)")), llround(most * 1e6));
    assert_int_equal(ask(rig, FIRST_HOUR("state = 'fault' AND velocity_mm_s IS NULL")), 1);
    assert_int_equal(ask(rig, "SELECT sum(seconds) FROM trend_minutely"), HOUR_S + 10);
}

static void a_trend_names_its_last_fault_and_label(void **state)
{
    struct rig *rig = *state;
    static const char *const names[] = {"\"outer\"", "\"ball\"", "\"inner\"", "null"};
    start(rig);
    for (size_t i = 0; i < COUNT_OF(names); i++, rig->clock_s++)
        send_json(rig, BD_CONDITION, 0,
                  memory_format("{\"state\":\"fault\",\"fault\":%s,"
                                "\"evidence\":{\"network\":{\"label\":%s}}}",
                                names[i], names[i]));
    stop(rig);
    assert_int_equal(ask(rig, FIRST_HOUR("fault = 'inner' AND label = 'inner'")), 1);
}

static void each_tier_goes_at_its_age_and_alarms_stay(void **state)
{
    struct rig *rig = *state;
    rig->settings = (struct retention_settings){600, 1800, HOUR_S, 1000000000};
    start(rig);
    assert_true(send_alarm_and_flush(rig));
    play(rig, 3 * HOUR_S + 1200);
    settle(rig);
    /* A row's age counts from its commit, which here takes 500 seconds at a time. */
    assert_in_range(ask(rig, "SELECT count(*) FROM conditions"), 600, 1101);
    assert_in_range(ask(rig, "SELECT count(*) FROM labels"), 600, 1102);
    assert_in_range(ask(rig, "SELECT count(*) FROM trend_minutely"), 30, 40);
    assert_int_equal(ask(rig, "SELECT count(*) FROM trend_hourly"), 2);
    assert_int_equal(ask(rig, "SELECT count(*) FROM active_alarms"), 1);
}

static void a_stepped_clock_deletes_nothing(void **state)
{
    struct rig *rig = *state;
    const int64_t steps_s[] = {0, 20LL * YEAR_S, -50LL * YEAR_S, 30LL * YEAR_S};
    for (size_t i = 0; i < COUNT_OF(steps_s); i++) {
        rig->clock_s += steps_s[i];
        start(rig);
        play(rig, 100);
        stop(rig);
    }
    assert_int_equal(ask(rig, "SELECT count(*) FROM conditions"), 400);
    assert_int_equal(ask(rig, "SELECT sum(windows) FROM labels"), 400);
    assert_int_equal(ask(rig, "SELECT sum(seconds) FROM trend_hourly"), 400);
    assert_int_equal(ask(rig, "SELECT unix_time FROM current_condition"), rig->clock_s - 1);
}

static void the_size_limit_takes_detail_and_spares_the_trend(void **state)
{
    struct rig *rig = *state;
    start(rig);
    assert_true(send_alarm_and_flush(rig));
    play(rig, 3 * HOUR_S);
    stop(rig);
    assert_true(file_bytes(rig, "") > 2000000);
    rig->settings.max_size = 1500000;
    start(rig);
    play(rig, 3 * HOUR_S);
    settle(rig);
    assert_in_range(file_bytes(rig, "") + file_bytes(rig, "-wal"), 0, 1500000);
    assert_in_range(ask(rig, "SELECT count(*) FROM conditions"), HOUR_S, 2 * HOUR_S);
    assert_int_equal(ask(rig, "SELECT sum(seconds) FROM trend_hourly"), 6 * HOUR_S);
    assert_int_equal(ask(rig, "SELECT count(*) FROM alarm_history"), 1);
}

static void flickering_labels_go_no_further_back_than_conditions(void **state)
{
    struct rig *rig = *state;
    rig->settings.max_size = 24000000;
    start(rig);
    for (int second = 0; second < 3 * HOUR_S; second++) {
        for (int window = 0; window < 60; window++)
            send_label(rig, window % 2 ? "normal" : "unknown", window / 60.0);
        send_condition(rig, "normal", 0.1);
    }
    settle(rig);
    int64_t seconds = ask(rig, "SELECT count(*) FROM conditions");
    assert_in_range(seconds, HOUR_S, 2 * HOUR_S);
    assert_in_range(ask(rig, "SELECT count(*) / 60 FROM labels"), seconds - 20, seconds + 520);
}

static void a_pinned_reader_cannot_fill_the_disk(void **state)
{
    struct rig *rig = *state;
    rig->settings.max_size = 4000000;
    start(rig);
    sqlite3 *reader = database_open_reader(rig->path, &rig->error);
    assert_int_equal(sqlite3_exec(reader, "BEGIN; SELECT * FROM labels", nullptr, nullptr, nullptr),
                     0);
    play(rig, 3 * HOUR_S);
    assert_false(send_alarm_and_flush(rig));
    assert_non_null(strstr(rig->error.text, "a reader has kept a transaction open"));
    assert_in_range(file_bytes(rig, "-wal"), 1000000, 1500000);
    assert_int_equal(ask(rig, "SELECT count(*) FROM alarm_history"), 1);
    sqlite3_close(reader);
    assert_true(send_alarm_and_flush(rig));
    stop(rig);
    assert_int_equal(ask(rig, "SELECT count(*) FROM conditions"), 3 * HOUR_S);
}

static void a_long_lock_costs_bounded_memory_and_no_alarm(void **state)
{
    struct rig *rig = *state;
    start(rig);
    sqlite3 *other;
    assert_int_equal(database_open(rig->path, true, &other, &rig->error), DATABASE_OURS);
    assert_int_equal(sqlite3_exec(other, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr), 0);
    char *json = memory_format("{\"state\":\"normal\",\"padding\":\"%0999970d\"}", 0);
    struct bd_message large = {BD_CONDITION, .point = "pump", .json = json,
                               .json_size = strlen(json)};
    int taken = 0;
    for (int i = 0; i < 20; i++)
        taken += rig->plugin->sink->write(rig->sink, &large, &rig->error);
    free(json);
    assert_int_equal(taken, 8);
    assert_false(send_alarm_and_flush(rig));
    assert_non_null(strstr(rig->error.text, "locked"));
    sqlite3_close(other);
    assert_true(send_alarm_and_flush(rig));
    stop(rig);
    assert_int_equal(ask(rig, "SELECT count(*) FROM alarm_history"), 2);
    assert_int_equal(ask(rig, "SELECT count(*) FROM conditions"), taken);
}

static void a_removed_database_is_made_anew_and_asks_for_every_alarm(void **state)
{
    struct rig *rig = *state;
    start(rig);
    assert_true(send_alarm_and_flush(rig));
    assert_int_equal(unlink(rig->path), 0);
    play(rig, 5);
    assert_true(send_alarm_and_flush(rig));
    assert_int_equal(rig->plugin->sink->alarm_cursor(rig->sink), 0);
    stop(rig);
    assert_int_equal(ask(rig, "SELECT count(*) FROM conditions"), 5);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(runs_keep_every_window_however_commits_fall),
        TEST(trends_add_up_across_restarts_and_leave_out_stops),
        TEST(a_trend_names_its_last_fault_and_label),
        TEST(each_tier_goes_at_its_age_and_alarms_stay),
        TEST(a_stepped_clock_deletes_nothing),
        TEST(the_size_limit_takes_detail_and_spares_the_trend),
        TEST(flickering_labels_go_no_further_back_than_conditions),
        TEST(a_pinned_reader_cannot_fill_the_disk),
        TEST(a_long_lock_costs_bounded_memory_and_no_alarm),
        TEST(a_removed_database_is_made_anew_and_asks_for_every_alarm),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
