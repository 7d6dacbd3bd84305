#include "file/unit.h"

#include "base/memory.h"

#include <string.h>

constexpr double STANDARD_GRAVITY_M_S2 = 9.80665;
#define SPELT(...) ((const char *const[]){__VA_ARGS__, nullptr})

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

static bool ends_with(struct span text, const char *end)
{
    return span_size(text) >= strlen(end) && !memcmp(text.end - strlen(end), end, strlen(end));
}

/* The size of the bracket that `text` ends with, or 0. East Asian keyboards type wide ones. */
static size_t last_bracket(struct span text, bool closing)
{
    static const char *const brackets[][2] = {{"(", ")"}, {"[", "]"}, {"（", "）"}, {"【", "】"}};
    for (size_t b = 0; b < COUNT_OF(brackets); b++)
        if (ends_with(text, brackets[b][closing]))
            return strlen(brackets[b][closing]);
    return 0;
}

/* Parts "before (inside)". False if `text` does not end in brackets. */
static bool split_brackets(struct span text, struct span *before, struct span *inside)
{
    const size_t closing = last_bracket(text, true);
    for (const char *at = text.end - closing; closing && at > text.start; at--) {
        const size_t opening = last_bracket((struct span){text.start, at}, false);
        if (opening) {
            *before = (struct span){text.start, at - opening};
            *inside = (struct span){at, text.end - closing};
            return true;
        }
    }
    return false;
}

const struct unit *unit_find(struct span spelling)
{
    struct span before, inside;
    spelling = span_trim(spelling);
    if (split_brackets(spelling, &before, &inside) && !span_size(before))
        spelling = inside;
    if (span_size(spelling) >= 2 && spelling.end[-2] == '/' && (spelling.end[-1] | ' ') == 's' &&
        !notation_same(spelling, "m/s/s"))
        return nullptr; /* a velocity: m/s is not ms */
    for (size_t u = 0; u < COUNT_OF(units); u++)
        if (notation_among(spelling, units[u].spellings))
            return &units[u];
    return nullptr;
}

const struct unit *unit_in_name(struct span name, struct span *stem)
{
    *stem = name = span_trim(name);
    struct span inside;
    if (split_brackets(name, stem, &inside))
        return unit_find(inside);
    const char *at = name.end;
    while (at > name.start && !strchr("_ ", at[-1]))
        at--;
    /* In "acc_v" and "acc_h" the letters are for vertical and horizontal. */
    if (name.end - at == 1 && strchr("vVhH", *at))
        return nullptr;
    const struct unit *unit = unit_find((struct span){at, name.end});
    if (unit && at > name.start)
        stem->end = at - 1;
    return unit;
}
