#include "signal/field.h"

#include <float.h>
#include <math.h>
#include <string.h>

const char *const field_kind_names[] = {"gadf", "gasf", nullptr};
const char *const field_range_names[] = {"unit", "signed", nullptr};

const char *encoding_problem(const struct encoding *encoding)
{
    if (encoding->window < FIELD_LEAST_SIZE || encoding->window > FIELD_MOST_WINDOW)
        return "a window must have 8 to 65536 samples";
    if (encoding->size < FIELD_LEAST_SIZE || encoding->size > FIELD_MOST_SIZE ||
        encoding->resized < FIELD_LEAST_SIZE || encoding->resized > FIELD_MOST_SIZE)
        return "a field must have 8 to 2048 points a side";
    if (encoding->size > encoding->window)
        return "a field cannot have more points than its window has samples";
    return nullptr;
}

/* The bounds are truncated products in double precision, because those are pyts's. */
static void aggregate(const float *samples, int count, float *means, int size)
{
    double step = (double)count / size;
    int start = 0;
    for (int i = 0; i < size; i++) {
        int end = i + 1 == size ? count : (int)((i + 1) * step);
        double sum = 0;
        for (int j = start; j < end; j++)
            sum += samples[j];
        means[i] = (float)(sum / (end - start));
        start = end;
    }
}

/* False if the points are flat or not all finite. */
static bool find_angles(const float *restrict points, int size, enum field_range range,
                        float *restrict cosine, float *restrict sine)
{
    float low = INFINITY;
    float high = -INFINITY;
    float poison = 0; /* stays zero unless a point is NaN or infinite */
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : poison)
    for (int i = 0; i < size; i++) {
        low = points[i] < low ? points[i] : low;
        high = points[i] > high ? points[i] : high;
        poison += points[i] * 0;
    }
    float span = high - low;
    if (poison != 0 || span < 4 * FLT_MIN || isinf(span))
        return false;

    /* 1 - c comes from the distance to the peak: subtracting would lose the small sines. */
    float bottom = range == FIELD_SIGNED ? -1 : 0;
    float scale = (1 - bottom) / span;
#pragma omp simd
    for (int i = 0; i < size; i++) {
        float rise = (points[i] - low) * scale;
        cosine[i] = bottom + rise;
        sine[i] = sqrtf((high - points[i]) * scale * (1 + bottom + rise));
    }
    return true;
}

/* A triangle filter that widens when shrinking, as in Pillow and PyTorch. */
static void resize_pair(float (*pair)[FIELD_MOST_SIZE], struct field_span span, int size)
{
    float source[2][FIELD_MOST_SIZE];
    for (int k = 0; k < 2; k++)
        memcpy(source[k], pair[k] + span.start, span.length * sizeof(float));
    double step = (double)span.length / size;
    double reach = step > 1 ? step : 1;
    for (int i = 0; i < size; i++) {
        double centre = (i + 0.5) * step;
        int first = centre > reach ? (int)(centre - reach + 0.5) : 0;
        int end = (int)(centre + reach + 0.5);
        double sums[2] = {0, 0};
        double total = 0;
        for (int j = first; j < end && j < span.length; j++) {
            double weight = reach - fabs(j + 0.5 - centre);
            sums[0] += weight * source[0][j];
            sums[1] += weight * source[1][j];
            total += weight;
        }
        pair[0][i] = (float)sums[0] / (float)total;
        pair[1][i] = (float)sums[1] / (float)total;
    }
}

bool field_encode(const struct encoding *encoding, const float *samples, struct field *field)
{
    float means[FIELD_MOST_SIZE];
    if (encoding->size < encoding->window) {
        aggregate(samples, encoding->window, means, encoding->size);
        samples = means;
    }
    float *cosine = field->column[0];
    float *sine = field->column[1];
    if (!find_angles(samples, encoding->size, encoding->range, cosine, sine))
        return false;
    if (encoding->resized != encoding->size)
        resize_pair(field->column, (struct field_span){0, encoding->size}, encoding->resized);
    field->size = encoding->resized;

    /* sin(a - b) = sin a cos b - cos a sin b, and cos(a + b) = cos a cos b - sin a sin b. */
    const float *first = encoding->kind == FIELD_GADF ? sine : cosine;
    const float *second = encoding->kind == FIELD_GADF ? cosine : sine;
#pragma omp simd
    for (int i = 0; i < encoding->resized; i++) {
        field->row[0][i] = first[i];
        field->row[1][i] = -second[i];
    }
    return true;
}

void field_crop(struct field *field, struct field_span rows, struct field_span columns, int size)
{
    resize_pair(field->row, rows, size);
    resize_pair(field->column, columns, size);
    field->size = size;
}

void field_flip(struct field *field)
{
    for (int k = 0; k < 2; k++)
        for (int left = 0, right = field->size - 1; left < right; left++, right--) {
            float kept = field->column[k][left];
            field->column[k][left] = field->column[k][right];
            field->column[k][right] = kept;
        }
}

void field_image(const struct field *field, float *image)
{
    for (int i = 0; i < field->size; i++, image += field->size)
#pragma omp simd
        for (int j = 0; j < field->size; j++)
            image[j] =
                field->row[0][i] * field->column[0][j] + field->row[1][i] * field->column[1][j];
}
