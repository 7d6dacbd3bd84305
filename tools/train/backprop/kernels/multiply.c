/* The matrix product behind every convolution and both of its gradients. */
#include "backprop/kernels/operand.h"

/* Rows of a block: as many as there are registers for sums, or for the rows' addresses. */
enum { WIDE_ROWS = 6, NARROW_ROWS = 12, SHORT_ROWS = 4 };
enum { USUAL_STEM_STRIDE = 4 };

/* `height` rows by `vectors` vectors of sums stay in registers. */
INLINE void multiply_block(const struct multiplication *product, bool half, int height, int vectors,
                           size_t left_row, int row, int column)
{
    const size_t left_step = product->left_step;
    const struct layout layout = product->layout;
    const size_t out_row = product->out_row;
    const float *left = product->left + row * left_row;
    const float *right = product->right + locate(layout, 0, column);
    float *out = product->out + row * out_row + column;
    floats sums[NARROW_ROWS][MOST_VECTORS];
    for_unrolled (int r = 0; r < height; r++) {
        for_unrolled (int v = 0; v < vectors; v++) {
            sums[r][v] = (floats){};
            __builtin_prefetch(out + r * out_row + v * LANES, 1);
        }
    }
    int depth = product->depth;
    do {
        floats columns[MOST_VECTORS];
        for_unrolled (int v = 0; v < vectors; v++)
            columns[v] = FLOATS(right + locate(layout, 0, v * LANES));
        for_unrolled (int r = 0; r < height; r++) {
            int32_t word;
            memcpy(&word, left + r * left_row, sizeof word);
            floats item = (floats)(word + (ints){});
            for_unrolled (int v = 0; v < vectors; v++) {
                if (half)
                    sums[r][v] = add_pairs(sums[r][v], item, columns[v]);
                else
                    sums[r][v] += item * columns[v];
            }
        }
        left += left_step;
        right += layout.step;
    } while (--depth);
    const bool add = product->add;
    for_unrolled (int r = 0; r < height; r++, out += out_row) {
        for_unrolled (int v = 0; v < vectors; v++)
            store_or_add(add, out + v * LANES, sums[r][v]);
    }
}

INLINE void multiply_panel(const struct multiplication *product, bool half, int vectors,
                           size_t left_row, int column)
{
    const int height = 2 * vectors > MOST_VECTORS ? WIDE_ROWS : NARROW_ROWS;
    const int medium = height == WIDE_ROWS ? SHORT_ROWS : 2 * SHORT_ROWS;
    const int rows = product->rows;
    int row = 0;
    /* Two medium blocks are faster than a full one and what it would leave. */
    for (; rows - row >= height && rows - row != 2 * medium; row += height)
        multiply_block(product, half, height, vectors, left_row, row, column);
    for (; rows - row >= medium; row += medium)
        multiply_block(product, half, medium, vectors, left_row, row, column);
    for (; rows - row >= medium / 2; row += medium / 2)
        multiply_block(product, half, medium / 2, vectors, left_row, row, column);
    for (; row < rows; row++)
        multiply_block(product, half, 1, vectors, left_row, row, column);
}

INLINE void multiply_all(const struct multiplication *product, bool half)
{
    int column = 0;
    for (; product->columns - column >= MOST_VECTORS * LANES; column += MOST_VECTORS * LANES)
        multiply_panel(product, half, MOST_VECTORS, product->left_row, column);
    if (MOST_VECTORS * LANES <= GROUP)
        return;
    const int vectors = (product->columns - column) / LANES;
    if (vectors == MOST_VECTORS - 1)
        multiply_panel(product, half, MOST_VECTORS - 1, product->left_row, column);
    if (vectors == 2)
        multiply_panel(product, half, 2, product->left_row, column);
    if (vectors != 1)
        return;
    /* One vector of columns loads a word for every multiplication, so its addresses must be cheap.
     * A known stride makes them constants. */
    if (product->left_row == 1)
        multiply_panel(product, half, 1, 1, column);
    else if (product->left_row == USUAL_STEM_STRIDE)
        multiply_panel(product, half, 1, USUAL_STEM_STRIDE, column);
    else if (product->left_row == GROUP / 2)
        multiply_panel(product, half, 1, GROUP / 2, column);
    else
        multiply_panel(product, half, 1, product->left_row, column);
}

void KERNEL(multiply_operands)(const struct multiplication *product)
{
    if (IS_HALF(product->half))
        multiply_all(product, true);
    else
        multiply_all(product, false);
}

void KERNEL(stack_rows)(bool half, const float *operand, int rows, int columns, float *out,
                        struct layout layout)
{
    if (!IS_HALF(half)) {
        for (int row = 0; row < rows; row++)
            for (int c = 0; c < columns; c += LANES, operand += LANES)
                FLOATS(out + locate(layout, row, c)) = FLOATS(operand);
        return;
    }
    for (int row = 0; row < rows; row += 2, operand += columns, out += layout.step) {
        for (int v = 0; v < columns / LANES; v++)
            FLOATS(out + v * layout.group) = pair_up(
                ((const halves *)operand)[v],
                row + 1 < rows ? ((const halves *)operand)[v + columns / LANES] : (halves){});
    }
}
