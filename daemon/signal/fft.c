#include "signal/fft.h"

#include "base/memory.h"

#include <kiss_fftr.h>
#include <math.h>
#include <stdint.h>

/* A sample rate needs about ten entries, so this serves several rates without replanning. */
enum { ENTRIES = 48 };

enum kind { REAL_PLAN, INVERSE_PLAN, HANN_WINDOW };

struct entry {
    enum kind kind;
    size_t size;
    uint64_t last_use;
    void *data;
};

struct fft {
    struct entry entries[ENTRIES];
    uint64_t uses;
};

struct fft *fft_create(void)
{
    return memory_new(1, sizeof(struct fft));
}

void fft_destroy(struct fft *fft)
{
    if (!fft)
        return;
    for (size_t i = 0; i < ENTRIES; i++)
        free(fft->entries[i].data);
    free(fft);
}

size_t fft_size(size_t count)
{
    for (size_t unit = 4;; unit *= 2)
        for (size_t factor = 4; factor <= 6; factor++)
            if (factor * unit >= count)
                return factor * unit;
}

static void *make(enum kind kind, size_t size)
{
    size_t bytes = 0;
    if (kind == REAL_PLAN) {
        kiss_fftr_alloc((int)size, 0, nullptr, &bytes);
        return kiss_fftr_alloc((int)size, 0, memory_new(1, bytes), &bytes);
    }
    if (kind == INVERSE_PLAN) {
        kiss_fft_alloc((int)size, 1, nullptr, &bytes);
        return kiss_fft_alloc((int)size, 1, memory_new(1, bytes), &bytes);
    }
    float *window = memory_new(size, sizeof *window);
    for (size_t i = 0; i < size; i++)
        window[i] = 0.5F - 0.5F * cosf((float)(2 * M_PI * (double)i / (double)size));
    return window;
}

static void *find(struct fft *fft, enum kind kind, size_t size)
{
    struct entry *oldest = fft->entries;
    for (struct entry *entry = fft->entries; entry < fft->entries + ENTRIES; entry++) {
        if (entry->data && entry->kind == kind && entry->size == size) {
            entry->last_use = ++fft->uses;
            return entry->data;
        }
        if (entry->last_use < oldest->last_use)
            oldest = entry;
    }
    free(oldest->data);
    *oldest = (struct entry){kind, size, ++fft->uses, make(kind, size)};
    return oldest->data;
}

void fft_real(struct fft *fft, const float *samples, size_t size, float complex *bins)
{
    kiss_fftr(find(fft, REAL_PLAN, size), samples, (kiss_fft_cpx *)bins);
}

void fft_inverse(struct fft *fft, const float complex *bins, size_t size, float complex *samples)
{
    kiss_fft(find(fft, INVERSE_PLAN, size), (const kiss_fft_cpx *)bins, (kiss_fft_cpx *)samples);
}

const float *fft_hann(struct fft *fft, size_t count)
{
    return find(fft, HANN_WINDOW, count);
}

void *buffer_reserve(struct buffer *buffer, size_t count, size_t size)
{
    if (count * size > buffer->bytes) {
        free(buffer->items);
        buffer->items = memory_new(count, size);
        buffer->bytes = count * size;
    }
    return buffer->items;
}
