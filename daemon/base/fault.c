#include "base/fault.h"

#include <ctype.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

const char *const fault_names[FAULT_COUNT + 1] = {"normal", "inner", "outer",
                                                  "ball",   "cage",  nullptr};

static bool is_word(const char *word, size_t length, const char *name)
{
    return strlen(name) == length && strncasecmp(word, name, length) == 0;
}

/* FAULT_COUNT for any other word. */
static enum fault fault_of_word(const char *word, size_t length)
{
    enum fault fault = FAULT_NONE;
    while (fault < FAULT_COUNT && !is_word(word, length, fault_names[fault]))
        fault++;
    return is_word(word, length, "healthy") ? FAULT_NONE : fault;
}

bool fault_from_label(const char *text, enum fault *fault)
{
    enum fault named = FAULT_COUNT;
    for (int words = 0; *text; text++) {
        size_t length = 0;
        while (isalpha((unsigned char)text[length]) || (unsigned char)text[length] > 127)
            length++;
        if (length == 0)
            continue;
        enum fault found = fault_of_word(text, length);
        if (words++ == 0)
            named = found;
        else if (named == FAULT_NONE || (found != FAULT_COUNT && found != named))
            return false;
        text += length - 1;
    }
    if (named != FAULT_COUNT)
        *fault = named;
    return named != FAULT_COUNT;
}
