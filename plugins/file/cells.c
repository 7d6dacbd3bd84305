#include "file/cells.h"

#include <endian.h>
#include <math.h>
#include <string.h>

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* The date is left out, so its spelling does not matter: gaps show in the minutes as well. */
static bool read_clock(struct span text, double *seconds)
{
    const char *colon = memchr(text.start, ':', span_size(text));
    if (!colon || colon == text.start || !notation_is_digit(colon[-1]) || text.end - colon < 3)
        return false;
    if (text.end - colon > 5 && colon[3] == ':')
        colon += 3;
    if (!notation_is_digit(colon[-1]) || !notation_is_digit(colon[1]))
        return false;
    struct span rest = {colon + 1, text.end};
    char mark =
        span_size(rest) > 2 && (rest.start[2] == ',' || rest.start[2] == ':') ? rest.start[2] : '.';
    rest.start = notation_leading_number(rest, mark, seconds);
    int tens = colon - text.start > 1 && notation_is_digit(colon[-2]) ? colon[-2] - '0' : 0;
    *seconds += 60 * (10 * tens + colon[-1] - '0');
    /* What may follow is a zone or "PM". More numbers mean that the line was split wrongly. */
    return span_size(rest) <= strlen(" +01:00") && !memchr(rest.start, '.', span_size(rest)) &&
           !memchr(rest.start, ',', span_size(rest));
}

static void classify(struct cell *cell, char decimal_mark)
{
    static const char *const missing[] = {"nan",  "n/a",  "inf", "infinity", "null",
                                          "none", "#num", "∞",   nullptr};
    struct span *text = &cell->text;
    *text = span_trim(*text);
    if (span_size(*text) >= 2 && *text->start == '"' && text->end[-1] == '"')
        *text = span_trim((struct span){text->start + 1, text->end - 1});
    if (notation_number(*text, decimal_mark, &cell->value)) {
        cell->kind = CELL_NUMBER;
    } else if (read_clock(*text, &cell->value)) {
        cell->kind = CELL_CLOCK;
    } else {
        cell->value = NAN;
        cell->kind = span_size(*text) == 0            ? CELL_EMPTY
                     : notation_among(*text, missing) ? CELL_MISSING
                                                      : CELL_WORD;
    }
}

static bool ends_cell(char c, char separator)
{
    return c == separator || (separator == ' ' && c == '\t');
}

/* Reads the cell at the start of `rest` and returns its end. Plain numbers take one pass. */
static const char *take_cell(struct span rest, struct dialect dialect, struct cell *cell)
{
    const char *at = dialect.decimal_mark == dialect.separator
                         ? nullptr
                         : notation_leading_number(rest, dialect.decimal_mark, &cell->value);
    if (at && (at == rest.end || ends_cell(*at, dialect.separator))) {
        cell->text = (struct span){rest.start, at};
        cell->kind = CELL_NUMBER;
        return at;
    }
    at = rest.start;
    if (at < rest.end && *at == '"') {
        const char *closing = memchr(at + 1, '"', (size_t)(rest.end - at - 1));
        at = closing ? closing : at;
    }
    while (at < rest.end && !ends_cell(*at, dialect.separator))
        at++;
    cell->text = (struct span){rest.start, at};
    classify(cell, dialect.decimal_mark);
    return at;
}

size_t cells_split(struct span line, struct dialect dialect, struct cell *cells)
{
    if (span_size(line) >= 2 && *line.start == '#' && is_blank(line.start[1]))
        return 0;
    size_t count = 0;
    for (;;) {
        while (line.start < line.end &&
               (*line.start == ' ' || (*line.start == '\t' && dialect.separator != '\t')))
            line.start++;
        line.start = take_cell(line, dialect, &cells[count++]);
        if (line.start == line.end || count == MOST_CELLS)
            return count;
        line.start++;
    }
}

/* Passes over the characters that a number may have, sixteen at a time. */
static const char *pass_number(const char *at, struct dialect dialect)
{
    typedef unsigned char bytes __attribute__((vector_size(16)));
    const bytes mark = dialect.decimal_mark == '.' ? (bytes){} + '.' : (bytes){} + ',';
    for (;; at += sizeof(bytes)) {
        bytes text;
        memcpy(&text, at, sizeof text);
        bytes other = ~((text - '0' < 10) | (text == mark) | (text == '-') | (text == '+') |
                        ((text | ' ') == 'e'));
        uint64_t halves[2];
        memcpy(halves, &other, sizeof halves);
        if (halves[0] | halves[1])
            return at + (halves[0] ? __builtin_ctzll(le64toh(halves[0]))
                                   : 64 + __builtin_ctzll(le64toh(halves[1]))) /
                            8;
    }
}

bool cells_pick(struct span line, struct dialect dialect, size_t width, size_t first, size_t second,
                struct cell *cells)
{
    if (dialect.decimal_mark == dialect.separator)
        return false;
    const char *at = line.start;
    for (size_t c = 0;; c++, at++) {
        while (*at == ' ')
            at++;
        at = c == first || c == second
                 ? notation_leading_number((struct span){at, line.end}, dialect.decimal_mark,
                                           &cells[c].value)
                 : pass_number(at, dialect);
        if (!at || at == line.end || c + 1 == width)
            return at == line.end && c + 1 == width;
        if (*at != dialect.separator)
            return false;
    }
}

size_t cells_filled(const struct cell *cells, size_t count)
{
    while (count && cells[count - 1].kind == CELL_EMPTY)
        count--;
    return count;
}

/* Split at its comma, "-0,049" gives "-0" and "049", which nobody writes as whole numbers. */
static bool looks_torn(struct span number)
{
    bool negative = *number.start == '-';
    number.start += negative;
    return *number.start == '0' &&
           (span_size(number) == 1 ? negative : notation_is_digit(number.start[1]));
}

static size_t numeric_bytes(struct span line, struct dialect dialect, struct cell *cells)
{
    size_t bytes = 0;
    size_t count = cells_split(line, dialect, cells);
    bool may_be_torn = dialect.separator == ',' && count == 2;
    for (size_t c = 0; c < count; c++) {
        if (cells[c].kind == CELL_CLOCK)
            bytes += sizeof "10:20:30"; /* not its date, which could be hiding other cells */
        else if (cells[c].kind == CELL_NUMBER && !(may_be_torn && looks_torn(cells[c].text)))
            bytes += span_size(cells[c].text) + 1;
    }
    return bytes;
}

struct dialect cells_find_dialect(const struct span *lines, size_t count, struct cell *scratch)
{
    static const char separators[] = SEPARATORS " ";
    enum { SEPARATOR_COUNT = sizeof separators - 1, DIALECT_COUNT = 2 * SEPARATOR_COUNT };
    struct dialect dialects[DIALECT_COUNT];
    for (size_t d = 0; d < DIALECT_COUNT; d++)
        dialects[d] = (struct dialect){separators[d % SEPARATOR_COUNT], ".,"[d / SEPARATOR_COUNT]};

    size_t votes[DIALECT_COUNT] = {};
    for (size_t line = 0; line < count; line++) {
        size_t bytes[DIALECT_COUNT], most = 1;
        for (size_t d = 0; d < DIALECT_COUNT; d++) {
            bytes[d] = numeric_bytes(lines[line], dialects[d], scratch);
            most = bytes[d] > most ? bytes[d] : most;
        }
        /* A line that is mostly words is from a preamble, and has little say. */
        size_t weight = 2 * most > span_size(span_trim(lines[line])) ? count : 1;
        for (size_t d = 0; d < DIALECT_COUNT; d++)
            votes[d] += bytes[d] == most ? weight : 0;
    }
    size_t best = 0;
    for (size_t d = 1; d < DIALECT_COUNT; d++)
        if (votes[d] > votes[best])
            best = d;
    return dialects[best];
}
