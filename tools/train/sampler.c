#include "train/sampler.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    REACH = 12, /* samples to each side, of the interpolator and of the equaliser */
    TAPS = 2 * REACH,
    PHASES = 128,     /* of the interpolator between two samples */
    COLOUR_TERMS = 6, /* cosines in the equaliser's curve: it bends over a sixth of the band */
    CURVE_POINTS = 32,
    MOST_ATTEMPTS = 100,
};

/* Noise fainter than this changes no field. */
constexpr double BEST_SNR_DB = 15;

/*
 * Of the Nyquist frequency. The equaliser cuts off anywhere above this, so that a network cannot
 * tell classes by the filter of the recorder or the resampler that they came through.
 */
constexpr double LOWEST_CUTOFF = 0.85;

/* A crop's sides differ by up to this factor, as in torchvision's RandomResizedCrop. */
constexpr double MOST_ASPECT = 4.0 / 3;

struct sampler {
    const struct dataset *dataset;
    const struct selection *selection;
    struct augmentation augmentation;
    double *cumulative; /* the weights of the stretches up to each */
    float interpolator[PHASES][TAPS];
    float cosines[REACH + 1][CURVE_POINTS];
    float *source, *other, *warped, *window;
};

static double hann(double offset)
{
    return 0.5 + 0.5 * cos(M_PI * offset / (REACH + 1));
}

static void fill_tables(struct sampler *sampler)
{
    for (int phase = 0; phase < PHASES; phase++)
        for (int k = 0; k < TAPS; k++) {
            double offset = k - (REACH - 1) - (double)phase / PHASES;
            double sinc = offset == 0 ? 1 : sin(M_PI * offset) / (M_PI * offset);
            sampler->interpolator[phase][k] = (float)(sinc * hann(offset));
        }
    for (int k = 0; k <= REACH; k++)
        for (int i = 0; i < CURVE_POINTS; i++)
            sampler->cosines[k][i] = (float)cos(M_PI * k * (i + 0.5) / CURVE_POINTS);
}

struct sampler *sampler_create(const struct dataset *dataset, const struct selection *selection,
                               const struct augmentation *augmentation, bool balanced)
{
    struct sampler *sampler = memory_new(1, sizeof *sampler);
    sampler->dataset = dataset;
    sampler->selection = selection;
    sampler->augmentation = *augmentation;
    size_t padded = dataset->window + TAPS;
    sampler->source = memory_new(2 * padded + TAPS, sizeof(float)); /* up to twice the speed */
    sampler->other = memory_new(2 * padded + TAPS, sizeof(float));
    sampler->warped = memory_new(padded, sizeof(float));
    sampler->window = memory_new(dataset->window, sizeof(float));
    fill_tables(sampler);

    double class_windows[MAX_CLASSES] = {};
    for (size_t i = 0; i < selection->count; i++)
        class_windows[selection->items[i].take->row->class_index] +=
            (double)stretch_windows(dataset, &selection->items[i]);
    sampler->cumulative = memory_new(selection->count, sizeof(double));
    double total = 0;
    for (size_t i = 0; i < selection->count; i++) {
        const struct stretch *stretch = &selection->items[i];
        total += (double)stretch_windows(dataset, stretch) /
                 (balanced ? class_windows[stretch->take->row->class_index] : 1);
        sampler->cumulative[i] = total;
    }
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    free(sampler->cumulative);
    free(sampler->source);
    free(sampler->other);
    free(sampler->warped);
    free(sampler->window);
    free(sampler);
}

static const struct stretch *draw_stretch(const struct sampler *sampler, struct random *random)
{
    size_t low = 0;
    size_t high = sampler->selection->count - 1;
    double mark = random_uniform(random, 0, sampler->cumulative[high]);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (sampler->cumulative[middle] > mark)
            high = middle;
        else
            low = middle + 1;
    }
    return &sampler->selection->items[low];
}

/* Copies `count` samples about a random window, less their mean, mirrored at the stretch's ends. */
static void gather(const struct stretch *stretch, size_t window, struct random *random,
                   float *source, size_t count)
{
    int64_t length = (int64_t)(stretch->end - stretch->start);
    int64_t first =
        (int64_t)random_below(random, length - window + 1) - ((int64_t)count - (int64_t)window) / 2;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t at = llabs(first + (int64_t)i);
        while (at >= length)
            at = llabs(2 * (length - 1) - at);
        sum += source[i] = stretch->take->samples[stretch->start + at];
    }
    for (size_t i = 0; i < count; i++)
        source[i] -= (float)(sum / (double)count);
}

static void warp(const struct sampler *sampler, double speed, float *warped, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t position = (size_t)((double)i * speed * PHASES);
        const float *taps = sampler->interpolator[position % PHASES];
        const float *source = sampler->source + position / PHASES + 1;
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int k = 0; k < TAPS; k++)
            sum += taps[k] * source[k];
        warped[i] = sum;
    }
}

/* One half of a symmetric filter with a random, smooth response. */
static void draw_equaliser(const struct sampler *sampler, struct random *random, float *taps)
{
    float curve_db[CURVE_POINTS] = {};
    for (int k = 1; k <= COLOUR_TERMS; k++) {
        float size = random_normal(random) * sqrtf(2.0F / COLOUR_TERMS) *
                     (float)sampler->augmentation.colour_db;
        for (int i = 0; i < CURVE_POINTS; i++)
            curve_db[i] += size * sampler->cosines[k][i];
    }
    double cutoff = random_uniform(random, LOWEST_CUTOFF, 1.05) * CURVE_POINTS;
    for (int i = 0; i < CURVE_POINTS && i < cutoff; i++) {
        float gain = exp10f(curve_db[i] / 20) / CURVE_POINTS;
        for (int k = 0; k <= REACH; k++)
            taps[k] += gain * sampler->cosines[k][i];
    }
}

void signal_add_noise(float *samples, size_t count, double snr_db, struct random *random)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += samples[i];
    double mean = sum / (double)count;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (samples[i] - mean) * (samples[i] - mean);
    float deviation = (float)(sqrt(squares / (double)count) * exp10(-snr_db / 20));
    for (size_t i = 0; i < count; i++)
        samples[i] += deviation * random_normal(random);
}

const struct take *sampler_draw(struct sampler *sampler, struct random *random, float *window)
{
    const struct augmentation *augmentation = &sampler->augmentation;
    const struct stretch *stretch = draw_stretch(sampler, random);
    size_t count = sampler->dataset->window;
    double speed = 1 + random_uniform(random, -augmentation->jitter, augmentation->jitter);
    size_t gathered = (size_t)ceil((double)(count + TAPS) * speed) + TAPS;
    gather(stretch, count, random, sampler->source, gathered);
    /* A sum of two windows has their spectrum, but not how impulsive they are at this load. */
    if (augmentation->mix_share > 0 && random_uniform(random, 0, 1) < augmentation->mix_share) {
        gather(stretch, count, random, sampler->other, gathered);
        for (size_t i = 0; i < gathered; i++)
            sampler->source[i] += sampler->other[i];
    }
    warp(sampler, speed, sampler->warped, count + TAPS);

    float taps[REACH + 1] = {};
    if (augmentation->colour_db > 0)
        draw_equaliser(sampler, random, taps);
    else
        taps[0] = 1;
    float sign = augmentation->invert && random_below(random, 2) ? -1 : 1;
    for (size_t i = 0; i < count; i++) {
        const float *centre = sampler->warped + REACH + i;
        float sum = taps[0] * centre[0];
        for (int k = 1; k <= REACH; k++)
            sum += taps[k] * (centre[-k] + centre[k]);
        window[i] = sign * sum;
    }
    if (random_uniform(random, 0, 1) < augmentation->noise_share)
        signal_add_noise(window, count,
                         random_uniform(random, augmentation->least_snr_db, BEST_SNR_DB), random);
    return stretch->take;
}

static struct field_span draw_span(struct random *random, int size, double share)
{
    int length = (int)fmin(size, fmax(2, round(size * share)));
    return (struct field_span){(int)random_below(random, size - length + 1), length};
}

const struct take *sampler_draw_field(struct sampler *sampler, struct random *random,
                                      const struct encoding *encoding, struct field *field)
{
    const struct augmentation *augmentation = &sampler->augmentation;
    bool crops = augmentation->least_crop > 0;
    struct encoding uncropped = *encoding;
    if (crops) /* the crop does the resizing */
        uncropped.resized = encoding->size;
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        const struct take *take = sampler_draw(sampler, random, sampler->window);
        if (!field_encode(&uncropped, sampler->window, field))
            continue;
        if (crops) {
            double area = random_uniform(random, augmentation->least_crop, 1);
            double aspect = pow(MOST_ASPECT, random_uniform(random, -1, 1));
            struct field_span rows = draw_span(random, field->size, sqrt(area / aspect));
            struct field_span columns = draw_span(random, field->size, sqrt(area * aspect));
            field_crop(field, rows, columns, encoding->resized);
        }
        if (augmentation->flip && random_below(random, 2))
            field_flip(field);
        return take;
    }
    return nullptr;
}
