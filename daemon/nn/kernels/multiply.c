/* The one matrix product behind the stem and every convolution, in all three kinds of number. */
#include "nn/kernels/vector.h"

/* Rows of a block: as many as there are registers for sums, or for the rows' addresses. */
enum { WIDE_ROWS = 6, NARROW_ROWS = 9 };

INLINE ints splat_quad(const char *address)
{
    int32_t quad;
    memcpy(&quad, address, sizeof quad);
    return quad + (ints){};
}

/* A share of the next panel for each block to fetch, so that memory is read at an even pace. */
struct lookahead {
    const char *next;
    size_t step;
};

INLINE void store_block(const struct product *product, enum number number, bool halves, int height,
                        int vectors, int first, int rows, floats sums[NARROW_ROWS][MOST_VECTORS])
{
    const struct moments moments = product->moments;
    const size_t stride = product->out_stride;
    void *const out = product->out;
    const float *const steps = product->steps, *const totals = product->totals;
    const float step = product->step, zero = product->zero;
    for_unrolled (int v = 0; v < vectors; v++) {
        floats scale = FLOATS(steps + v * LANES) * step;
        floats shift = {};
        if (number == NUMBER_BYTE)
            shift = settle(FLOATS(totals + v * LANES) * scale * zero);
        floats values[NARROW_ROWS];
        for_unrolled (int r = 0; r < height; r++) {
            if (number == NUMBER_FLOAT)
                values[r] = sums[r][v];
            else
                values[r] = __builtin_convertvector((ints)sums[r][v], floats) * scale - shift;
            if (r < rows)
                store_item(out, (first + r) * stride + v * LANES, halves, values[r]);
            else
                values[r] = splat(0);
        }
        if (!moments.sums)
            continue;
        floats sum = values[0], squares = values[0] * values[0];
        for_unrolled (int r = 1; r < height; r++) {
            sum += values[r];
            squares += values[r] * values[r];
        }
        FLOATS(moments.sums + v * LANES) += sum;
        FLOATS(moments.squares + v * LANES) += squares;
    }
}

/* `height` rows by `vectors` vectors of sums stay in registers. Only `rows` of them are kept. */
INLINE void multiply_block(const struct product *product, enum number number, int height,
                           int vectors, int first, int rows, struct lookahead *ahead)
{
    floats sums[NARROW_ROWS][MOST_VECTORS];
    const char *starts[NARROW_ROWS];
    for_unrolled (int r = 0; r < height; r++) {
        starts[r] = product->base + product->offsets[first + (r < rows ? r : 0)];
        for_unrolled (int v = 0; v < vectors; v++)
            sums[r][v] = splat(0);
    }
    const ints *columns = (const ints *)product->panel;
    size_t at = 0;
    int segments = product->segments;
    do {
        const size_t end = at + (size_t)product->quads * QUAD;
        do {
            if (vectors == MOST_VECTORS) {
                __builtin_prefetch(ahead->next);
                __builtin_prefetch(ahead->next + ahead->step / 2);
                ahead->next += ahead->step;
            }
            for_unrolled (int r = 0; r < height; r++) {
                ints row = splat_quad(starts[r] + at);
                for_unrolled (int v = 0; v < vectors; v++)
                    sums[r][v] = add_products(number, sums[r][v], row, columns[v]);
            }
            columns += vectors;
            at += QUAD;
        } while (at != end);
        at += product->segment_bytes - (size_t)product->quads * QUAD;
    } while (--segments);
    for_unrolled (int r = 0; r < height; r++)
        for_unrolled (int v = 0; v < vectors; v++)
            sums[r][v] = settle(sums[r][v]);
    if (number == NUMBER_BYTE && product->halves)
        store_block(product, number, true, height, vectors, first, rows, sums);
    else
        store_block(product, number, false, height, vectors, first, rows, sums);
}

/* The next panel's scales are a few lines, but each would stop the first block that stores. */
INLINE void fetch_next_scales(const struct product *product, enum number number)
{
    for_unrolled (int v = MOST_VECTORS; v < 2 * MOST_VECTORS; v++) {
        __builtin_prefetch(product->steps + v * LANES);
        if (number == NUMBER_BYTE)
            __builtin_prefetch(product->totals + v * LANES);
    }
}

/* Blocks of two heights cover all but the smallest counts of rows with no row to spare. */
INLINE void multiply_rows(const struct product *product, enum number number, int vectors)
{
    const int height = vectors == MOST_VECTORS ? WIDE_ROWS : NARROW_ROWS;
    const int rows = product->rows, blocks = (rows + height - 1) / height;
    const size_t quad_bytes = vectors * sizeof(ints);
    struct lookahead ahead = {product->panel + quad_bytes * product->quads * product->segments,
                              (quad_bytes + blocks - 1) / blocks};
    if (vectors == MOST_VECTORS)
        fetch_next_scales(product, number);
    int first = 0;
    for (int tall = rows - blocks * (height - 1); tall > 0; tall--, first += height)
        multiply_block(product, number, height, vectors, first, height, &ahead);
    for (; first < rows; first += height - 1)
        multiply_block(product, number, height - 1, vectors, first, rows - first, &ahead);
}

INLINE void multiply_panel(const struct product *product, enum number number)
{
    if (LANES < 16 || product->width == MOST_VECTORS * LANES)
        multiply_rows(product, number, MOST_VECTORS);
    else if (product->width == 2 * LANES)
        multiply_rows(product, number, 2);
    else
        multiply_rows(product, number, 1);
}

void KERNEL(multiply)(const struct product *product)
{
    if (product->number == NUMBER_FLOAT)
        multiply_panel(product, NUMBER_FLOAT);
#ifdef KERNELS_AVX512
    else if (product->number == NUMBER_BYTE)
        multiply_panel(product, NUMBER_BYTE);
#endif
    else
        multiply_panel(product, NUMBER_WORD);
}

float KERNEL(dot)(const float *a, const float *b, int count)
{
    floats sums = {};
    int i = 0;
    for (; i + LANES <= count; i += LANES) {
        floats x, y;
        memcpy(&x, a + i, sizeof x);
        memcpy(&y, b + i, sizeof y);
        sums += x * y;
    }
    float sum = 0;
    for (; i < count; i++)
        sum += a[i] * b[i];
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}
