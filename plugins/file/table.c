#include "file/table.h"

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "file/notation.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 32 << 20, /* some 300,000 recordings in a manifest */
    MOST_COLUMNS = 256,
    MOST_TITLE_LINES = 1000,
};

struct row {
    uint32_t first_cell, cell_count, line;
};

/* Row 0 is the header. A row's empty cells after its last full one are not kept. */
struct table {
    char *path;
    char separator, decimal_mark; /* the mark is 0 unless the numbers prove one */
    bool open_quote;
    char *texts;
    size_t texts_size;
    uint32_t *cells; /* offsets into `texts` */
    size_t cell_count;
    struct row *rows;
    size_t row_count;
};

struct parse {
    struct table *table;
    const char *const *required;
    struct row row; /* the one being read */
    uint32_t line;
    size_t most_found;  /* of the required columns, in any row so far */
    const char *lacked; /* by that row */
};

/* Makes room for one more item, doubling whenever the count reaches a power of two. */
static void *grown(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : memory_resize(items, 2 * count + 1, size);
}

static const char *cell_of(const struct table *table, const struct row *row, size_t column)
{
    return column < row->cell_count ? table->texts + table->cells[row->first_cell + column] : "";
}

static size_t find_in(const struct table *table, const struct row *row, const char *name)
{
    for (size_t column = 0; column < row->cell_count; column++)
        if (notation_same(span_of(cell_of(table, row, column)), name))
            return column;
    return SIZE_MAX;
}

static void take_cell(void *text, size_t size, void *context)
{
    struct parse *parse = context;
    struct table *table = parse->table;
    struct span cell = span_trim(size ? (struct span){text, (char *)text + size} : span_of(""));
    table->cells = grown(table->cells, table->cell_count, sizeof *table->cells);
    table->cells[table->cell_count++] = table->texts_size;
    memcpy(table->texts + table->texts_size, cell.start, span_size(cell));
    table->texts_size += span_size(cell);
    table->texts[table->texts_size++] = 0;
    if (span_size(cell))
        parse->row.cell_count = table->cell_count - parse->row.first_cell;
}

static bool is_header(struct parse *parse)
{
    size_t found = 0;
    const char *lacked = nullptr;
    for (const char *const *name = parse->required; *name; name++) {
        if (find_in(parse->table, &parse->row, *name) != SIZE_MAX)
            found++;
        else if (!lacked)
            lacked = *name;
    }
    if (found > parse->most_found) {
        parse->most_found = found;
        parse->lacked = lacked;
    }
    return !lacked;
}

static void take_row(int, void *context)
{
    struct parse *parse = context;
    struct table *table = parse->table;
    parse->row.line = parse->line;
    /* A second header comes of joining two tables, or of printing one in pages. */
    bool keep = parse->row.cell_count && (table->row_count == 0) == is_header(parse);
    if (keep && (table->row_count == 0 || *cell_of(table, &parse->row, 0) != '#')) {
        table->rows = grown(table->rows, table->row_count, sizeof *table->rows);
        table->rows[table->row_count++] = parse->row;
    }
    parse->row = (struct row){.first_cell = table->cell_count};
}

/* Returns nullptr where no row is a header with this separator. */
static struct table *parse_with(struct span text, char separator, struct parse *parse)
{
    struct table *table = parse->table = memory_new(1, sizeof *table);
    table->separator = separator;
    table->texts = memory_resize(nullptr, span_size(text) + 2, 1);
    parse->row = (struct row){};
    parse->line = 0;

    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_set_delim(&parser, separator);
    csv_set_blk_size(&parser, span_size(text) + 2);
    while (text.start < text.end && (table->row_count || parse->line < MOST_TITLE_LINES)) {
        size_t size = strcspn(text.start, "\r\n");
        size += strncmp(text.start + size, "\r\n", 2) == 0 ? 2 : text.start[size] != 0;
        parse->line++;
        csv_parse(&parser, text.start, size, take_cell, take_row, parse);
        text.start += size;
    }
    /* Only now strict, to learn of a quote that has swallowed the rest of the file. */
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    table->open_quote = csv_fini(&parser, take_cell, take_row, parse) != 0;
    csv_free(&parser);
    if (table->row_count)
        return table;
    table_free(table);
    return nullptr;
}

/* The right separator is the one that finds the header, or the widest header if several do. */
static struct table *parse_text(struct span text, const char *const *required,
                                struct bd_error *error)
{
    struct parse parse = {.required = required, .lacked = required[0]};
    struct table *best = nullptr;
    for (const char *separator = SEPARATORS; *separator; separator++) {
        struct table *table = parse_with(text, *separator, &parse);
        if (table && (!best || table->rows[0].cell_count > best->rows[0].cell_count)) {
            table_free(best);
            best = table;
        } else {
            table_free(table);
        }
    }
    if (!best)
        bd_explain(error, "no header row has a column \"%s\"", parse.lacked ? parse.lacked : "");
    return best;
}

static bool check_shape(const struct table *table, struct bd_error *error)
{
    const struct row *header = &table->rows[0];
    if (table->open_quote)
        return bd_fail(error, "%s: a quote after line %u is never closed", table->path,
                       table->rows[table->row_count - 1].line);
    if (header->cell_count > MOST_COLUMNS)
        return bd_fail(error, "%s: over %d columns", table->path, MOST_COLUMNS);
    for (size_t column = 0; column < header->cell_count; column++) {
        const char *name = cell_of(table, header, column);
        if (!notation_same(span_of(name), "") && find_in(table, header, name) != column)
            return bd_fail(error, "%s:%u: two columns are named \"%.60s\"", table->path,
                           header->line, name);
    }
    for (const struct row *row = header + 1; row < header + table->row_count; row++)
        if (row->cell_count > header->cell_count)
            return bd_fail(error,
                           "%s:%u: %u cells under a header of %u; put quotes round a cell that "
                           "holds a \"%c\"",
                           table->path, row->line, row->cell_count, header->cell_count,
                           table->separator);
    return true;
}

static char find_decimal_mark(const struct table *table)
{
    char found = 0;
    for (size_t cell = table->rows[0].first_cell; cell < table->cell_count; cell++) {
        char mark = notation_proven_mark(span_of(table->texts + table->cells[cell]));
        if (mark && found && mark != found)
            return 0;
        if (mark)
            found = mark;
    }
    return found;
}

struct table *table_read(const char *path, const char *const *required, struct bd_error *error)
{
    size_t size;
    char *content = file_read(path, MOST_BYTES, &size, error);
    if (!content)
        return nullptr;
    struct span text = {content, content + size};
    struct table *table =
        notation_begin(&text, error) ? parse_text(text, required, error) : nullptr;
    free(content);
    if (!table) {
        error_prefix(error, "%s", path);
        return nullptr;
    }
    table->path = memory_format("%s", path);
    table->decimal_mark = find_decimal_mark(table);
    if (check_shape(table, error))
        return table;
    table_free(table);
    return nullptr;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    free(table->path);
    free(table->texts);
    free(table->cells);
    free(table->rows);
    free(table);
}

size_t table_rows(const struct table *table)
{
    return table->row_count - 1;
}

bool table_has(const struct table *table, const char *column)
{
    return find_in(table, &table->rows[0], column) != SIZE_MAX;
}

bool table_check_name(const struct table *table, const char *column, const char *const *lookalikes,
                      struct bd_error *error)
{
    const struct row *header = &table->rows[0];
    if (table_has(table, column))
        return true;
    for (size_t c = 0; c < header->cell_count; c++) {
        const char *name = cell_of(table, header, c);
        if (notation_among((struct span){name, name + strcspn(name, "([")}, lookalikes))
            return bd_fail(error,
                           "%s:%u: the column \"%.60s\" would not be read; name it %s or, if it is "
                           "something else, give it another name",
                           table->path, header->line, name, column);
    }
    return true;
}

const char *table_text(const struct table *table, size_t row, const char *column)
{
    return cell_of(table, &table->rows[row + 1], find_in(table, &table->rows[0], column));
}

size_t table_line(const struct table *table, size_t row)
{
    return table->rows[row + 1].line;
}

bool table_number(const struct table *table, size_t row, const char *column, double *value,
                  struct bd_error *error)
{
    const char *text = table_text(table, row, column);
    if (!*text)
        return true;
    char mark = table->decimal_mark;
    if (!mark && table->separator != ';' && !strchr(text, ','))
        mark = '.';
    double readings[2];
    size_t count = notation_readings(span_of(text), mark, readings);
    if (count == 0)
        return bd_fail(error, "%s:%zu: %s is \"%.60s\", which is not a number", table->path,
                       table_line(table, row), column, text);
    if (count == 2)
        return bd_fail(error,
                       "%s:%zu: %s \"%s\" could be %.10g or %.10g; write it without a thousands "
                       "separator, or with a fourth decimal",
                       table->path, table_line(table, row), column, text, readings[0], readings[1]);
    *value = readings[0];
    return true;
}
