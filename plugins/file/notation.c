#include "file/notation.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
static const char NO_BREAK_SPACE[] = "\xc2\xa0";
static const char MINUS_SIGN[] = "\xe2\x88\x92";

struct span span_of(const char *text)
{
    return (struct span){text, text + strlen(text)};
}

static bool skip(struct span *span, const char *prefix)
{
    size_t size = strlen(prefix);
    if (span_size(*span) < size || memcmp(span->start, prefix, size) != 0)
        return false;
    span->start += size;
    return true;
}

struct span span_trim(struct span span)
{
    while (span.start < span.end) {
        if ((unsigned char)*span.start <= ' ')
            span.start++;
        else if (!skip(&span, NO_BREAK_SPACE))
            break;
    }
    while (span.start < span.end) {
        if ((unsigned char)span.end[-1] <= ' ')
            span.end--;
        else if (span_size(span) >= 2 && memcmp(span.end - 2, NO_BREAK_SPACE, 2) == 0)
            span.end -= 2;
        else
            break;
    }
    return span;
}

bool notation_begin(struct span *text, struct bd_error *error)
{
    if (memchr(text->start, 0, span_size(*text)))
        return bd_fail(error,
                       "it is UTF-16, or a binary format that is not read; from a spreadsheet, "
                       "save it as \"CSV UTF-8\"");
    skip(text, BYTE_ORDER_MARK);
    return true;
}

/* The next byte that counts in a name, or 0 at its end. */
static int next_letter(struct span *name)
{
    while (name->start < name->end) {
        if (skip(name, NO_BREAK_SPACE))
            continue;
        unsigned char c = *name->start++;
        if (c >= 0x80 || isalnum(c))
            return tolower(c);
    }
    return 0;
}

bool notation_same(struct span name, const char *other)
{
    struct span second = span_of(other);
    for (;;) {
        int letter = next_letter(&name);
        if (letter != next_letter(&second))
            return false;
        if (!letter)
            return true;
    }
}

bool notation_among(struct span name, const char *const *names)
{
    for (; *names; names++)
        if (notation_same(name, *names))
            return true;
    return false;
}

/* Exact to the last bit for up to 15 digits, and within a few bits beyond. */
static double scaled(uint64_t digits, long exponent)
{
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (exponent <= 0 && exponent >= -22)
        return (double)digits / exact[-exponent];
    if (exponent > 0 && exponent <= 22)
        return (double)digits * exact[exponent];
    return digits ? (double)digits * pow(10, (double)exponent) : 0;
}

static const char *add_exponent(const char *at, const char *end, long *exponent)
{
    if (end - at < 2 || (*at != 'e' && *at != 'E'))
        return at;
    const char *digit = at + 1 + (at[1] == '-' || at[1] == '+');
    if (digit == end || !notation_is_digit(*digit))
        return at;
    long power = 0;
    for (; digit < end && notation_is_digit(*digit); digit++)
        if (power < 10000)
            power = power * 10 + (*digit - '0');
    *exponent += at[1] == '-' ? -power : power;
    return digit;
}

/* strtod() would follow the locale, know one mark only, and take most of a recording's time. */
const char *notation_leading_number(struct span text, char decimal_mark, double *value)
{
    static const uint64_t FULL = 100000000000000000U; /* later digits are beyond a double */
    if (text.start == text.end)
        return nullptr;
    bool negative = *text.start == '-';
    text.start += negative | (*text.start == '+');
    if (text.start < text.end && *text.start == *MINUS_SIGN && skip(&text, MINUS_SIGN))
        negative = true;

    const char *at = text.start;
    uint64_t digits = 0;
    long exponent = 0;
    for (; at < text.end && notation_is_digit(*at); at++) {
        if (digits < FULL)
            digits = digits * 10 + (uint64_t)(*at - '0');
        else
            exponent++;
    }
    if (text.end - at > 1 && *at == decimal_mark && notation_is_digit(at[1])) {
        for (at++; at < text.end && notation_is_digit(*at); at++) {
            if (digits < FULL) {
                digits = digits * 10 + (uint64_t)(*at - '0');
                exponent--;
            }
        }
    } else if (at == text.start) {
        return nullptr;
    } else if (at < text.end && *at == '.' && decimal_mark == '.') {
        at++;
    }
    at = add_exponent(at, text.end, &exponent);
    *value = copysign(scaled(digits, exponent), 0.5 - negative);
    return at;
}

bool notation_number(struct span cell, char decimal_mark, double *value)
{
    return cell.start < cell.end && notation_leading_number(cell, decimal_mark, value) == cell.end;
}

char notation_proven_mark(struct span cell)
{
    for (const char *mark = ".,"; *mark; mark++) {
        double value = 0;
        const char *at = memchr(cell.start, *mark, span_size(cell));
        if (!at || !notation_number(cell, *mark, &value))
            continue;
        bool could_group = cell.end - at == 4 && fabs(value) >= 1 && fabs(value) < 1000;
        return could_group ? 0 : *mark;
    }
    return 0;
}

size_t notation_leading_digits(struct span text)
{
    size_t count = 0;
    while (count < span_size(text) && notation_is_digit(text.start[count]))
        count++;
    return count;
}

/* Reads a number that may have its thousands set off, by the other mark, a space or a quote. */
static bool read_grouped(struct span text, char mark, double *value)
{
    const char *const groupers[] = {mark == '.' ? "," : ".", " ",      "'",
                                    NO_BREAK_SPACE,          "\u202f", nullptr};
    char plain[64];
    size_t size = 0;
    while (text.start < text.end && size < sizeof plain) {
        bool may_group = size && notation_is_digit(plain[size - 1]) && !memchr(plain, mark, size);
        for (size_t g = 0; may_group && groupers[g]; g++) {
            struct span rest = text;
            if (skip(&rest, groupers[g]) && notation_leading_digits(rest) == 3)
                text = rest;
        }
        plain[size++] = *text.start++;
    }
    return text.start == text.end &&
           notation_number((struct span){plain, plain + size}, mark, value) && isfinite(*value);
}

size_t notation_readings(struct span text, char likely_mark, double readings[2])
{
    char mark = notation_proven_mark(text);
    if (!mark)
        mark = likely_mark;
    size_t count = read_grouped(text, '.', readings);
    count += read_grouped(text, ',', readings + count);
    if (count < 2 || (!mark && readings[0] != readings[1]))
        return count;
    readings[0] = readings[mark == ','];
    return 1;
}
