/*
 * Brings a stream of samples to a model's rate, for the daemon and the trainer alike. Output sample
 * k lies at the time of input sample k * from_hz / to_hz. One thread at a time.
 */
#pragma once

#include <bearingd/plugin.h>

struct resampler;

/* Fails if the rates are not positive or lie more than 256 times apart. */
struct resampler *resampler_create(double from_hz, double to_hz, struct bd_error *error);
void resampler_destroy(struct resampler *resampler);

/*
 * Takes `count` samples and returns how many are ready at `*output`, which lasts until the next
 * call. At equal rates that is `input` itself. Otherwise about 20 ms are held back.
 */
size_t resampler_run(struct resampler *resampler, const float *input, size_t count,
                     const float **output);

/* Call at a gap or the end: gives what was held back, as `resampler_run` does, and starts anew. */
size_t resampler_finish(struct resampler *resampler, const float **output);

/* A whole signal at once. `count` becomes that of the result, which the caller frees. */
float *resample_whole(const float *input, size_t *count, double from_hz, double to_hz,
                      struct bd_error *error);
