#include "train/manifest.h"

#include "base/error.h"
#include "base/memory.h"
#include "file/table.h"

#include <stdlib.h>
#include <string.h>

/* Ten times the captures that a busy point collects in a year. */
enum { MOST_ROWS = 5000 };

const struct bd_setting manifest_settings[] = {
    {BD_KEY(struct manifest_options, where, BD_TEXTS),
     .help = "use only the rows with COLUMN=VALUE; values of one column are alternatives"},
    {BD_KEY(struct manifest_options, by_fault, BD_SWITCH),
     .help = "take each row's fault location as its class, in place of its label"},
    {BD_KEY(struct manifest_options, recording, BD_INCLUDE), .table = recording_settings},
    {0},
};

int class_named(const struct model_class *classes, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcasecmp(classes[i].name, name) == 0)
            return i;
    return ABSENT;
}

static bool read_class(const struct table *table, size_t row, bool by_fault,
                       struct model_class *entry, struct bd_error *error)
{
    const char *label = table_text(table, row, "label");
    const char *stated = table_text(table, row, "fault");
    enum fault named = FAULT_NONE;
    bool names_one = fault_from_label(label, &named);
    enum fault fault = named;
    if (*stated && !fault_from_label(stated, &fault))
        return bd_fail(error, "the fault \"%s\" is not normal, inner, outer, ball or cage", stated);
    if (!*stated && !names_one)
        return bd_fail(error,
                       "the label \"%s\" names no fault: add a fault column that says normal, "
                       "inner, outer, ball or cage",
                       label);
    if (names_one && named != fault)
        return bd_fail(error, "the label \"%s\" contradicts the fault \"%s\"", label, stated);
    if (by_fault || !*label || strcasecmp(label, fault_names[fault]) == 0 ||
        strcasecmp(label, "healthy") == 0)
        label = fault_names[fault];
    if (strcasecmp(label, "unknown") == 0)
        return bd_fail(error, "the label \"unknown\" is kept for signals that fit no class");
    json_t *text = json_string(label);
    json_decref(text);
    if (!text || strlen(label) >= CLASS_NAME_SIZE || strpbrk(label, "\t\r\n"))
        return bd_fail(error, "a label must be one line of UTF-8 text, of under %d bytes",
                       CLASS_NAME_SIZE);
    snprintf(entry->name, sizeof entry->name, "%s", label);
    entry->fault = fault;
    return true;
}

static bool enter_class(struct manifest *manifest, const struct model_class *entry, int *index,
                        struct bd_error *error)
{
    *index = class_named(manifest->classes, manifest->class_count, entry->name);
    if (*index == ABSENT) {
        if (manifest->class_count == MAX_CLASSES)
            return bd_fail(error, "there are more than %d labels", MAX_CLASSES);
        *index = manifest->class_count++;
        manifest->classes[*index] = *entry;
    }
    enum fault earlier = manifest->classes[*index].fault;
    return earlier == entry->fault ||
           bd_fail(error, "the label \"%s\" has the fault %s here and %s in an earlier row",
                   entry->name, fault_names[entry->fault], fault_names[earlier]);
}

static bool read_side(const char *text, enum side *side, struct bd_error *error)
{
    if (strcasecmp(text, "train") == 0)
        *side = SIDE_TRAIN;
    else if (strcasecmp(text, "test") == 0)
        *side = SIDE_TEST;
    else if (*text)
        return bd_fail(error, "the split \"%s\" is neither train nor test", text);
    return true;
}

static bool read_numbers(const struct manifest *manifest, size_t index, struct manifest_row *row,
                         struct bd_error *error)
{
    const struct {
        const char *column;
        double *value;
    } cells[] = {
        {"rate_hz", &row->recording.rate_hz},
        {"scale", &row->recording.channel.scale},
        {"mv_per_g", &row->recording.channel.mv_per_g},
        {"rpm", &row->rpm},
        {"start_s", &row->start_s},
        {"end_s", &row->end_s},
        {"windows", &row->windows},
    };
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        if (!table_number(manifest->table, index, cells[i].column, cells[i].value, error))
            return false;
        if (!(*cells[i].value >= 0 && *cells[i].value <= 1e12))
            return bd_fail(error, "%s:%zu: %s cannot be %g", manifest->path, row->line,
                           cells[i].column, *cells[i].value);
    }
    return true;
}

static char *path_beside(const char *manifest_path, const char *file)
{
    const char *slash = strrchr(manifest_path, '/');
    int folder_length = slash && *file != '/' ? (int)(slash + 1 - manifest_path) : 0;
    char *path = memory_format("%.*s%s", folder_length, manifest_path, file);
    for (char *mark = path + folder_length; (mark = strchr(mark, '\\'));)
        *mark = '/'; /* as typed on Windows */
    return path;
}

static bool read_row(struct manifest *manifest, size_t index,
                     const struct manifest_options *options, struct bd_error *error)
{
    const struct table *table = manifest->table;
    struct manifest_row *row = &manifest->rows[manifest->row_count++];
    row->line = table_line(table, index);
    row->file = table_text(table, index, "file");
    row->path = path_beside(manifest->path, row->file);
    row->recording = options->recording;
    if (*table_text(table, index, "channel"))
        row->recording.channel.channel = table_text(table, index, "channel");
    if (*table_text(table, index, "unit"))
        row->recording.channel.unit = table_text(table, index, "unit");
    if (!read_numbers(manifest, index, row, error))
        return false;

    struct model_class entry = {};
    bool good = (*row->file || bd_fail(error, "the row names no file")) &&
                read_class(table, index, options->by_fault, &entry, error) &&
                enter_class(manifest, &entry, &row->class_index, error) &&
                read_side(table_text(table, index, "split"), &row->side, error);
    return good || error_within(error, "%s:%zu", manifest->path, row->line);
}

/* Other columns are free, for --where, but passing over these would change what is read. */
static bool check_columns(const struct table *table, struct bd_error *error)
{
    static const char *const rates[] = {"rate", "fs", "sample rate", "sampling rate", nullptr};
    return table_check_name(table, "rate_hz", rates, error) &&
           table_check_name(table, "start_s", (const char *const[]){"start", nullptr}, error) &&
           table_check_name(table, "end_s", (const char *const[]){"end", nullptr}, error);
}

static bool check_conditions(const struct manifest *manifest, struct bd_texts where,
                             struct bd_error *error)
{
    for (size_t i = 0; i < where.count; i++) {
        char *column = memory_format("%.*s", (int)strcspn(where.items[i], "="), where.items[i]);
        bool known = table_has(manifest->table, column);
        free(column);
        if (!known || !strchr(where.items[i], '='))
            return bd_fail(error, "--where %s: write COLUMN=VALUE, with a column that %s has",
                           where.items[i], manifest->path);
    }
    return true;
}

static bool is_wanted(const struct table *table, size_t row, struct bd_texts where)
{
    bool wanted = true;
    for (size_t i = 0; i < where.count && wanted; i++) {
        size_t length = strcspn(where.items[i], "=");
        char *column = memory_format("%.*s", (int)length, where.items[i]);
        wanted = false;
        for (size_t j = 0; j < where.count; j++)
            wanted |= strncasecmp(where.items[j], where.items[i], length + 1) == 0 &&
                      strcasecmp(where.items[j] + length + 1, table_text(table, row, column)) == 0;
        free(column);
    }
    return wanted;
}

static bool read_rows(struct manifest *manifest, const struct manifest_options *options,
                      struct bd_error *error)
{
    size_t count = table_rows(manifest->table);
    if (count == 0 || count > MOST_ROWS)
        return bd_fail(error, "%s lists %zu recordings: it must have 1 to %d", manifest->path,
                       count, MOST_ROWS);
    if (!check_columns(manifest->table, error) ||
        !check_conditions(manifest, options->where, error))
        return false;
    manifest->rows = memory_new(count, sizeof *manifest->rows);
    for (size_t i = 0; i < count; i++)
        if (is_wanted(manifest->table, i, options->where) && !read_row(manifest, i, options, error))
            return false;
    return manifest->row_count > 0 || bd_fail(error, "no row of %s meets --where", manifest->path);
}

struct manifest *manifest_read(const char *path, const struct manifest_options *options,
                               struct bd_error *error)
{
    struct manifest *manifest = memory_new(1, sizeof *manifest);
    manifest->path = path;
    manifest->table = table_read(path, (const char *const[]){"file", "label", nullptr}, error);
    if (manifest->table && read_rows(manifest, options, error))
        return manifest;
    manifest_free(manifest);
    return nullptr;
}

void manifest_free(struct manifest *manifest)
{
    if (!manifest)
        return;
    for (size_t i = 0; i < manifest->row_count; i++)
        free(manifest->rows[i].path);
    free(manifest->rows);
    table_free(manifest->table);
    free(manifest);
}
