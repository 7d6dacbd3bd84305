#include "nn/gate.h"

#include "base/memory.h"
#include "nn/model.h"

#include <kiss_fftr.h>
#include <math.h>
#include <stdlib.h>

enum {
    TRANSFORM_SIZE = 512,
    BANDS = GATE_AXES - 1, /* the last axis is the kurtosis */
    BAND_BINS = 8,         /* under one band's triangle, at most */
};

/* Of the Nyquist frequency. Above it a spectrum shows the recorder's filter, not the machine. */
constexpr double TOP_OF_BANDS = 0.86;

/* Of the mean band power. What lies 30 dB down is the instrument's noise as often as not. */
constexpr float POWER_FLOOR = 1e-3F;

/* The share of a segment that is tapered. A full Hann window would waste half of the samples. */
constexpr double TAPERED_SHARE = 0.5;

struct gate {
    const float *centres, *whitenings; /* nullptr where the model has no gate */
    int window, feature_count;
    int segment, segment_count; /* a long window's spectrum is the mean of its segments' */
    float taper[TRANSFORM_SIZE];
    int first_bin[BANDS];
    float band_weights[BANDS][BAND_BINS];
    kiss_fftr_cfg transform;
    float *scaled; /* [window] */
};

static void lay_out_spectrum(struct gate *gate)
{
    gate->segment = gate->window < TRANSFORM_SIZE ? gate->window : TRANSFORM_SIZE;
    gate->segment_count = (gate->window + TRANSFORM_SIZE - 1) / TRANSFORM_SIZE;
    for (int i = 0; i < gate->segment; i++) {
        double from_end = fmin(i + 0.5, gate->segment - i - 0.5) / gate->segment;
        gate->taper[i] = (float)(0.5 - 0.5 * cos(M_PI * fmin(1, 2 * from_end / TAPERED_SHARE)));
    }
    double spacing = TOP_OF_BANDS * TRANSFORM_SIZE / 2 / BANDS;
    for (int band = 0; band < BANDS; band++) {
        double centre = (band + 0.5) * spacing;
        int first = gate->first_bin[band] = (int)fmax(0, ceil(centre - spacing));
        for (int k = 0; k < BAND_BINS; k++)
            gate->band_weights[band][k] = (float)fmax(0, 1 - fabs(first + k - centre) / spacing);
    }
}

struct gate *gate_create(const struct model *model)
{
    struct gate *gate = memory_new(1, sizeof *gate);
    gate->window = model->encoding.window;
    gate->feature_count = model->architecture->layers[model->architecture->features].channels;
    gate->scaled = memory_new(gate->window, sizeof(float));
    lay_out_spectrum(gate);
    size_t size = 0;
    kiss_fftr_alloc(TRANSFORM_SIZE, 0, nullptr, &size);
    gate->transform = kiss_fftr_alloc(TRANSFORM_SIZE, 0, memory_new(size, 1), &size);

    size_t axes = (size_t)model->class_count * GATE_VIEWS * GATE_AXES;
    size_t centre_count = 0;
    size_t whitening_count = 0;
    const float *centres = model_extra(model, GATE_CENTRE_TENSOR, &centre_count);
    const float *whitenings = model_extra(model, GATE_WHITENING_TENSOR, &whitening_count);
    if (centre_count == axes && whitening_count == axes * GATE_AXES) {
        gate->centres = centres;
        gate->whitenings = whitenings;
    }
    return gate;
}

void gate_destroy(struct gate *gate)
{
    if (!gate)
        return;
    free(gate->transform);
    free(gate->scaled);
    free(gate);
}

/* Scales the window to mean 0 and variance 1, and returns its kurtosis. */
static float standardise(const float *samples, int count, float *scaled)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; i++)
        sum += samples[i];
    double mean = sum / count;
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int i = 0; i < count; i++)
        squares += (samples[i] - mean) * (samples[i] - mean);
    double scale = sqrt(count / squares);
    float fourths = 0;
#pragma omp simd reduction(+ : fourths)
    for (int i = 0; i < count; i++) {
        float value = scaled[i] = (float)((samples[i] - mean) * scale);
        fourths += value * value * value * value;
    }
    return fourths / (float)count;
}

static void add_band_powers(struct gate *gate, const float *segment, float *powers)
{
    float padded[TRANSFORM_SIZE] = {};
#pragma omp simd
    for (int i = 0; i < gate->segment; i++)
        padded[i] = segment[i] * gate->taper[i];
    kiss_fft_cpx bins[TRANSFORM_SIZE / 2 + 1];
    kiss_fftr(gate->transform, padded, bins);
    for (int band = 0; band < BANDS; band++) {
        const kiss_fft_cpx *bin = bins + gate->first_bin[band];
        float power = 0;
#pragma omp simd reduction(+ : power)
        for (int k = 0; k < BAND_BINS; k++)
            power += gate->band_weights[band][k] * (bin[k].r * bin[k].r + bin[k].i * bin[k].i);
        powers[band] += power;
    }
}

/* The logarithms of the band powers, less their mean, and that of the kurtosis. */
static void measure_spectrum(struct gate *gate, const float *samples, float *view)
{
    view[BANDS] = logf(standardise(samples, gate->window, gate->scaled));
    float powers[BANDS] = {};
    for (int i = 0; i < gate->segment_count; i++) {
        int start = i ? i * (gate->window - gate->segment) / (gate->segment_count - 1) : 0;
        add_band_powers(gate, gate->scaled + start, powers);
    }
    float total = 0;
    for (int band = 0; band < BANDS; band++)
        total += powers[band];
    float sum = 0;
    for (int band = 0; band < BANDS; band++)
        sum += view[band] = logf(powers[band] + POWER_FLOOR / BANDS * total);
    for (int band = 0; band < BANDS; band++)
        view[band] -= sum / BANDS;
}

void gate_measure(struct gate *gate, const float *samples, const float *features,
                  struct gate_point *point)
{
    *point = (struct gate_point){};
    measure_spectrum(gate, samples, point->views[GATE_SPECTRUM]);
    /* A wide network's features share the axes, so that the gate costs the same for any. */
    for (int i = 0; i < gate->feature_count; i++)
        point->views[GATE_FEATURES][i % GATE_AXES] += features[i];
}

float gate_distance(const float *centre, const float *whitening, const float *view)
{
    float offset[GATE_AXES];
    for (int i = 0; i < GATE_AXES; i++)
        offset[i] = view[i] - centre[i];
    float distance = 0;
    for (int i = 0; i < GATE_AXES; i++, whitening += GATE_AXES) {
        float along = 0;
#pragma omp simd reduction(+ : along)
        for (int j = 0; j < GATE_AXES; j++)
            along += whitening[j] * offset[j];
        distance += along * along;
    }
    return distance;
}

bool gate_passes(struct gate *gate, const float *samples, const float *features, size_t class_index)
{
    if (!gate->centres)
        return false;
    struct gate_point point;
    gate_measure(gate, samples, features, &point);
    bool inside = true; /* a NaN lies inside nothing */
    for (int view = 0; view < GATE_VIEWS && inside; view++) {
        size_t first = (class_index * GATE_VIEWS + view) * GATE_AXES;
        inside = gate_distance(gate->centres + first, gate->whitenings + first * GATE_AXES,
                               point.views[view]) <= 1;
    }
    return inside;
}
