#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "cli/outfile.h"
#include "commands.h"
#include "file/recording.h"
#include "nn/model.h"
#include "signal/resampler.h"
#include "train/picture.h"

#include <math.h>
#include <stdlib.h>

enum { USUAL_WINDOW = 400 };

struct encode_options {
    const char *out, *model;
    double start;
    int64_t window;
    int encoding, range;
    struct recording_options recording;
};

#define KEY(member, kind) BD_KEY(struct encode_options, member, kind)

static const struct bd_setting encode_settings[] = {
    {KEY(out, BD_PATH), .required = true, .help = "the PNG file to write"},
    {KEY(start, BD_SECONDS), .fallback = "0", .help = "where in the recording the window starts"},
    {KEY(model, BD_TEXT), .help = "encode as this model does, at its rate"},
    {KEY(window, BD_INTEGER), .least = FIELD_LEAST_SIZE, .most = FIELD_MOST_WINDOW,
     .help = "without a model: samples in the window, 400 unless given"},
    {KEY(encoding, BD_CHOICE), .choices = field_kind_names, .fallback = "gadf",
     .help = "without a model: the kind of field"},
    {KEY(range, BD_CHOICE), .choices = field_range_names, .fallback = "unit",
     .help = "without a model: scale the window to [0, 1] or [-1, 1]"},
    {KEY(recording, BD_INCLUDE), .table = recording_settings},
    {0},
};

/* Finds the encoding and the rate, which is 0 for the recording's own. */
static bool choose_encoding(const struct encode_options *options, struct encoding *encoding,
                            double *rate_hz, struct bd_error *error)
{
    int window = options->window ? (int)options->window : USUAL_WINDOW;
    int size = window < FIELD_MOST_SIZE ? window : FIELD_MOST_SIZE;
    *encoding = (struct encoding){options->encoding, options->range, window, size, size};
    *rate_hz = 0;
    if (!options->model)
        return true;
    if (options->window || options->encoding != FIELD_GADF || options->range != FIELD_UNIT)
        return bd_fail(error,
                       "--model sets the window, the encoding and the range: leave them out");
    struct model *model = model_load(options->model, error);
    if (!model)
        return false;
    *encoding = model->encoding;
    *rate_hz = model->rate_hz;
    model_destroy(model);
    return true;
}

/* Reads up to the window's end and no further, so that a long recording costs no memory. */
static bool read_window(struct recording *recording, struct resampler *resampler, double first,
                        float *window, int length, struct bd_error *error)
{
    double position = -first;
    for (size_t count = 1; count > 0 && position < length;) {
        float block[4096];
        if (!recording_read(recording, block, COUNT_OF(block), &count, error))
            return false;
        const float *samples;
        size_t made = count ? resampler_run(resampler, block, count, &samples)
                            : resampler_finish(resampler, &samples);
        for (size_t i = 0; i < made; i++, position++)
            if (position >= 0 && position < length)
                window[(int)position] = samples[i];
    }
    return position >= length || bd_fail(error, "the recording ends before the window does");
}

static bool encode(const char *path, const struct encode_options *options, struct field *field,
                   struct bd_error *error)
{
    struct encoding encoding;
    double rate_hz;
    struct recording_info info;
    if (!choose_encoding(options, &encoding, &rate_hz, error))
        return false;
    struct recording *recording = recording_open(path, &options->recording, &info, error);
    if (!recording)
        return false;
    rate_hz = rate_hz > 0 ? rate_hz : info.rate_hz;
    struct resampler *resampler = resampler_create(info.rate_hz, rate_hz, error);
    float *window = memory_new(encoding.window, sizeof(float));
    bool encoded = resampler &&
                   read_window(recording, resampler, round(options->start * rate_hz), window,
                               encoding.window, error) &&
                   (field_encode(&encoding, window, field) ||
                    bd_fail(error, "the window is flat or not all numbers, so it has no field"));
    free(window);
    resampler_destroy(resampler);
    recording_close(recording);
    return encoded || error_within(error, "%s at %g s", path, options->start);
}

static enum exit_code run_encode(const void *parsed, char *const *operands, struct bd_error *error)
{
    const struct encode_options *options = parsed;
    struct field field;
    if (!outfile_check(options->out, "\x89PNG", "a PNG picture", error) ||
        !encode(operands[0], options, &field, error))
        return EXIT_FAILED;
    size_t size;
    unsigned char *picture = picture_of_field(&field, &size);
    bool written = file_replace(options->out, picture, size, error);
    free(picture);
    return written ? EXIT_DONE : EXIT_FAILED;
}

const struct command encode_command = {
    .name = "encode",
    .operands = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "draw one window's Gramian angular field as a PNG",
    .details = "Blue is -1, white is 0 and red is 1.",
    .examples = "bearingctl encode pump.wav --start 2.5 --out field.png\n"
                "bearingctl encode pump.wav --model cwru --out field.png",
    .options = encode_settings,
    .options_size = sizeof(struct encode_options),
    .run = run_encode,
};
