#include "signal/resampler.h"

#include "base/memory.h"

#include <math.h>
#include <soxr.h>
#include <stdlib.h>
#include <string.h>

/* Beyond this the signal has nothing in common with the model's, and buffers grow for nothing. */
constexpr double MOST_RATIO = 256;

/* The smallest transforms that libsoxr allows: it holds back about one transform of samples. */
enum { LOG2_TRANSFORM_SIZE = 8 };

/*
 * The filter's edges, as shares of the Nyquist frequency. A gentle slope holds back 20 ms where the
 * usual one holds 75. What it aliases lands above the passband, where models do not listen.
 */
constexpr double PASSBAND_END = 0.86;
constexpr double STOPBAND_START = 1.1;
constexpr double PRECISION_BITS = 15;

enum { CHUNK = 1024 };

struct resampler {
    soxr_t soxr; /* nullptr at equal rates */
    double ratio;
    bool started;
    float origin; /* the first sample: a sensor's bias would otherwise ring as a step */
    float *output;
    size_t capacity;
};

struct resampler *resampler_create(double from_hz, double to_hz, struct bd_error *error)
{
    double ratio = to_hz / from_hz;
    if (!(from_hz > 0 && ratio <= MOST_RATIO && ratio >= 1 / MOST_RATIO)) {
        bd_explain(error, "cannot resample from %g Hz to %g Hz: check the sample rate", from_hz,
                   to_hz);
        return nullptr;
    }
    struct resampler *resampler = memory_new(1, sizeof *resampler);
    resampler->ratio = ratio;
    if (from_hz == to_hz)
        return resampler;

    soxr_quality_spec_t quality = soxr_quality_spec(SOXR_MQ, 0);
    quality.passband_end = PASSBAND_END;
    quality.stopband_begin = STOPBAND_START;
    quality.precision = PRECISION_BITS;
    soxr_runtime_spec_t runtime = soxr_runtime_spec(1);
    runtime.log2_min_dft_size = LOG2_TRANSFORM_SIZE;
    soxr_error_t problem = nullptr;
    resampler->soxr = soxr_create(from_hz, to_hz, 1, &problem, nullptr, &quality, &runtime);
    if (problem) {
        bd_explain(error, "cannot resample from %g Hz to %g Hz: %s", from_hz, to_hz, problem);
        resampler_destroy(resampler);
        return nullptr;
    }
    return resampler;
}

void resampler_destroy(struct resampler *resampler)
{
    if (!resampler)
        return;
    soxr_delete(resampler->soxr);
    free(resampler->output);
    free(resampler);
}

/* Appends to the `ready` samples of the output, and returns their new number. nullptr drains. */
static size_t convert(struct resampler *resampler, const float *input, size_t count, size_t ready)
{
    size_t room = (size_t)((double)count * resampler->ratio + soxr_delay(resampler->soxr)) + 2;
    if (ready + room > resampler->capacity) {
        resampler->capacity = 2 * (ready + room);
        resampler->output = memory_resize(resampler->output, resampler->capacity, sizeof(float));
    }
    size_t made = 0;
    float *output = resampler->output + ready;
    soxr_process(resampler->soxr, input, count, nullptr, output, room, &made);
    for (size_t i = 0; i < made; i++)
        output[i] += resampler->origin;
    return ready + made;
}

size_t resampler_run(struct resampler *resampler, const float *input, size_t count,
                     const float **output)
{
    *output = input;
    if (!resampler->soxr || count == 0)
        return count;
    if (!resampler->started)
        resampler->origin = isfinite(input[0]) ? input[0] : 0;
    resampler->started = true;

    size_t ready = 0;
    for (size_t done = 0; done < count; done += CHUNK) {
        float centred[CHUNK];
        size_t length = count - done < CHUNK ? count - done : CHUNK;
        for (size_t i = 0; i < length; i++)
            centred[i] = input[done + i] - resampler->origin;
        ready = convert(resampler, centred, length, ready);
    }
    *output = resampler->output;
    return ready;
}

size_t resampler_finish(struct resampler *resampler, const float **output)
{
    size_t ready = 0;
    if (resampler->started) {
        ready = convert(resampler, nullptr, 0, 0);
        soxr_clear(resampler->soxr);
        resampler->started = false;
    }
    *output = resampler->output;
    return ready;
}

float *resample_whole(const float *input, size_t *count, double from_hz, double to_hz,
                      struct bd_error *error)
{
    struct resampler *resampler = resampler_create(from_hz, to_hz, error);
    if (!resampler)
        return nullptr;
    const float *output = nullptr;
    size_t made = resampler_run(resampler, input, *count, &output);
    float *whole = memory_resize(nullptr, made, sizeof *whole);
    if (made)
        memcpy(whole, output, made * sizeof *whole);
    size_t rest = resampler_finish(resampler, &output);
    whole = memory_resize(whole, made + rest, sizeof *whole);
    if (rest)
        memcpy(whole + made, output, rest * sizeof *whole);
    resampler_destroy(resampler);
    *count = made + rest;
    return whole;
}
