/* MATLAB 5 to 7.2, through matio, which can only read a compressed variable whole. */
#include "base/memory.h"
#include "file/arrays.h"

#include <byteswap.h>
#include <fcntl.h>
#include <matio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_BYTES = 1 << 30 }; /* of all variables once unpacked */

struct variables {
    matvar_t **items;
    size_t count;
    double bytes;
};

/* matio has one log for the process, and tells of most damage only there. */
static struct bd_error complaint;

static void note_complaint(int level, char *message)
{
    if (level <= MATIO_LOG_LEVEL_CRITICAL && !*complaint.text)
        bd_explain(&complaint, "%s", message);
}

/* matio fills up a variable that the file ends within. Each starts with its type and size. */
static bool is_whole(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    off_t at = 128, size = lseek(file, 0, SEEK_END);
    uint16_t order = 0;
    bool swapped = pread(file, &order, sizeof order, at - 2) > 0 && order != ('M' << 8 | 'I');
    uint32_t tag[2];
    for (int count = 0; count <= MOST_MEMBERS; count++) {
        if (pread(file, tag, sizeof tag, at) != sizeof tag)
            break;
        at += (off_t)sizeof tag + (swapped ? bswap_32(tag[1]) : tag[1]);
    }
    close(file);
    return at <= size;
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

static bool walk(struct variables *variables, matvar_t *variable, const char *name, int depth,
                 struct arrays *arrays, struct bd_error *error)
{
    if (!arrays_admit(arrays, depth, error))
        return false;
    enum matio_classes class = variable->class_type;
    if (class != MAT_C_STRUCT && class != MAT_C_CELL) {
        variables->bytes += element_count(variable) * (double)Mat_SizeOfClass(class);
        bool numeric = class >= MAT_C_DOUBLE && class <= MAT_C_UINT64 && !variable->isLogical;
        if ((numeric || class == MAT_C_CHAR) && variable->rank == 2 && has_values(variable)) {
            struct array *array = arrays_add(arrays, name, variable->dims[0], variable->dims[1]);
            array->is_text = !numeric;
            array->handle.pointer = variable;
        }
        return variables->bytes <= MOST_BYTES ||
               bd_fail(error, "it holds over 1 GiB; save it with -v7.3, which may be any length");
    }
    char *const *field_names =
        class == MAT_C_STRUCT ? Mat_VarGetStructFieldnames(variable) : nullptr;
    size_t fields = field_names ? Mat_VarGetNumberOfFields(variable) : 1;
    matvar_t **members = variable->data;
    size_t count = members && fields ? variable->nbytes / sizeof(matvar_t *) : 0;
    for (size_t m = 0; m < count; m++) {
        char inner[ARRAY_NAME_SIZE];
        arrays_name_member(inner, name, field_names ? field_names[m % fields] : nullptr, m / fields,
                           count / fields);
        if (members[m] && !walk(variables, members[m], inner, depth + 1, arrays, error))
            return false;
    }
    return true;
}

static void mat5_close(void *self)
{
    struct variables *variables = self;
    for (size_t v = 0; v < variables->count; v++)
        Mat_VarFree(variables->items[v]);
    free(variables->items);
    free(variables);
}

static struct variables *read_variables(const char *path, matvar_t *(*read_next)(mat_t *),
                                        struct arrays *arrays, struct bd_error *error)
{
    struct variables *variables = memory_new(1, sizeof *variables);
    variables->items = memory_resize(nullptr, MOST_MEMBERS + 1, sizeof(matvar_t *));
    arrays->count = arrays->members = 0;
    *complaint.text = 0;
    mat_t *file = Mat_Open(path, MAT_ACC_RDONLY);
    bool done = true;
    for (matvar_t *variable; file && done && (variable = read_next(file));) {
        variables->items[variables->count++] = variable;
        bool named = variable->name && *variable->name; /* MATLAB's store of objects is not */
        done = named ? walk(variables, variable, variable->name, 0, arrays, error)
                     : arrays_admit(arrays, 0, error);
    }
    if (!file || (done && *complaint.text))
        done = bd_fail(error, "a damaged MATLAB file: %s", complaint.text);
    if (file)
        Mat_Close(file);
    if (done)
        return variables;
    mat5_close(variables);
    return nullptr;
}

static void *mat5_open(const char *path, struct arrays *arrays, struct bd_error *error)
{
    if (!is_whole(path)) {
        bd_explain(error, "it ends within a variable; was it copied whole?");
        return nullptr;
    }
    Mat_LogInitFunc("bearingd", note_complaint);
    /* Shapes first, so that a file over the limits is refused before it is unpacked. */
    struct variables *shapes = read_variables(path, Mat_VarReadNextInfo, arrays, error);
    if (!shapes)
        return nullptr;
    mat5_close(shapes);
    return read_variables(path, Mat_VarReadNext, arrays, error);
}

static bool mat5_read(const struct array *array, struct slice slice, double *values,
                      struct bd_error *)
{
    size_t first = slice.column * array->rows + slice.row;
    size_t stride = slice.along_row ? array->rows : 1;
    for (size_t i = 0; i < slice.count; i++)
        values[i] = value_at(array->handle.pointer, first + i * stride);
    return true;
}

const struct array_format mat5_arrays = {mat5_open, mat5_read, mat5_close};
