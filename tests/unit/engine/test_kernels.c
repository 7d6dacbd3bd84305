/* Every kernel, in every kind of number and on every instruction set, against a plain loop. */
#include "unit.h"

#include "base/memory.h"
#include "base/random.h"
#include "nn/engine/convolution.h"
#include "nn/engine/stem.h"

#include <stdlib.h>
#include <string.h>

/* The root mean square of the error that each kind of number may have, over that of the result. */
static const double tolerances[] = {
    [NUMBER_FLOAT] = 2e-6, [NUMBER_WORD] = 1.5e-3, [NUMBER_BYTE] = 3e-2};

struct trial {
    const struct kernels *kernels;
    struct random random;
    void *blocks[32];
    int block_count;
};

/* Of exactly the size asked for, so that the address sanitizer sees any overrun. */
static float *draw(struct trial *trial, size_t count, double low, double high)
{
    float *values = trial->blocks[trial->block_count++] = memory_new(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)random_uniform(&trial->random, low, high);
    return values;
}

static float *zeros(struct trial *trial, size_t count)
{
    return draw(trial, count, 0, 0);
}

/* Scratch space is never clean in use. */
static char *dirty(struct trial *trial, size_t bytes)
{
    return memset(zeros(trial, bytes / sizeof(float)), 0x7f, bytes);
}

static int between(struct trial *trial, int least, int most)
{
    return least + (int)random_below(&trial->random, most - least + 1);
}

static void repeat(void (*check)(struct trial *), int times)
{
    for (enum classifier_isa isa = CLASSIFIER_ISA_PORTABLE; isa <= CLASSIFIER_ISA_AVX512; isa++) {
        struct trial trial = {.kernels = kernels_select(isa), .random = {isa}};
        if (trial.kernels->isa != isa) {
            print_message("this processor has no %s\n", classifier_isa_names[isa]);
            continue;
        }
        for (int time = 0; time < times; time++) {
            check(&trial);
            while (trial.block_count)
                free(trial.blocks[--trial.block_count]);
        }
    }
}

static void assert_near(const float *actual, const float *expected, size_t count, double tolerance)
{
    double error = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow(actual[i] - expected[i], 2);
        size += pow(expected[i], 2);
    }
    if (!(error <= tolerance * tolerance * size))
        fail_msg("a relative error of %g, over %g", sqrt(error / size), tolerance);
}

static void assert_moments(struct moments moments, const float *map, int pixels, int channels)
{
    for (int c = 0; c < channels; c++) {
        double sum = 0, squares = 0;
        for (int pixel = 0; pixel < pixels; pixel++) {
            sum += map[pixel * channels + c];
            squares += pow(map[pixel * channels + c], 2);
        }
        assert_true(fabs(moments.sums[c] - sum) <= 1e-5 * sqrt(squares * pixels));
        assert_true(fabs(moments.squares[c] - squares) <= 1e-5 * squares);
    }
}

static void assert_peak(float peak, const float *values, size_t count)
{
    float greatest = 0;
    for (size_t i = 0; i < count; i++)
        greatest = fmaxf(greatest, values[i]);
    assert_true(peak == greatest);
}

/* ---- Convolutions ---- */

static size_t output_count(const struct layer *layer)
{
    return (size_t)layer->side * layer->side * layer->channels;
}

static size_t filter_count(const struct layer *layer)
{
    return (size_t)layer->channels * layer->input_channels * layer->kernel * layer->kernel;
}

static float *convolve_plainly(struct trial *trial, const struct layer *layer, const float *input,
                               const float *filters)
{
    const int taps = layer->kernel * layer->kernel, inputs = layer->input_channels;
    float *output = zeros(trial, output_count(layer));
    for (int i = 0; i < (int)output_count(layer); i++) {
        const int c = i % layer->channels, pixel = i / layer->channels;
        double sum = 0;
        for (int tap = 0; tap < taps; tap++) {
            int y = pixel / layer->side * layer->stride + tap / layer->kernel - layer->padding;
            int x = pixel % layer->side * layer->stride + tap % layer->kernel - layer->padding;
            if (y < 0 || x < 0 || y >= layer->input_side || x >= layer->input_side)
                continue;
            for (int k = 0; k < inputs; k++)
                sum += (double)input[(y * layer->input_side + x) * inputs + k] *
                       filters[(c * inputs + k) * taps + tap];
        }
        output[i] = (float)sum;
    }
    return output;
}

static void find_side(struct layer *layer)
{
    layer->side = (layer->input_side + 2 * layer->padding - layer->kernel) / layer->stride + 1;
}

static void compare_convolution(struct trial *trial, struct layer layer, bool extreme)
{
    find_side(&layer);
    const float peak = 7;
    const float *input =
        draw(trial, (size_t)layer.input_side * layer.input_side * layer.input_channels,
             extreme ? peak : 0, peak);
    /* A norm follows, so filters may have any size, and pruning leaves some at zero. */
    const double size = ldexp(1, 13 * between(trial, -2, 2));
    float *filters = draw(trial, filter_count(&layer), extreme ? size : -size, size);
    memset(filters, 0, filter_count(&layer) / layer.channels * sizeof *filters);
    const float *expected = convolve_plainly(trial, &layer, input, filters);
    const enum number last = trial->kernels->has_bytes ? NUMBER_BYTE : NUMBER_WORD;
    for (enum number number = NUMBER_FLOAT; number <= last; number++) {
        struct convolution *convolution =
            convolution_create(trial->kernels, &layer, filters, number);
        float *output = draw(trial, output_count(&layer), -1, 1);
        struct moments moments = {zeros(trial, layer.channels), zeros(trial, layer.channels)};
        convolution_run(convolution, input, peak, output, moments,
                        dirty(trial, convolution_scratch_bytes(convolution)));
        convolution_destroy(convolution);
        /* Equal weights all round the same way. */
        assert_near(output, expected, output_count(&layer), tolerances[number] * (extreme ? 3 : 1));
        assert_moments(moments, output, layer.side * layer.side, layer.channels);
    }
}

static void check_convolution(struct trial *trial)
{
    const int kernel = between(trial, 0, 3) ? 3 : 1;
    compare_convolution(trial,
                        (struct layer){.input_side = between(trial, 1, 11),
                                       .input_channels = 16 * between(trial, 1, 4),
                                       .channels = 16 * between(trial, 1, 6),
                                       .kernel = kernel,
                                       .stride = between(trial, 0, 2) ? 1 : 2,
                                       .padding = kernel / 2},
                        false);
}

static void check_many_tiles(struct trial *trial)
{
    compare_convolution(trial,
                        (struct layer){.input_side = 17,
                                       .input_channels = 64,
                                       .channels = 128,
                                       .kernel = 3,
                                       .stride = 1,
                                       .padding = 1},
                        false);
}

/* Every input at its peak and every weight alike: the sums that come nearest to overflowing. */
static void check_greatest_sums(struct trial *trial)
{
    compare_convolution(trial,
                        (struct layer){.input_side = 5,
                                       .input_channels = 16 * 64,
                                       .channels = 16,
                                       .kernel = 3,
                                       .stride = between(trial, 1, 2),
                                       .padding = 1},
                        true);
}

static size_t pooled_count(int side, int channels)
{
    return (size_t)((side + 1) / 2) * ((side + 1) / 2) * channels;
}

static struct pool draw_pool(struct trial *trial, const float *map, int side, int channels)
{
    return (struct pool){.map = map,
                         .side = side,
                         .channels = channels,
                         .kept_rows = side,
                         .signs = draw(trial, channels + 1, -2, 2) + 1,
                         .out = draw(trial, pooled_count(side, channels), -1, 1)};
}

static void assert_pooled(struct trial *trial, struct pool pool, const float *map)
{
    const int side = pool.side, channels = pool.channels, half = (side + 1) / 2;
    float *expected = zeros(trial, pooled_count(side, channels));
    for (int i = 0; i < half * half * channels; i++) {
        const int c = i % channels, pixel = i / channels;
        expected[i] = NAN;
        for (int tap = 0; tap < 9; tap++) {
            const int y = pixel / half * 2 + tap / 3 - 1, x = pixel % half * 2 + tap % 3 - 1;
            if (y >= 0 && x >= 0 && y < side && x < side)
                expected[i] = (pool.signs[c] < 0 ? fminf : fmaxf)(
                    expected[i], map[(y * side + x) * channels + c]);
        }
    }
    assert_near(pool.out, expected, pooled_count(side, channels), 0);
}

static void compare_stem(struct trial *trial, struct layer layer, double least)
{
    find_side(&layer);
    struct field field = {.size = layer.input_side};
    for (int r = 0; r < 2; r++) {
        memcpy(field.row[r], draw(trial, FIELD_MOST_SIZE, least, 1), sizeof field.row[r]);
        memcpy(field.column[r], draw(trial, FIELD_MOST_SIZE, least, 1), sizeof field.column[r]);
    }
    float *image = zeros(trial, (size_t)field.size * field.size);
    field_image(&field, image);
    const float *filters = draw(trial, filter_count(&layer), least, 1);
    const float *expected = convolve_plainly(trial, &layer, image, filters);
    for (enum number number = NUMBER_FLOAT; number <= NUMBER_WORD; number++) {
        struct stem *stem = stem_create(trial->kernels, &layer, filters, number);
        float *output = draw(trial, output_count(&layer), -1, 1);
        struct moments moments = {zeros(trial, layer.channels), zeros(trial, layer.channels)};
        char *scratch = dirty(trial, stem_scratch_bytes(stem));
        stem_run(stem, &field, output, moments, nullptr, scratch);
        assert_near(output, expected, output_count(&layer), tolerances[number]);
        assert_moments(moments, output, layer.side * layer.side, layer.channels);

        float *rows = zeros(trial, (size_t)(STEM_BAND + 1) * layer.side * layer.channels);
        struct pool pool = draw_pool(trial, rows, layer.side, layer.channels);
        moments = (struct moments){zeros(trial, layer.channels), zeros(trial, layer.channels)};
        stem_run(stem, &field, rows, moments, &pool, scratch);
        stem_destroy(stem);
        assert_pooled(trial, pool, output);
        assert_moments(moments, output, layer.side * layer.side, layer.channels);
    }
}

static void check_stem(struct trial *trial)
{
    const int kernel = between(trial, 1, 17), stride = between(trial, (kernel + 2) / 3, kernel);
    compare_stem(trial,
                 (struct layer){.input_side = kernel + between(trial, 0, 12 * stride),
                                .input_channels = 1,
                                .channels = 16 * between(trial, 1, 8),
                                .kernel = kernel,
                                .stride = stride,
                                .padding = (kernel - stride + 1) / 2},
                 between(trial, 0, 3) ? -1 : 1);
}

static void check_greatest_stem(struct trial *trial)
{
    compare_stem(trial,
                 (struct layer){.input_side = MAX_SIDE,
                                .input_channels = 1,
                                .channels = 16,
                                .kernel = MAX_STEM_KERNEL - 1,
                                .stride = 61,
                                .padding = 1},
                 -1);
}

/* ---- Passes over a map ---- */

static void check_measure_and_dot(struct trial *trial)
{
    const int pixels = between(trial, 1, 50), channels = 16 * between(trial, 1, 5);
    const float *map = draw(trial, (size_t)pixels * channels, -1, 2);
    struct moments moments = {zeros(trial, channels), zeros(trial, channels)};
    trial->kernels->measure(map, pixels, channels, moments);
    assert_moments(moments, map, pixels, channels);

    const float *a = draw(trial, pixels + 1, 0, 1), *b = draw(trial, pixels, 0, 1);
    double expected = 0;
    for (int i = 0; i < pixels; i++)
        expected += (double)a[i + 1] * b[i];
    assert_true(fabs(trial->kernels->dot(a + 1, b, pixels) - expected) < 1e-6 * expected);
}

static void check_apply(struct trial *trial)
{
    const int pixels = between(trial, 1, 50), channels = 16 * between(trial, 1, 5);
    const size_t count = (size_t)pixels * channels;
    struct affine affine = {.scales = draw(trial, channels, -2, 2),
                            .shifts = draw(trial, channels, -1, 1),
                            .means = between(trial, 0, 1) ? draw(trial, channels, -1, 1) : nullptr,
                            .sharpness = draw(trial, channels, 0, between(trial, 0, 2) ? 1 : 2500),
                            .residual = between(trial, 0, 1) ? draw(trial, count, -1, 1) : nullptr,
                            .relu = between(trial, 0, 1)};
    float *map = draw(trial, count, -3, 3), *expected = zeros(trial, count);
    for (size_t i = 0; i < count; i++) {
        const size_t c = i % channels;
        double y = (double)map[i] * affine.scales[c] + affine.shifts[c];
        if (affine.means)
            y /= 1 + exp(-pow(y - affine.means[c], 2) * affine.sharpness[c] - 0.5);
        y += affine.residual ? affine.residual[i] : 0;
        expected[i] = (float)(affine.relu ? fmax(y, 0) : y);
    }
    assert_peak(trial->kernels->apply(map, pixels, channels, &affine, map), map, count);
    assert_near(map, expected, count, tolerances[NUMBER_FLOAT]);
}

static void check_max_pool(struct trial *trial)
{
    const int side = between(trial, 1, 9), channels = 16 * between(trial, 1, 3);
    const float *map = draw(trial, (size_t)side * side * channels, -3, 3);
    const struct pool pool = draw_pool(trial, map, side, channels);
    trial->kernels->max_pool(&pool, 0, side);
    assert_pooled(trial, pool, map);
}

static void check_average_pool(struct trial *trial)
{
    const int side = between(trial, 2, 9), channels = 16 * between(trial, 1, 3);
    const int half = side / 2, count = half * half * channels;
    const float *map = draw(trial, (size_t)side * side * channels, -3, 3);
    float *expected = zeros(trial, count), *actual = zeros(trial, count);
    for (int y = 0; y < 2 * half; y++)
        for (int x = 0; x < 2 * half; x++)
            for (int c = 0; c < channels; c++)
                expected[(y / 2 * half + x / 2) * channels + c] +=
                    map[(y * side + x) * channels + c] / 4;
    trial->kernels->average_pool(map, side, channels, actual);
    assert_near(actual, expected, count, tolerances[NUMBER_FLOAT]);
}

static void convolutions_match_the_plain_loop(void **)
{
    repeat(check_convolution, 40);
    repeat(check_many_tiles, 4);
}

static void integer_sums_cannot_overflow(void **)
{
    repeat(check_greatest_sums, 4);
}

static void the_stem_matches_a_convolution_of_the_image(void **)
{
    repeat(check_stem, 20);
    repeat(check_greatest_stem, 1);
}

static void passes_over_a_map_match_the_plain_loops(void **)
{
    repeat(check_measure_and_dot, 20);
    repeat(check_apply, 40);
    repeat(check_max_pool, 20);
    repeat(check_average_pool, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions_match_the_plain_loop),
        cmocka_unit_test(integer_sums_cannot_overflow),
        cmocka_unit_test(the_stem_matches_a_convolution_of_the_image),
        cmocka_unit_test(passes_over_a_map_match_the_plain_loops),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
