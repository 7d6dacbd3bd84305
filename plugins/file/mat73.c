/*
 * MATLAB 7.3, which is HDF5 with its dimensions reversed. libhdf5 reads it piece by piece, and also
 * where Python wrote it, which matio 1.5.23 takes for empty.
 */
#include "base/memory.h"
#include "file/arrays.h"

#include <hdf5.h>
#include <stdlib.h>
#include <string.h>

#define DAMAGED "a damaged MATLAB 7.3 file"

struct visit {
    struct arrays *arrays;
    const char *name;
    int depth;
    struct bd_error *error;
    bool explained;
};

static bool walk(hid_t object, const char *field, struct visit visit);

/* Leaves `text` alone where there is no such attribute. */
static void read_class(hid_t object, char *text, size_t size)
{
    hid_t attribute = H5Aopen(object, "MATLAB_class", H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute), type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    if (H5Sget_simple_extent_npoints(space) == 1)
        H5Aread(attribute, type, text);
    H5Tclose(type);
    H5Sclose(space);
    H5Aclose(attribute);
}

/* Cells, and the fields of an array of structs, are lists of references. */
static bool walk_references(hid_t dataset, size_t count, const char *field, struct visit visit)
{
    if (count > MOST_MEMBERS)
        return bd_fail(visit.error, "a cell or struct array has over %d elements", MOST_MEMBERS);
    hobj_ref_t *references = memory_new(count, sizeof *references);
    bool done = H5Dread(dataset, H5T_STD_REF_OBJ, H5S_ALL, H5S_ALL, H5P_DEFAULT, references) >= 0 ||
                bd_fail(visit.error, DAMAGED);
    for (size_t i = 0; done && i < count; i++) {
        char name[ARRAY_NAME_SIZE];
        arrays_name_member(name, visit.name, field, i, count);
        hid_t member = H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, &references[i]);
        done = walk(member, nullptr,
                    (struct visit){visit.arrays, name, visit.depth, visit.error, false});
    }
    free(references);
    return done;
}

/* The name is that of the parent until `field`, if any, is added to it. */
static bool walk_dataset(hid_t dataset, const char *field, const char *name, struct visit visit)
{
    char class[16] = "";
    read_class(dataset, class, sizeof class);
    hsize_t sides[H5S_MAX_RANK] = {1, 1};
    hid_t space = H5Dget_space(dataset), type = H5Dget_type(dataset);
    int rank = H5Sget_simple_extent_dims(space, sides, nullptr);
    H5T_class_t kind = H5Tget_class(type);
    H5Tclose(type);
    H5Sclose(space);
    if (rank < 0 || rank > 2 || strcmp(class, "logical") == 0 || !sides[0] || !sides[1])
        return true;
    if (kind == H5T_REFERENCE) {
        bool is_cell = *class || !field;
        if (is_cell)
            visit.name = name;
        size_t count =
            sides[0] > MOST_MEMBERS || sides[1] > MOST_MEMBERS ? SIZE_MAX : sides[0] * sides[1];
        return walk_references(dataset, count, is_cell ? nullptr : field, visit);
    }
    if (kind == H5T_FLOAT || kind == H5T_INTEGER) {
        struct array *array = arrays_add(visit.arrays, name, sides[1], sides[0]);
        array->is_text = strcmp(class, "char") == 0;
        array->handle.id = dataset;
        H5Iinc_ref(dataset); /* until the file closes */
    }
    return true;
}

static herr_t walk_link(hid_t group, const char *field, const H5L_info_t *link, void *context)
{
    struct visit *visit = context;
    if (link->type != H5L_TYPE_HARD || *field == '#') /* #refs# holds what is referred to */
        return 0;
    visit->explained = !walk(H5Oopen(group, field, H5P_DEFAULT), field, *visit);
    return visit->explained ? -1 : 0;
}

/* Closes `object`. */
static bool walk(hid_t object, const char *field, struct visit visit)
{
    char name[ARRAY_NAME_SIZE];
    if (field)
        arrays_name_member(name, visit.name, field, 0, 1);
    else
        snprintf(name, sizeof name, "%s", visit.name);
    bool done = (object >= 0 || bd_fail(visit.error, DAMAGED)) &&
                arrays_admit(visit.arrays, visit.depth++, visit.error);
    if (done && H5Iget_type(object) == H5I_DATASET) {
        done = walk_dataset(object, field, name, visit);
    } else if (done && H5Iget_type(object) == H5I_GROUP &&
               H5Aexists(object, "MATLAB_sparse") <= 0) {
        visit.name = name;
        done = H5Literate(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, walk_link, &visit) >= 0;
        if (!done && !visit.explained)
            bd_explain(visit.error, DAMAGED);
    }
    H5Oclose(object);
    return done;
}

/* Each opening has a handle of its own, and closes only what was opened through that. */
static void mat73_close(void *self)
{
    hid_t file = *(hid_t *)self, dataset;
    while (H5Fget_obj_ids(file, H5F_OBJ_DATASET | H5F_OBJ_LOCAL, 1, &dataset) == 1 &&
           H5Dclose(dataset) >= 0)
        continue;
    H5Fclose(file);
    free(self);
}

static void *mat73_open(const char *path, struct arrays *arrays, struct bd_error *error)
{
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); /* or it prints a trace of each failure */
    hid_t *file = memory_new(1, sizeof *file);
    *file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (walk(H5Oopen(*file, "/", H5P_DEFAULT), nullptr,
             (struct visit){arrays, "", -1, error, false}))
        return file;
    mat73_close(file);
    return nullptr;
}

static bool mat73_read(const struct array *array, struct slice slice, double *values,
                       struct bd_error *error)
{
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); /* it is set for each thread */
    hsize_t count = slice.count, start[] = {slice.column, slice.row};
    hsize_t sides[] = {slice.along_row ? count : 1, slice.along_row ? 1 : count};
    hid_t stored = H5Dget_space(array->handle.id), wanted = H5Screate_simple(2, sides, nullptr);
    bool done =
        (H5Sget_simple_extent_ndims(stored) == 0 ||
         H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, nullptr, sides, nullptr) >= 0) &&
        H5Dread(array->handle.id, H5T_NATIVE_DOUBLE, wanted, stored, H5P_DEFAULT, values) >= 0;
    H5Sclose(wanted);
    H5Sclose(stored);
    return done || bd_fail(error, DAMAGED ": %s cannot be read", array->name);
}

const struct array_format mat73_arrays = {mat73_open, mat73_read, mat73_close};
