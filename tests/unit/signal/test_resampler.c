#include "base/memory.h"
#include "base/random.h"
#include "signal/resampler.h"
#include "unit.h"

#include <string.h>

enum { MOST_SAMPLES = 51200, TO_HZ = 12000 };
constexpr double BIAS = 100; /* an IEPE sensor's, beside a signal of 1 */

static double tone(double frequency_hz, double time_s)
{
    return BIAS + sin(2 * M_PI * frequency_hz * time_s);
}

/* Plays a second in blocks of random sizes. Returns the most samples that were held back. */
static double play(struct resampler *resampler, int from_hz, double frequency_hz, float *output)
{
    static float input[MOST_SAMPLES];
    for (int i = 0; i < from_hz; i++)
        input[i] = (float)tone(frequency_hz, (double)i / from_hz);
    struct random random = {from_hz};
    size_t count = 0;
    double held = 0;
    for (size_t done = 0, block = 1; block > 0; done += block) {
        block = (size_t)fmin((double)(1 + random_below(&random, 1500)), (double)(from_hz - done));
        const float *ready;
        size_t made = block ? resampler_run(resampler, input + done, block, &ready)
                            : resampler_finish(resampler, &ready);
        assert_in_range(count + made, 0, TO_HZ);
        if (made)
            memcpy(output + count, ready, made * sizeof(float));
        count += made;
        held = fmax(held, (double)(done + block) * TO_HZ / from_hz - (double)count);
    }
    assert_int_equal(count, TO_HZ);
    return held;
}

static void keeps_tones_and_their_time_across_gaps(void **)
{
    const int rates_hz[] = {9001, 12000, 16000, 20480, 48000, 51200};
    static float output[TO_HZ];
    for (size_t r = 0; r < COUNT_OF(rates_hz); r++) {
        struct resampler *resampler = resampler_create(rates_hz[r], TO_HZ, &(struct bd_error){});
        for (int frequency_hz = 100; frequency_hz < 4000; frequency_hz += 1700) {
            double held = play(resampler, rates_hz[r], frequency_hz, output);
            assert_true(held <= (rates_hz[r] == TO_HZ ? 0 : 0.035 * TO_HZ));
            for (int i = 0; i < TO_HZ; i++) {
                bool at_edge = i < 100 || i >= TO_HZ - 100; /* where the bias must not ring */
                assert_float_equal(output[i], tone(frequency_hz, (double)i / TO_HZ),
                                   at_edge ? 1 : 0.02);
            }
        }
        resampler_destroy(resampler);
    }
}

static void does_not_alias(void **)
{
    static float output[TO_HZ];
    struct resampler *resampler = resampler_create(20480, TO_HZ, &(struct bd_error){});
    play(resampler, 20480, 6700, output);
    for (int i = 200; i < TO_HZ - 200; i++)
        assert_float_equal(output[i], BIAS, 1e-4);
    resampler_destroy(resampler);
}

static void refuses_absurd_rates(void **)
{
    const double rates_hz[] = {0, -12000, NAN, INFINITY, 12, 1e9};
    for (size_t r = 0; r < COUNT_OF(rates_hz); r++) {
        struct bd_error error;
        assert_null(resampler_create(rates_hz[r], TO_HZ, &error));
        assert_non_null(strstr(error.text, "check the sample rate"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_tones_and_their_time_across_gaps),
        cmocka_unit_test(does_not_alias),
        cmocka_unit_test(refuses_absurd_rates),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
