#include "iiosim/machine.h"
#include "unit.h"

#include <complex.h>
#include <math.h>

enum { RATE_HZ = 20480, COUNT = 2 * RATE_HZ };

static float samples[COUNT], other[COUNT];

static struct machine *start(enum fault fault, uint64_t seed)
{
    struct machine *machine = machine_create(&(struct machine_setup){.seed = seed});
    machine_set_fault(machine, fault, 1);
    return machine;
}

/* The strongest line in the squared signal, between 2.2 and 6 times the shaft's 30 Hz. */
static double strongest_order(void)
{
    double best_order = 0, best = 0;
    for (int hundredths = 220; hundredths < 600; hundredths++) {
        double complex sum = 0, phasor = 1, step = cexp(2 * M_PI * I * 0.3 * hundredths / RATE_HZ);
        for (size_t i = 0; i < COUNT; i++, phasor *= step)
            sum += samples[i] * samples[i] * phasor;
        if (cabs(sum) > best) {
            best = cabs(sum);
            best_order = hundredths / 100.0;
        }
    }
    return best_order;
}

static void each_defect_beats_at_its_frequency(void **)
{
    const double orders[] = {[FAULT_INNER] = 5.4152, [FAULT_OUTER] = 3.5848, [FAULT_BALL] = 4.7134};
    for (enum fault fault = FAULT_INNER; fault <= FAULT_BALL; fault++) {
        struct machine *machine = start(fault, fault);
        machine_run(machine, samples, nullptr, COUNT);
        machine_destroy(machine);
        assert_float_equal(strongest_order(), orders[fault], 0.02);
    }
}

static void the_seed_alone_decides_the_signal(void **)
{
    struct machine *whole = start(FAULT_BALL, 7), *pieces = start(FAULT_BALL, 7);
    struct machine *another = start(FAULT_BALL, 8);
    machine_run(whole, samples, nullptr, COUNT);
    for (size_t done = 0, size = 1; done < COUNT; done += size, size = size * 7 % 101)
        machine_run(pieces, other + done, nullptr, size < COUNT - done ? size : COUNT - done);
    assert_memory_equal(samples, other, sizeof samples);
    machine_run(another, other, nullptr, COUNT);
    assert_memory_not_equal(samples, other, sizeof samples);
    machine_destroy(whole);
    machine_destroy(pieces);
    machine_destroy(another);
}

static void the_tachometer_follows_a_run_down(void **)
{
    struct machine *machine = start(FAULT_OUTER, 1);
    machine_set_rpm(machine, 0, 1);
    machine_run(machine, samples, other, COUNT);
    int pulses = 0;
    for (size_t i = 1; i < COUNT; i++)
        pulses += other[i] > other[i - 1];
    assert_in_range(pulses, 14, 15);
    assert_true(machine_rpm(machine) == 0);
    for (size_t i = COUNT - RATE_HZ / 2; i < COUNT; i++)
        assert_true(fabsf(samples[i]) < 0.01F);
    machine_destroy(machine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_defect_beats_at_its_frequency),
        cmocka_unit_test(the_seed_alone_decides_the_signal),
        cmocka_unit_test(the_tachometer_follows_a_run_down),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
