#include "train/report.h"

#include "base/file.h"
#include "base/memory.h"
#include "train/picture.h"
#include "train/tsne.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char STYLE[] =
    "body{font:15px/1.45 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:1040px;"
    "margin:2em auto;padding:0 1em;overflow-wrap:anywhere}h2{margin:1.8em 0 .3em}"
    "p{margin:.3em 0 .8em;color:#4a5565}"
    ".caveat{white-space:pre-line;background:#fff4d6;color:#1c2430;padding:.6em "
    "1em;border-left:4px solid #d99a00}"
    ".row{display:flex;flex-wrap:wrap;gap:1em 3em;align-items:flex-start}.wide{overflow-x:auto}"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums;overflow-wrap:normal}"
    "td,th{padding:.2em .7em;text-align:right;border-bottom:1px solid #e2e6ec}"
    "th:first-child{text-align:left}tbody th{font-weight:400}"
    ".matrix thead th+th{writing-mode:vertical-rl;transform:scale(-1);text-align:left}"
    ".matrix td{text-align:center;min-width:2em}svg{max-width:100%;font-size:12px}"
    ".cards{display:grid;grid-template-columns:repeat(auto-fill,minmax(180px,1fr));gap:1.2em}"
    "figure{margin:0}img{width:100%}li{list-style:none}"
    "i{display:inline-block;width:.8em;height:.8em;border-radius:50%;margin-right:.4em}";

/* The side of the plots, and the margin that their scales are written in. */
enum { PLOT_WIDTH = 400, PLOT_HEIGHT = 200, MAP_SIDE = 520, MARGIN = 45 };

enum { MOST_WAVEFORM_POINTS = 2000 };

static void put_text(FILE *out, const char *text)
{
    for (; text && *text; text++)
        if (*text == '<' || *text == '>' || *text == '&' || *text == '"')
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
}

static void put_element(FILE *out, const char *tag, const char *text)
{
    fprintf(out, "<%s>", tag);
    put_text(out, text);
    fprintf(out, "</%s>", tag);
}

static void put_base64(FILE *out, const unsigned char *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < size; i += 3) {
        uint32_t group = 0;
        for (size_t k = 0; k < 3; k++)
            group = group << 8 | (i + k < size ? bytes[i + k] : 0);
        for (size_t k = 0; k < 4; k++)
            fputc(i + k <= size ? digits[group >> (18 - 6 * k) & 63] : '=', out);
    }
}

static const char *colour_of(int label)
{
    static const char *const colours[] = {"#1f77b4", "#ff7f0e", "#2ca02c", "#d62728",
                                          "#9467bd", "#8c564b", "#e377c2", "#7f7f7f",
                                          "#bcbd22", "#17becf", "#1c2430", "#f2c400"};
    return colours[label % COUNT_OF(colours)];
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void put_share(FILE *out, const json_t *object, const char *key)
{
    char text[PERCENT_SIZE];
    put_element(out, "td", score_percent(object, key, text));
}

/* A row for each object: its `name`, its `count`, then its `shares`, a list ending with nullptr. */
static void put_rows(FILE *out, const json_t *rows, const char *name, const char *count,
                     const char *const *shares)
{
    fprintf(out, "<table><thead><tr><th>%s<th>windows", name);
    for (const char *const *share = shares; *share; share++)
        put_element(out, "th", strcmp(*share, "f1") == 0 ? "F1" : *share);
    fputs("<tbody>", out);
    size_t index;
    const json_t *row;
    json_array_foreach (rows, index, row) {
        fputs("<tr>", out);
        put_element(out, "th", json_string_value(json_object_get(row, name)));
        fprintf(out, "<td>%.0f", number_at(row, count));
        for (const char *const *share = shares; *share; share++)
            put_share(out, row, *share);
    }
    fputs("</table>\n", out);
}

static void put_scores(FILE *out, const json_t *score)
{
    const json_t *windows = json_object_get(score, "window");
    const json_t *seconds = json_object_get(score, "second");
    fprintf(out,
            "<h2>Scores</h2><p>Accuracy, precision, recall and F1 judge the network's first "
            "choice. The last three rows judge the label, which is unknown where the signal does "
            "not fit the model.<div class='row wide'><table><thead><tr><th><th>windows<th>seconds"
            "<tbody><tr><th>scored<td>%.0f<td>%.0f",
            number_at(windows, "count"), number_at(seconds, "count"));
    for (const struct score_measure *measure = score_measures; measure->key; measure++) {
        fprintf(out, "<tr><th>%s", measure->title);
        put_share(out, windows, measure->key);
        put_share(out, seconds, measure->key);
    }
    fputs("</table>", out);
    put_rows(out, json_object_get(windows, "labels"), "label", "count",
             (const char *const[]){"precision", "recall", "f1", "unknown", nullptr});
    fputs("</div>\n", out);
}

static void put_confusion(FILE *out, const struct report *report)
{
    const struct model *model = report->model;
    const struct manifest *manifest = report->dataset->manifest;
    fputs("<h2>Confusion matrix</h2><p>Windows of each label (rows), by the network's first "
          "choice (columns). Blue is the right class or, for a label that the model lacks, the "
          "right fault location.<div class=wide><table class=matrix><thead><tr><th>",
          out);
    for (int i = 0; i < model->class_count; i++)
        put_element(out, "th", model->classes[i].name);
    fputs("<tbody>", out);
    size_t index;
    const json_t *row;
    json_array_foreach (json_object_get(json_object_get(report->score, "window"), "labels"), index,
                        row) {
        const char *label = json_string_value(json_object_get(row, "label"));
        int own = class_named(model->classes, model->class_count, label);
        enum fault fault =
            manifest->classes[class_named(manifest->classes, manifest->class_count, label)].fault;
        fputs("<tr>", out);
        put_element(out, "th", label);
        for (int i = 0; i < model->class_count; i++) {
            double count = json_number_value(json_array_get(json_object_get(row, "chosen"), i));
            double shade = count > 0 ? 0.12 + 0.5 * count / number_at(row, "count") : 0;
            bool right = own == ABSENT ? model->classes[i].fault == fault : i == own;
            fprintf(out, "<td style='background:rgba(%s,%.2f)%s'>%.0f",
                    right ? "33,102,172" : "214,39,40", shade, count > 0 ? "" : ";color:#b6bdc8",
                    count);
        }
    }
    fputs("</table></div>\n", out);
}

static void put_line(FILE *out, const json_t *curve, const char *key, double top, double right,
                     const char *colour)
{
    fprintf(out, "<polyline fill=none stroke-width=2 stroke='%s' points='", colour);
    size_t index;
    const json_t *point;
    json_array_foreach (curve, index, point) {
        if (json_is_number(json_object_get(point, key)))
            fprintf(out, "%.1f,%.1f ", PLOT_WIDTH * number_at(point, "windows") / right,
                    PLOT_HEIGHT * (1 - number_at(point, key) / top));
    }
    fputs("'/>", out);
}

static void put_plot(FILE *out, const json_t *curve, const char *key, const char *test_key,
                     double top)
{
    double right = fmax(1, number_at(json_array_get(curve, json_array_size(curve) - 1), "windows"));
    fprintf(out,
            "<svg role=img aria-label=%s width=%d viewBox='%d -25 %d %d'><text y=-10>%s</text>",
            key, PLOT_WIDTH + 2 * MARGIN, -MARGIN, PLOT_WIDTH + 2 * MARGIN,
            PLOT_HEIGHT + MARGIN + 25, key);
    for (int i = 0; i <= 4; i++)
        fprintf(out,
                "<path d='M0 %dh%d' stroke='#e2e6ec'/><text x=-6 y=%d text-anchor=end>%.3g</text>"
                "<text x=%d y=%d text-anchor=middle>%.0f</text>",
                PLOT_HEIGHT * i / 4, PLOT_WIDTH, PLOT_HEIGHT * i / 4 + 4, top * (4 - i) / 4,
                PLOT_WIDTH * i / 4, PLOT_HEIGHT + 18, right * i / 4);
    fprintf(out, "<text x=%d y=%d text-anchor=middle>windows trained on</text>", PLOT_WIDTH / 2,
            PLOT_HEIGHT + 36);
    put_line(out, curve, key, top, right, colour_of(0));
    if (test_key)
        put_line(out, curve, test_key, top, right, colour_of(1));
    fputs("</svg>\n", out);
}

static void put_curves(FILE *out, const struct model *model)
{
    const json_t *curve = json_object_get(model->scores, "curve");
    fputs("<h2>Training curves</h2>", out);
    if (json_array_size(curve) == 0) {
        fputs("<p>This model's file records no training of its network.\n", out);
        return;
    }
    double worst_loss = 1;
    for (size_t i = 0; i < json_array_size(curve); i++)
        worst_loss = fmax(worst_loss, ceil(number_at(json_array_get(curve, i), "loss")));
    fprintf(out,
            "<p><i style='background:%s'></i>training windows, with their added noise &emsp;"
            "<i style='background:%s'></i>a sample of held-out windows, if any<div class=row>",
            colour_of(0), colour_of(1));
    put_plot(out, curve, "loss", nullptr, worst_loss);
    put_plot(out, curve, "accuracy", "test_accuracy", 1);
    fputs("</div>\n", out);
}

static void put_map(FILE *out, const struct manifest *manifest, const struct feature_sample *sample)
{
    float x[SCORE_MAP_POINTS];
    float y[SCORE_MAP_POINTS];
    tsne_map(sample->features, sample->count, sample->width, x, y);
    fprintf(out,
            "<h2>t-SNE map</h2><p>%zu windows, placed by the network's pooled features. Those "
            "that look alike to it lie together; distances between clusters mean little."
            "<div class=row><svg role=img aria-label='t-SNE map' width=%d viewBox='-10 -10 %d %d' "
            "style='border:1px solid #e2e6ec' fill-opacity=.75>",
            sample->count, MAP_SIDE + 20, MAP_SIDE + 20, MAP_SIDE + 20);
    for (size_t i = 0; i < sample->count; i++) {
        fprintf(out, "<circle r=3 cx=%.1f cy=%.1f fill='%s'>", x[i] * MAP_SIDE, y[i] * MAP_SIDE,
                colour_of(sample->labels[i]));
        put_element(out, "title", manifest->classes[sample->labels[i]].name);
        fputs("</circle>", out);
    }
    fputs("</svg><ul>", out);
    for (int label = 0; label < manifest->class_count; label++) {
        fprintf(out, "<li><i style='background:%s'></i>", colour_of(label));
        put_text(out, manifest->classes[label].name);
    }
    fputs("</ul></div>\n", out);
}

static void put_waveform(FILE *out, const float *samples, int count, const char *colour)
{
    float low = INFINITY;
    float high = -INFINITY;
    for (int i = 0; i < count; i++) {
        low = fminf(low, samples[i]);
        high = fmaxf(high, samples[i]);
    }
    fprintf(out,
            "<svg viewBox='0 0 %d 100' preserveAspectRatio=none width=100%% height=60><polyline "
            "fill=none vector-effect=non-scaling-stroke stroke-width=.8 stroke='%s' points='",
            count, colour);
    for (int i = 0; i < count; i += count / MOST_WAVEFORM_POINTS + 1)
        fprintf(out, "%d,%.1f ", i, 100 * (high - samples[i]) / (high - low));
    fputs("'/></svg>", out);
}

static void put_example(FILE *out, const struct report *report, const struct stretch *stretch)
{
    const float *samples = stretch->take->samples + stretch->start;
    int label = stretch->take->row->class_index;
    struct field field;
    if (!field_encode(&report->model->encoding, samples, &field))
        return;
    fputs("<figure>", out);
    put_element(out, "figcaption", report->dataset->manifest->classes[label].name);
    put_waveform(out, samples, report->model->encoding.window, colour_of(label));
    size_t size;
    unsigned char *picture = picture_of_field(&field, &size);
    fputs("<img alt=field src='data:image/png;base64,", out);
    put_base64(out, picture, size);
    free(picture);
    fputs("'></figure>\n", out);
}

static void put_examples(FILE *out, const struct report *report)
{
    fprintf(out,
            "<h2>Waveforms and fields</h2><p>The first window of each label: %.1f ms, scaled to "
            "its own peaks.<div class=cards>",
            1000 * report->model->encoding.window / report->model->rate_hz);
    bool shown[MAX_CLASSES] = {};
    for (size_t i = 0; i < report->selection->count; i++) {
        const struct stretch *stretch = &report->selection->items[i];
        if (!shown[stretch->take->row->class_index])
            put_example(out, report, stretch);
        shown[stretch->take->row->class_index] = true;
    }
    fputs("</div>\n", out);
}

static void put_heading(FILE *out, const struct report *report)
{
    const struct model *model = report->model;
    char *title = memory_format("%s on %s", report->model_name, report->dataset->manifest->path);
    fprintf(out,
            "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport "
            "content='width=device-width'><style>%s</style>",
            STYLE);
    put_element(out, "title", title);
    put_element(out, "h1", title);
    free(title);
    fprintf(out, "<p>%s network; %s field of side %d, from windows of %d samples at %g Hz. ",
            preset_names[model->architecture->design.preset],
            field_kind_names[model->encoding.kind], model->encoding.resized, model->encoding.window,
            model->rate_hz);
    put_text(out, json_string_value(json_object_get(model->provenance, "credit")));
    put_element(out, "p", report->scope);
    if (*report->caveats) {
        fputs("<p class=caveat>", out);
        put_text(out, report->caveats);
    }
}

bool report_write(const struct report *report, const char *path, struct bd_error *error)
{
    char *page = nullptr;
    size_t size = 0;
    FILE *out = open_memstream(&page, &size);
    if (!out)
        return bd_fail(error, "no memory for %s", path);
    put_heading(out, report);
    put_scores(out, report->score);
    if (report->model->class_count > 1) {
        put_confusion(out, report);
        put_curves(out, report->model);
        put_map(out, report->dataset->manifest, report->sample);
    } else {
        fputs("<p>This model has one class, so its first choice says nothing. Judge it by the "
              "share labelled unknown: low on healthy signal, and high on faults.\n",
              out);
    }
    put_examples(out, report);
    fputs("<h2>Recordings</h2><div class=wide>", out);
    put_rows(out, json_object_get(report->score, "recordings"), "file", "windows",
             (const char *const[]){"accuracy", "unknown", nullptr});
    fputs("</div></html>\n", out);
    bool written = (fclose(out) == 0 || bd_fail(error, "no memory for %s", path)) &&
                   file_replace(path, page, size, error);
    free(page);
    return written;
}
