/* The trainer's convolutions against plain loops, on seeded odd sizes and every instruction set. */
#include "backprop/convolution.h"
#include "base/memory.h"
#include "base/random.h"
#include "unit.h"

#include <stdlib.h>

enum { TRIALS = 40, MOST_MULTIPLIES = 3000000 };
enum { INPUTS, WEIGHTS, OUTPUTS, PARTS };

/* A convolution's three tensors, and the gradient of each. The outputs' gradient is given. */
struct tensors {
    size_t counts[PARTS];
    float *values[PARTS], *gradients[PARTS];
    double *expected[PARTS]; /* the inputs' gradient, the weights' gradient, and the outputs */
};

static void add_tap(const struct layer *layer, struct tensors *t, size_t in, size_t out, int tap)
{
    for (int o = 0; o < layer->channels; o++) {
        for (int c = 0; c < layer->input_channels; c++) {
            size_t w =
                ((size_t)o * layer->input_channels + c) * layer->kernel * layer->kernel + tap;
            t->expected[OUTPUTS][out + o] += t->values[INPUTS][in + c] * t->values[WEIGHTS][w];
            t->expected[INPUTS][in + c] += t->gradients[OUTPUTS][out + o] * t->values[WEIGHTS][w];
            t->expected[WEIGHTS][w] += t->gradients[OUTPUTS][out + o] * t->values[INPUTS][in + c];
        }
    }
}

static void convolve_plainly(const struct layer *layer, int count, struct tensors *t)
{
    const int side = layer->side, input_side = layer->input_side;
    for (int pixel = 0; pixel < count * side * side; pixel++) {
        for (int tap = 0; tap < layer->kernel * layer->kernel; tap++) {
            int y = pixel / side % side * layer->stride + tap / layer->kernel - layer->padding;
            int x = pixel % side * layer->stride + tap % layer->kernel - layer->padding;
            size_t under = ((size_t)(pixel / (side * side)) * input_side + y) * input_side + x;
            if (y >= 0 && y < input_side && x >= 0 && x < input_side)
                add_tap(layer, t, under * layer->input_channels, (size_t)pixel * layer->channels,
                        tap);
        }
    }
}

static double error_of(const float *values, double offset, const double *expected, size_t count)
{
    double errors = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        errors += pow(values[i] - offset - expected[i], 2);
        squares += pow(expected[i], 2);
    }
    return sqrt(errors / squares);
}

static void check(const struct convolution *convolution, struct tensors *t, bool add)
{
    for (int part = INPUTS; part <= WEIGHTS; part++)
        for (size_t i = 0; i < t->counts[part]; i++)
            t->gradients[part][i] = 1;
    struct convolver *convolver = convolver_create();
    convolve(convolver, convolution, t->values[OUTPUTS]);
    convolve_backward(convolver, convolution, t->gradients[OUTPUTS], t->gradients[WEIGHTS],
                      t->gradients[INPUTS], add);
    convolver_destroy(convolver);

    const double tolerance = convolution->engine.half ? 0.025 : 1e-5;
    const float *results[] = {t->gradients[INPUTS], t->gradients[WEIGHTS], t->values[OUTPUTS]};
    const double offsets[] = {add, 1, 0};
    for (int part = 0; part < PARTS; part++)
        assert_true(error_of(results[part], offsets[part], t->expected[part], t->counts[part]) <
                    tolerance);
}

static void try_layer(const struct layer *layer, int count, struct random *random)
{
    struct tensors t = {
        .counts = {(size_t)count * layer->input_side * layer->input_side * layer->input_channels,
                   (size_t)layer->channels * layer->input_channels * layer->kernel * layer->kernel,
                   (size_t)count * layer->side * layer->side * layer->channels}};
    for (int part = 0; part < PARTS; part++) {
        t.values[part] = memory_new(t.counts[part], sizeof(float));
        t.gradients[part] = memory_new(t.counts[part], sizeof(float));
        t.expected[part] = memory_new(t.counts[part], sizeof(double));
        for (size_t i = 0; i < t.counts[part]; i++) {
            t.values[part][i] = random_normal(random);
            t.gradients[part][i] = random_normal(random);
        }
    }
    convolve_plainly(layer, count, &t);
    for (int isa = CLASSIFIER_ISA_BEST; isa <= CLASSIFIER_ISA_AVX512; isa++)
        check(&(struct convolution){engine_select(isa, isa != CLASSIFIER_ISA_BEST), layer,
                                    t.values[WEIGHTS], t.values[INPUTS], count},
              &t, random_below(random, 2));
    for (int part = 0; part < PARTS; part++) {
        free(t.values[part]);
        free(t.gradients[part]);
        free(t.expected[part]);
    }
}

static struct layer layer_of(int side, int inputs, int outputs, int kernel, int stride)
{
    return (struct layer){.input_side = side,
                          .side = (side - 1) / stride + 1,
                          .input_channels = inputs,
                          .channels = outputs,
                          .kernel = kernel,
                          .stride = stride,
                          .padding = kernel / 2};
}

static void odd_sizes_match_plain_loops(void **)
{
    struct random random = {1};
    for (int trial = 0; trial < TRIALS;) {
        int side = 1 + (int)random_below(&random, 14), count = 1 + (int)random_below(&random, 3);
        int inputs = GROUP * (1 + (int)random_below(&random, 6));
        int outputs = GROUP * (1 + (int)random_below(&random, 6));
        struct layer layer = layer_of(side, inputs, outputs, trial % 4 ? 3 : 1, trial % 3 ? 1 : 2);
        if (count * side * side * inputs * outputs * 9 > MOST_MULTIPLIES)
            continue;
        try_layer(&layer, count, &random);
        trial++;
    }
}

static void a_batch_of_several_runs_matches(void **)
{
    struct random random = {2};
    for (int stride = 1; stride <= 2; stride++) {
        struct layer layer = layer_of(29, GROUP, GROUP, 3, stride);
        try_layer(&layer, 11, &random);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odd_sizes_match_plain_loops),
        cmocka_unit_test(a_batch_of_several_runs_matches),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
