/*
 * The first convolution and its gradient, on the field's vectors. With k the kernel's side, the
 * whole map is one product of depth 2k:
 *
 *     map[y][x][c] = sum over r, i of row[r][y * stride + i] * folded[r][i][x][c]
 *     folded[r][i][x][c] = sum over j of column[r][x * stride + j] * filter[c][i][j]
 *
 * The norm and ReLU that follow keep or reverse each channel's order, so the max pool after them is
 * taken here, before them. They then work on a quarter of the map.
 * One thread uses each of these at a time.
 */
#pragma once

#include "backprop/kernels/kernels.h"
#include "nn/model.h"

struct stem_pass;

struct stem_pass *stem_pass_create(const struct model *model);
void stem_pass_destroy(struct stem_pass *stem);

/* Takes the model's present weights, and clears the gradient. */
void stem_begin(struct stem_pass *stem, const struct backprop_kernels *kernels);

/* One window's maps. A design without the pool has only `whole`, and nullptr for `picks`. */
struct stem_maps {
    float *whole, *pooled;
    uint8_t *picks;
};

/* Writes the maps, and adds the whole one's sums to `moments`. */
void stem_forward(struct stem_pass *stem, const struct field *field, struct stem_maps maps,
                  struct moments moments);

/* With a pool, `pooled` is now that map's gradient, `blend` has the terms that the norm gives to
 * every place of the whole, and `whole` is overwritten. Without one, `whole` is its gradient. */
void stem_backward(struct stem_pass *stem, const struct field *field, struct stem_maps maps,
                   struct blend blend);

/* Adds the gradient since stem_begin() to that of the layer's weight. */
void stem_finish(const struct stem_pass *stem, float *weight_gradient);
