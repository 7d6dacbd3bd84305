/* Finds the signal, its rate and its unit among the arrays of a MATLAB file. */
#include "base/memory.h"
#include "file/arrays.h"
#include "file/cadence.h"
#include "file/format.h"

#include <float.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SERIES = 4096,
    LEAST_SAMPLES = 16,       /* a shorter array is a parameter */
    WINDOW_SAMPLES = 1 << 20, /* larger than the pieces that HDF5 compresses */
};

/* A vector, or one line of a matrix along its longer side. */
struct series {
    char name[ARRAY_NAME_SIZE];
    const struct array *array;
    size_t line, count;
    bool is_clock;
};

struct matlab {
    const struct array_format *format;
    void *file; /* closed early if the window holds the whole signal */
    struct arrays arrays;
    struct series *series;
    size_t series_count;
    const struct series *signal;

    double *window;
    size_t window_first, window_count, next;
};

/* Neither matio nor every build of HDF5 may be called from two threads. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static struct span leaf_name(const struct array *array)
{
    const char *dot = strrchr(array->name, '.');
    return span_of(dot ? dot + 1 : array->name);
}

/* Reads at most `most` values of a series. */
static bool fill_window(struct matlab *matlab, const struct series *series, size_t first,
                        size_t most, struct bd_error *error)
{
    bool along_row = series->array->columns > series->array->rows;
    matlab->window_first = first;
    matlab->window_count = series->count - first < most ? series->count - first : most;
    struct slice slice = {along_row ? series->line : first, along_row ? first : series->line,
                          matlab->window_count, along_row};
    return matlab->format->read(series->array, slice, matlab->window, error);
}

static bool list_series(struct matlab *matlab, const struct array *array, struct bd_error *error)
{
    bool wide = array->columns > array->rows;
    size_t lines = wide ? array->rows : array->columns, count = wide ? array->columns : array->rows;
    if (array->is_text || count < LEAST_SAMPLES)
        return true;
    if (lines > MOST_SERIES - matlab->series_count)
        return bd_fail(error, "it holds over %d signals", MOST_SERIES);
    for (size_t line = 0; line < lines; line++) {
        struct series *series = &matlab->series[matlab->series_count++];
        *series = (struct series){.array = array, .line = line, .count = count};
        if (lines == 1)
            snprintf(series->name, sizeof series->name, "%s", array->name);
        else
            snprintf(series->name, sizeof series->name, wide ? "%s(%zu,:)" : "%s(:,%zu)",
                     array->name, line + 1);
    }
    return true;
}

static bool find_series(struct matlab *matlab, struct bd_error *error)
{
    matlab->series = memory_resize(nullptr, MOST_SERIES, sizeof *matlab->series);
    for (size_t a = 0; a < matlab->arrays.count; a++)
        if (!list_series(matlab, &matlab->arrays.items[a], error))
            return false;
    if (matlab->series_count == 0)
        return bd_fail(error,
                       "it holds no real vector or matrix of %d values or more; save a table, "
                       "timetable or timeseries as plain arrays",
                       LEAST_SAMPLES);
    for (size_t s = 0; s < matlab->series_count; s++) {
        struct series *series = &matlab->series[s];
        if (!fill_window(matlab, series, 0, CADENCE_PROBE_ROWS, error))
            return false;
        series->is_clock =
            cadence_counts_up(matlab->window, matlab->window_count) &&
            (matlab->series_count > 1 || cadence_is_time_name(leaf_name(series->array)));
    }
    return true;
}

static bool choose_signal(struct matlab *matlab, const char *wanted, struct bd_error *error)
{
    struct offer *offers = memory_new(matlab->series_count, sizeof *offers);
    size_t count = 0;
    for (size_t s = 0; s < matlab->series_count; s++)
        if (!matlab->series[s].is_clock)
            offers[count++] = (struct offer){matlab->series[s].name, s};
    const struct offer *chosen = offer_choose(offers, count, wanted, error);
    matlab->signal = chosen ? &matlab->series[chosen->column] : nullptr;
    free(offers);
    return matlab->signal != nullptr;
}

static bool fit_clock(struct matlab *matlab, const struct series *clock, struct cadence *cadence,
                      struct bd_error *error)
{
    struct span stem;
    const struct unit *unit = unit_in_name(span_of(clock->name), &stem);
    bool unit_known = unit && unit->quantity == QUANTITY_TIME;
    double *times_s = matlab->window;
    for (size_t first = 0; first + 1 < clock->count; first += CADENCE_ROWS - 1) {
        if (!fill_window(matlab, clock, first, CADENCE_ROWS, error))
            return false;
        for (size_t i = 0; unit_known && i < matlab->window_count; i++)
            times_s[i] *= unit->size;
        if (first == 0 && !cadence_fit(times_s, matlab->window_count, unit_known, cadence, error))
            return false;
        for (size_t i = 1; first > 0 && i < matlab->window_count; i++)
            if (!cadence_check(cadence, times_s[i - 1], times_s[i], error))
                return false;
    }
    return true;
}

/* Whether an array stands beside the signal or in a struct that holds it, and so describes it. */
static bool describes(const struct array *array, const struct series *signal)
{
    return strncmp(array->name, signal->name, (size_t)(leaf_name(array).start - array->name)) == 0;
}

/* Takes the rate from scalars such as fs or, failing those, dt. */
static bool read_stated_rate(const struct matlab *matlab, double *rate_hz, struct bd_error *error)
{
    double interval_rate_hz = 0;
    for (size_t a = 0; a < matlab->arrays.count; a++) {
        const struct array *array = &matlab->arrays.items[a];
        bool is_rate = cadence_is_rate_name(leaf_name(array));
        if (array->is_text || array->rows * array->columns != 1 ||
            !describes(array, matlab->signal) ||
            !(is_rate || cadence_is_interval_name(leaf_name(array))))
            continue;
        double value;
        if (!matlab->format->read(array, (struct slice){.count = 1}, &value, error) ||
            (is_rate && !cadence_agree(rate_hz, value, error)))
            return false;
        if (!is_rate)
            interval_rate_hz = cadence_of_interval(value, nullptr, FLT_EPSILON);
    }
    if (*rate_hz == 0)
        *rate_hz = interval_rate_hz;
    return true;
}

static bool find_rate(struct matlab *matlab, double *rate_hz, struct bd_error *error)
{
    if (!read_stated_rate(matlab, rate_hz, error))
        return false;
    /* A stated rate must agree with the signal's own times, but is not hurt by unusable ones. */
    bool stated = *rate_hz != 0;
    for (size_t s = 0; s < matlab->series_count; s++) {
        const struct series *series = &matlab->series[s];
        struct cadence cadence = {};
        if (!series->is_clock || series->count != matlab->signal->count ||
            (stated && !describes(series->array, matlab->signal)))
            continue;
        if (fit_clock(matlab, series, &cadence, error)
                ? !cadence_agree(rate_hz, cadence.rate_hz, error)
                : !stated)
            return false;
    }
    return true;
}

static const struct unit *find_unit(const struct matlab *matlab)
{
    static const char *const names[] = {"unit", "units", nullptr};
    struct span stem;
    const struct unit *unit = unit_in_name(span_of(matlab->signal->name), &stem);
    for (size_t a = 0; a < matlab->arrays.count && !unit; a++) {
        const struct array *array = &matlab->arrays.items[a];
        char text[16];
        double codes[sizeof text];
        struct bd_error unreadable;
        if (!array->is_text || array->rows != 1 || array->columns > sizeof text ||
            !describes(array, matlab->signal) || !notation_among(leaf_name(array), names) ||
            !matlab->format->read(array, (struct slice){0, 0, array->columns, true}, codes,
                                  &unreadable))
            continue;
        for (size_t i = 0; i < array->columns; i++)
            text[i] = (char)(codes[i] > 0 && codes[i] < 256 ? (int)codes[i] : '?');
        unit = unit_find((struct span){text, text + array->columns});
    }
    return unit;
}

static void matlab_close(void *self)
{
    struct matlab *matlab = self;
    pthread_mutex_lock(&library_lock);
    if (matlab->file)
        matlab->format->close(matlab->file);
    pthread_mutex_unlock(&library_lock);
    free(matlab->arrays.items);
    free(matlab->series);
    free(matlab->window);
    free(matlab);
}

static bool open_signal(struct matlab *matlab, const char *path, const char *channel,
                        bool needs_rate, struct stated *stated, struct bd_error *error)
{
    matlab->file = matlab->format->open(path, &matlab->arrays, error);
    if (!matlab->file || !find_series(matlab, error) || !choose_signal(matlab, channel, error) ||
        (needs_rate && !find_rate(matlab, &stated->rate_hz, error)) ||
        !fill_window(matlab, matlab->signal, 0, WINDOW_SAMPLES, error))
        return false;
    stated->unit = find_unit(matlab);
    if (matlab->window_count == matlab->signal->count) {
        matlab->format->close(matlab->file);
        matlab->file = nullptr;
    }
    return true;
}

static void *open_as(const struct array_format *format, const char *path, const char *channel,
                     bool needs_rate, struct stated *stated, struct bd_error *error)
{
    struct matlab *matlab = memory_new(1, sizeof *matlab);
    matlab->format = format;
    matlab->window = memory_resize(nullptr, WINDOW_SAMPLES, sizeof *matlab->window);
    pthread_mutex_lock(&library_lock);
    bool opened = open_signal(matlab, path, channel, needs_rate, stated, error);
    pthread_mutex_unlock(&library_lock);
    if (opened)
        return matlab;
    matlab_close(matlab);
    return nullptr;
}

static void *open_5(const char *path, const char *channel, bool needs_rate, struct stated *stated,
                    struct bd_error *error)
{
    return open_as(&mat5_arrays, path, channel, needs_rate, stated, error);
}

static void *open_73(const char *path, const char *channel, bool needs_rate, struct stated *stated,
                     struct bd_error *error)
{
    return open_as(&mat73_arrays, path, channel, needs_rate, stated, error);
}

static bool matlab_read(void *self, float *samples, size_t capacity, size_t *count,
                        struct bd_error *error)
{
    struct matlab *matlab = self;
    for (; *count < capacity && matlab->next < matlab->signal->count; matlab->next++) {
        if (matlab->next - matlab->window_first >= matlab->window_count) {
            pthread_mutex_lock(&library_lock);
            bool filled = fill_window(matlab, matlab->signal, matlab->next, WINDOW_SAMPLES, error);
            pthread_mutex_unlock(&library_lock);
            if (!filled)
                return false;
        }
        samples[(*count)++] = (float)matlab->window[matlab->next - matlab->window_first];
    }
    return true;
}

static bool matlab_rewind(void *self, struct bd_error *)
{
    ((struct matlab *)self)->next = 0;
    return true;
}

const struct format matlab5_format = {open_5, matlab_read, matlab_rewind, matlab_close};
const struct format matlab73_format = {open_73, matlab_read, matlab_rewind, matlab_close};
