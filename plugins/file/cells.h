/* One line of a text recording as cells, and which dialect a run of lines is in. Any thread. */
#pragma once

#include "file/notation.h"

enum { MOST_CELLS = 1024 };

struct dialect {
    char separator; /* a space stands for any run of blanks */
    char decimal_mark;
};

enum cell_kind {
    CELL_EMPTY,
    CELL_NUMBER,
    CELL_MISSING, /* NaN, N/A and the like */
    CELL_CLOCK,   /* a time of day, with or without a date */
    CELL_WORD,
};

struct cell {
    struct span text; /* without blanks and quotes */
    enum cell_kind kind;
    double value; /* a clock's is in seconds past the hour; NaN for all but numbers and clocks */
};

/* Splits a line and returns its count of cells, cut at MOST_CELLS. A comment line has none. */
size_t cells_split(struct span line, struct dialect dialect, struct cell *cells);

/*
 * The short way through a line of exactly `width` bare numbers: reads only the two cells named,
 * which may be one. Returns false for any other line, which must then be split. The line must
 * come from lines.h, since this looks past its end.
 */
bool cells_pick(struct span line, struct dialect dialect, size_t width, size_t first, size_t second,
                struct cell *cells);

/* The count without the empty cells at the end. */
size_t cells_filled(const struct cell *cells, size_t count);

/* The dialect in which most of the lines are at their most numeric. */
struct dialect cells_find_dialect(const struct span *lines, size_t count, struct cell *scratch);
