#include "file/preamble.h"

#include "file/cadence.h"

#include <math.h>
#include <string.h>

/* "Sample rate (kHz): 25.6" and "dt = 39.0625 us", taken apart. */
struct statement {
    struct span key, key_unit;
    struct span value;             /* the rest of the line */
    struct span number, next_word; /* at the start of the value; they may be empty */
};

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

/* Where the first of `words`, a list ending with nullptr, stands in any letter case; or the end. */
static const char *find_any(struct span text, const char *const *words)
{
    for (; text.start < text.end; text.start++)
        for (const char *const *word = words; *word; word++)
            if (span_size(text) >= strlen(*word) &&
                strncasecmp(text.start, *word, strlen(*word)) == 0)
                return text.start;
    return text.end;
}

/* The digits and whatever may stand between them, short of the line's own `separator`. */
static const char *number_end(struct span text, char separator)
{
    const char *end = text.start;
    for (const char *at = text.start; at < text.end && *at != separator; at++) {
        if (notation_is_digit(*at))
            end = at + 1;
        else if (*at == ' ' ? notation_leading_digits((struct span){at + 1, text.end}) != 3
                            : !is_among(*at, ".,'eE+-\u00a0\u202f"))
            break;
    }
    return end;
}

static const char *pass_over(struct span text, const char *set)
{
    while (text.start < text.end && is_among(*text.start, set))
        text.start++;
    return text.start;
}

static struct statement take_apart(struct span line)
{
    static const char *const unit_leads[] = {" in ", " khz", "_khz", " hz", "(", "[", nullptr};
    const char *key_end = line.start;
    while (key_end < line.end && !is_among(*key_end, ":=" SEPARATORS) &&
           !notation_is_digit(*key_end))
        key_end++;
    struct span key = {line.start, find_any((struct span){line.start, key_end}, unit_leads)};
    struct span value = {pass_over((struct span){key_end, line.end}, ":= \"" SEPARATORS), line.end};
    bool between_commas =
        memchr(key_end, ',', (size_t)(value.start - key_end)) && value.start[-1] != '"';
    struct span number = {value.start, number_end(value, between_commas ? ',' : '\n')};
    const char *word = pass_over((struct span){number.end, line.end}, " \"([" SEPARATORS);
    const char *word_end = word;
    while (word_end < line.end && !is_among(*word_end, " \"()]" SEPARATORS))
        word_end++;
    return (struct statement){key, {key.end, key_end}, value, number, {word, word_end}};
}

/* Zero for what is no unit of a rate. One may go on, as "kS/s/ch" does. */
static double rate_unit_hz(struct span unit)
{
    static const char *const kilo[] = {"kHz", "kS/s", "kSa", "kSPS", "kilo", nullptr};
    static const char *const mega[] = {"MHz", "MS/s", "MSa", "MSPS", "mega", nullptr};
    if (find_any(unit, kilo) < unit.end || notation_same(unit, "k"))
        return 1e3;
    return find_any(unit, mega) < unit.end ? 1e6 : notation_same(unit, "Hz");
}

static void read_rate(struct preamble *preamble, const struct statement *statement, char mark)
{
    double unit_hz = rate_unit_hz(statement->next_word);
    if (unit_hz == 0)
        unit_hz = fmax(1, rate_unit_hz(statement->key_unit));
    /* Nobody writes thousands of kHz, so there the lesser reading is the one. */
    bool multiple = unit_hz > 1;
    double readings[2];
    size_t count = notation_readings(statement->number, multiple ? '\0' : mark, readings);
    if (count == 1 || (count == 2 && multiple))
        cadence_agree(&preamble->rate_hz, unit_hz * fmin(readings[0], readings[count - 1]),
                      &preamble->rate_doubt);
    else if (span_size(statement->number))
        bd_explain(&preamble->rate_doubt, "its rate \"%.*s\" is ambiguous; " GIVE_RATE,
                   SPAN_SHOWN(statement->number));
}

/* Half of the last place of a number as it is written, as a share of the number. */
static double rounding_share(struct span number)
{
    double digits = 0;
    for (const char *at = number.start; at < number.end && !is_among(*at, "eE"); at++)
        if (notation_is_digit(*at))
            digits = 10 * digits + (*at - '0');
    return 0.5 / digits;
}

static void read_interval(struct preamble *preamble, const struct statement *statement, char mark)
{
    struct span stem;
    const struct unit *unit = unit_find(statement->next_word);
    if (!unit)
        unit = unit_in_name(statement->key_unit, &stem);
    double readings[2];
    if (notation_readings(statement->number, mark, readings) == 1)
        preamble->interval_rate_hz =
            cadence_of_interval(readings[0], unit, rounding_share(statement->number));
}

bool preamble_is_figure(struct span line)
{
    struct statement statement = take_apart(line);
    return span_size(statement.number) && is_among(*statement.key_unit.end, ":=");
}

bool preamble_is_unit_key(struct span key)
{
    static const char *const keys[] = {"unit",         "units",       "einheit",        "y unit",
                                       "y_unit_label", "data format", "vertical units", nullptr};
    return notation_among(key, keys);
}

void preamble_read(struct preamble *preamble, struct span line, char decimal_mark)
{
    struct statement statement = take_apart(line);
    double factor;
    if (cadence_is_rate_name(statement.key))
        read_rate(preamble, &statement, decimal_mark);
    else if (cadence_is_interval_name(statement.key))
        read_interval(preamble, &statement, decimal_mark);
    else if (notation_same(statement.key, "decimation") &&
             notation_leading_number(statement.value, '.', &factor) && factor > 1)
        bd_explain(&preamble->rate_doubt,
                   "it is decimated by %g, before or after the rate that it states; " GIVE_RATE,
                   factor);
    else if (preamble_is_unit_key(statement.key) && !span_size(statement.key_unit))
        preamble->unit = unit_find(statement.value);
}
