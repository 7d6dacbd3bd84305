/* Exact t-SNE, for up to a few thousand points. */
#pragma once

#include <stddef.h>

/* Lays `count` points of `width` coordinates out in the unit square, the same way each time. */
void tsne_map(const float *points, size_t count, size_t width, float *x, float *y);
