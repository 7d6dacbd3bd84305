#include "diagnosis/modulation.h"

#include "base/memory.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Four harmonics of the fastest defect, with their sidebands, stay below the Nyquist order. */
constexpr double SAMPLES_PER_STRIKE = 11;
/* Below this lie shaft and vane tones; above that, little that an accelerometer passes. */
constexpr double LOWEST_HZ = 500;
constexpr double HIGHEST_HZ = 32000;
/* Short of the anti-alias filter's edge. */
constexpr double USABLE_SHARE = 0.49;
constexpr double TAPER_S = 1.0 / 32;
/* With fewer turns than this, a defect line cannot be told from its neighbours. */
constexpr double LEAST_TURNS = 8;
/* Long enough to steady the floor, short enough that a capture of ten seconds repeats it. */
constexpr double AVERAGED_FRAMES = 2.5;

struct modulation *modulation_create(double rate_hz, double highest_order)
{
    struct modulation *modulation = memory_new(1, sizeof *modulation);
    modulation->rate_hz = rate_hz;
    modulation->samples_per_turn = SAMPLES_PER_STRIKE * highest_order;
    modulation->order_per_bin = modulation->samples_per_turn / MODULATION_FRAME;
    modulation->taper = (size_t)(TAPER_S * rate_hz);
    modulation->tail = memory_new(2 * modulation->taper + 1, sizeof(float));

    double top_hz = fmin(USABLE_SHARE * rate_hz, HIGHEST_HZ), lowest_hz = top_hz / 2;
    size_t bands = 2;
    for (; bands < MODULATION_BANDS && lowest_hz / 2 >= LOWEST_HZ; bands += 2)
        lowest_hz /= 2;
    modulation->bands = bands;
    modulation->band_hz[0][0] = lowest_hz;
    modulation->band_hz[0][1] = top_hz;
    for (size_t band = 1; band < bands; band++) {
        modulation->band_hz[band][1] = top_hz / pow(M_SQRT2, (double)band - 1);
        modulation->band_hz[band][0] = modulation->band_hz[band][1] / 2;
    }
    return modulation;
}

void modulation_destroy(struct modulation *modulation)
{
    if (modulation)
        free(modulation->tail);
    free(modulation);
}

void modulation_restart(struct modulation *modulation)
{
    modulation->tail_count = modulation->filled = modulation->fresh = 0;
    modulation->averages = modulation->next_s = 0;
}

/* Where the envelope is to be sampled, in seconds from the start of the loaded block. */
struct grid {
    double first_s, step_s, end_s;
    size_t count;
};

/* Resamples under a triangle two steps wide, which keeps sharp impacts from aliasing. */
static void resample(const float *values, double rate_hz, const struct grid *grid, float *out)
{
    double half = fmax(1, grid->step_s * rate_hz);
    int last = (int)(grid->end_s * rate_hz) - 1;
    for (size_t k = 0; k < grid->count; k++) {
        double centre = (grid->first_s + (double)k * grid->step_s) * rate_hz;
        int from = centre > half ? (int)(centre - half) + 1 : 0, to = (int)(centre + half);
        float sum = 0, weights = FLT_MIN, offset = (float)(from - centre);
        for (int i = from; i <= (to < last ? to : last); i++) {
            float weight = (float)half - fabsf(offset);
            sum += weight * values[i];
            weights += weight;
            offset += 1;
        }
        out[k] = fabsf(sum / weights);
    }
}

/*
 * The root of the squared envelope, so that one hard knock does not bury the lines, as a share of
 * its own mean, so that neither the unit nor a change of level matters.
 */
static void append(float *frame, size_t kept, size_t filled, const float *squared, size_t count)
{
    memmove(frame, frame + filled - kept, kept * sizeof *frame);
    float *added = frame + kept, sum = FLT_MIN;
    for (size_t i = 0; i < count; i++)
        sum += added[i] = sqrtf(squared[i]);
    float scale = (float)count / sum;
    for (size_t i = 0; i < count; i++)
        added[i] *= scale;
}

static void extend_frames(struct modulation *modulation, struct monitor_scratch *scratch,
                          const struct grid *grid)
{
    size_t count = grid->count, room = MODULATION_FRAME - count;
    size_t kept = modulation->filled < room ? modulation->filled : room;
    float *squared = buffer_reserve(&scratch->squared, 2 * count, sizeof *squared);
    float *total = memset(squared + count, 0, count * sizeof *total);
    for (size_t band = 1; band < modulation->bands; band++) {
        const double *hz = modulation->band_hz[band];
        double rate_hz = 0, reach_hz = fmin(0.5 / grid->step_s, hz[1] - hz[0]);
        const float *values =
            envelope_band(&scratch->envelope, scratch->fft, hz[0], hz[1], reach_hz, &rate_hz);
        resample(values, rate_hz, grid, squared);
        /* Every other octave tiles the whole range. */
        for (size_t i = 0; i < count && band % 2; i++)
            total[i] += squared[i];
        append(modulation->frames[band], kept, modulation->filled, squared, count);
    }
    append(modulation->frames[0], kept, modulation->filled, total, count);
    modulation->filled = kept + count;
    modulation->fresh += count;
}

static void update_spectra(struct modulation *modulation, struct monitor_scratch *scratch)
{
    /* Hann frames are as good as independent once they overlap by less than half. */
    bool was_whole = modulation->averages > 0 && modulation->line_bins <= 1.5;
    double gained = fmin(1, 2.0 * (double)modulation->fresh / MODULATION_FRAME);
    modulation->averages = was_whole ? fmin(modulation->averages + gained, 2 * AVERAGED_FRAMES) : 1;
    float weight = was_whole ? (float)(gained / modulation->averages) : 1;
    for (size_t band = 0; band < modulation->bands; band++) {
        spectrum_measure(&scratch->frame, scratch->fft, modulation->frames[band],
                         modulation->filled, modulation->samples_per_turn, MODULATION_FRAME);
        const float *newest = scratch->frame.power;
        float *power = modulation->power[band];
#pragma omp simd
        for (size_t k = 0; k < MODULATION_BINS; k++)
            power[k] = (1 - weight) * power[k] + weight * newest[k];
    }
    modulation->line_bins = scratch->frame.line_bins;
    modulation->fresh = 0;
}

/* Loads the last second's tail and these samples as one block, and returns its length. */
static size_t load(struct modulation *modulation, struct monitor_scratch *scratch,
                   const float *samples, size_t count)
{
    size_t length = modulation->tail_count + count;
    float *block = buffer_reserve(&scratch->block, length, sizeof *block);
    memcpy(block, modulation->tail, modulation->tail_count * sizeof *block);
    memcpy(block + modulation->tail_count, samples, count * sizeof *block);
    envelope_load(&scratch->envelope, scratch->fft, block, length, modulation->rate_hz,
                  modulation->taper);
    modulation->tail_count = 2 * modulation->taper;
    memcpy(modulation->tail, block + length - modulation->tail_count,
           modulation->tail_count * sizeof *block);
    return length;
}

bool modulation_feed(struct modulation *modulation, struct monitor_scratch *scratch,
                     const float *samples, size_t count, double shaft_hz)
{
    if (count <= 2 * modulation->taper) {
        modulation_restart(modulation);
        return false;
    }
    modulation->shaft_hz = shaft_hz;
    double taper_s = (double)modulation->taper / modulation->rate_hz;
    struct grid grid = {
        .first_s = taper_s + modulation->next_s,
        .step_s = 1 / (shaft_hz * modulation->samples_per_turn),
        .end_s = (double)load(modulation, scratch, samples, count) / modulation->rate_hz,
    };
    double steps = fmax(0, ceil((grid.end_s - taper_s - grid.first_s) / grid.step_s));
    modulation->next_s = grid.first_s + steps * grid.step_s - (grid.end_s - taper_s);
    /* A fast shaft fills more than a frame in a second: the newest is enough. */
    grid.count = (size_t)fmin(steps, MODULATION_FRAME);
    grid.first_s += (steps - (double)grid.count) * grid.step_s;
    if (grid.count == 0)
        return false;
    extend_frames(modulation, scratch, &grid);

    if ((double)modulation->filled <
            fmin(LEAST_TURNS * modulation->samples_per_turn, MODULATION_FRAME) ||
        modulation->fresh < modulation->filled / 16)
        return false;
    update_spectra(modulation, scratch);
    return true;
}
