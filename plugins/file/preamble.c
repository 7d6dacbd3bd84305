#include "file/preamble.h"

#include "file/cadence.h"

#include <string.h>

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool mentions(struct span text, const char *word)
{
    size_t size = strlen(word);
    for (; span_size(text) >= size; text.start++)
        if (strncasecmp(text.start, word, size) == 0)
            return true;
    return false;
}

/* A key without the unit that may end it, as in "Input Rate In kHz" or "fs [Hz]". */
static struct span key_stem(struct span key)
{
    static const char *const endings[] = {" in khz", " in hz", " khz", "_khz", " hz", "(", "["};
    for (const char *at = key.start; at < key.end; at++)
        for (size_t e = 0; e < sizeof endings / sizeof *endings; e++)
            if ((size_t)(key.end - at) >= strlen(endings[e]) &&
                strncasecmp(at, endings[e], strlen(endings[e])) == 0)
                return (struct span){key.start, at};
    return key;
}

/* Reads "9.000766" and "25,6 kHz". In "25 600" or "25.600" it finds a rate too low to be taken. */
static bool read_value(struct span text, double *value)
{
    double by_comma;
    const char *end = notation_leading_number(text, '.', value);
    const char *comma_end = notation_leading_number(text, ',', &by_comma);
    if (end && comma_end > end && *value < 1000)
        *value = by_comma;
    return end != NULL;
}

void preamble_read(struct preamble *preamble, struct span line)
{
    static const char *const unit_keys[] = {"unit",         "units",       "einheit", "y unit",
                                            "y_unit_label", "data format", NULL};
    struct span key = {line.start, line.start};
    while (key.end < line.end && !is_among(*key.end, ":=" SEPARATORS) &&
           !notation_is_digit(*key.end))
        key.end++;
    struct span value = {key.end, line.end};
    while (value.start < value.end && is_among(*value.start, ":= \"" SEPARATORS))
        value.start++;

    double number;
    if (cadence_is_rate_name(key_stem(key)) && read_value(value, &number)) {
        bool kilo = mentions(line, "khz") || mentions(line, "ks/s") || mentions(line, "ksps");
        cadence_agree(&preamble->rate_hz, kilo ? 1000 * number : number, &preamble->rate_doubt);
    } else if (notation_same(key, "decimation") && read_value(value, &number) && number > 1) {
        bd_explain(&preamble->rate_doubt,
                   "it is decimated by %g, before or after the rate that it states; give the "
                   "sample rate with --rate or the key rate_hz",
                   number);
    } else if (notation_among(key, unit_keys)) {
        preamble->unit = unit_find(value);
    }
}
