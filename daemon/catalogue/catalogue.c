#include "catalogue/catalogue.h"

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "file/table.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 64 };

/* Seals, shields, clearances and cages, none of which changes the rolling geometry. */
static const char *const SUFFIXES[] = {"2RSH", "2RSL", "2RS1", "2RSR", "2RS", "2RZ", "2ZR", "2Z",
                                       "RSH",  "RSL",  "RS1",  "RS",   "RZ",  "ZZ",  "Z",   "DDU",
                                       "LLU",  "LLB",  "JEM",  "TN9",  "C2",  "C3",  "C4",  "CN"};

/* Keeps only digits and letters, of any alphabet, with those of ASCII in upper case. */
static void squeeze(const char *text, char squeezed[NAME_SIZE])
{
    size_t length = 0;
    for (; *text && length < NAME_SIZE - 1; text++)
        if (isalnum((unsigned char)*text) || *text & 0x80)
            squeezed[length++] = (char)toupper((unsigned char)*text);
    squeezed[length] = '\0';
}

static bool skip(const char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    bool found = length > 0 && strncmp(*text, prefix, length) == 0;
    *text += found ? length : 0;
    return found;
}

enum match { MATCH_NONE, MATCH_WITH_SUFFIXES, MATCH_EXACT };

/* The row's maker may stand before or after its name. Another maker's bearing is no match. */
static enum match match_row(const struct table *table, size_t row, const char *wanted)
{
    char name[NAME_SIZE], maker[NAME_SIZE];
    squeeze(table_text(table, row, "name"), name);
    squeeze(table_text(table, row, "maker"), maker);
    if (!skip(&wanted, name) && !(skip(&wanted, maker) && skip(&wanted, name)))
        return MATCH_NONE;
    enum match match = MATCH_EXACT;
    while (*wanted) {
        if (skip(&wanted, maker))
            continue;
        size_t i = 0;
        while (i < COUNT_OF(SUFFIXES) && !skip(&wanted, SUFFIXES[i]))
            i++;
        if (i == COUNT_OF(SUFFIXES))
            return MATCH_NONE;
        match = MATCH_WITH_SUFFIXES;
    }
    return match;
}

static bool read_numbers(const struct table *table, size_t row, const char *const columns[4],
                         double numbers[4], struct bd_error *error)
{
    for (size_t i = 0; i < 4; i++)
        if (!table_number(table, row, columns[i], numbers + i, error))
            return false;
    return true;
}

static bool read_row(const struct table *table, const char *path, size_t row,
                     struct geometry *geometry, struct bd_error *error)
{
    static const char *const ORDERS[] = {"bpfo", "bpfi", "bsf", "ftf"};
    static const char *const SIZES[] = {"elements", "element_diameter", "pitch_diameter",
                                        "contact_angle_deg"};
    static const char *const ANGLES[] = {"contact angle", "angle", nullptr};
    double numbers[4] = {};
    bool by_orders = *table_text(table, row, "bpfo"), made = false;
    if ((!by_orders && !table_check_name(table, SIZES[3], ANGLES, error)) ||
        !read_numbers(table, row, by_orders ? ORDERS : SIZES, numbers, error))
        return false;
    if (by_orders) {
        made = geometry_from_orders(geometry, &(struct bd_numbers){numbers, 4}, error);
    } else {
        bool whole = numbers[0] == floor(numbers[0]) && fabs(numbers[0]) < INT32_MAX;
        struct dimensions dimensions = {whole ? (int64_t)numbers[0] : 0, numbers[1], numbers[2],
                                        numbers[3]};
        made = geometry_from_dimensions(geometry, &dimensions, error);
    }
    return made || error_within(error, "%s:%zu", path, table_line(table, row));
}

static bool alike(const struct geometry *a, const struct geometry *b)
{
    return fabs(a->bpfo / b->bpfo - 1) + fabs(a->bsf / b->bsf - 1) < 0.002;
}

/* Leaves `geometry` zero if no row matches. */
static bool search_table(const struct table *table, const char *path, const char *bearing,
                         struct geometry *geometry, struct bd_error *error)
{
    char wanted[NAME_SIZE];
    squeeze(bearing, wanted);
    for (enum match match = MATCH_EXACT; match > MATCH_NONE && geometry->bpfo <= 0; match--) {
        size_t first_line = 0;
        for (size_t row = 0; row < table_rows(table); row++) {
            struct geometry found;
            if (match_row(table, row, wanted) != match)
                continue;
            if (!read_row(table, path, row, &found, error))
                return false;
            if (first_line && !alike(geometry, &found))
                return bd_fail(
                    error, "%s: lines %zu and %zu both fit \"%s\", but differ: name the maker too",
                    path, first_line, table_line(table, row), bearing);
            *geometry = found;
            first_line = table_line(table, row);
        }
    }
    return true;
}

static bool search_file(const char *path, const char *bearing, struct geometry *geometry,
                        struct bd_error *error)
{
    struct table *table = table_read(path, (const char *const[]){"name", nullptr}, error);
    bool read = table && search_table(table, path, bearing, geometry, error);
    table_free(table);
    return read;
}

static bool find_named(const struct monitor_settings *settings, struct geometry *geometry,
                       struct bd_error *error)
{
    if (settings->catalogue &&
        !search_file(settings->catalogue, settings->bearing, geometry, error))
        return false;
    if (geometry->bpfo > 0)
        return true;
    char *shipped = file_shipped("bearings.csv");
    bool found = search_file(shipped, settings->bearing, geometry, error);
    if (found && geometry->bpfo <= 0)
        found = bd_fail(error,
                        "bearing \"%s\" is not in %s%s%s. Makers' geometries differ under one "
                        "number: give its `defects` (BPFO, BPFI, BSF and FTF, from the maker), its "
                        "`dimensions`, or a `catalogue` of your own",
                        settings->bearing, settings->catalogue ? settings->catalogue : "",
                        settings->catalogue ? " or " : "", shipped);
    free(shipped);
    return found;
}

bool catalogue_geometry(const struct monitor_settings *settings, struct geometry *geometry,
                        struct bd_error *error)
{
    *geometry = (struct geometry){};
    const struct dimensions *sizes = &settings->dimensions;
    bool sized = sizes->elements || sizes->element_diameter > 0 || sizes->pitch_diameter > 0;
    if ((settings->bearing != nullptr) + (settings->defects.count > 0) + sized > 1)
        return bd_fail(error, "give only one of bearing, defects and dimensions");
    if (settings->bearing)
        return find_named(settings, geometry, error);
    if (settings->defects.count > 0)
        return geometry_from_orders(geometry, &settings->defects, error);
    return !sized || geometry_from_dimensions(geometry, sizes, error);
}
