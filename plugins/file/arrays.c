#include "file/arrays.h"

#include "base/memory.h"

bool arrays_admit(struct arrays *arrays, int depth, struct bd_error *error)
{
    if (depth > MOST_ARRAY_DEPTH)
        return bd_fail(error, "its structs and cells nest over %d deep", MOST_ARRAY_DEPTH);
    return ++arrays->members <= MOST_MEMBERS ||
           bd_fail(error, "it holds over %d variables, fields and cells", MOST_MEMBERS);
}

struct array *arrays_add(struct arrays *arrays, const char *name, size_t rows, size_t columns)
{
    if (!arrays->items) /* only the pages in use cost memory */
        arrays->items = memory_resize(nullptr, MOST_MEMBERS, sizeof *arrays->items);
    struct array *array = &arrays->items[arrays->count++];
    *array = (struct array){.rows = rows, .columns = columns};
    snprintf(array->name, sizeof array->name, "%s", name);
    return array;
}

void arrays_name_member(char name[ARRAY_NAME_SIZE], const char *parent, const char *field,
                        size_t index, size_t count)
{
    if (!field)
        snprintf(name, ARRAY_NAME_SIZE, "%s{%zu}", parent, index + 1);
    else if (count == 1)
        snprintf(name, ARRAY_NAME_SIZE, "%s%s%s", parent, *parent ? "." : "", field);
    else
        snprintf(name, ARRAY_NAME_SIZE, "%s(%zu).%s", parent, index + 1, field);
}
