/* Between maps and operands: Winograd's tiles, and the patches of a direct convolution. */
#include "backprop/kernels/winograd.h"

/* A place in a batch of maps that is walked in reading order, `step` pixels at a time. */
struct cursor {
    int window, y, x;
    int step, end;
};

INLINE struct cursor cursor_at(int index, int across, int step)
{
    return (struct cursor){index / (across * across), index / across % across * step,
                           index % across * step, step, across * step};
}

INLINE struct cursor first_tile(struct run run, int side)
{
    return cursor_at(run.first, (side + TILE_SIDE - 1) / TILE_SIDE, TILE_SIDE);
}

INLINE void advance(struct cursor *at)
{
    if ((at->x += at->step) < at->end)
        return;
    at->x = 0;
    if ((at->y += at->step) < at->end)
        return;
    at->y = 0;
    at->window++;
}

INLINE bool inside(int position, int side)
{
    return (unsigned)position < (unsigned)side;
}

/* `size` is SPAN for a tile with its border, or TILE_SIDE for one without. */
INLINE void spread_tiles(const float *maps, int side, int channels, struct run run, bool half,
                         int size, float *planes)
{
    const int border = (size - TILE_SIDE) / 2;
    const ptrdiff_t line = (ptrdiff_t)side * channels;
    struct cursor at = first_tile(run, side);
    size_t item = 0;
    for (int tile = 0; tile < run.count; tile++, advance(&at)) {
        /* A column outside the map reads one inside it, and counts for nothing. */
        ptrdiff_t offsets[SPAN];
        float counts[SPAN];
        for_unrolled (int j = 0; j < size; j++) {
            bool real = inside(at.x + j - border, side);
            offsets[j] = real ? (ptrdiff_t)(j - border) * channels : 0;
            counts[j] = real;
        }
        const float *in = maps + ((ptrdiff_t)at.window * side + at.y) * line + at.x * channels;
        for (int c = 0; c < channels; c += LANES, in += LANES, item += LANES) {
            floats rows[SPAN][SPAN];
            for_unrolled (int i = 0; i < size; i++) {
                floats row[SPAN] = {0};
                if (inside(at.y + i - border, side)) {
                    for_unrolled (int j = 0; j < size; j++)
                        row[j] = FLOATS(in + (i - border) * line + offsets[j]) * counts[j];
                }
                if (border)
                    spread_input(row, 1, rows[i]);
                else
                    spread_output(row, 1, rows[i]);
            }
            float *plane = planes;
            for_unrolled (int j = 0; j < SPAN; j++) {
                floats column[SPAN];
                if (border)
                    spread_input((floats *)rows + j, SPAN, column);
                else
                    spread_output((floats *)rows + j, SPAN, column);
                for_unrolled (int i = 0; i < SPAN; i++, plane += run.plane)
                    store_items(half, plane, item, column[i]);
            }
        }
    }
}

void KERNEL(spread_inputs)(const float *maps, int side, int channels, struct run run, float *planes)
{
    if (IS_HALF(run.half))
        spread_tiles(maps, side, channels, run, true, SPAN, planes);
    else
        spread_tiles(maps, side, channels, run, false, SPAN, planes);
}

void KERNEL(spread_outputs)(const float *maps, int side, int channels, struct run run,
                            float *planes)
{
    if (IS_HALF(run.half))
        spread_tiles(maps, side, channels, run, true, TILE_SIDE, planes);
    else
        spread_tiles(maps, side, channels, run, false, TILE_SIDE, planes);
}

/* Planes are in the order of a tile's columns. */
void KERNEL(gather_outputs)(const float *planes, int side, int channels, struct run run, bool add,
                            float *maps)
{
    const size_t line = (size_t)side * channels, plane = run.plane / LANES;
    const floats *in = (const floats *)planes;
    struct cursor at = first_tile(run, side);
    for (int tile = 0; tile < run.count; tile++, advance(&at)) {
        float *out = maps + ((size_t)at.window * side + at.y) * line + at.x * channels;
        for (int c = 0; c < channels; c += LANES, in++, out += LANES) {
            floats columns[SPAN][TILE_SIDE];
            for_unrolled (int j = 0; j < SPAN; j++)
                gather_output(in + j * SPAN * plane, plane, columns[j]);
            for_unrolled (int i = 0; i < TILE_SIDE; i++) {
                if (at.y + i >= side)
                    break;
                floats row[TILE_SIDE];
                gather_output((floats *)columns + i, TILE_SIDE, row);
                for_unrolled (int j = 0; j < TILE_SIDE; j++) {
                    if (at.x + j >= side)
                        break;
                    store_or_add(add, out + i * line + j * channels, row[j]);
                }
            }
        }
    }
}

/* The offset in the maps of what lies under a tap, or -1 in the padding. */
INLINE ptrdiff_t under_tap(const struct layer *layer, const struct cursor *at, int i, int j)
{
    const int side = layer->input_side, y = at->y + i - layer->padding;
    const int x = at->x + j - layer->padding;
    if (!inside(y, side) || !inside(x, side))
        return -1;
    return (((ptrdiff_t)at->window * side + y) * side + x) * layer->input_channels;
}

void KERNEL(cut_patches)(const struct layer *layer, const float *maps, struct run run, float *rows)
{
    const struct layer shape = *layer; /* a copy, which no store can be thought to change */
    const bool half = IS_HALF(run.half);
    struct cursor at = cursor_at(run.first, shape.side, shape.stride);
    size_t item = 0;
    for (int pixel = 0; pixel < run.count; pixel++, advance(&at)) {
        for (int i = 0; i < shape.kernel; i++) {
            for (int j = 0; j < shape.kernel; j++) {
                const ptrdiff_t from = under_tap(&shape, &at, i, j);
                for (int c = 0; c < shape.input_channels; c += LANES, item += LANES)
                    store_items(half, rows, item, from < 0 ? splat(0) : FLOATS(maps + from + c));
            }
        }
    }
}

void KERNEL(add_patches)(const struct layer *layer, const float *rows, struct run run, float *maps)
{
    const struct layer shape = *layer;
    struct cursor at = cursor_at(run.first, shape.side, shape.stride);
    for (int pixel = 0; pixel < run.count; pixel++, advance(&at)) {
        for (int i = 0; i < shape.kernel; i++) {
            for (int j = 0; j < shape.kernel; j++, rows += shape.input_channels) {
                const ptrdiff_t to = under_tap(&shape, &at, i, j);
                for (int c = 0; to >= 0 && c < shape.input_channels; c += LANES)
                    FLOATS(maps + to + c) += FLOATS(rows + c);
            }
        }
    }
}

void KERNEL(make_operand)(bool half, const float *values, size_t count, float *operand)
{
    for (size_t item = 0; item < count; item += LANES)
        store_items(IS_HALF(half), operand, item, FLOATS(values + item));
}
