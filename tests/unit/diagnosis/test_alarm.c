#include "base/random.h"
#include "diagnosis/alarm.h"
#include "unit.h"

#include <string.h>

static const struct monitor_settings SETTINGS = {.alarm_delay_s = 5, .alarm_clear_s = 20};
constexpr int64_t SECOND_US = 1000000;

#define SECOND(...) \
    (&(const struct condition){.seconds = 1, .reason = "Seen.", .action = "Act.", __VA_ARGS__})
#define NORMAL SECOND(.state = STATE_NORMAL)
#define ABNORMAL SECOND(.state = STATE_ABNORMAL, .severity = SEVERITY_WARNING)
#define OUTER SECOND(.state = STATE_FAULT, .fault = FAULT_OUTER, .severity = SEVERITY_WARNING)
#define INNER SECOND(.state = STATE_FAULT, .fault = FAULT_INNER, .severity = SEVERITY_WARNING)
#define DANGER SECOND(.state = STATE_FAULT, .fault = FAULT_OUTER, .severity = SEVERITY_DANGER)
#define STOPPED SECOND(.state = STATE_STOPPED)
#define BLIND SECOND(.state = STATE_SENSOR_FAULT, .severity = SEVERITY_WARNING)

static int64_t now_us = INT64_C(1800000000123456);
static struct bd_error error;

/* Gives the number of events. */
static unsigned feed(struct alarm *alarm, const struct condition *condition, unsigned seconds)
{
    unsigned events = 0;
    while (seconds--)
        events += alarm_feed(alarm, condition, now_us += SECOND_US) != ALARM_UNCHANGED;
    return events;
}

static json_t *event_of(const struct alarm *alarm)
{
    json_t *event = json_object();
    alarm_to_json(alarm, event);
    return event;
}

static void expect(const struct alarm *alarm, const char *key, const char *value)
{
    json_t *event = event_of(alarm);
    assert_string_equal(json_string_value(json_object_get(event, key)), value);
    json_decref(event);
}

static void the_states_of_isa_18_2(void **)
{
    struct alarm *alarm = alarm_create(ALARM_MACHINE, &SETTINGS);
    assert_false(alarm_acknowledge(alarm, nullptr, nullptr, &error));
    assert_int_equal(feed(alarm, ABNORMAL, 4), 0);
    assert_int_equal(feed(alarm, ABNORMAL, 1), 1);
    expect(alarm, "state", "unacknowledged");
    expect(alarm, "reason", "Seen. Act.");
    assert_int_equal(feed(alarm, NORMAL, 19), 0);
    assert_int_equal(feed(alarm, NORMAL, 1), 1);
    expect(alarm, "state", "returned");
    assert_true(alarm_acknowledge(alarm, "ana", nullptr, &error));
    expect(alarm, "state", "normal");

    assert_int_equal(feed(alarm, ABNORMAL, 30), 1);
    assert_true(alarm_acknowledge(alarm, "ana", "greased", &error));
    expect(alarm, "state", "acknowledged");
    expect(alarm, "note", "greased");
    assert_int_equal(feed(alarm, NORMAL, 30), 1);
    expect(alarm, "state", "normal");
    alarm_destroy(alarm);
}

static void blips_are_ignored_and_bursts_are_not(void **)
{
    struct alarm *alarm = alarm_create(ALARM_MACHINE, &SETTINGS);
    unsigned events = 0;
    for (unsigned i = 0; i < 50; i++) {
        events += feed(alarm, ABNORMAL, 2);
        events += feed(alarm, NORMAL, 10);
    }
    assert_int_equal(events, 0);
    for (unsigned i = 0; i < 50; i++) {
        events += feed(alarm, ABNORMAL, 2);
        events += feed(alarm, NORMAL, 2);
    }
    assert_int_equal(events, 1);
    alarm_destroy(alarm);
}

static void worse_news_needs_a_new_acknowledgement(void **)
{
    struct alarm *alarm = alarm_create(ALARM_MACHINE, &SETTINGS);
    const struct condition *const steps[] = {ABNORMAL, OUTER, INNER, DANGER};
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(feed(alarm, steps[i], 12), 1);
        assert_true(alarm_acknowledge(alarm, nullptr, nullptr, &error));
    }
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(feed(alarm, steps[i], 12), 0);
    expect(alarm, "severity", "danger");
    expect(alarm, "fault", "outer");
    alarm_destroy(alarm);
}

static void only_clean_running_clears(void **)
{
    struct alarm *machine = alarm_create(ALARM_MACHINE, &SETTINGS);
    feed(machine, OUTER, 5);
    assert_int_equal(feed(machine, STOPPED, 100), 0);
    assert_int_equal(feed(machine, BLIND, 100), 0);
    assert_int_equal(feed(machine, SECOND(.state = STATE_UNKNOWN, .doubtful = true), 100), 0);
    alarm_destroy(machine);

    struct alarm *sensor = alarm_create(ALARM_SENSOR, &SETTINGS);
    assert_int_equal(feed(sensor, OUTER, 10), 0);
    assert_int_equal(feed(sensor, BLIND, 10), 1);
    assert_int_equal(feed(sensor, STOPPED, 10), 1);
    alarm_destroy(sensor);
}

static void shelving_ends_by_time_command_or_danger(void **)
{
    struct alarm *alarm = alarm_create(ALARM_MACHINE, &SETTINGS);
    assert_false(alarm_unshelve(alarm, nullptr, nullptr, &error));
    assert_true(alarm_shelve(alarm, now_us + 30 * SECOND_US, "ana", nullptr, &error));
    feed(alarm, OUTER, 29);
    expect(alarm, "state", "shelved");
    assert_int_equal(feed(alarm, OUTER, 1), 1);
    expect(alarm, "state", "unacknowledged");

    assert_true(alarm_shelve(alarm, now_us + 999 * SECOND_US, nullptr, nullptr, &error));
    feed(alarm, DANGER, 5);
    expect(alarm, "state", "unacknowledged");

    assert_true(alarm_shelve(alarm, now_us + 999 * SECOND_US, nullptr, nullptr, &error));
    feed(alarm, NORMAL, 30);
    assert_true(alarm_unshelve(alarm, nullptr, nullptr, &error));
    expect(alarm, "state", "normal");
    alarm_destroy(alarm);
}

static void a_shelved_warning_that_comes_back_as_danger_is_heard(void **)
{
    struct alarm *alarm = alarm_create(ALARM_MACHINE, &SETTINGS);
    feed(alarm, OUTER, 5);
    for (int round = 0; round < 2; round++) {
        assert_true(alarm_shelve(alarm, now_us + 999 * SECOND_US, nullptr, nullptr, &error));
        feed(alarm, NORMAL, 30);
        feed(alarm, DANGER, 5);
        /* The second time, it was danger that was shelved. */
        expect(alarm, "state", round == 0 ? "unacknowledged" : "shelved");
    }
    alarm_destroy(alarm);
}

static void a_restart_loses_nothing_after_any_history(void **)
{
    const struct condition *const conditions[] = {NORMAL, NORMAL, ABNORMAL, OUTER, DANGER, STOPPED};
    struct random random = {2};
    struct alarm *alarm = alarm_create(ALARM_MACHINE, &SETTINGS);
    unsigned states_seen = 0;
    for (unsigned step = 0; step < 500; step++) {
        uint64_t choice = random_below(&random, 9);
        if (choice < 6)
            feed(alarm, conditions[choice], (unsigned)random_below(&random, 40));
        else if (choice == 6)
            alarm_acknowledge(alarm, "ana", "seen \xff", &error);
        else if (choice == 7)
            alarm_shelve(alarm, now_us + 25 * SECOND_US, "bo", nullptr, &error);
        else
            alarm_set_capture(alarm, "pump-1");
        states_seen |= 1U << alarm_state(alarm);

        json_t *before = event_of(alarm);
        alarm_destroy(alarm);
        alarm = alarm_create(ALARM_MACHINE, &SETTINGS);
        assert_true(alarm_restore(alarm, before, &error));
        json_t *after = event_of(alarm);
        assert_int_equal(json_object_size(after), 12);
        assert_true(json_equal(before, after));
        json_object_set_new(before, "state", json_string("asleep"));
        assert_false(alarm_restore(alarm, before, &error));
        json_decref(before);
        json_decref(after);
    }
    assert_int_equal(states_seen, (1U << ALARM_STATES) - 1);
    alarm_destroy(alarm);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_states_of_isa_18_2),
        cmocka_unit_test(blips_are_ignored_and_bursts_are_not),
        cmocka_unit_test(worse_news_needs_a_new_acknowledgement),
        cmocka_unit_test(only_clean_running_clears),
        cmocka_unit_test(shelving_ends_by_time_command_or_danger),
        cmocka_unit_test(a_shelved_warning_that_comes_back_as_danger_is_heard),
        cmocka_unit_test(a_restart_loses_nothing_after_any_history),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
