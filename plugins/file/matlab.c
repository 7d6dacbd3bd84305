/* MATLAB 5 and 7.3, through matio, which can only read a compressed variable whole. */
#include "base/memory.h"
#include "file/format.h"
#include "file/timebase.h"

#include <matio.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 1 << 30, /* of all variables once unpacked */
    MOST_DEPTH = 16,      /* of structs and cells */
    MOST_SERIES = 4096,
    LEAST_SAMPLES = 16, /* a shorter array is a parameter */
    NAME_SIZE = 256,
};

/* A vector, or one line of a matrix along its longer side. */
struct series {
    char name[NAME_SIZE];
    const matvar_t *variable;
    size_t first, stride, count;
    bool named_time;
};

/* What a walk over the variables finds. The first walk sees shapes only. */
struct survey {
    double bytes;
    struct series *series;
    size_t series_count;
    double rate_hz;
    struct bd_error rate_doubt; /* empty unless the stated rates disagree */
    const struct unit *unit;
    size_t unit_count;
    matvar_t *variables[MOST_SERIES];
    size_t variable_count;
};

struct matlab {
    float *samples;
    size_t count, next;
};

/* matio has one log for the process, and tells of most damage only there. */
static pthread_mutex_t matio_lock = PTHREAD_MUTEX_INITIALIZER;
static struct bd_error matio_complaint;

static void note_complaint(int level, char *message)
{
    if (level <= MATIO_LOG_LEVEL_CRITICAL && !*matio_complaint.text)
        bd_explain(&matio_complaint, "%s", message);
}

static double value_at(const matvar_t *variable, size_t i)
{
    const void *data = variable->data;
    switch (variable->data_type) {
    case MAT_T_DOUBLE:
        return ((const double *)data)[i];
    case MAT_T_SINGLE:
        return ((const float *)data)[i];
    case MAT_T_INT8:
        return ((const int8_t *)data)[i];
    case MAT_T_INT16:
        return ((const int16_t *)data)[i];
    case MAT_T_UINT16:
    case MAT_T_UTF16:
        return ((const uint16_t *)data)[i];
    case MAT_T_INT32:
        return ((const int32_t *)data)[i];
    case MAT_T_UINT32:
        return ((const uint32_t *)data)[i];
    case MAT_T_INT64:
        return (double)((const int64_t *)data)[i];
    case MAT_T_UINT64:
        return (double)((const uint64_t *)data)[i];
    default:
        return ((const uint8_t *)data)[i];
    }
}

static double element_count(const matvar_t *variable)
{
    double count = variable->dims ? 1 : 0;
    for (int d = 0; variable->dims && d < variable->rank; d++)
        count *= (double)variable->dims[d];
    return count;
}

static bool has_values(const matvar_t *variable)
{
    return variable->data && !variable->isComplex && element_count(variable) > 0 &&
           element_count(variable) * (double)Mat_SizeOf(variable->data_type) <=
               (double)variable->nbytes;
}

static void note_unit(struct survey *survey, const matvar_t *variable)
{
    char text[16];
    size_t size = 0;
    for (; size < sizeof text && (double)size < element_count(variable); size++)
        text[size] = (char)(unsigned)value_at(variable, size);
    const struct unit *unit = unit_find((struct span){text, text + size});
    survey->unit = survey->unit_count++ == 0 || unit == survey->unit ? unit : NULL;
}

static bool note_series(struct survey *survey, const matvar_t *variable, const char *name,
                        struct span leaf, struct bd_error *error)
{
    size_t rows = variable->dims[0], columns = variable->dims[1];
    bool tall = rows >= columns;
    size_t lines = tall ? columns : rows;
    if (survey->series_count + lines > MOST_SERIES)
        return bd_fail(error, "it holds over %d signals", MOST_SERIES);
    for (size_t line = 0; line < lines; line++) {
        struct series *series = &survey->series[survey->series_count++];
        *series = (struct series){.variable = variable,
                                  .first = tall ? line * rows : line,
                                  .stride = tall ? 1 : rows,
                                  .count = tall ? rows : columns,
                                  .named_time = timebase_is_time_name(leaf)};
        if (lines == 1)
            snprintf(series->name, NAME_SIZE, "%s", name);
        else
            snprintf(series->name, NAME_SIZE, tall ? "%s(:,%zu)" : "%s(%zu,:)", name, line + 1);
    }
    return true;
}

static bool note_array(struct survey *survey, const matvar_t *variable, const char *name,
                       struct bd_error *error)
{
    static const char *const unit_names[] = {"unit", "units", NULL};
    const char *dot = strrchr(name, '.');
    struct span leaf = span_of(dot ? dot + 1 : name);
    survey->bytes += element_count(variable) * (double)Mat_SizeOfClass(variable->class_type);
    if (variable->class_type == MAT_C_CHAR && has_values(variable) &&
        spelling_among(leaf, unit_names))
        note_unit(survey, variable);
    if (variable->class_type < MAT_C_DOUBLE || variable->class_type > MAT_C_UINT64 ||
        variable->rank != 2 || variable->isLogical || !has_values(variable))
        return true;
    if (element_count(variable) == 1 && timebase_is_rate_name(leaf))
        timebase_agree(&survey->rate_hz, value_at(variable, 0), &survey->rate_doubt);
    if (variable->dims[0] < LEAST_SAMPLES && variable->dims[1] < LEAST_SAMPLES)
        return true;
    return note_series(survey, variable, name, leaf, error);
}

static bool walk(struct survey *survey, matvar_t *variable, const char *name, int depth,
                 struct bd_error *error)
{
    bool is_struct = variable->class_type == MAT_C_STRUCT;
    if (!is_struct && variable->class_type != MAT_C_CELL)
        return note_array(survey, variable, name, error);
    if (depth == MOST_DEPTH)
        return bd_fail(error, "its structs and cells nest over %d deep", MOST_DEPTH);
    size_t fields = is_struct ? Mat_VarGetNumberOfFields(variable) : 1;
    char *const *field_names = is_struct ? Mat_VarGetStructFieldnames(variable) : NULL;
    matvar_t **members = variable->data;
    size_t count = members && fields ? variable->nbytes / sizeof(matvar_t *) : 0;
    for (size_t m = 0; m < count; m++) {
        char inner[NAME_SIZE];
        if (!field_names)
            snprintf(inner, sizeof inner, "%s{%zu}", name, m + 1);
        else if (count == fields)
            snprintf(inner, sizeof inner, "%s.%s", name, field_names[m]);
        else
            snprintf(inner, sizeof inner, "%s(%zu).%s", name, m / fields + 1,
                     field_names[m % fields]);
        if (members[m] && !walk(survey, members[m], inner, depth + 1, error))
            return false;
    }
    return true;
}

static void survey_free(struct survey *survey)
{
    for (size_t v = 0; v < survey->variable_count; v++)
        Mat_VarFree(survey->variables[v]);
    free(survey->series);
    free(survey);
}

static bool walk_file(struct survey *survey, mat_t *file, matvar_t *(*read_next)(mat_t *),
                      struct bd_error *error)
{
    for (matvar_t *variable; (variable = read_next(file));) {
        survey->variables[survey->variable_count++] = variable;
        /* The nameless variable is MATLAB's own store of objects. */
        if (variable->name && *variable->name && !walk(survey, variable, variable->name, 0, error))
            return false;
        if (survey->variable_count == MOST_SERIES || survey->bytes > MOST_BYTES)
            return bd_fail(error,
                           "it holds over 1 GiB or %d variables; save the signal alone, or "
                           "as WAV, which may be any length",
                           MOST_SERIES);
    }
    return true;
}

static struct survey *survey_file(const char *path, matvar_t *(*read_next)(mat_t *),
                                  struct bd_error *error)
{
    struct survey *survey = memory_new(1, sizeof *survey);
    survey->series = memory_resize(NULL, MOST_SERIES, sizeof *survey->series);
    *matio_complaint.text = 0;
    mat_t *file = Mat_Open(path, MAT_ACC_RDONLY);
    bool done = file && walk_file(survey, file, read_next, error);
    if (!file || (done && *matio_complaint.text))
        done = bd_fail(error, "a damaged MATLAB file: %s",
                       *matio_complaint.text ? matio_complaint.text : "it cannot be opened");
    if (file)
        Mat_Close(file);
    if (done)
        return survey;
    survey_free(survey);
    return NULL;
}

/* The start of a series. The caller frees it. */
static double *head_of(const struct series *series, size_t *count)
{
    *count = series->count < TIMEBASE_ROWS ? series->count : TIMEBASE_ROWS;
    double *values = memory_resize(NULL, *count, sizeof *values);
    for (size_t i = 0; i < *count; i++)
        values[i] = value_at(series->variable, series->first + i * series->stride);
    return values;
}

static bool is_clock(const struct survey *survey, const struct series *series)
{
    size_t count;
    double *values = head_of(series, &count);
    bool clock =
        series->named_time || (survey->series_count > 1 && timebase_counts_up(values, count));
    free(values);
    return clock;
}

static bool rate_from_clock(const struct series *clock, double *rate_hz, struct bd_error *error)
{
    struct span stem;
    const struct unit *unit = unit_in_name(span_of(clock->name), &stem);
    bool unit_known = unit && unit->quantity == QUANTITY_TIME;
    double unit_s = unit_known ? unit->size : 1;
    size_t count;
    double *times_s = head_of(clock, &count);
    for (size_t i = 0; i < count; i++)
        times_s[i] *= unit_s;
    struct timebase timebase;
    bool done = timebase_fit(times_s, count, unit_known, &timebase, error);
    free(times_s);
    for (size_t i = count; done && i < clock->count; i++) {
        size_t at = clock->first + i * clock->stride;
        done = timebase_check(&timebase, unit_s * value_at(clock->variable, at - clock->stride),
                              unit_s * value_at(clock->variable, at), error);
    }
    return done && timebase_agree(rate_hz, timebase.rate_hz, error);
}

static bool find_rate(const struct survey *survey, const struct series *signal, double *rate_hz,
                      struct bd_error *error)
{
    if (*survey->rate_doubt.text)
        return bd_fail(error, "%s", survey->rate_doubt.text);
    *rate_hz = survey->rate_hz;
    for (size_t s = 0; s < survey->series_count && survey->rate_hz == 0; s++) {
        const struct series *series = &survey->series[s];
        if (series->count == signal->count && is_clock(survey, series) &&
            !rate_from_clock(series, rate_hz, error))
            return false;
    }
    return true;
}

static const struct series *choose(const struct survey *survey, const char *wanted,
                                   struct bd_error *error)
{
    struct offer *offers = memory_new(survey->series_count, sizeof *offers);
    size_t count = 0;
    for (size_t s = 0; s < survey->series_count; s++)
        if (!is_clock(survey, &survey->series[s]))
            offers[count++] = (struct offer){survey->series[s].name, s};
    const struct offer *chosen = offer_choose(offers, count, wanted, error);
    const struct series *series = chosen ? &survey->series[chosen->column] : NULL;
    free(offers);
    return series;
}

static struct matlab *take_signal(const struct survey *survey, const char *channel, bool needs_rate,
                                  struct stated *stated, struct bd_error *error)
{
    const struct series *signal = choose(survey, channel, error);
    if (!signal || (needs_rate && !find_rate(survey, signal, &stated->rate_hz, error)))
        return NULL;
    struct span stem;
    stated->unit = survey->unit ? survey->unit : unit_in_name(span_of(signal->name), &stem);
    struct matlab *matlab = memory_new(1, sizeof *matlab);
    matlab->count = signal->count;
    matlab->samples = memory_resize(NULL, signal->count, sizeof *matlab->samples);
    for (size_t i = 0; i < signal->count; i++)
        matlab->samples[i] = (float)value_at(signal->variable, signal->first + i * signal->stride);
    return matlab;
}

static void *matlab_open(const char *path, const char *channel, bool needs_rate,
                         struct stated *stated, struct bd_error *error)
{
    struct matlab *matlab = NULL;
    pthread_mutex_lock(&matio_lock);
    Mat_LogInitFunc("bearingd", note_complaint);
    /* Shapes first, so that a file over the limits is refused before it is unpacked. */
    struct survey *survey = survey_file(path, Mat_VarReadNextInfo, error);
    if (survey) {
        survey_free(survey);
        survey = survey_file(path, Mat_VarReadNext, error);
    }
    if (survey) {
        matlab = take_signal(survey, channel, needs_rate, stated, error);
        survey_free(survey);
    }
    pthread_mutex_unlock(&matio_lock);
    return matlab;
}

static bool matlab_read(void *self, float *samples, size_t capacity, size_t *count,
                        struct bd_error *error)
{
    (void)error;
    struct matlab *matlab = self;
    *count = matlab->count - matlab->next < capacity ? matlab->count - matlab->next : capacity;
    memcpy(samples, matlab->samples + matlab->next, *count * sizeof *samples);
    matlab->next += *count;
    return true;
}

static bool matlab_rewind(void *self, struct bd_error *error)
{
    (void)error;
    ((struct matlab *)self)->next = 0;
    return true;
}

static void matlab_close(void *self)
{
    free(((struct matlab *)self)->samples);
    free(self);
}

const struct format matlab_format = {matlab_open, matlab_read, matlab_rewind, matlab_close};
