/* Delimited text, as instruments and spreadsheets write it. */
#include "base/error.h"
#include "base/memory.h"
#include "file/cadence.h"
#include "file/format.h"
#include "file/layout.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_FOOTER_LINES = 20,
    SPLIT_CLOCK_COLUMNS = 4, /* hour, minute, second and a fraction of it */
};

struct text {
    struct lines *lines;
    struct layout layout;
    struct cell cells[MOST_CELLS]; /* the current row */
    size_t channel;
    bool picks; /* only the channel and the clock are wanted of a row */

    size_t clock; /* the first column of the time that gives the rate, or SIZE_MAX */
    bool clock_is_split, clock_wraps;
    double clock_unit_s; /* zero if not stated */
    struct cadence cadence;
    double last_time_s; /* NaN before the first row */
};

/* The first rows, to tell clocks from signals. */
struct probe {
    double *values; /* [column][CADENCE_PROBE_ROWS] */
    size_t rows;
    bool is_clock[MOST_CELLS];
};

static void explain_misfit(const struct text *text, size_t count, size_t column,
                           struct bd_error *error)
{
    if (column < count && column < text->layout.width)
        bd_explain(error, "\"%.*s\" in column %zu is not a number",
                   SPAN_SHOWN(text->cells[column].text), column + 1);
    else
        bd_explain(error, "%zu columns where the other lines have %zu",
                   cells_filled(text->cells, count), text->layout.full_width);
    error_prefix(error, "line %zu", lines_number(text->lines));
}

/* A few other lines may end the file, as a footer or a row cut short does. None may come earlier.
 */
static enum line_result next_row(struct text *text, struct bd_error *error)
{
    for (size_t misfits = 0; misfits <= MOST_FOOTER_LINES;) {
        struct span line;
        enum line_result result = lines_next(text->lines, &line, error);
        if (result != LINE_READ)
            return result;
        if (text->picks && !misfits &&
            cells_pick(line, text->layout.dialect, text->layout.width, text->channel, text->clock,
                       text->cells))
            return LINE_READ;
        size_t count = cells_split(line, text->layout.dialect, text->cells);
        if (cells_filled(text->cells, count) == 0)
            continue;
        size_t column = layout_misfit(&text->layout, text->cells, count);
        if (column == SIZE_MAX)
            return misfits ? LINE_FAILED : LINE_READ;
        if (misfits++ == 0)
            explain_misfit(text, count, column, error);
    }
    return LINE_FAILED;
}

static bool text_rewind(void *self, struct bd_error *error)
{
    struct text *text = self;
    text->last_time_s = NAN;
    return lines_go_to(text->lines, text->layout.first_line, error);
}

static double row_time_s(const struct text *text)
{
    const struct cell *cells = &text->cells[text->clock];
    double unit_s = text->clock_unit_s > 0 ? text->clock_unit_s : 1;
    double time_s = text->clock_is_split
                        ? 60 * cells[1].value + cells[2].value + unit_s * cells[3].value
                        : unit_s * cells[0].value;
    if (text->clock_wraps && time_s < text->last_time_s - 1800)
        time_s += 3600 * round((text->last_time_s - time_s) / 3600);
    return time_s;
}

static bool read_probe(struct text *text, struct probe *probe, struct bd_error *error)
{
    enum line_result result = text_rewind(text, error) ? LINE_READ : LINE_FAILED;
    while (result == LINE_READ && probe->rows < CADENCE_PROBE_ROWS &&
           (result = next_row(text, error)) == LINE_READ) {
        for (size_t c = 0; c < text->layout.width; c++)
            probe->values[c * CADENCE_PROBE_ROWS + probe->rows] = text->cells[c].value;
        probe->rows++;
    }
    return result != LINE_FAILED;
}

/* The unit of the fraction, where hour, minute, second and fraction start at `first`; or zero. */
static double split_clock_unit_s(const struct probe *probe, size_t first)
{
    static const double limits[SPLIT_CLOCK_COLUMNS] = {24, 60, 61, 1e9};
    const double *columns = probe->values + first * CADENCE_PROBE_ROWS;
    const double *fractions = columns + 3 * (size_t)CADENCE_PROBE_ROWS;
    double largest = 0;
    for (size_t row = 0; row < probe->rows; row++) {
        for (size_t c = 0; c < SPLIT_CLOCK_COLUMNS; c++) {
            double value = columns[c * CADENCE_PROBE_ROWS + row];
            if (!(value >= 0 && value < limits[c] && value == floor(value)))
                return 0;
        }
        largest = fmax(largest, fractions[row]);
    }
    if (!cadence_counts_up(fractions, probe->rows))
        return 0;
    return largest < 1e3 ? 1e-3 : largest <= 1e6 ? 1e-6 : 1e-9;
}

static void find_split_clock(struct text *text, struct probe *probe)
{
    for (size_t c = 0; c + SPLIT_CLOCK_COLUMNS < text->layout.width; c++) {
        text->clock_unit_s = split_clock_unit_s(probe, c);
        if (text->clock_unit_s > 0) {
            text->clock = c;
            text->clock_is_split = text->clock_wraps = true;
            for (size_t part = 0; part < SPLIT_CLOCK_COLUMNS; part++)
                probe->is_clock[c + part] = true;
            return;
        }
    }
}

/* How well a column would give the rate: 0 for a signal, 1 for a mere row number, and up. */
static int clock_merit(const struct text *text, const struct probe *probe, size_t c)
{
    const struct column *column = &text->layout.columns[c];
    const double *values = probe->values + c * CADENCE_PROBE_ROWS;
    bool named = cadence_is_time_name(span_of(column->name));
    if (!cadence_counts_up(values, probe->rows))
        return column->kind == CELL_CLOCK ||
               (named && !(values[probe->rows - 1] < values[0]) &&
                (!column->unit || column->unit->quantity == QUANTITY_TIME));
    if (column->kind == CELL_CLOCK || (column->unit && column->unit->quantity == QUANTITY_TIME))
        return 4;
    if (named)
        return 3;
    if (text->layout.width == 1)
        return 0;
    return values[1] - values[0] == 1 ? 1 : 2;
}

static void find_clocks(struct text *text, struct probe *probe)
{
    find_split_clock(text, probe);
    int best = 1;
    for (size_t c = 0; c < text->layout.width; c++) {
        const struct column *column = &text->layout.columns[c];
        int merit = column->kind == CELL_WORD ? 0 : clock_merit(text, probe, c);
        probe->is_clock[c] |= merit > 0;
        if (merit <= best || text->clock_is_split)
            continue;
        best = merit;
        text->clock = c;
        text->clock_wraps = column->kind == CELL_CLOCK;
        if (text->clock_wraps)
            text->clock_unit_s = 1;
        else if (merit == 4)
            text->clock_unit_s = column->unit->size;
    }
}

static bool choose_channel(struct text *text, const char *wanted, struct bd_error *error)
{
    const struct layout *layout = &text->layout;
    struct probe probe = {
        .values = memory_resize(NULL, layout->width * CADENCE_PROBE_ROWS, sizeof *probe.values)};
    bool probed = read_probe(text, &probe, error);
    if (probed && probe.rows)
        find_clocks(text, &probe);
    free(probe.values);
    if (!probed)
        return false;

    struct offer offers[MOST_CELLS];
    size_t count = 0;
    for (size_t c = 0; c < layout->width; c++)
        if (layout->columns[c].kind == CELL_NUMBER && !probe.is_clock[c])
            offers[count++] = (struct offer){layout->columns[c].name, c};
    const struct offer *chosen = offer_choose(offers, count, wanted, error);
    if (chosen)
        text->channel = chosen->column;
    text->picks = !text->clock_wraps && layout->width == layout->full_width;
    return chosen != NULL;
}

static bool fit_clock(struct text *text, struct bd_error *error)
{
    double *times_s = memory_resize(NULL, CADENCE_ROWS, sizeof *times_s);
    size_t count = 0;
    enum line_result result = text_rewind(text, error) ? LINE_READ : LINE_FAILED;
    while (result == LINE_READ && count < CADENCE_ROWS &&
           (result = next_row(text, error)) == LINE_READ)
        times_s[count++] = text->last_time_s = row_time_s(text);
    bool fitted = result != LINE_FAILED &&
                  cadence_fit(times_s, count, text->clock_unit_s > 0, &text->cadence, error);
    free(times_s);
    return fitted;
}

static bool find_rate(struct text *text, double *rate_hz, struct bd_error *error)
{
    const struct preamble *preamble = &text->layout.preamble;
    if (*preamble->rate_doubt.text)
        return bd_fail(error, "%s", preamble->rate_doubt.text);
    *rate_hz = preamble->rate_hz;
    if (text->clock == SIZE_MAX || (*rate_hz > 0 && text->clock_unit_s == 0))
        return true;
    return fit_clock(text, error) && cadence_agree(rate_hz, text->cadence.rate_hz, error);
}

static void text_close(void *self)
{
    lines_close(((struct text *)self)->lines);
    free(self);
}

static void *text_open(const char *path, const char *channel, bool needs_rate,
                       struct stated *stated, struct bd_error *error)
{
    struct text *text = memory_new(1, sizeof *text);
    text->clock = SIZE_MAX;
    text->lines = lines_open(path, error);
    if (!text->lines || !layout_find(text->lines, &text->layout, error) ||
        !choose_channel(text, channel, error) ||
        (needs_rate && !find_rate(text, &stated->rate_hz, error)) || !text_rewind(text, error)) {
        text_close(text);
        return NULL;
    }
    const struct unit *unit = text->layout.columns[text->channel].unit;
    stated->unit = unit ? unit : text->layout.preamble.unit;
    return text;
}

static bool text_read(void *self, float *samples, size_t capacity, size_t *count,
                      struct bd_error *error)
{
    struct text *text = self;
    while (*count < capacity) {
        enum line_result result = next_row(text, error);
        if (result != LINE_READ)
            return result == LINE_END;
        if (text->cadence.rate_hz > 0) {
            double time_s = row_time_s(text);
            if (!isnan(text->last_time_s) &&
                !cadence_check(&text->cadence, text->last_time_s, time_s, error))
                return error_within(error, "line %zu", lines_number(text->lines));
            text->last_time_s = time_s;
        }
        samples[(*count)++] = (float)text->cells[text->channel].value;
    }
    return true;
}

const struct format text_format = {text_open, text_read, text_rewind, text_close};
