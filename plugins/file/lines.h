/* The lines of a text file of any length, in bounded memory. For one thread at a time. */
#pragma once

#include "file/notation.h"

enum { LINE_PADDING = 16 };

struct lines;

enum line_result { LINE_READ, LINE_END, LINE_FAILED };

struct lines *lines_open(const char *path, struct bd_error *error);

/* Takes nullptr too. */
void lines_close(struct lines *lines);

/* The next line, without its LF, CRLF or CR. It lasts until the next call. A line end or a NUL
 * follows it, and after that LINE_PADDING bytes may be read. */
enum line_result lines_next(struct lines *lines, struct span *line, struct bd_error *error);

/* The number, from 1, of the line last read. */
size_t lines_number(const struct lines *lines);

/* Goes back so that line `number` comes next. */
bool lines_go_to(struct lines *lines, size_t number, struct bd_error *error);
