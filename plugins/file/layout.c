#include "file/layout.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    HEAD_LINES = 1200, /* so a preamble may have a thousand */
    HEAD_BYTES = 1 << 20,
    SAMPLE_LINES = 128, /* the last of the head, which show what a row looks like */
    LEAST_RUN = 3,      /* rows in a run; fewer numeric lines may be part of a preamble */
};

/* The file's first lines that are not blank. */
struct head {
    char text[HEAD_BYTES];
    struct span lines[HEAD_LINES];
    size_t numbers[HEAD_LINES];
    size_t count;
    struct cell cells[MOST_CELLS];
};

static bool is_empty_row(struct span line)
{
    for (const char *at = line.start; at < line.end; at++)
        if (!strchr(SEPARATORS " \"", *at))
            return false;
    return true;
}

static bool read_head(struct lines *lines, struct head *head, struct bd_error *error)
{
    char *free_text = head->text;
    for (head->count = 0; head->count < HEAD_LINES;) {
        struct span line;
        enum line_result result = lines_next(lines, &line, error);
        if (result != LINE_READ)
            return result == LINE_END;
        if (span_size(line) > (size_t)(head->text + HEAD_BYTES - free_text))
            break;
        if (is_empty_row(line))
            continue;
        memcpy(free_text, line.start, span_size(line));
        head->lines[head->count] = (struct span){free_text, free_text + span_size(line)};
        head->numbers[head->count++] = lines_number(lines);
        free_text += span_size(line);
    }
    return true;
}

static size_t split(struct head *head, const struct layout *layout, size_t line)
{
    return cells_split(head->lines[line], layout->dialect, head->cells);
}

static bool has_number(const struct cell *cells, size_t count)
{
    for (size_t c = 0; c < count; c++)
        if (cells[c].kind == CELL_NUMBER || cells[c].kind == CELL_MISSING)
            return true;
    return false;
}

/* Even a few numbers make a column a signal: misspelt ones must be refused, not passed over. */
static bool find_columns(struct head *head, size_t first, struct layout *layout,
                         struct bd_error *error)
{
    uint16_t tally[MOST_CELLS][CELL_WORD + 1] = {};
    size_t rows = 0;
    for (size_t line = first; line < head->count; line++) {
        size_t count = split(head, layout, line);
        if (count == MOST_CELLS)
            return bd_fail(error, "line %zu has over %d columns; a recording has one sample a line",
                           head->numbers[line], MOST_CELLS - 1);
        if (!has_number(head->cells, count))
            continue;
        rows++;
        for (size_t c = 0; c < count; c++)
            tally[c][head->cells[c].kind]++;
    }
    for (size_t c = 0; c < MOST_CELLS; c++) {
        size_t numbers = tally[c][CELL_NUMBER] + tally[c][CELL_MISSING];
        size_t gaps = numbers ? tally[c][CELL_EMPTY] : 0;
        enum cell_kind kind = 2 * (size_t)tally[c][CELL_CLOCK] > rows ? CELL_CLOCK
                              : 8 * (numbers + gaps) > rows           ? CELL_NUMBER
                                                                      : CELL_WORD;
        layout->columns[c].kind = kind;
        if (kind != CELL_WORD)
            layout->width = c + 1;
        if (kind != CELL_WORD || 2 * (size_t)tally[c][CELL_WORD] > rows)
            layout->full_width = c + 1;
    }
    return layout->width > 0 ||
           bd_fail(error, "it is not WAV, FLAC or MATLAB, and has no column of numbers");
}

size_t layout_misfit(const struct layout *layout, const struct cell *cells, size_t count)
{
    for (size_t c = 0; c < layout->width; c++) {
        enum cell_kind expected = layout->columns[c].kind;
        if (c == count || (expected != CELL_WORD && cells[c].kind != expected &&
                           (cells[c].kind == CELL_WORD || cells[c].kind == CELL_CLOCK)))
            return c;
    }
    /* A remark beside a row does no harm, but one more number means that the columns shifted. */
    for (size_t c = layout->full_width; c < count; c++)
        if (cells[c].kind == CELL_NUMBER)
            return c;
    return SIZE_MAX;
}

static bool is_row(struct head *head, const struct layout *layout, size_t line)
{
    size_t count = split(head, layout, line);
    return layout_misfit(layout, head->cells, count) == SIZE_MAX && has_number(head->cells, count);
}

/* A header of "0,1,2" or ",0", as pandas writes for nameless columns, above rows with fractions. */
static bool numbers_the_columns(struct head *head, const struct layout *layout, size_t line)
{
    size_t count = cells_filled(head->cells, split(head, layout, line));
    size_t first = head->cells[0].kind == CELL_EMPTY;
    if (count < 2 || (head->cells[first].value != 0 && head->cells[first].value != 1))
        return false;
    for (size_t c = first; c < count; c++)
        if (head->cells[c].value != head->cells[first].value + (double)(c - first))
            return false;
    char mark = layout->dialect.decimal_mark;
    return !memchr(head->lines[line].start, mark, span_size(head->lines[line])) &&
           line + 1 < head->count &&
           memchr(head->lines[line + 1].start, mark, span_size(head->lines[line + 1]));
}

static size_t count_kind(struct head *head, const struct layout *layout, size_t line,
                         enum cell_kind kind)
{
    size_t count = split(head, layout, line), found = 0;
    for (size_t c = 0; c < count; c++)
        found += head->cells[c].kind == kind ||
                 (kind == CELL_NUMBER && head->cells[c].kind == CELL_CLOCK);
    return found;
}

static size_t find_first_row(struct head *head, const struct layout *layout)
{
    size_t first = 0;
    for (size_t line = 0; line < head->count && line < first + LEAST_RUN; line++)
        if (!is_row(head, layout, line) ||
            (line == first && numbers_the_columns(head, layout, line)))
            first = line + 1;
    /* What stands between a full header and the run is a damaged row, to be refused as one. */
    size_t above = first;
    while (above > 0 && 2 * count_kind(head, layout, above - 1, CELL_NUMBER) > layout->width)
        above--;
    bool under_header =
        above > 0 && count_kind(head, layout, above - 1, CELL_WORD) >= layout->width;
    return under_header && layout->width > 2 ? above : first;
}

/* Splits a line above the samples, and says whether it has a cell for each of their columns. */
static bool split_heading(struct head *head, const struct layout *layout, size_t line)
{
    struct span text = head->lines[line];
    if (layout->width == 1 && preamble_is_figure(text))
        return false;
    while (text.start < text.end && (*text.start == '#' || *text.start == '%'))
        text.start++;
    size_t count = cells_split(text, layout->dialect, head->cells);
    if (layout->dialect.separator == ' ' && cells_filled(head->cells, count) != layout->full_width)
        return false;
    bool has_word = false;
    for (size_t c = 0; c < count; c++)
        has_word |= head->cells[c].kind == CELL_WORD;
    return has_word && count >= layout->width;
}

static bool is_units_row(const struct head *head, const struct layout *layout)
{
    size_t units = 0, others = 0;
    for (size_t c = 0; c < layout->width; c++) {
        struct span text = head->cells[c].text;
        if (span_size(text) == 1 && *text.start == 'H')
            return false; /* horizontal, so that a V beside it is vertical */
        if (unit_find(text))
            units++;
        else if (head->cells[c].kind == CELL_WORD && layout->columns[c].kind == CELL_NUMBER)
            others += *text.start != '(' && *text.start != '[';
    }
    return units > 0 && units >= others;
}

/* The line above the samples has their names, or has their units and the names are above that. */
static void read_headings(struct head *head, size_t first_row, struct layout *layout)
{
    for (size_t up = 1; up <= 2 && up <= first_row && split_heading(head, layout, first_row - up);
         up++) {
        bool units = up == 1 && is_units_row(head, layout);
        for (size_t c = 0; c < layout->width; c++) {
            struct column *column = &layout->columns[c];
            struct span text = head->cells[c].text, stem;
            snprintf(column->name, sizeof column->name, "%.*s", (int)span_size(text), text.start);
            if (!column->unit)
                column->unit = units ? unit_find(text) : unit_in_name(text, &stem);
        }
        if (!units)
            break;
    }
}

/* A preamble line with a unit above each column, as LabVIEW writes. */
static bool read_column_units(struct head *head, size_t line, struct layout *layout)
{
    size_t count = cells_filled(head->cells, split(head, layout, line));
    if (count < 3 || count > layout->width || !preamble_is_unit_key(head->cells[0].text))
        return false;
    for (size_t c = 1; c < count; c++)
        if (!layout->columns[c].unit)
            layout->columns[c].unit = unit_find(head->cells[c].text);
    return true;
}

static char proven_mark(struct head *head, size_t first_row, const struct layout *layout)
{
    for (size_t line = first_row; line < head->count; line++) {
        size_t count = split(head, layout, line);
        for (size_t c = 0; c < count; c++)
            if (head->cells[c].kind == CELL_NUMBER && notation_proven_mark(head->cells[c].text))
                return layout->dialect.decimal_mark;
    }
    return 0;
}

/* Where no number proves the decimal mark, counts such as 987 and 1,024 may be meant. */
static bool check_marks(struct head *head, size_t first_row, const struct layout *layout,
                        struct bd_error *error)
{
    size_t marked_line = 0, whole_column = SIZE_MAX;
    bool whole[MOST_CELLS] = {}, marked[MOST_CELLS] = {};
    for (size_t line = first_row; line < head->count; line++) {
        size_t count = split(head, layout, line);
        for (size_t c = 0; c < count; c++) {
            struct span text = head->cells[c].text;
            if (head->cells[c].kind != CELL_NUMBER)
                continue;
            bool has_mark = memchr(text.start, layout->dialect.decimal_mark, span_size(text));
            (has_mark ? marked : whole)[c] = true;
            if (whole[c] && marked[c] && !marked_line) {
                marked_line = head->numbers[line];
                whole_column = c;
            }
        }
    }
    return !marked_line ||
           bd_fail(error,
                   "by line %zu, \"%c\" in column %zu could set off decimals or thousands; save "
                   "the numbers without a thousands separator",
                   marked_line, layout->dialect.decimal_mark, whole_column + 1);
}

/* Its samples run along the lines, so any one column of it would pass for a slower signal. */
static bool is_universal_file(const struct head *head)
{
    static const char *const data_sets[] = {"15", "18", "58", "151", "164", "1858", nullptr};
    return head->count > 2 && notation_same(head->lines[0], "-1") &&
           notation_among(head->lines[1], data_sets);
}

static bool study(struct head *head, struct layout *layout, struct bd_error *error)
{
    size_t sample =
        head->count > 2 * (size_t)SAMPLE_LINES ? head->count - SAMPLE_LINES : head->count / 2;
    layout->dialect = cells_find_dialect(head->lines + sample, head->count - sample, head->cells);
    if (!find_columns(head, sample, layout, error))
        return false;
    size_t first_row = find_first_row(head, layout);
    if (first_row == head->count)
        return bd_fail(error, "it has no run of rows with the same columns of numbers");
    if (first_row > 0 && is_universal_file(head))
        return bd_fail(error,
                       "a Universal File (UFF) is not read; export it as CSV, WAV or MATLAB");
    layout->first_line = head->numbers[first_row];
    read_headings(head, first_row, layout);
    char mark = proven_mark(head, first_row, layout);
    for (size_t line = 0; line < first_row; line++)
        if (!read_column_units(head, line, layout))
            preamble_read(&layout->preamble, head->lines[line], mark);
    return mark || check_marks(head, first_row, layout, error);
}

bool layout_find(struct lines *lines, struct layout *layout, struct bd_error *error)
{
    struct head *head = memory_resize(nullptr, 1, sizeof *head);
    bool found = read_head(lines, head, error) && study(head, layout, error);
    free(head);
    return found;
}
