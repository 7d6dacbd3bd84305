/* Healthy running with starts, stops and changes of speed, for as many hours as the argument. */
#include "base/memory.h"
#include "base/random.h"
#include "diagnosis/rig.h"
#include "unit.h"

#include <stdlib.h>

static double hours = 0.25;

static void run_shifts(bool tachometer)
{
    static const double SPEEDS_RPM[] = {1800, 0, 1500, 1780, 900, 0, 1200, 2100};
    unsigned total_s = (unsigned)(3600 * hours);
    /* The baseline freezes early, so that most of the run is held against it. */
    struct rig *rig = rig_create((struct rig_setup){
        .settings = {.rpm = 1800, .baseline_s = total_s / 6.0},
        .geometry = &RIG_6205,
        .machine.seed = 24,
        .tachometer = tachometer,
    });
    struct random random = {7};
    for (size_t step = 0; rig->seconds < total_s; step++) {
        size_t choice = step < COUNT_OF(SPEEDS_RPM) ? step : random_below(&random, 8);
        machine_set_rpm(rig->machine, SPEEDS_RPM[choice] * random_uniform(&random, 0.99, 1.01),
                        random_uniform(&random, 0, fmin(60, total_s / 80.0)));
        unsigned stay_s = (unsigned)(total_s * random_uniform(&random, 0.01, 0.05));
        rig_run(rig, (unsigned)fmin(stay_s, total_s - rig->seconds));
    }
    print_message("%s tachometer: %u s, %u normal, %u stopped, %u unknown, %u alarms\n",
                  tachometer ? "with" : "without", rig->seconds, rig->states[STATE_NORMAL],
                  rig->states[STATE_STOPPED], rig->states[STATE_UNKNOWN], rig->raised);
    assert_int_equal(rig->raised, 0);
    assert_int_equal(rig->states[STATE_FAULT], 0);
    assert_true(rig->states[STATE_NORMAL] > total_s / 10);
    assert_true(rig->states[STATE_STOPPED] > total_s / 20);

    /* The quiet is not deafness. */
    machine_set_rpm(rig->machine, 1800, 0);
    machine_set_fault(rig->machine, FAULT_OUTER, 0.3);
    rig_run(rig, 15);
    assert_int_equal(rig->condition.fault, FAULT_OUTER);
    assert_int_equal(alarm_state(rig->alarms[ALARM_MACHINE]), ALARM_UNACKNOWLEDGED);
    rig_destroy(rig);
}

static void with_a_tachometer(void **)
{
    run_shifts(true);
}

static void with_only_a_nameplate_speed(void **)
{
    run_shifts(false);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        hours = strtod(argv[1], nullptr);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_a_tachometer),
        cmocka_unit_test(with_only_a_nameplate_speed),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
