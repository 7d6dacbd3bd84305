#include "nn/engine/matrix.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

int matrix_panel_width(const struct kernels *kernels, int columns)
{
    int width = kernels->widest_panel;
    while (columns % width)
        width /= 2;
    return width;
}

static int row_limit(enum number number, int depth, float row_favour)
{
    if (number == NUMBER_WORD)
        return (int)fminf(sqrtf(0x1p31F * row_favour / (float)depth), INT16_MAX);
    return number == NUMBER_BYTE ? UINT8_MAX : 1;
}

void matrix_init(struct matrix *matrix, enum number number, int depth, int columns, int width,
                 float row_favour)
{
    *matrix = (struct matrix){
        .number = number,
        .depth = depth,
        .columns = columns,
        .width = width,
        .limit = row_limit(number, depth, row_favour),
        .panels = memory_new((size_t)depth * columns, number_size(number)),
        .steps = memory_new(columns, sizeof(float)),
        .totals = memory_new(columns, sizeof(float)),
    };
}

void matrix_release(struct matrix *matrix)
{
    free(matrix->panels);
    free(matrix->steps);
    free(matrix->totals);
}

/* The finest step at which every item fits its type, and the worst row's sum fits 32 bits. */
static double column_step(const struct matrix *matrix, const float *values)
{
    double peak = 0, magnitude = 0;
    for (int i = 0; i < matrix->depth; i++) {
        double size = fabsf(values[i]);
        peak = size > peak ? size : peak;
        magnitude += size;
    }
    double budget = (double)INT32_MAX / matrix->limit - matrix->depth; /* less the roundings */
    return fmax(peak / (matrix->number == NUMBER_BYTE ? INT8_MAX : INT16_MAX), magnitude / budget);
}

void matrix_set_column(struct matrix *matrix, int column, const float *values)
{
    const int depth = matrix->depth, size = number_size(matrix->number);
    const int lane = column % matrix->width;
    const size_t stride = (size_t)matrix->width * QUAD;
    char *out = matrix->panels + (size_t)(column - lane) * depth * size + (size_t)lane * QUAD;
    if (matrix->number == NUMBER_FLOAT) {
        for (int i = 0; i < depth; i++)
            memcpy(out + i * stride, values + i, QUAD);
        return;
    }
    const double step = column_step(matrix, values), gain = step > 0 ? 1 / step : 0;
    long total = 0;
    for (int i = 0; i < depth; i++) {
        long item = lrint(values[i] * gain);
        total += item;
        if (size == 1)
            ((int8_t *)(out + i / 4 * stride))[i % 4] = (int8_t)item;
        else
            ((int16_t *)(out + i / 2 * stride))[i % 2] = (int16_t)item;
    }
    matrix->steps[column] = (float)step;
    matrix->totals[column] = (float)total;
}
