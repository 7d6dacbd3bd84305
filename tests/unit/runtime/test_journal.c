#include "unit.h"

#include "base/log.h"
#include "base/memory.h"
#include "runtime/journal.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

struct place {
    char folder[32], path[64];
    struct journal *journal;
};

static void reopen(struct place *place)
{
    struct bd_error error;
    journal_close(place->journal);
    place->journal = journal_open(place->folder, &error);
    assert_non_null(place->journal);
}

static int set_up(void **state)
{
    struct place *place = *state = memory_new(1, sizeof *place);
    snprintf(place->folder, sizeof place->folder, "journal-XXXXXX");
    snprintf(place->path, sizeof place->path, "%s/alarms.jsonl", mkdtemp(place->folder));
    reopen(place);
    return 0;
}

static int tear_down(void **state)
{
    struct place *place = *state;
    journal_close(place->journal);
    int failed = unlink(place->path) || rmdir(place->folder);
    free(place);
    return failed;
}

static uint64_t append(struct place *place, const char *state)
{
    json_auto_t *fields = json_pack("{ss ss}", "alarm", "machine", "state", state);
    assert_true(journal_append(place->journal,
                               &(struct envelope){.type = BD_ALARM, .point = "pump"}, fields));
    assert_null(journal_release(place->journal));
    journal_write(place->journal);
    free(journal_release(place->journal));
    return json_integer_value(json_object_get(fields, "id"));
}

static void write_raw(const struct place *place, const char *text)
{
    FILE *file = fopen(place->path, "a");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* The first letters of the events' states, in order. */
static void assert_states(struct place *place, const char *expected)
{
    char found[16] = "";
    uint64_t id = 0;
    for (char *text; (text = journal_next(place->journal, &id)); free(text)) {
        json_auto_t *event = json_loads(text, 0, nullptr);
        assert_int_equal(json_integer_value(json_object_get(event, "id")), id);
        found[strlen(found)] = *json_string_value(json_object_get(event, "state"));
    }
    assert_string_equal(found, expected);
}

static void a_torn_or_damaged_line_costs_no_other_event(void **state)
{
    struct place *place = *state;
    append(place, "unacknowledged");
    write_raw(place, "damaged\n");
    reopen(place);
    append(place, "acknowledged");
    write_raw(place, "{\"v\":1,\"type\":\"al");
    reopen(place);
    assert_int_equal(append(place, "normal"), 3);
    reopen(place);
    assert_states(place, "uan");
    json_auto_t *latest = journal_latest(place->journal, "pump");
    assert_false(message_is_standing_alarm(json_object_get(latest, "machine")));
}

static void events_wait_for_a_full_disk(void **state)
{
    struct place *place = *state;
    struct bd_error sentence;
    struct rlimit usual;
    append(place, "unacknowledged");
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){.rlim_cur = 200, .rlim_max = usual.rlim_max});
    append(place, "acknowledged");
    append(place, "shelved");
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_true(problem_get(journal_problem(place->journal), &sentence));
    assert_states(place, "uas");

    journal_write(place->journal);
    assert_false(problem_get(journal_problem(place->journal), &sentence));
    reopen(place);
    assert_states(place, "uas");
}

static void a_newer_version_is_refused(void **state)
{
    struct place *place = *state;
    struct bd_error error;
    write_raw(place, "{\"v\":2}\n");
    assert_null(journal_open(place->folder, &error));
    assert_non_null(strstr(error.text, "newer"));
}

int main(void)
{
    log_silence();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_torn_or_damaged_line_costs_no_other_event, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(events_wait_for_a_full_disk, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_newer_version_is_refused, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
