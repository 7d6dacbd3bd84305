#include "diagnosis/rig.h"
#include "unit.h"

#include <math.h>
#include <string.h>

static const struct rig_setup PLAIN = {.settings = {.rpm = 1800, .baseline_s = 20}};
static const struct rig_setup INFORMED = {.settings = {.rpm = 1800, .baseline_s = 20},
                                          .geometry = &RIG_6205};

static enum state run_louder(struct rig *rig, float gain, unsigned seconds)
{
    while (seconds--) {
        rig_sample(rig);
        for (size_t i = 0; i < RIG_RATE_HZ; i++)
            rig->samples[i] *= gain;
        rig_judge(rig);
    }
    return rig->condition.state;
}

/* Through text, as the daemon saves it. */
static void hand_over(struct rig *from, struct rig *to)
{
    json_t *exported = monitor_baseline_export(from->monitor);
    char *text = json_dumps(exported, 0);
    json_t *read = json_loads(text, 0, nullptr);
    struct bd_error error;
    assert_true(monitor_baseline_import(to->monitor, read, &error));
    json_decref(read);
    free(text);
    json_decref(exported);
}

static void normal_comes_only_once_it_is_learned(void **)
{
    struct rig *rig = rig_create(PLAIN);
    rig_run(rig, 10);
    assert_int_equal(rig->condition.baseline.state, BASELINE_LEARNING);
    assert_float_equal(rig->condition.baseline.progress, 0.5, 0.01);
    rig_run(rig, 10);
    assert_int_equal(rig->states[STATE_UNKNOWN], 20);
    assert_true(monitor_baseline_changed(rig->monitor));
    rig_run(rig, 100);
    assert_int_equal(rig->states[STATE_NORMAL], 100);
    rig_destroy(rig);
}

static void a_slow_rise_is_not_absorbed(void **)
{
    struct rig *rig = rig_create(PLAIN);
    rig_run(rig, 20);
    for (unsigned second = 0; second < 200; second++)
        run_louder(rig, powf(1.003F, (float)second), 1);
    assert_int_equal(rig->condition.state, STATE_ABNORMAL);
    assert_int_equal(rig->condition.severity, SEVERITY_WARNING);
    assert_int_equal(rig->raised, 1);
    run_louder(rig, 4, 8);
    assert_int_equal(rig->condition.severity, SEVERITY_DANGER);
    assert_int_equal(rig->raised, 2);

    monitor_baseline_reset(rig->monitor);
    assert_true(monitor_baseline_changed(rig->monitor));
    assert_int_equal(run_louder(rig, 2, 25), STATE_NORMAL);
    rig_destroy(rig);
}

static void a_small_rise_counts_only_beside_grown_impacts(void **)
{
    for (int informed = 0; informed <= 1; informed++) {
        struct rig *rig = rig_create(informed ? INFORMED : PLAIN);
        rig_run(rig, 25);
        assert_int_equal(run_louder(rig, 1.15F, 10), STATE_NORMAL);
        machine_set_fault(rig->machine, FAULT_OUTER, 0.05);
        assert_int_equal(run_louder(rig, 1.1F, 10), informed ? STATE_FAULT : STATE_ABNORMAL);
        assert_true(rig_says(rig, informed ? "well above its baseline" : "Hz have grown"));
        rig_destroy(rig);
    }
}

static void one_knock_changes_nothing(void **)
{
    struct rig *rig = rig_create(PLAIN);
    rig_run(rig, 25);
    rig_sample(rig);
    rig->samples[6000] += 3;
    assert_int_equal(rig_judge(rig), STATE_NORMAL);
    rig_destroy(rig);
}

static void a_stopped_machine_is_not_learned(void **)
{
    struct rig *rig = rig_create(INFORMED);
    machine_set_rpm(rig->machine, 0, 0);
    /* A noisier sensor, with mains hum. */
    for (unsigned second = 0; second < 60; second++) {
        rig_sample(rig);
        for (size_t i = 0; i < RIG_RATE_HZ; i++)
            rig->samples[i] =
                4 * rig->samples[i] + (float)(0.002 * sin(2 * M_PI * 50 * (double)i / RIG_RATE_HZ));
        assert_int_equal(rig_judge(rig), STATE_UNKNOWN);
    }
    assert_int_equal(rig->condition.baseline.state, BASELINE_REFUSED);
    assert_true(rig_says(rig, "silent"));

    machine_set_rpm(rig->machine, 1800, 5);
    assert_int_equal(rig_run(rig, 40), STATE_NORMAL);
    machine_set_rpm(rig->machine, 0, 5);
    assert_int_equal(rig_run(rig, 10), STATE_STOPPED);
    assert_int_equal(rig->raised, 0);
    rig_destroy(rig);
}

static void a_damaged_machine_is_not_learned(void **)
{
    for (enum fault fault = FAULT_INNER; fault < FAULT_COUNT; fault++) {
        struct rig *rig = rig_create((struct rig_setup){.settings.baseline_s = 5});
        machine_set_fault(rig->machine, fault, fault == FAULT_CAGE ? 0.6 : 0.3);
        rig_run(rig, 30);
        assert_int_equal(rig->states[STATE_UNKNOWN], 30);
        assert_int_equal(rig->condition.baseline.state, BASELINE_REFUSED);
        rig_destroy(rig);
    }
}

static void zone_c_is_not_learned(void **)
{
    struct rig_setup setup = PLAIN;
    setup.machine.shaft_g = 0.09;
    struct rig *rig = rig_create(setup);
    assert_int_equal(rig_run(rig, 25), STATE_UNKNOWN);
    assert_int_equal(rig->condition.levels.zone, 'C');
    assert_true(rig_says(rig, "zone C"));
    rig_destroy(rig);
}

static void defect_lines_raise_an_alarm_while_it_learns(void **)
{
    struct rig *rig = rig_create(INFORMED);
    rig_run(rig, 5);
    machine_set_fault(rig->machine, FAULT_OUTER, 0.5);
    assert_int_equal(rig_run(rig, 30), STATE_FAULT);
    assert_int_equal(rig->raised, 1);
    assert_true(rig->condition.baseline.progress < 0.4);
    rig_destroy(rig);
}

static void learning_goes_on_after_a_restart(void **)
{
    struct rig *first = rig_create(PLAIN), *second = rig_create(PLAIN);
    rig_run(first, 15);
    hand_over(first, second);
    assert_int_equal(rig_run(second, 5), STATE_UNKNOWN);
    assert_int_equal(rig_run(second, 1), STATE_NORMAL);
    rig_destroy(first);
    rig_destroy(second);
}

static void a_capture_with_its_baseline_repeats_the_finding(void **)
{
    struct rig *watched = rig_create(PLAIN);
    struct rig *replay = rig_create((struct rig_setup){});
    rig_run(watched, 25);
    assert_int_equal(run_louder(watched, 1.6F, 7), STATE_ABNORMAL);
    hand_over(watched, replay);
    rig_run(replay, 4);
    run_louder(replay, 1.6F, 8);
    char *text = summary_text(replay->summary);
    assert_non_null(strstr(text, "Verdict:    abnormal"));
    assert_non_null(strstr(text, "first finding at 6 s"));
    free(text);
    rig_destroy(watched);
    rig_destroy(replay);
}

static void a_baseline_of_another_rate_does_not_vouch(void **)
{
    struct rig *rig = rig_create(PLAIN);
    assert_int_equal(rig_run(rig, 22), STATE_NORMAL);
    monitor_start(rig->monitor, &(struct monitor_stream){.rate_hz = 16000, .in_g = true});
    assert_int_equal(rig_run(rig, 40), STATE_UNKNOWN);
    assert_true(rig_says(rig, "needs a reset"));
    rig_destroy(rig);
}

static void bad_files_are_refused_and_change_nothing(void **)
{
    struct rig *rig = rig_create(PLAIN);
    rig_run(rig, 22);
    json_t *saved = monitor_baseline_export(rig->monitor);
    struct bd_error error;
    json_array_remove(json_object_get(json_array_get(json_object_get(saved, "bands"), 0), "levels"),
                      0);
    assert_false(monitor_baseline_import(rig->monitor, saved, &error));
    assert_non_null(strstr(error.text, "damaged"));
    json_object_set_new(saved, "version", json_integer(2));
    assert_false(monitor_baseline_import(rig->monitor, saved, &error));
    assert_non_null(strstr(error.text, "version 2"));
    assert_false(monitor_baseline_import(rig->monitor, json_null(), &error));
    assert_int_equal(rig_run(rig, 1), STATE_NORMAL);
    json_decref(saved);
    rig_destroy(rig);
}

static void each_speed_has_its_own_baseline(void **)
{
    struct rig_setup setup = PLAIN;
    setup.tachometer = true;
    struct rig *rig = rig_create(setup);
    assert_int_equal(rig_run(rig, 22), STATE_NORMAL);
    machine_set_rpm(rig->machine, 900, 0);
    assert_int_equal(rig_run(rig, 10), STATE_UNKNOWN);
    assert_int_equal(rig_run(rig, 15), STATE_NORMAL);
    assert_int_equal(run_louder(rig, 1.6F, 4), STATE_ABNORMAL);

    /* A new speed does not learn what the nearest known one shows to be too loud. */
    machine_set_rpm(rig->machine, 1600, 0);
    assert_int_equal(run_louder(rig, 2.2F, 40), STATE_UNKNOWN);
    assert_int_equal(rig->condition.baseline.state, BASELINE_REFUSED);
    rig_destroy(rig);
}

static void a_slower_speed_does_not_learn_a_much_higher_level(void **)
{
    struct rig *rig = rig_create((struct rig_setup){
        .settings = {.baseline_s = 20, .iso_group = ISO_GROUP_NONE}, .tachometer = true});
    assert_int_equal(rig_run(rig, 22), STATE_NORMAL);
    machine_set_rpm(rig->machine, 900, 0);
    assert_int_equal(run_louder(rig, 6, 40), STATE_UNKNOWN);
    assert_true(rig_says(rig, "too high"));
    assert_int_equal(run_louder(rig, 1.5F, 40), STATE_NORMAL);
    rig_destroy(rig);
}

static void a_new_speed_does_not_learn_what_raised_the_alarm(void **)
{
    struct rig *rig = rig_create((struct rig_setup){.settings.baseline_s = 20, .tachometer = true});
    rig_run(rig, 22);
    assert_int_equal(run_louder(rig, 2.5F, 10), STATE_ABNORMAL);
    machine_set_rpm(rig->machine, 900, 0);
    assert_int_equal(run_louder(rig, 2.5F, 90), STATE_UNKNOWN);
    assert_true(rig_says(rig, "an alarm stands"));
    assert_int_equal(alarm_state(rig->alarms[ALARM_MACHINE]), ALARM_UNACKNOWLEDGED);

    monitor_baseline_reset(rig->monitor);
    assert_int_equal(rig_run(rig, 65), STATE_NORMAL);
    assert_int_equal(alarm_state(rig->alarms[ALARM_MACHINE]), ALARM_RETURNED);
    rig_destroy(rig);
}

static void an_unknown_speed_learns_only_what_fits_a_known_one(void **)
{
    struct rig *rig = rig_create((struct rig_setup){.settings.baseline_s = 20});
    for (int rpm = 1500; rpm <= 1800; rpm += 300) {
        machine_set_rpm(rig->machine, rpm, 0);
        monitor_set_speed(rig->monitor, rpm);
        assert_int_equal(rig_run(rig, 25), STATE_NORMAL);
    }
    monitor_set_speed(rig->monitor, NAN);
    assert_int_equal(run_louder(rig, 2, 30), STATE_UNKNOWN);
    assert_int_equal(rig->condition.baseline.state, BASELINE_REFUSED);
    assert_int_equal(rig_run(rig, 30), STATE_NORMAL);
    rig_destroy(rig);
}

static void losing_the_speed_does_not_clear_a_named_defect(void **)
{
    struct rig *rig =
        rig_create((struct rig_setup){.settings.baseline_s = 20, .geometry = &RIG_6205});
    monitor_set_speed(rig->monitor, 1800);
    machine_set_fault(rig->machine, FAULT_BALL, 0.081);
    assert_int_equal(rig_run(rig, 15), STATE_FAULT);
    monitor_set_speed(rig->monitor, NAN);
    assert_int_equal(rig_run(rig, 100), STATE_UNKNOWN);
    assert_int_equal(alarm_state(rig->alarms[ALARM_MACHINE]), ALARM_UNACKNOWLEDGED);

    machine_set_fault(rig->machine, FAULT_NONE, 0);
    monitor_set_speed(rig->monitor, 1800);
    rig_run(rig, 65);
    assert_int_equal(alarm_state(rig->alarms[ALARM_MACHINE]), ALARM_RETURNED);
    rig_destroy(rig);
}

static void an_unreported_rise_in_speed_is_no_alarm(void **)
{
    struct rig *rig =
        rig_create((struct rig_setup){.settings.baseline_s = 20, .machine.rpm = 1200});
    assert_int_equal(rig_run(rig, 22), STATE_NORMAL);
    machine_set_rpm(rig->machine, 1750, 10);
    assert_int_equal(rig_run(rig, 30), STATE_UNKNOWN);
    assert_true(rig_says(rig, "faster"));
    assert_int_equal(rig->raised, 0);
    rig_destroy(rig);
}

static void a_stop_does_not_clear_an_alarm(void **)
{
    struct rig *rig = rig_create(INFORMED);
    rig_run(rig, 22);
    machine_set_fault(rig->machine, FAULT_INNER, 1);
    rig_run(rig, 10);
    machine_set_rpm(rig->machine, 0, 20);
    assert_int_equal(rig_run(rig, 150), STATE_STOPPED);
    assert_int_equal(alarm_state(rig->alarms[ALARM_MACHINE]), ALARM_UNACKNOWLEDGED);
    machine_set_fault(rig->machine, FAULT_NONE, 0);
    machine_set_rpm(rig->machine, 1800, 0);
    assert_int_equal(rig_run(rig, 70), STATE_NORMAL);
    assert_int_equal(alarm_state(rig->alarms[ALARM_MACHINE]), ALARM_RETURNED);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normal_comes_only_once_it_is_learned),
        cmocka_unit_test(a_slow_rise_is_not_absorbed),
        cmocka_unit_test(a_small_rise_counts_only_beside_grown_impacts),
        cmocka_unit_test(one_knock_changes_nothing),
        cmocka_unit_test(a_stopped_machine_is_not_learned),
        cmocka_unit_test(a_damaged_machine_is_not_learned),
        cmocka_unit_test(zone_c_is_not_learned),
        cmocka_unit_test(defect_lines_raise_an_alarm_while_it_learns),
        cmocka_unit_test(learning_goes_on_after_a_restart),
        cmocka_unit_test(a_capture_with_its_baseline_repeats_the_finding),
        cmocka_unit_test(a_baseline_of_another_rate_does_not_vouch),
        cmocka_unit_test(bad_files_are_refused_and_change_nothing),
        cmocka_unit_test(each_speed_has_its_own_baseline),
        cmocka_unit_test(a_slower_speed_does_not_learn_a_much_higher_level),
        cmocka_unit_test(a_new_speed_does_not_learn_what_raised_the_alarm),
        cmocka_unit_test(an_unknown_speed_learns_only_what_fits_a_known_one),
        cmocka_unit_test(losing_the_speed_does_not_clear_a_named_defect),
        cmocka_unit_test(an_unreported_rise_in_speed_is_no_alarm),
        cmocka_unit_test(a_stop_does_not_clear_an_alarm),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
