/*
 * The transforms of Winograd's F(2x2, 3x3) (Lavin and Gray, 2016), which makes 2x2 outputs from 4x4
 * inputs with 16 multiplications in place of 36. The input's transform only adds, so it is exact in
 * words.
 */
#include "nn/kernels/vector.h"

INLINE void transform_line(words a, words b, words c, words d, words *out, size_t stride)
{
    out[0] = a - c;
    out[stride] = b + c;
    out[2 * stride] = c - b;
    out[3 * stride] = b - d;
}

void KERNEL(transform_tiles)(const int16_t *padded, const struct tiles *tiles, int16_t *points)
{
    const size_t pixel = tiles->channels / (2 * LANES), line = (2 * tiles->across + 2) * pixel;
    const size_t stride = tiles->point_stride / (2 * LANES);
    const int across = tiles->across;
    int y = tiles->first / across, x = tiles->first % across;
    words *out = (words *)points;
    for (int left = tiles->count; left > 0; left--) {
        const words *in = (const words *)padded + 2 * (y * line + x * pixel);
        for (const words *end = in + pixel; in != end; in++, out++) {
            words half[4][4];
            for_unrolled (int i = 0; i < 4; i++) {
                const words *row = in + i * line;
                transform_line(row[0], row[pixel], row[2 * pixel], row[3 * pixel], half[i], 1);
            }
            for_unrolled (int j = 0; j < 4; j++)
                transform_line(half[0][j], half[1][j], half[2][j], half[3][j], out + j * stride,
                               4 * stride);
        }
        if (++x == across)
            x = 0, y++;
    }
}

#ifdef KERNELS_AVX512
/* The least lane of a vector of words that are 0 or less. */
INLINE int least_word(bits values)
{
    bits pairs = _mm512_min_epi16(values, _mm512_slli_epi32(values, 16));
    return _mm512_reduce_min_epi32(_mm512_srai_epi32(pairs, 16));
}

/* Points differ widely in range, so each gets the whole of a byte for the range that it has. */
struct byte_scale KERNEL(narrow)(const int16_t *values, size_t count, uint8_t *bytes)
{
    const bits *in = (const bits *)values;
    const size_t vectors = count / (2 * LANES);
    bits lows = {}, highs = {};
    for (size_t i = 0; i < vectors; i += 2) {
        lows = _mm512_min_epi16(lows, _mm512_min_epi16(in[i], in[i + 1]));
        highs = _mm512_max_epi16(highs, _mm512_max_epi16(in[i], in[i + 1]));
    }
    int low = least_word(lows), range = -least_word((bits)(-(words)highs)) - low;
    int gain = (UINT8_MAX << 15) / (range > UINT8_MAX ? range : UINT8_MAX + 1); /* in 1/32768 */
    int zero = (-low * gain + (1 << 14)) >> 15;

    const bits gains = _mm512_set1_epi16((int16_t)gain), zeros = _mm512_set1_epi16((int16_t)zero);
    const bits order = {0, 2, 4, 6, 1, 3, 5, 7}; /* packing interleaves its two inputs */
    for (size_t i = 0; i < vectors; i += 2) {
        bits a = _mm512_add_epi16(_mm512_mulhrs_epi16(in[i], gains), zeros);
        bits b = _mm512_add_epi16(_mm512_mulhrs_epi16(in[i + 1], gains), zeros);
        ((bits *)bytes)[i / 2] = _mm512_permutexvar_epi64(order, _mm512_packus_epi16(a, b));
    }
    return (struct byte_scale){0x1p15F / (float)gain, (float)zero};
}
#endif

INLINE void restore_tile(const void *items, size_t at, size_t stride, bool halves, floats out[2][2])
{
    floats half[4][2];
    for_unrolled (int i = 0; i < 4; i++) {
        floats row[4];
        for_unrolled (int j = 0; j < 4; j++)
            row[j] = load_item(items, at + (4 * i + j) * stride, halves);
        half[i][0] = row[0] + row[1] + row[2];
        half[i][1] = row[1] - row[2] - row[3];
    }
    for_unrolled (int j = 0; j < 2; j++) {
        out[0][j] = half[0][j] + half[1][j] + half[2][j];
        out[1][j] = half[1][j] - half[2][j] - half[3][j];
    }
}

INLINE void restore_run(struct tile_products products, struct tiles run, bool halves, float *map,
                        struct moments moments)
{
    const size_t pixel = run.channels, line = run.side * pixel;
    int y = run.first / run.across * 2, x = run.first % run.across * 2;
    for (int tile = 0; tile < run.count; tile++) {
        /* The last tiles of an odd side hang over the edge. */
        const int rows = run.side - y, columns = run.side - x;
        float *corner = map + y * line + x * pixel;
        for (int c = 0; c < products.width; c += LANES) {
            floats out[2][2], sum = {}, squares = {};
            restore_tile(products.items, (size_t)tile * products.width + c, run.point_stride,
                         halves, out);
            for_unrolled (int i = 0; i < 2; i++) {
                for_unrolled (int j = 0; j < 2; j++) {
                    if ((i && rows < 2) || (j && columns < 2))
                        continue;
                    if (halves)
                        out[i][j] *= products.unit;
                    FLOATS(corner + i * line + j * pixel + c) = out[i][j];
                    sum += out[i][j];
                    squares += out[i][j] * out[i][j];
                }
            }
            FLOATS(moments.sums + c) += sum;
            FLOATS(moments.squares + c) += squares;
        }
        if ((x += 2) >= run.side)
            x = 0, y += 2;
    }
}

void KERNEL(restore_tiles)(const struct tile_products *products, const struct tiles *tiles,
                           float *map, struct moments moments)
{
#ifdef KERNELS_AVX512
    if (products->halves) {
        restore_run(*products, *tiles, true, map, moments);
        return;
    }
#endif
    restore_run(*products, *tiles, false, map, moments);
}
