#include "file/unit.h"

#include "base/memory.h"

#include <string.h>

#define STANDARD_GRAVITY_M_S2 9.80665
#define SPELT(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Punctuation does not count in a spelling, so "m/s2" covers "m/s^2" too. */
static const struct unit units[] = {
    {SPELT("g", "gs", "gn"), QUANTITY_ACCELERATION, 1},
    {SPELT("mg"), QUANTITY_ACCELERATION, 1e-3},
    {SPELT("m/s2", "m/s²", "m/s\xb2", "m/s/s", "m/sec2", "mps2"), QUANTITY_ACCELERATION,
     1 / STANDARD_GRAVITY_M_S2},
    {SPELT("mm/s2", "mm/s²", "mm/s\xb2"), QUANTITY_ACCELERATION, 1e-3 / STANDARD_GRAVITY_M_S2},
    {SPELT("in/s2", "in/s²", "in/s\xb2"), QUANTITY_ACCELERATION, 0.0254 / STANDARD_GRAVITY_M_S2},
    {SPELT("V", "volt", "volts"), QUANTITY_VOLTAGE, 1},
    {SPELT("mV", "millivolts"), QUANTITY_VOLTAGE, 1e-3},
    {SPELT("h", "hr", "hours"), QUANTITY_TIME, 3600},
    {SPELT("min", "minutes"), QUANTITY_TIME, 60},
    {SPELT("s", "sec", "secs", "second", "seconds"), QUANTITY_TIME, 1},
    {SPELT("ms", "msec", "millis", "milliseconds"), QUANTITY_TIME, 1e-3},
    {SPELT("us", "µs", "μs", "\xb5s", "usec", "micros", "microseconds"), QUANTITY_TIME, 1e-6},
    {SPELT("ns", "nanos", "nanoseconds"), QUANTITY_TIME, 1e-9},
};

const struct unit *unit_find(struct span spelling)
{
    spelling = span_trim(spelling);
    if (span_size(spelling) > 2 && (*spelling.start == '(' || *spelling.start == '['))
        spelling = (struct span){spelling.start + 1, spelling.end - 1};
    if (span_size(spelling) >= 2 && spelling.end[-2] == '/' && (spelling.end[-1] | ' ') == 's' &&
        !notation_same(spelling, "m/s/s"))
        return NULL; /* a velocity: m/s is not ms */
    for (size_t u = 0; u < COUNT_OF(units); u++)
        if (notation_among(spelling, units[u].spellings))
            return &units[u];
    return NULL;
}

const struct unit *unit_in_name(struct span name, struct span *stem)
{
    *stem = name = span_trim(name);
    bool bracketed = span_size(name) && (name.end[-1] == ')' || name.end[-1] == ']');
    const char *at = name.end;
    while (at > name.start && !strchr(bracketed ? "([" : "_ ", at[-1]))
        at--;
    const struct unit *unit = unit_find((struct span){at, name.end - bracketed});
    /* In "acc_v" and "acc_h" the letters are for vertical and horizontal. */
    if (unit && !bracketed && name.end - at == 1 && strchr("vVhH", *at))
        return NULL;
    if (unit || bracketed)
        stem->end = at > name.start ? at - 1 : name.end;
    return unit;
}
