/* Finds from a text recording's first lines where its samples start and what its columns are. */
#pragma once

#include "file/cells.h"
#include "file/lines.h"
#include "file/preamble.h"

struct column {
    char name[128];          /* "" without a header */
    const struct unit *unit; /* or nullptr */
    enum cell_kind kind;     /* CELL_NUMBER, CELL_CLOCK, or CELL_WORD for one to pass over */
};

struct layout {
    struct dialect dialect;
    struct preamble preamble;
    size_t first_line; /* of samples, from 1 */
    size_t width;      /* up to the last column of numbers or times */
    size_t full_width; /* with the columns of words after that */
    struct column columns[MOST_CELLS];
};

/* Reads from the start of `lines`, and leaves them anywhere. `layout` is zeroed at first. */
bool layout_find(struct lines *lines, struct layout *layout, struct bd_error *error);

/* The first column at which a split line is not a row of samples, or SIZE_MAX if it is one. */
size_t layout_misfit(const struct layout *layout, const struct cell *cells, size_t count);
