#include "export.h"

#include "base/clock.h"

#include <errno.h>
#include <string.h>

FILE *export_open(const struct export_options *options, struct bd_error *error)
{
    FILE *out = options->out ? fopen(options->out, "we") : stdout;
    if (!out)
        bd_explain(error, "cannot write %s: %s", options->out, strerror(errno));
    return out;
}

bool export_close(FILE *out, const struct export_options *options, struct bd_error *error)
{
    bool failed = ferror(out);
    failed |= (options->out ? fclose(out) : fflush(out)) != 0;
    return !failed || bd_fail(error, "cannot write %s: %s",
                              options->out ? options->out : "the output", strerror(errno));
}

/*
 * An apostrophe keeps a spreadsheet from running a cell as a formula. One that expects semicolons
 * or tabs starts a new cell after those, whatever the quotes.
 */
void export_text(FILE *out, const char *text)
{
    bool quoted = strpbrk(text, ",;\"\t\r\n");
    if (quoted)
        fputc_unlocked('"', out);
    for (const char *letter = text; *letter; letter++) {
        const char *first = letter + strspn(letter, " \"");
        if ((letter == text || strchr(";\t\r\n", letter[-1])) && *first && strchr("=+-@", *first))
            fputc_unlocked('\'', out);
        if (*letter == '"')
            fputc_unlocked('"', out);
        fputc_unlocked(*letter, out);
    }
    if (quoted)
        fputc_unlocked('"', out);
}

void export_object(FILE *out, json_t *object)
{
    json_dumpf(object, out, JSON_COMPACT | JSON_REAL_PRECISION(16));
    fputc('\n', out);
    json_decref(object);
}

int64_t export_earliest_us(const struct export_options *options)
{
    return options->since ? clock_utc_us() - (int64_t)(options->since * 1e6) : 0;
}
