#include "base/spelling.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum { LONGEST_COMPARED = 64 };

/* Levenshtein's distance, ignoring letter case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t columns = strnlen(b, LONGEST_COMPARED);
    size_t row[LONGEST_COMPARED + 1] = {};
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; i < LONGEST_COMPARED && a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            size_t replace =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[columns];
}

void spelling_offer(struct spelling *spelling, const char *name)
{
    size_t distance = edit_distance(spelling->typed, name);
    /* "rate" means "rate_hz", although "name" takes fewer edits. */
    if (strncasecmp(spelling->typed, name, strlen(spelling->typed)) == 0)
        distance = MIN(distance, 1);
    if (!spelling->nearest || distance < spelling->distance) {
        spelling->nearest = name;
        spelling->distance = distance;
    }
}
