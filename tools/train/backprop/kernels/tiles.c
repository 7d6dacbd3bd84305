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

/* Tiles visit memory in an order that the processor does not foresee, so each fetches its own share
 * of what comes a row of tiles later. */
INLINE const float *fetch_ahead(const float *ahead)
{
    for_unrolled (int i = 0; i < TILE_SIDE * TILE_SIDE * LANES; i += GROUP)
        __builtin_prefetch(ahead + i, 0, 2);
    return ahead + TILE_SIDE * TILE_SIDE * LANES;
}

INLINE const float *next_tile_row(const float *maps, const struct cursor *at, int side,
                                  int channels)
{
    const size_t row =
        (size_t)at->window * side + (at->y + TILE_SIDE > side ? side : at->y + TILE_SIDE);
    return maps + (row * side + (size_t)at->x * TILE_SIDE) * channels;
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
        const float *ahead = next_tile_row(maps, &at, side, channels);
        for (int c = 0; c < channels; c += LANES, in += LANES, item += LANES) {
            ahead = fetch_ahead(ahead);
            floats rows[SPAN][SPAN];
            for_unrolled (int i = 0; i < size; i++) {
                floats row[SPAN] = {};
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
                for_unrolled (int i = 0; i < SPAN; i++, plane += run.plane) {
                    store_items(half, plane, item, column[i]);
                    __builtin_prefetch(plane + (half ? item / 2 : item) + 2 * GROUP, 1);
                }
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
        const float *ahead = next_tile_row(maps, &at, side, channels);
        for (int c = 0; c < channels; c += LANES, in++, out += LANES) {
            ahead = fetch_ahead(ahead);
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

/* A patch's row is one stretch of the maps, of which items `start` to `end` are not padding. */
struct stretch {
    ptrdiff_t offset;
    int start, end;
};

INLINE struct stretch stretch_under(const struct layer *layer, const struct cursor *at, int row)
{
    const int side = layer->input_side, channels = layer->input_channels;
    const int y = at->y + row - layer->padding, x = at->x - layer->padding;
    const int taps = !inside(y, side) ? 0 : x + layer->kernel > side ? side - x : layer->kernel;
    return (struct stretch){(((ptrdiff_t)at->window * side + y) * side + x) * channels,
                            x < 0 && taps ? channels : 0, taps * channels};
}

INLINE void cut_run(struct layer layer, const float *maps, struct run run, bool half, float *rows)
{
    const int length = layer.kernel * layer.input_channels;
    struct cursor at = cursor_at(run.first, layer.side, layer.stride);
    size_t item = 0;
    for (int pixel = 0; pixel < run.count; pixel++, advance(&at)) {
        for (int row = 0; row < layer.kernel; row++, item += length) {
            const struct stretch stretch = stretch_under(&layer, &at, row);
            int i = 0;
            for (; i < stretch.start; i += LANES)
                store_items(half, rows, item + i, splat(0));
            for (; i < stretch.end; i += LANES)
                store_items(half, rows, item + i, FLOATS(maps + (stretch.offset + i)));
            for (; i < length; i += LANES)
                store_items(half, rows, item + i, splat(0));
        }
    }
}

void KERNEL(cut_patches)(const struct layer *layer, const float *maps, struct run run, float *rows)
{
    if (IS_HALF(run.half))
        cut_run(*layer, maps, run, true, rows);
    else
        cut_run(*layer, maps, run, false, rows);
}

void KERNEL(add_patches)(const struct layer *layer, const float *rows, struct run run, float *maps)
{
    const struct layer shape = *layer; /* a copy, which no store can be thought to change */
    struct cursor at = cursor_at(run.first, shape.side, shape.stride);
    for (int pixel = 0; pixel < run.count; pixel++, advance(&at)) {
        for (int row = 0; row < shape.kernel; row++, rows += shape.kernel * shape.input_channels) {
            const struct stretch stretch = stretch_under(&shape, &at, row);
            for (int i = stretch.start; i < stretch.end; i += LANES)
                FLOATS(maps + (stretch.offset + i)) += FLOATS(rows + i);
        }
    }
}

void KERNEL(make_operand)(bool half, const float *values, size_t count, float *operand)
{
    for (size_t item = 0; item < count; item += LANES)
        store_items(IS_HALF(half), operand, item, FLOATS(values + item));
}
