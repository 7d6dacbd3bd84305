/*
 * Weights laid out for the multiply kernel: panels of columns, each column with a scale of its own.
 * Once its columns are set a matrix never changes, and any thread may read it.
 */
#pragma once

#include "nn/kernels/kernels.h"

struct matrix {
    enum number number;
    int depth;   /* items in a column: a whole number of quads */
    int columns; /* a multiple of `width` */
    int width;   /* of a panel */
    int limit;   /* the greatest magnitude that a row's items may have, so that no sum overflows */
    char *panels;
    float *steps, *totals;
};

/* The widest panel that divides `columns`, a multiple of 16. */
int matrix_panel_width(const struct kernels *kernels, int columns);

/*
 * The 31 bits of a sum of words are shared between the row and the column: `row_favour` is the
 * rows' limit over the columns' mean magnitude.
 */
void matrix_init(struct matrix *matrix, enum number number, int depth, int columns, int width,
                 float row_favour);
void matrix_release(struct matrix *matrix);

/* Rounds and stores `depth` values. */
void matrix_set_column(struct matrix *matrix, int column, const float *values);

/* Points a product at the panel that starts with `column`. */
static inline void matrix_select(const struct matrix *matrix, int column, struct product *product)
{
    product->number = matrix->number;
    product->width = matrix->width;
    product->panel = matrix->panels + (size_t)column * matrix->depth * number_size(matrix->number);
    product->steps = matrix->steps + column;
    product->totals = matrix->totals + column;
}
