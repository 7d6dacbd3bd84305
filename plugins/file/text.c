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

/* How well a column would give the rate. */
enum merit { MERIT_SIGNAL, MERIT_NO_RATE, MERIT_COUNTS_UP, MERIT_NAMED, MERIT_HAS_UNIT };

/* The first rows, to tell clocks from signals. */
struct probe {
    double *values; /* [column][CADENCE_PROBE_ROWS] */
    size_t rows;
    enum merit merits[MOST_CELLS];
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

/* A few other lines may end the file, as a footer or a cut row does. None may come earlier. */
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
                probe->merits[c + part] = MERIT_NO_RATE;
            return;
        }
    }
}

static enum merit clock_merit(const struct text *text, const struct probe *probe, size_t c)
{
    const struct column *column = &text->layout.columns[c];
    const double *values = probe->values + c * CADENCE_PROBE_ROWS;
    bool named = cadence_is_time_name(span_of(column->name));
    bool timed = column->unit && column->unit->quantity == QUANTITY_TIME;
    if (!cadence_counts_up(values, probe->rows)) {
        bool stands = named && !(values[probe->rows - 1] < values[0]) && (timed || !column->unit);
        return stands || column->kind == CELL_CLOCK ? MERIT_NO_RATE : MERIT_SIGNAL;
    }
    if (timed || column->kind == CELL_CLOCK)
        return MERIT_HAS_UNIT;
    if (named)
        return MERIT_NAMED;
    if (text->layout.width == 1)
        return MERIT_SIGNAL;
    return values[1] - values[0] == 1 ? MERIT_NO_RATE : MERIT_COUNTS_UP;
}

static bool find_clocks(struct text *text, struct probe *probe, struct bd_error *error)
{
    const struct column *columns = text->layout.columns;
    for (size_t c = 0; c < text->layout.width; c++)
        probe->merits[c] =
            columns[c].kind == CELL_WORD ? MERIT_SIGNAL : clock_merit(text, probe, c);
    find_split_clock(text, probe);
    return probe->merits[0] == MERIT_SIGNAL ||
           !cadence_is_frequency_name(span_of(columns[0].name)) ||
           bd_fail(error,
                   "its first column is \"%.60s\", so it is a spectrum; export the time waveform",
                   columns[0].name);
}

/* Where each signal has a time column of its own, that is the nearest one to its left. */
static void choose_clock(struct text *text, const struct probe *probe)
{
    enum merit best = MERIT_NO_RATE;
    for (size_t c = 0; c < text->layout.width; c++) {
        enum merit merit = probe->merits[c];
        bool nearer = merit == best && merit >= MERIT_NAMED && c < text->channel &&
                      probe->merits[c - 1] == MERIT_SIGNAL;
        if (merit > best || nearer) {
            best = merit;
            text->clock = c;
        }
    }
    if (best != MERIT_HAS_UNIT)
        return;
    const struct column *column = &text->layout.columns[text->clock];
    text->clock_wraps = column->kind == CELL_CLOCK;
    text->clock_unit_s = text->clock_wraps ? 1 : column->unit->size;
}

static bool choose_channel(struct text *text, const char *wanted, struct bd_error *error)
{
    const struct layout *layout = &text->layout;
    struct probe probe = {
        .values = memory_resize(nullptr, layout->width * CADENCE_PROBE_ROWS, sizeof *probe.values)};
    bool probed =
        read_probe(text, &probe, error) && (!probe.rows || find_clocks(text, &probe, error));
    free(probe.values);
    if (!probed)
        return false;

    struct offer offers[MOST_CELLS];
    size_t count = 0;
    for (size_t c = 0; c < layout->width; c++)
        if (layout->columns[c].kind == CELL_NUMBER && probe.merits[c] == MERIT_SIGNAL)
            offers[count++] = (struct offer){layout->columns[c].name, c};
    const struct offer *chosen = offer_choose(offers, count, wanted, error);
    if (!chosen)
        return false;
    text->channel = chosen->column;
    if (!text->clock_is_split)
        choose_clock(text, &probe);
    text->picks = !text->clock_wraps && layout->width == layout->full_width;
    return true;
}

static bool fit_clock(struct text *text, struct bd_error *error)
{
    double *times_s = memory_resize(nullptr, CADENCE_ROWS, sizeof *times_s);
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
    if (text->clock != SIZE_MAX && fit_clock(text, error))
        return cadence_agree(rate_hz, text->cadence.rate_hz, error);
    if (*rate_hz == 0)
        *rate_hz = preamble->interval_rate_hz;
    /* Times of no known unit need not give a rate that is stated, but a gap in them is a gap. */
    return text->clock == SIZE_MAX ||
           (*rate_hz > 0 && text->clock_unit_s == 0 && !text->cadence.jumps);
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
        return nullptr;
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
