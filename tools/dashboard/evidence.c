/* A capture: its description, its file, and the plots of it, as arrays of floats. */
#include "exchange.h"

#include "base/file.h"
#include "base/memory.h"
#include "file/recording.h"
#include "runtime/capture_store.h"
#include "signal/envelope.h"
#include "signal/field.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FIELD_WINDOW = 400 };

struct waveform {
    const json_t *about;
    float *samples;
    size_t count;
    double rate_hz;
};

/* A plot is the spacing of its values, then the values, for which this returns the room. */
static float *start_plot(struct exchange *exchange, double spacing, size_t count)
{
    float *plot = memory_new(count + 1, sizeof *plot);
    plot[0] = (float)spacing;
    exchange->reply = plot;
    exchange->reply_size = (count + 1) * sizeof *plot;
    return plot + 1;
}

static void plot_spectrum(struct exchange *exchange, struct waveform *waveform, bool of_envelope)
{
    /* A sensor fault's capture may hold NaNs. The waveform shows them as holes. */
    for (size_t i = 0; i < waveform->count; i++)
        if (!isfinite(waveform->samples[i]))
            waveform->samples[i] = 0;
    struct fft *fft = fft_create();
    struct spectrum spectrum = {};
    if (of_envelope) {
        /* Without a band of the diagnosis's choosing: all that lies above the shaft's harmonics. */
        double low_hz = waveform->rate_hz / 20;
        double high_hz = waveform->rate_hz / 2;
        json_unpack((json_t *)waveform->about, "{s{s{s[FF]}}}", "condition", "evidence", "band_hz",
                    &low_hz, &high_hz);
        envelope_spectrum(&spectrum, fft, waveform->samples, waveform->count, waveform->rate_hz,
                          low_hz, high_hz);
    } else {
        spectrum_measure(&spectrum, fft, waveform->samples, waveform->count, waveform->rate_hz,
                         waveform->count);
    }
    float *amplitudes = start_plot(exchange, spectrum.bin_hz, spectrum.bins);
    for (size_t i = 0; i < spectrum.bins; i++)
        amplitudes[i] = sqrtf(spectrum.power[i]);
    spectrum_release(&spectrum);
    fft_destroy(fft);
}

static bool plot_field(struct exchange *exchange, const struct waveform *waveform)
{
    static const struct encoding encoding = {FIELD_GADF, FIELD_UNIT, FIELD_WINDOW, FIELD_WINDOW,
                                             FIELD_WINDOW};
    double centre = strtod(exchange_parameter(exchange, "at"), nullptr) * waveform->rate_hz;
    double first =
        fmin(fmax(centre - FIELD_WINDOW / 2.0, 0), (double)(waveform->count - FIELD_WINDOW));
    struct field field;
    if (!field_encode(&encoding, waveform->samples + (size_t)first, &field))
        return bd_fail(&exchange->error, "the signal is flat or missing there");
    field_image(&field, start_plot(exchange, 1, (size_t)FIELD_WINDOW * FIELD_WINDOW));
    return true;
}

static bool plot(struct exchange *exchange, struct waveform *waveform)
{
    const char *kind = exchange_parameter(exchange, "kind");
    if (waveform->count < FIELD_WINDOW)
        return bd_fail(&exchange->error, "the capture has only %zu samples", waveform->count);
    if (strcmp(kind, "field") == 0)
        return plot_field(exchange, waveform);
    if (strcmp(kind, "waveform") == 0)
        memcpy(start_plot(exchange, 1 / waveform->rate_hz, waveform->count), waveform->samples,
               waveform->count * sizeof *waveform->samples);
    else if (strcmp(kind, "spectrum") == 0 || strcmp(kind, "envelope") == 0)
        plot_spectrum(exchange, waveform, strcmp(kind, "envelope") == 0);
    else
        return bd_fail(&exchange->error, "kind is waveform, spectrum, envelope or field");
    return true;
}

bool answer_capture(struct exchange *exchange)
{
    exchange->json =
        capture_read(exchange->state_dir, exchange_parameter(exchange, "name"), &exchange->error);
    return exchange->json != nullptr;
}

bool answer_plot(struct exchange *exchange)
{
    const char *name = exchange_parameter(exchange, "capture");
    json_t *about = capture_read(exchange->state_dir, name, &exchange->error);
    if (!about)
        return false;
    char *path = capture_path(exchange->state_dir, name, "wav");
    struct recording_info info = {};
    struct waveform waveform = {.about = about};
    waveform.samples = recording_read_all(path, &(struct recording_options){}, &info,
                                          &waveform.count, &exchange->error);
    waveform.rate_hz = info.rate_hz;
    bool plotted = waveform.samples && plot(exchange, &waveform);
    free(waveform.samples);
    free(path);
    json_decref(about);
    return plotted;
}

bool answer_wav(struct exchange *exchange)
{
    const char *name = exchange_parameter(exchange, "name");
    json_t *about = capture_read(exchange->state_dir, name, &exchange->error);
    if (!about)
        return false;
    json_decref(about);
    char *path = capture_path(exchange->state_dir, name, "wav");
    exchange->reply =
        file_read(path, CAPTURE_MOST_WAV_BYTES, &exchange->reply_size, &exchange->error);
    free(path);
    return exchange->reply != nullptr;
}
