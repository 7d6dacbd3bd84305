#include "base/error.h"

void error_prefix(struct bd_error *error, const char *format, ...)
{
    struct bd_error cause = *error;
    char place[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    bd_explain(error, "%s: %s", place, cause.text);
}
