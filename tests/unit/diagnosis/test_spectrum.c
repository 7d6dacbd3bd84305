#include "base/random.h"
#include "signal/envelope.h"
#include "unit.h"

enum { RATE_HZ = 20480 };
static float samples[RATE_HZ];

static size_t tallest(const struct spectrum *spectrum)
{
    size_t peak = 1;
    for (size_t k = 1; k + 1 < spectrum->bins; k++)
        peak = spectrum->power[k] > spectrum->power[peak] ? k : peak;
    return peak;
}

static void any_sine_has_its_frequency_and_level(void **)
{
    struct fft *fft = fft_create();
    struct spectrum spectrum = {};
    struct random random = {1};
    for (unsigned trial = 0; trial < 60; trial++) {
        size_t count = RATE_HZ / 2 + random_below(&random, RATE_HZ / 2);
        double hz = random_uniform(&random, 40, 9000), peak = exp(random_uniform(&random, -3, 3));
        for (size_t i = 0; i < count; i++)
            samples[i] = (float)(100 + peak * sin(2 * M_PI * hz * (double)i / RATE_HZ + trial));
        spectrum_measure(&spectrum, fft, samples, count, RATE_HZ, 0);
        double found_hz = spectrum_centre(spectrum.power, tallest(&spectrum)) * spectrum.bin_hz;
        double rms = spectrum_rms(&spectrum, 0, RATE_HZ);
        double integral_rms = spectrum_integral_rms(&spectrum, 10, RATE_HZ);
        assert_true(fabs(found_hz - hz) < 0.05);
        assert_true(fabs(rms * sqrt(2) / peak - 1) < 0.001);
        assert_true(fabs(integral_rms * sqrt(2) * 2 * M_PI * hz / peak - 1) < 0.005);
    }
    spectrum_release(&spectrum);
    fft_destroy(fft);
}

static void modulated_noise_shows_its_rate_and_depth_beside_a_loud_tone(void **)
{
    struct fft *fft = fft_create();
    struct spectrum spectrum = {};
    struct random random = {2};
    for (size_t i = 0; i < RATE_HZ; i++) {
        double phase = 2 * M_PI * (double)i / RATE_HZ;
        samples[i] =
            (float)((1 + 0.5 * cos(107 * phase)) * random_normal(&random) + 30 * sin(3000 * phase));
    }
    envelope_spectrum(&spectrum, fft, samples, RATE_HZ, RATE_HZ, 2000, 9000);
    assert_true(fabs((double)tallest(&spectrum) * spectrum.bin_hz - 107) < 1);
    assert_true(fabs(sqrt(2) * spectrum_rms(&spectrum, 104, 110) - 0.5) < 0.05);
    spectrum_release(&spectrum);
    fft_destroy(fft);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_sine_has_its_frequency_and_level),
        cmocka_unit_test(modulated_noise_shows_its_rate_and_depth_beside_a_loud_tone),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
