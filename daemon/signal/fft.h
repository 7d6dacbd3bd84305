/* KissFFT with its recent plans and windows kept. A `struct fft` belongs to one thread. */
#pragma once

#include <complex.h>
#include <stddef.h>

struct fft;

struct fft *fft_create(void);
void fft_destroy(struct fft *fft);

/* The least fast size that holds `count` samples. The transforms take only such sizes. */
size_t fft_size(size_t count);

/* `size` samples give `size / 2 + 1` bins. Neither transform scales its result. */
void fft_real(struct fft *fft, const float *samples, size_t size, float complex *bins);
void fft_inverse(struct fft *fft, const float complex *bins, size_t size, float complex *samples);

/* A periodic Hann window, which lasts until the next call on `fft`. */
const float *fft_hann(struct fft *fft, size_t count);

static inline float fft_power(float complex bin)
{
    return crealf(bin) * crealf(bin) + cimagf(bin) * cimagf(bin);
}

/* Working memory that only grows. It starts zeroed; free `items` at the end. */
struct buffer {
    void *items;
    size_t bytes;
};

/* Room for `count` items. What the buffer held is lost if it has to grow. */
void *buffer_reserve(struct buffer *buffer, size_t count, size_t size);
