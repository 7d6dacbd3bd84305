/*
 * Gramian angular fields, as pyts makes them. A field has rank 2, so it is kept as its vectors:
 *
 *     field[i][j] = row[0][i] * column[0][j] + row[1][i] * column[1][j]
 *
 * Resizing, cropping and flipping act on the vectors. Nothing here allocates. Any thread.
 */
#pragma once

#include <stddef.h>

enum { FIELD_LEAST_SIZE = 8, FIELD_MOST_SIZE = 2048, FIELD_MOST_WINDOW = 65536 };

enum field_kind { FIELD_GADF, FIELD_GASF };
enum field_range { FIELD_UNIT /* [0, 1] */, FIELD_SIGNED /* [-1, 1] */ };

/* The names of both in files and options. Each list ends with nullptr. */
extern const char *const field_kind_names[];  /* "gadf", "gasf" */
extern const char *const field_range_names[]; /* "unit", "signed" */

/* How a window becomes the network's input. */
struct encoding {
    enum field_kind kind;
    enum field_range range;
    int window;  /* samples */
    int size;    /* points after piecewise aggregation; `window` for none */
    int resized; /* the side of the network's input; `size` for no resizing */
};

struct field {
    int size;
    alignas(64) float row[2][FIELD_MOST_SIZE];
    float column[2][FIELD_MOST_SIZE];
};

/* A stretch of one side of a field, in its points. */
struct field_span {
    int start, length;
};

/* nullptr if the encoding is usable, or else what is wrong with it. The calls below assume it is.
 */
const char *encoding_problem(const struct encoding *encoding);

/* Encodes `encoding->window` samples. False if they are flat or not all finite. */
bool field_encode(const struct encoding *encoding, const float *samples, struct field *field);

/* Keeps the given rows and columns and resizes them to `size`: bilinear, with antialiasing. */
void field_crop(struct field *field, struct field_span rows, struct field_span columns, int size);

/* Mirrors left and right. */
void field_flip(struct field *field);

/* Writes the size x size image, row by row. */
void field_image(const struct field *field, float *image);
