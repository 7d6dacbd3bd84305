/* Defect lines on simulated machines that no threshold was chosen on. */
#include "base/random.h"
#include "diagnosis/rig.h"
#include "unit.h"

static struct machine_setup machine_with(const struct geometry *geometry, double rpm)
{
    return (struct machine_setup){.rpm = rpm,
                                  .bpfo = geometry->bpfo,
                                  .bpfi = geometry->bpfi,
                                  .bsf = geometry->bsf,
                                  .ftf = geometry->ftf};
}

/* A random bearing whose lines are not on a shaft harmonic, where no method can tell them apart. */
static struct geometry random_geometry(struct random *random)
{
    for (;;) {
        struct dimensions sizes = {7 + (int64_t)random_below(random, 12),
                                   random_uniform(random, 0.1, 0.25), 1, 0};
        struct geometry geometry;
        struct bd_error error;
        bool usable = geometry_from_dimensions(&geometry, &sizes, &error);
        for (enum fault fault = FAULT_INNER; usable && fault < FAULT_CAGE; fault++) {
            double order = geometry_order(&geometry, fault);
            usable = fabs(remainder(order, 1)) > 0.01 * order &&
                     (fault == FAULT_BALL || fabs(2 * geometry.bsf / order - 1) > 0.05);
        }
        if (usable)
            return geometry;
    }
}

static void each_defect_is_named_on_random_machines(void **)
{
    struct random random = {1};
    for (unsigned trial = 0; trial < 60; trial++) {
        struct geometry geometry = random_geometry(&random);
        double rpm = random_uniform(&random, 700, 3600);
        struct rig_setup setup = {.settings.rpm = rpm * random_uniform(&random, 0.985, 1.015),
                                  .geometry = &geometry,
                                  .machine = machine_with(&geometry, rpm)};
        setup.machine.seed = trial;
        setup.machine.resonance_hz = random_uniform(&random, 2500, 5000);
        struct rig *rig = rig_create(setup);
        enum fault fault = trial % FAULT_COUNT;
        machine_set_fault(rig->machine, fault, random_uniform(&random, 0.6, 3));
        rig_run(rig, 6);
        if (rig->condition.fault != fault || rig->faults[fault] + rig->faults[FAULT_NONE] < 6)
            fail_msg("trial %u, %s at %.0f rpm, orders %.3f %.3f %.3f: %s", trial,
                     fault_names[fault], rpm, geometry.bpfo, geometry.bpfi, 2 * geometry.bsf,
                     rig->condition.reason);
        rig_destroy(rig);
    }
}

static void a_nameplate_speed_is_refined(void **)
{
    struct rig *rig = rig_create(
        (struct rig_setup){.settings.rpm = 1800, .geometry = &RIG_6205, .machine.rpm = 1725});
    machine_set_fault(rig->machine, FAULT_INNER, 0.5);
    rig_run(rig, 5);
    assert_int_equal(rig->condition.fault, FAULT_INNER);
    assert_float_equal(rig->condition.rpm, 1725, 4);
    assert_float_equal(rig->condition.defects.hz[FAULT_INNER], (1725 / 60.0 * 5.4152), 0.6);
    rig_destroy(rig);
}

static void impacts_locked_to_the_shaft_are_no_defect(void **)
{
    /* Three vanes strike within 2% of a 6203's BPFO, and five within 2% of its BPFI. */
    for (int vanes = 3; vanes <= 5; vanes++) {
        struct rig *rig = rig_create((struct rig_setup){
            .settings.rpm = 1760, .geometry = &RIG_6203, .machine = {.rpm = 1776, .bpfo = vanes}});
        machine_set_fault(rig->machine, FAULT_OUTER, 1);
        rig_run(rig, 10);
        assert_int_equal(rig->states[STATE_FAULT], 0);
        rig_destroy(rig);
    }
}

static void a_line_next_to_a_shaft_harmonic_is_still_found(void **)
{
    for (enum fault fault = FAULT_INNER; fault <= FAULT_OUTER; fault++) {
        struct rig *rig = rig_create((struct rig_setup){
            .settings.rpm = 1770, .geometry = &RIG_6203, .machine = machine_with(&RIG_6203, 1776)});
        machine_set_fault(rig->machine, fault, 0.5);
        rig_run(rig, 5);
        assert_int_equal(rig->condition.fault, fault);
        rig_destroy(rig);
    }
}

static void a_shared_harmonic_does_not_confuse_the_races(void **)
{
    /* On a 6205, three times BPFO is 0.7% from twice BPFI: less than the speed's error here. */
    for (enum fault fault = FAULT_INNER; fault <= FAULT_OUTER; fault++) {
        for (int rpm = 1785; rpm <= 1815; rpm += 15) {
            struct rig *rig =
                rig_create((struct rig_setup){.settings.rpm = rpm, .geometry = &RIG_6205});
            machine_set_fault(rig->machine, fault, 2);
            rig_run(rig, 6);
            assert_int_equal(rig->condition.fault, fault);
            assert_int_equal(rig->faults[fault] + rig->faults[FAULT_NONE], 6);
            rig_destroy(rig);
        }
    }
}

static void tones_spaced_like_a_defect_are_no_defect(void **)
{
    struct rig *rig = rig_create((struct rig_setup){.settings.rpm = 1800, .geometry = &RIG_6205});
    for (unsigned second = 0; second < 8; second++) {
        rig_sample(rig);
        for (size_t i = 0; i < RIG_RATE_HZ; i++)
            for (int k = 0; k < 3; k++)
                rig->samples[i] += (float)(0.2 * sin(2 * M_PI * (2000.3 + k * 30 * RIG_6205.bpfo) *
                                                     (second + (double)i / RIG_RATE_HZ)));
        assert_int_equal(rig_judge(rig), STATE_UNKNOWN);
    }
    rig_destroy(rig);
}

static void buzz_at_twice_the_mains_frequency_is_no_defect(void **)
{
    struct rig *rig = rig_create(
        (struct rig_setup){.settings.rpm = 1680, .geometry = &RIG_6205, .machine.rpm = 1680});
    for (unsigned second = 0; second < 8; second++) {
        rig_sample(rig);
        for (size_t i = 0; i < RIG_RATE_HZ; i += RIG_RATE_HZ / 100)
            rig->samples[i] += 1;
        assert_int_equal(rig_judge(rig), STATE_UNKNOWN);
    }
    assert_true(rig_says(rig, "impacts at 100.0 Hz"));
    rig_destroy(rig);
}

static void random_knocks_are_no_defect(void **)
{
    struct rig *rig = rig_create((struct rig_setup){.settings.rpm = 1800, .geometry = &RIG_6205});
    struct random random = {3};
    for (unsigned second = 0; second < 100; second++) {
        rig_sample(rig);
        for (unsigned knock = 0; knock < second; knock++)
            rig->samples[random_below(&random, RIG_RATE_HZ)] += random_normal(&random);
        assert_int_equal(rig_judge(rig), STATE_UNKNOWN);
    }
    rig_destroy(rig);
}

static void frames_grow_for_a_slow_shaft(void **)
{
    for (int tachometer = 0; tachometer <= 1; tachometer++) {
        struct rig *rig = rig_create((struct rig_setup){.settings.rpm = tachometer ? 0 : 40,
                                                        .geometry = &RIG_6205,
                                                        .machine.rpm = 40,
                                                        .tachometer = tachometer});
        rig_run(rig, 8);
        assert_false(rig->condition.defects.measured);
        rig_run(rig, 60);
        assert_true(rig->condition.defects.measured);
        assert_int_equal(rig->raised, 0);
        machine_set_fault(rig->machine, FAULT_OUTER, 5);
        rig_run(rig, 100);
        assert_int_equal(rig->condition.fault, FAULT_OUTER);
        assert_float_equal(rig->condition.rpm, 40, 0.5);
        rig_destroy(rig);
    }
}

static void a_tachometer_follows_a_drifting_speed(void **)
{
    struct rig *rig = rig_create(
        (struct rig_setup){.geometry = &RIG_6205, .machine.rpm = 1200, .tachometer = true});
    machine_set_fault(rig->machine, FAULT_OUTER, 0.5);
    machine_set_rpm(rig->machine, 1500, 20);
    rig_run(rig, 20);
    assert_true(rig->faults[FAULT_OUTER] >= 18);
    assert_float_equal(rig->condition.rpm, 1492.5, 8);
    rig_destroy(rig);
}

static void a_speed_command_takes_effect(void **)
{
    struct rig *rig = rig_create(
        (struct rig_setup){.settings.rpm = 1800, .geometry = &RIG_6205, .machine.rpm = 1150});
    machine_set_fault(rig->machine, FAULT_OUTER, 1);
    assert_int_equal(rig_run(rig, 4), STATE_UNKNOWN);
    assert_true(rig_says(rig, "no defect frequency"));
    monitor_set_speed(rig->monitor, 1150);
    assert_int_equal(rig_run(rig, 3), STATE_FAULT);
    monitor_set_speed(rig->monitor, 0);
    assert_int_equal(rig_run(rig, 1), STATE_STOPPED);
    monitor_set_speed(rig->monitor, NAN);
    assert_int_equal(rig_run(rig, 1), STATE_UNKNOWN);
    rig_destroy(rig);
}

static void one_second_is_enough_for_a_plain_defect(void **)
{
    struct rig *rig = rig_create((struct rig_setup){.settings.rpm = 1800, .geometry = &RIG_6205});
    machine_set_fault(rig->machine, FAULT_INNER, 1);
    assert_int_equal(rig_run(rig, 1), STATE_FAULT);
    rig_sample(rig);
    rig->second.count = RIG_RATE_HZ / 3;
    assert_int_equal(rig_judge(rig), STATE_FAULT);
    rig->second.count = RIG_RATE_HZ / 20;
    assert_int_equal(rig_judge(rig), STATE_COUNT);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_defect_is_named_on_random_machines),
        cmocka_unit_test(a_nameplate_speed_is_refined),
        cmocka_unit_test(impacts_locked_to_the_shaft_are_no_defect),
        cmocka_unit_test(a_line_next_to_a_shaft_harmonic_is_still_found),
        cmocka_unit_test(a_shared_harmonic_does_not_confuse_the_races),
        cmocka_unit_test(tones_spaced_like_a_defect_are_no_defect),
        cmocka_unit_test(buzz_at_twice_the_mains_frequency_is_no_defect),
        cmocka_unit_test(random_knocks_are_no_defect),
        cmocka_unit_test(frames_grow_for_a_slow_shaft),
        cmocka_unit_test(a_tachometer_follows_a_drifting_speed),
        cmocka_unit_test(a_speed_command_takes_effect),
        cmocka_unit_test(one_second_is_enough_for_a_plain_defect),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
