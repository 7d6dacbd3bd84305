/* How people spell text files, numbers and names: what tables and recordings share. Any thread. */
#pragma once

#include <bearingd/plugin.h>

/* A stretch of someone else's text, with no NUL at its end. */
struct span {
    const char *start, *end;
};

/* The arguments of "%.*s", cut to a length that suits a message. */
#define SPAN_SHOWN(span) (int)(span_size(span) < 60 ? span_size(span) : 60), (span).start

/* Between cells, likeliest first where a line fits several. */
#define SEPARATORS "\t;,|"

static inline size_t span_size(struct span span)
{
    return (size_t)(span.end - span.start);
}

static inline bool notation_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

struct span span_of(const char *text);

/* Without blanks at either end, no-break spaces included. */
struct span span_trim(struct span span);

/* Steps over a byte order mark. Fails, saying what to do, on what is not 8-bit text. */
bool notation_begin(struct span *text, struct bd_error *error);

/* Whether two names are equal but for letter case, spaces and punctuation. */
bool notation_same(struct span name, const char *other);

/* Whether a name is the same as one of `names`, which ends with nullptr. */
bool notation_among(struct span name, const char *const *names);

/* How many digits `text` starts with. */
size_t notation_leading_digits(struct span text);

/* Reads the number that `text` starts with, in any locale. Returns its end, or nullptr for none. */
const char *notation_leading_number(struct span text, char decimal_mark, double *value);

/* Reads a cell that is one number and nothing else. */
bool notation_number(struct span cell, char decimal_mark, double *value);

/* The decimal mark that a number proves, or 0: "0,5" proves a comma and "1,500" nothing. */
char notation_proven_mark(struct span cell);

/*
 * Reads a number as a person writes it, its thousands perhaps set off. Returns the count of ways to
 * read it: two for "1,500", by point and then by comma, unless a `likely_mark` settles it.
 */
size_t notation_readings(struct span text, char likely_mark, double readings[2]);
