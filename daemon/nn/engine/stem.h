/*
 * The first convolution, worked on the field's vectors so that no image is built. For each row of
 * the output, the filters are first folded with the field's two row vectors:
 *
 *     folded[r][j][c] = sum over i of filter[c][i][j] * row[r][y * stride + i]
 *     output[y][x][c] = sum over r, j of folded[r][j][c] * column[r][x * stride + j]
 *
 * which costs 2k multiplications an output in place of k^2. A stem never changes once made; each
 * thread brings its own scratch space.
 */
#pragma once

#include "nn/architecture.h"
#include "nn/kernels/kernels.h"
#include "signal/field.h"

enum { STEM_BAND = 6 }; /* rows of the output that are made together; even, for a pool */

struct stem;

/* `filters` is [channels][kernel][kernel], `number` floats or words. Keeps the first two. */
struct stem *stem_create(const struct kernels *kernels, const struct layer *layer,
                         const float *filters, enum number number);
void stem_destroy(struct stem *stem);

size_t stem_scratch_bytes(const struct stem *stem);

/*
 * Adds the output's sums to `moments`. Given a pool of the output, it pools rows as it makes them,
 * and `output` holds only the last STEM_BAND + 1 of them, which stay in the cache.
 */
void stem_run(const struct stem *stem, const struct field *field, float *output,
              struct moments moments, struct pool *pool, char *scratch);
