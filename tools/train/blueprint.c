#include "train/blueprint.h"

#include "base/error.h"
#include "train/dataset.h"
#include "train/provenance.h"
#include "train/weights.h"

#include <math.h>
#include <string.h>

/*
 * A model of one class is only its gate, and an early fault shifts a spectrum by less than a short
 * window's own scatter. Its window is as long as this, if that leaves several labels a second.
 */
enum { ONLY_CLASS_WINDOW = 4096 };
constexpr double ONLY_CLASS_MOST_S = 0.35;

#define KEY(member, kind) BD_KEY(struct blueprint, member, kind)

const struct bd_setting blueprint_settings[] = {
    {KEY(preset, BD_TEXT),
     .help = "the network: compact (the default), idarn34, resnet18, densenet121 or cnn"},
    {KEY(from, BD_TEXT), .help = "start from this model, or from weights with torchvision's names"},
    {KEY(norm, BD_TEXT), .help = "group or batch"},
    {KEY(groups, BD_INTEGER), .least = 4, .most = 16, .help = "of GroupNorm: 4, 8 or 16"},
    {KEY(attention, BD_TEXT), .help = "none, channel, spatial or both"},
    {KEY(width, BD_INTEGER), .least = CHANNEL_MULTIPLE, .most = MAX_CHANNELS,
     .help = "channels of the first stage"},
    {KEY(blocks, BD_NUMBERS), .least = 0, .most = 64, .help = "in each stage, such as 2,2,2,2"},
    {KEY(stem_kernel, BD_INTEGER), .least = 1, .most = MAX_STEM_KERNEL,
     .help = "side of the first filters"},
    {KEY(stem_stride, BD_INTEGER), .least = 1, .most = MAX_STEM_KERNEL, .help = "their stride"},
    {KEY(encoding, BD_TEXT), .help = "gadf or gasf"},
    {KEY(range, BD_TEXT), .help = "scale each window to [0, 1] (unit) or [-1, 1] (signed)"},
    {KEY(window, BD_INTEGER), .least = FIELD_LEAST_SIZE, .most = FIELD_MOST_WINDOW,
     .help = "samples in a window"},
    {KEY(one_turn, BD_SWITCH), .help = "make the window one turn at the manifest's lowest rpm"},
    {KEY(step, BD_INTEGER), .least = 1, .most = FIELD_MOST_WINDOW,
     .help = "samples from one window to the next; half a window unless given"},
    {KEY(field, BD_INTEGER), .least = FIELD_LEAST_SIZE, .most = FIELD_MOST_SIZE,
     .help = "aggregate each window to this many points"},
    {KEY(resize, BD_INTEGER), .least = FIELD_LEAST_SIZE, .most = FIELD_MOST_SIZE,
     .help = "resize each field to this side"},
    {KEY(model_rate, BD_NUMBER), .least = 1, .most = 1e6,
     .help = "the model's sample rate in Hz; the recordings' lowest unless given"},
    {0},
};

/* Leaves `value` alone where `text` is nullptr. */
static bool choose(const char *option, const char *text, const char *const *names, int *value,
                   struct bd_error *error)
{
    char list[128] = "";
    for (int i = 0; text && names[i]; i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *value = i;
            return true;
        }
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? ", " : "", names[i]);
    }
    return !text || bd_fail(error, "--%s %s: choose from %s", option, text, list);
}

static int given_or(int64_t given, int usual)
{
    return given ? (int)given : usual;
}

static bool choose_design(const struct blueprint *blueprint, struct design *design,
                          struct bd_error *error)
{
    design->groups = given_or(blueprint->groups, design->groups);
    design->width = given_or(blueprint->width, design->width);
    design->stem_kernel = given_or(blueprint->stem_kernel, design->stem_kernel);
    design->stem_stride = given_or(blueprint->stem_stride, design->stem_stride);
    if (blueprint->blocks.count > DESIGN_STAGES)
        return bd_fail(error, "--blocks takes at most %d stages", DESIGN_STAGES);
    for (size_t i = 0; blueprint->blocks.count && i < DESIGN_STAGES; i++)
        design->blocks[i] = i < blueprint->blocks.count ? (int)blueprint->blocks.items[i] : 0;
    return choose("norm", blueprint->norm, norm_names, &design->norm, error) &&
           choose("attention", blueprint->attention, attention_names, &design->attention, error);
}

/* A model has one window for all speeds, and the slowest shaft's turn holds a turn of any other. */
static bool find_turn(const struct manifest *manifest, double rate_hz, int *window,
                      struct bd_error *error)
{
    double turn = 0;
    for (size_t i = 0; i < manifest->row_count; i++) {
        if (manifest->rows[i].rpm == 0)
            return bd_fail(error, "%s:%zu: --one-turn needs each row's rpm", manifest->path,
                           manifest->rows[i].line);
        turn = fmax(turn, 60 * rate_hz / manifest->rows[i].rpm);
    }
    *window = (int)fmin(round(turn), FIELD_MOST_WINDOW + 1);
    return true;
}

/* Changes the encoding that the preset or the source has. */
static bool choose_encoding(const struct blueprint *blueprint, const struct manifest *manifest,
                            double rate_hz, struct encoding *encoding, struct bd_error *error)
{
    int kind = encoding->kind;
    int range = encoding->range;
    bool resizes = encoding->resized != encoding->size;
    if (manifest->class_count == 1)
        encoding->window =
            (int)fmax(encoding->window, fmin(ONLY_CLASS_WINDOW, ONLY_CLASS_MOST_S * rate_hz));
    encoding->window = given_or(blueprint->window, encoding->window);
    if (blueprint->one_turn && blueprint->window)
        return bd_fail(error, "give --window or --one-turn, not both");
    if ((blueprint->one_turn && !find_turn(manifest, rate_hz, &encoding->window, error)) ||
        !choose("encoding", blueprint->encoding, field_kind_names, &kind, error) ||
        !choose("range", blueprint->range, field_range_names, &range, error))
        return false;
    encoding->kind = kind;
    encoding->range = range;
    encoding->size = given_or(blueprint->field, (int)fmin(encoding->size, encoding->window));
    encoding->resized = given_or(blueprint->resize, resizes ? encoding->resized : encoding->size);
    const char *problem = encoding_problem(encoding);
    return !problem || bd_fail(error, "a window of %d samples and a field of %d points: %s",
                               encoding->window, encoding->size, problem);
}

/* `pattern` is the source, or a model as its preset makes it. */
static struct model *vary(const struct blueprint *blueprint, const struct manifest *manifest,
                          struct design design, const struct model *pattern, double rate_hz,
                          uint64_t seed, struct bd_error *error)
{
    struct encoding encoding = pattern->encoding;
    if (!choose_design(blueprint, &design, error) ||
        !choose_encoding(blueprint, manifest, rate_hz, &encoding, error))
        return nullptr;
    bool same_window = encoding.window == pattern->encoding.window;
    int step = given_or(blueprint->step, same_window ? pattern->step : encoding.window / 2);
    design.side = encoding.resized;
    design.classes = manifest->class_count;
    struct model *model = model_create(&design, seed, error);
    if (!model)
        return nullptr;
    model->encoding = encoding;
    model->step = step;
    model->rate_hz = rate_hz;
    memcpy(model->classes, manifest->classes, sizeof model->classes);
    return model;
}

static struct model *lay_out(const struct blueprint *blueprint, const struct manifest *manifest,
                             const struct model *source, uint64_t seed, struct bd_error *error)
{
    int preset = PRESET_COMPACT;
    if (!choose("preset", blueprint->preset, preset_names, &preset, error))
        return nullptr;
    double rate_hz = blueprint->model_rate > 0 ? blueprint->model_rate
                     : source                  ? source->rate_hz
                                               : 0;
    if (rate_hz == 0 && !dataset_lowest_rate(manifest, &rate_hz, error))
        return nullptr;
    struct design design = design_of_preset(preset);
    if (source)
        return vary(blueprint, manifest, blueprint->preset ? design : source->architecture->design,
                    source, rate_hz, seed, error);
    design.classes = 1;
    struct model *usual = model_create(&design, seed, error);
    struct model *model =
        usual ? vary(blueprint, manifest, design, usual, rate_hz, seed, error) : nullptr;
    model_destroy(usual);
    return model;
}

static bool start_weights(struct model *model, const char *from, const struct model *source,
                          uint64_t seed, struct bd_error *error)
{
    if (source)
        provenance_inherit(model, source);
    if (!from)
        weights_tune_stem(model, seed);
    else if (source &&
             weights_can_grow(&source->architecture->design, &model->architecture->design))
        weights_grow(model, source, seed);
    else
        return model_take_weights(model, from, error);
    return true;
}

struct model *blueprint_build(const struct blueprint *blueprint, const struct manifest *manifest,
                              uint64_t seed, struct bd_error *error)
{
    /* Bare weights are no model, so they need a preset; taking them reports any other trouble. */
    struct model *source = blueprint->from ? model_load(blueprint->from, error) : nullptr;
    if (blueprint->from && !source && !blueprint->preset) {
        error_prefix(error, "--from takes a model, or bare weights with their --preset");
        return nullptr;
    }
    struct model *model = lay_out(blueprint, manifest, source, seed, error);
    if (model && !start_weights(model, blueprint->from, source, seed, error)) {
        model_destroy(model);
        model = nullptr;
    }
    model_destroy(source);
    return model;
}
