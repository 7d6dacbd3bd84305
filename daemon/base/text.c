#include "base/text.h"

#include "base/memory.h"

#include <stdlib.h>

json_t *text_to_json(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    if (string)
        return string;
    char *plain = memory_format("%s", text);
    for (char *c = plain; *c; c++) {
        if (*c & 0x80)
            *c = '?';
    }
    string = json_string(plain);
    free(plain);
    return string;
}
