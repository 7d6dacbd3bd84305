#include "unit.h"

#include "base/random.h"
#include "runtime/timebase.h"

#include <math.h>

enum { BLOCK = 200 };
constexpr double RATE_HZ = 20480;
constexpr double BUFFERED_S = 1;

/* A device whose blocks arrive up to 5 ms late, and now and then half a second. */
struct device {
    struct timebase timebase;
    struct random random;
    double true_hz, taken_s, read_s;
    uint64_t lost;
    double worst_error_s;
    bool overflowed;
};

static struct device device_at(double true_hz)
{
    return (struct device){.timebase = timebase_start(RATE_HZ, BUFFERED_S),
                           .random = {7},
                           .true_hz = true_hz,
                           .taken_s = 100};
}

static void stream(struct device *device, double seconds)
{
    for (double until_s = device->taken_s + seconds; device->taken_s < until_s;) {
        device->taken_s += BLOCK / device->true_hz;
        double delay_s =
            random_below(&device->random, 2000) ? random_uniform(&device->random, 0, 0.005) : 0.5;
        device->read_s = fmax(device->read_s, device->taken_s + delay_s);
        struct timing timing = timebase_block(&device->timebase, BLOCK, device->read_s);
        device->lost += timing.lost;
        device->overflowed |= timing.overflowed;
        device->worst_error_s = fmax(device->worst_error_s, fabs(timing.taken_s - device->taken_s));
    }
}

static void a_crystal_error_makes_no_gap_and_times_stay_true(void **)
{
    static const double errors[] = {-0.01, -200e-6, 0, 200e-6, 0.01};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        struct device device = device_at(RATE_HZ * (1 + errors[i]));
        stream(&device, 6 * 3600);
        assert_int_equal(device.lost, 0);
        assert_false(device.overflowed);
        assert_true(device.timebase.wrong_rate_hz == 0);
        assert_true(device.worst_error_s < (fabs(errors[i]) < 0.001 ? 0.01 : 0.06));
    }
}

static void a_silent_loss_is_counted(void **)
{
    struct device device = device_at(RATE_HZ);
    stream(&device, 10);
    device.taken_s += 6200 / RATE_HZ;
    stream(&device, 10);
    assert_in_range(device.lost, 6100, 6300);
    assert_true(device.timebase.wrong_rate_hz == 0);
}

static void a_delay_longer_than_the_buffer_is_an_overflow(void **)
{
    struct device device = device_at(RATE_HZ);
    stream(&device, 3);
    device.read_s += 1.1 * BUFFERED_S;
    stream(&device, 0.005);
    assert_true(device.overflowed);
}

static void a_wrong_rate_is_measured(void **)
{
    static const double rates[] = {19000, 25600, 32000};
    for (size_t i = 0; i < sizeof rates / sizeof *rates; i++) {
        struct device device = device_at(rates[i]);
        stream(&device, 9);
        assert_in_range(device.timebase.wrong_rate_hz, 0.99 * rates[i], 1.01 * rates[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crystal_error_makes_no_gap_and_times_stay_true),
        cmocka_unit_test(a_silent_loss_is_counted),
        cmocka_unit_test(a_delay_longer_than_the_buffer_is_an_overflow),
        cmocka_unit_test(a_wrong_rate_is_measured),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
