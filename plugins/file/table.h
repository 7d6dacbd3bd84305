/*
 * A small CSV table as people save it, read whole and addressed by column name. Any separator,
 * decimal commas, a byte order mark, CRLF, titles above the header and empty rows are all taken.
 * Column names match in any letter case, and a space or dash in them matches an underscore.
 * Once read, a table is constant, and any thread may look at it.
 */
#pragma once

#include <bearingd/plugin.h>

struct table;

/* The header is the first row that has all of the `required` columns, a list ending with nullptr.
 */
struct table *table_read(const char *path, const char *const *required, struct bd_error *error);

/* Takes nullptr too. */
void table_free(struct table *table);

/* The rows below the header, empty ones left out. They are numbered from 0. */
size_t table_rows(const struct table *table);

bool table_has(const struct table *table, const char *column);

/* Fails if an optional column is absent but one of `lookalikes`, ending with nullptr, is there. */
bool table_check_name(const struct table *table, const char *column, const char *const *lookalikes,
                      struct bd_error *error);

/* A cell without surrounding spaces; "" where it or the column is absent. The table owns it. */
const char *table_text(const struct table *table, size_t row, const char *column);

/* Leaves `value` alone where the cell is empty. An error names the file, line and column. */
bool table_number(const struct table *table, size_t row, const char *column, double *value,
                  struct bd_error *error);

/* The line of the file on which a row stands, from 1, for messages. */
size_t table_line(const struct table *table, size_t row);
