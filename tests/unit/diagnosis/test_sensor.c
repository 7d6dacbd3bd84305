/* Each sensor check, and the signals that tell whether a machine runs. */
#include "base/random.h"
#include "diagnosis/rig.h"
#include "unit.h"

#include <string.h>

static const struct rig_setup PLAIN = {.settings = {.rpm = 1800, .baseline_s = 5}};

static struct rig *sampled_healthy(struct rig_setup setup)
{
    struct rig *rig = rig_create(setup);
    assert_int_equal(rig_run(rig, 8), STATE_NORMAL);
    rig_sample(rig);
    return rig;
}

/* Also checks that the monitor recovers, and releases the rig. */
static void expect_fault(struct rig *rig, const char *words)
{
    assert_int_equal(rig_judge(rig), STATE_SENSOR_FAULT);
    if (!rig_says(rig, words))
        fail_msg("no \"%s\" in: %s", words, rig->condition.reason);
    json_t *object = json_object();
    condition_to_json(&rig->condition, object);
    assert_string_equal(json_string_value(json_object_get(object, "state")), "sensor_fault");
    json_decref(object);
    rig->second.lost = 0;
    assert_int_equal(rig_run(rig, 2), STATE_NORMAL);
    rig_destroy(rig);
}

static void fill(float *samples, size_t count, float value)
{
    for (size_t i = 0; i < count; i++)
        samples[i] = value;
}

static void clip(float *samples, float limit)
{
    for (size_t i = 0; i < RIG_RATE_HZ; i++)
        samples[i] = fmaxf(-limit, fminf(samples[i], limit));
}

static void flat_and_stuck(void **)
{
    struct rig *rig = sampled_healthy(PLAIN);
    fill(rig->samples, RIG_RATE_HZ, 0.25F);
    expect_fault(rig, "flat");
    rig = sampled_healthy(PLAIN);
    fill(rig->samples + 3000, 2400, 0);
    expect_fault(rig, "flat for 0.20 s");
}

static void not_numbers(void **)
{
    const float values[] = {NAN, INFINITY, -INFINITY, 3e38F};
    for (size_t i = 0; i < 4; i++) {
        struct rig *rig = sampled_healthy(PLAIN);
        rig->samples[i * 3999] = values[i];
        expect_fault(rig, "1 of 12000 samples");
    }
}

static void clipped_at_known_and_unknown_limits(void **)
{
    struct rig *rig = sampled_healthy(PLAIN);
    clip(rig->samples, 0.11F);
    expect_fault(rig, "clipped");

    struct rig_setup setup = PLAIN;
    setup.stream.rail_low = -2;
    setup.stream.rail_high = 2;
    rig = sampled_healthy(setup);
    fill(rig->samples, 15, 2);
    expect_fault(rig, "clipped");
}

static void a_tone_is_clipped_only_if_it_is(void **)
{
    struct rig *rig = rig_create((struct rig_setup){.settings.iso_group = ISO_GROUP_NONE});
    const double tones_hz[] = {10, 50, 100, 159.2, 500, 1000, 3000};
    for (size_t t = 0; t < 7; t++) {
        for (size_t i = 0; i < RIG_RATE_HZ; i++)
            rig->samples[i] =
                (float)round(1000 * sin(2 * M_PI * tones_hz[t] * (double)i / RIG_RATE_HZ));
        assert_int_not_equal(rig_judge(rig), STATE_SENSOR_FAULT);
        clip(rig->samples, 800);
        if (tones_hz[t] < 500)
            assert_int_equal(rig_judge(rig), STATE_SENSOR_FAULT);
    }
    rig_destroy(rig);
}

static void lost_samples(void **)
{
    struct rig *rig = sampled_healthy(PLAIN);
    rig->second.lost = 6000;
    expect_fault(rig, "6000 samples (0.50 s) were lost");
}

static void bias_out_of_range(void **)
{
    struct rig_setup setup = {.settings.bias_volts = {(const double[]){8, 14}, 2},
                              .stream.g_per_volt = 10};
    const float volts[] = {11, 0.2F, 23};
    const char *const words[] = {"Nothing was found", "short circuit", "open circuit"};
    for (size_t b = 0; b < 3; b++) {
        struct rig *rig = rig_create(setup);
        rig_sample(rig);
        for (size_t i = 0; i < RIG_RATE_HZ; i++)
            rig->samples[i] += 10 * volts[b];
        assert_int_equal(rig_judge(rig), b ? STATE_SENSOR_FAULT : STATE_UNKNOWN);
        assert_true(rig_says(rig, words[b]));
        assert_float_equal(rig->condition.levels.rms, 0.055, 0.003);
        rig_destroy(rig);
    }
}

static void quiet_while_the_shaft_turns(void **)
{
    struct rig_setup setup = PLAIN;
    setup.tachometer = true;
    struct rig *rig = sampled_healthy(setup);
    for (size_t i = 0; i < RIG_RATE_HZ; i++)
        rig->samples[i] /= 20;
    expect_fault(rig, "quiet");
}

static void no_samples(void **)
{
    struct monitor *monitor = monitor_create(&PLAIN.settings, &RIG_6205);
    struct condition condition;
    monitor_fail(monitor, "no device \xff", &condition);
    json_t *object = json_object();
    condition_to_json(&condition, object);
    assert_string_equal(json_string_value(json_object_get(object, "state")), "sensor_fault");
    assert_non_null(strstr(json_string_value(json_object_get(object, "reason")), "no device ?"));
    json_decref(object);
    monitor_destroy(monitor);
}

static void a_run_signal_stops_and_starts(void **)
{
    static float contact[RIG_RATE_HZ];
    struct rig *rig = rig_create((struct rig_setup){.settings = {.rpm = 1800, .run_threshold = 2}});
    rig->second.run_signal = contact;
    machine_set_rpm(rig->machine, 0, 0);
    assert_int_equal(rig_run(rig, 1), STATE_STOPPED);
    fill(contact, RIG_RATE_HZ, 24);
    assert_int_equal(rig_run(rig, 1), STATE_SENSOR_FAULT);
    machine_set_rpm(rig->machine, 1800, 0);
    assert_int_equal(rig_run(rig, 1), STATE_UNKNOWN);
    rig_destroy(rig);
}

static void a_noisy_tachometer_reads_true_and_rests(void **)
{
    struct rig *rig = rig_create((struct rig_setup){.tachometer = true});
    struct random random = {5};
    const double speeds_rpm[] = {0, 1234, 0, 90, 3000};
    for (size_t s = 0; s < 5; s++) {
        machine_set_rpm(rig->machine, speeds_rpm[s], 0);
        for (unsigned second = 0; second < 5; second++) {
            rig_sample(rig);
            for (size_t i = 0; i < RIG_RATE_HZ; i++)
                rig->pulses[i] += 0.1F * random_normal(&random);
            rig_judge(rig);
        }
        assert_float_equal(rig->condition.rpm, speeds_rpm[s], (0.003 * speeds_rpm[s]));
        assert_int_equal(rig->condition.state == STATE_STOPPED, speeds_rpm[s] == 0);
    }
    rig_destroy(rig);
}

static void a_tachometer_may_give_a_level(void **)
{
    struct rig *rig =
        rig_create((struct rig_setup){.settings.rpm_per_unit = 300, .tachometer = true});
    rig_sample(rig);
    fill(rig->pulses, RIG_RATE_HZ, 6);
    rig_judge(rig);
    assert_float_equal(rig->condition.rpm, 1800, 4);
    rig_destroy(rig);
}

static void a_dead_tachometer_does_not_hide_a_running_machine(void **)
{
    struct rig_setup setup = PLAIN;
    setup.tachometer = true;
    struct rig *rig = sampled_healthy(setup);
    while (rig->condition.state != STATE_SENSOR_FAULT && rig->seconds < 320) {
        rig_sample(rig);
        fill(rig->pulses, RIG_RATE_HZ, 0);
        rig_judge(rig);
    }
    assert_true(rig_says(rig, "vibrates as when it runs"));
    rig_destroy(rig);
}

static void a_miswired_tachometer_does_not_read_stopped_for_good(void **)
{
    struct rig *rig = rig_create(PLAIN);
    rig->second.tachometer = rig->samples;
    assert_int_equal(rig_run(rig, 10), STATE_STOPPED);
    assert_int_equal(rig_run(rig, 300), STATE_UNKNOWN);
    assert_true(rig_says(rig, "only ever said"));
    rig_destroy(rig);
}

/* For the sanitizers as much as for the assertions. */
static void any_stream_gives_a_message_and_nothing_vouches(void **)
{
    static float samples[30000];
    struct random random = {11};
    struct monitor_scratch *scratch = monitor_scratch_create();
    for (unsigned trial = 0; trial < 100; trial++) {
        struct monitor_settings settings = {.rpm = exp(random_uniform(&random, 0, log(120000)))};
        struct monitor_stream stream = {exp(random_uniform(&random, 0, log(30000))),
                                        .in_g = trial % 2};
        struct geometry geometry = {2, exp(random_uniform(&random, 1, log(200))), 1, 0.4};
        struct monitor *monitor = monitor_create(&settings, &geometry);
        monitor_start(monitor, &stream);
        float scale = (float)exp(random_uniform(&random, -100, 30));
        for (unsigned piece = 0; piece < 4; piece++) {
            struct monitor_second second = {samples, .count = (size_t)stream.rate_hz};
            if (piece == 2)
                second.count = random_below(&random, second.count + 1);
            for (size_t i = 0; i < second.count; i++)
                samples[i] = trial % 3 && i % 97 ? 0 : scale * random_normal(&random);
            struct condition condition;
            if (!monitor_feed(monitor, scratch, &second, &condition))
                continue;
            assert_int_not_equal(condition.state, STATE_NORMAL);
            json_t *object = json_object();
            condition_to_json(&condition, object);
            assert_true(json_string_length(json_object_get(object, "reason")) > 0);
            json_decref(object);
        }
        monitor_destroy(monitor);
    }
    monitor_scratch_destroy(scratch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flat_and_stuck),
        cmocka_unit_test(not_numbers),
        cmocka_unit_test(clipped_at_known_and_unknown_limits),
        cmocka_unit_test(a_tone_is_clipped_only_if_it_is),
        cmocka_unit_test(lost_samples),
        cmocka_unit_test(bias_out_of_range),
        cmocka_unit_test(quiet_while_the_shaft_turns),
        cmocka_unit_test(no_samples),
        cmocka_unit_test(a_run_signal_stops_and_starts),
        cmocka_unit_test(a_noisy_tachometer_reads_true_and_rests),
        cmocka_unit_test(a_tachometer_may_give_a_level),
        cmocka_unit_test(a_dead_tachometer_does_not_hide_a_running_machine),
        cmocka_unit_test(a_miswired_tachometer_does_not_read_stopped_for_good),
        cmocka_unit_test(any_stream_gives_a_message_and_nothing_vouches),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
