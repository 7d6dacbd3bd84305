#include "backprop/convolution.h"

#include "backprop/scratch.h"

#include <string.h>

enum {
    /* A run of rows is as long as keeps its operands in a core's cache, but long enough to repay
     * streaming the filters and their gradient past it. */
    RUN_BYTES = 768 << 10,
    LEAST_RUN = 144,
    RUN_MULTIPLE = 12,
    /* Added to strides, which as powers of two would crowd a few sets of the cache. */
    SKEW = 16,
};

enum { FILTERS, FILTER_GRADIENT, OPERAND, INPUTS, PRODUCT, LEFT, RIGHT, SCRATCH_COUNT };

struct convolver {
    struct engine engine; /* of the call in progress */
    struct scratch scratch[SCRATCH_COUNT];
};

/* Every convolution is `planes` products of [rows][inputs] by [inputs][outputs]. */
struct plan {
    bool winograd;
    int planes, rows, inputs, outputs;
    int longest_run;
};

struct convolver *convolver_create(void)
{
    return memory_new(1, sizeof(struct convolver));
}

void convolver_destroy(struct convolver *convolver)
{
    for (int i = 0; i < SCRATCH_COUNT; i++)
        free(convolver->scratch[i].words);
    free(convolver);
}

static int divide_up(int count, int size)
{
    return (count + size - 1) / size;
}

static struct plan make_plan(const struct convolution *convolution)
{
    const struct layer *layer = convolution->layer;
    struct plan plan = {.winograd = layer->kernel == 3 && layer->stride == 1 && layer->side > 2};
    int across = plan.winograd ? divide_up(layer->side, TILE_SIDE) : layer->side;
    plan.planes = plan.winograd ? PLANES : 1;
    plan.rows = convolution->count * across * across;
    plan.inputs = layer->input_channels * (plan.winograd ? 1 : layer->kernel * layer->kernel);
    plan.outputs = layer->channels;

    int run = RUN_BYTES / (plan.planes * (plan.inputs + plan.outputs) * (int)sizeof(float));
    int runs = plan.rows / (run > LEAST_RUN ? run : LEAST_RUN);
    plan.longest_run = divide_up(plan.rows, (runs ? runs : 1) * RUN_MULTIPLE) * RUN_MULTIPLE;
    return plan;
}

static int words_of(const struct convolver *self, int items)
{
    return self->engine.half ? divide_up(items, 2) : items;
}

/* Planes of a run's rows, `width` words each. */
struct planes {
    float *words;
    size_t stride;
    int width;
};

static struct planes reserve_planes(struct convolver *self, int which, const struct plan *plan,
                                    int rows, int width)
{
    size_t stride = ((size_t)rows * width + GROUP - 1) / GROUP * GROUP | SKEW;
    return (struct planes){scratch_reserve(&self->scratch[which], stride * plan->planes), stride,
                           width};
}

static struct run run_from(const struct convolver *self, const struct plan *plan, int first,
                           const struct planes *planes)
{
    int left = plan->rows - first;
    return (struct run){self->engine.half, first,
                        left < plan->longest_run ? left : plan->longest_run, planes->stride};
}

static struct filters pack(struct convolver *self, const struct convolution *convolution,
                           const struct plan *plan, bool backward)
{
    int depth = words_of(self, backward ? plan->outputs : plan->inputs);
    int columns = backward ? plan->inputs : plan->outputs;
    struct planes packed = reserve_planes(self, FILTERS, plan, depth + 1, columns);
    struct filters filters = {.layer = convolution->layer,
                              .half = self->engine.half,
                              .winograd = plan->winograd,
                              .backward = backward,
                              .plane = packed.stride,
                              .layout = {GROUP, (size_t)(depth + 1) * GROUP}};
    self->engine.kernels->pack_filters(&filters, convolution->weights, packed.words);
    return filters;
}

static void apply_filters(struct convolver *self, const struct filters *filters, int plane,
                          const struct planes *operand, int rows, const struct planes *out)
{
    self->engine.kernels->multiply_operands(
        &(struct multiplication){.half = self->engine.half,
                                 .rows = rows,
                                 .columns = out->width,
                                 .depth = operand->width,
                                 .left = operand->words + plane * operand->stride,
                                 .left_row = operand->width,
                                 .left_step = 1,
                                 .right = self->scratch[FILTERS].words + plane * filters->plane,
                                 .layout = filters->layout,
                                 .out = out->words + plane * out->stride,
                                 .out_row = out->width});
}

void convolve(struct convolver *convolver, const struct convolution *convolution, float *outputs)
{
    convolver->engine = convolution->engine;
    const struct backprop_kernels *kernels = convolver->engine.kernels;
    const struct layer *layer = convolution->layer;
    const struct plan plan = make_plan(convolution);
    const struct filters filters = pack(convolver, convolution, &plan, false);
    struct planes operand = reserve_planes(convolver, OPERAND, &plan, plan.longest_run,
                                           words_of(convolver, plan.inputs));
    struct planes product =
        reserve_planes(convolver, PRODUCT, &plan, plan.longest_run, plan.outputs);

    for (int first = 0; first < plan.rows; first += plan.longest_run) {
        struct run run = run_from(convolver, &plan, first, &operand);
        if (plan.winograd) {
            kernels->spread_inputs(convolution->inputs, layer->side, plan.inputs, run,
                                   operand.words);
        } else {
            kernels->cut_patches(layer, convolution->inputs, run, operand.words);
            product.words = outputs + (size_t)first * plan.outputs;
        }
        for (int plane = 0; plane < plan.planes; plane++)
            apply_filters(convolver, &filters, plane, &operand, run.count, &product);
        if (plan.winograd)
            kernels->gather_outputs(product.words, layer->side, plan.outputs,
                                    run_from(convolver, &plan, first, &product), false, outputs);
    }
}

/* One plane of [outputs][inputs]: the sum over a run's rows of each gradient times each input. */
static void correlate(struct convolver *self, const struct plan *plan, int plane, struct run run,
                      const struct planes *gradients, const struct planes *inputs,
                      const struct planes *out)
{
    const struct backprop_kernels *kernels = self->engine.kernels;
    const int depth = words_of(self, run.count);
    const struct layout by_rows = {plan->outputs | SKEW, GROUP};
    const struct layout by_groups = {GROUP, (size_t)(depth | 1) * GROUP};
    float *left = scratch_reserve(&self->scratch[LEFT], depth * by_rows.step);
    float *right = scratch_reserve(&self->scratch[RIGHT], (size_t)(depth | 1) * plan->inputs);
    kernels->stack_rows(run.half, gradients->words + plane * gradients->stride, run.count,
                        plan->outputs, left, by_rows);
    kernels->stack_rows(run.half, inputs->words + plane * inputs->stride, run.count, plan->inputs,
                        right, by_groups);
    kernels->multiply_operands(&(struct multiplication){.half = run.half,
                                                        .add = run.first > 0,
                                                        .rows = plan->outputs,
                                                        .columns = plan->inputs,
                                                        .depth = depth,
                                                        .left = left,
                                                        .left_row = 1,
                                                        .left_step = by_rows.step,
                                                        .right = right,
                                                        .layout = by_groups,
                                                        .out = out->words + plane * out->stride,
                                                        .out_row = out->width});
}

/*
 * In Winograd's domain the input's gradient is a convolution of the output's gradient, and the
 * filters' gradient is that convolution's own, with the input standing in for its result. So the
 * output's gradient is transformed once for both, and no tile overlaps another when written.
 */
void convolve_backward(struct convolver *convolver, const struct convolution *convolution,
                       const float *output_gradient, float *weight_gradient, float *input_gradient,
                       bool add)
{
    convolver->engine = convolution->engine;
    const struct backprop_kernels *kernels = convolver->engine.kernels;
    const struct layer *layer = convolution->layer;
    const struct plan plan = make_plan(convolution);
    const int rows = plan.longest_run, side = layer->input_side;
    struct filters filters = pack(convolver, convolution, &plan, true);
    const struct planes gradients =
        reserve_planes(convolver, OPERAND, &plan, rows, words_of(convolver, plan.outputs));
    const struct planes inputs =
        reserve_planes(convolver, INPUTS, &plan, rows, words_of(convolver, plan.inputs));
    const struct planes product = reserve_planes(convolver, PRODUCT, &plan, rows, plan.inputs);
    const struct planes sums =
        reserve_planes(convolver, FILTER_GRADIENT, &plan, plan.outputs, plan.inputs | SKEW);
    if (!plan.winograd && !add)
        memset(input_gradient, 0,
               sizeof(float) * convolution->count * side * side * layer->input_channels);

    for (int first = 0; first < plan.rows; first += rows) {
        struct run run = run_from(convolver, &plan, first, &inputs);
        if (plan.winograd) {
            kernels->spread_outputs(convolution->inputs, side, plan.inputs, run, inputs.words);
            kernels->spread_inputs(output_gradient, side, plan.outputs,
                                   run_from(convolver, &plan, first, &gradients), gradients.words);
        } else {
            kernels->cut_patches(layer, convolution->inputs, run, inputs.words);
            kernels->make_operand(run.half, output_gradient + (size_t)first * plan.outputs,
                                  (size_t)run.count * plan.outputs, gradients.words);
        }
        for (int plane = 0; plane < plan.planes; plane++) {
            correlate(convolver, &plan, plane, run, &gradients, &inputs, &sums);
            apply_filters(convolver, &filters, plane, &gradients, run.count, &product);
        }
        run.plane = product.stride;
        if (plan.winograd)
            kernels->gather_outputs(product.words, side, plan.inputs, run, add, input_gradient);
        else
            kernels->add_patches(layer, product.words, run, input_gradient);
    }
    filters.plane = sums.stride;
    filters.layout = (struct layout){sums.width, GROUP};
    if (plan.rows)
        kernels->add_filter_gradient(&filters, sums.words, weight_gradient);
}
