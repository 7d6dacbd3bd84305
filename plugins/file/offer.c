#include "file/format.h"

#include <stdlib.h>
#include <string.h>

static void list_choices(const struct offer *offers, size_t count, struct bd_error *error)
{
    enum { MOST_LISTED = 12 };
    for (size_t i = 0; i < count && i < MOST_LISTED; i++) {
        struct bd_error before = *error;
        const char *lead = i ? ", " : "; choose with --channel or the key channel: ";
        if (*offers[i].name)
            bd_explain(error, "%s%s%zu (%.48s)", before.text, lead, i + 1, offers[i].name);
        else if (offers[i].column != i)
            bd_explain(error, "%s%s%zu (column %zu)", before.text, lead, i + 1,
                       offers[i].column + 1);
        else
            bd_explain(error, "%s%s%zu", before.text, lead, i + 1);
    }
    if (count > MOST_LISTED) {
        struct bd_error before = *error;
        bd_explain(error, "%s, and so on to %zu", before.text, count);
    }
}

static bool exactly(const char *name, const char *wanted)
{
    return strcmp(name, wanted) == 0;
}

static bool loosely(const char *name, const char *wanted)
{
    struct span stem;
    unit_in_name(span_of(name), &stem);
    return *name && (notation_same(span_of(name), wanted) || notation_same(stem, wanted));
}

static const struct offer *only_match(const struct offer *offers, size_t count, const char *wanted,
                                      bool (*matches)(const char *, const char *))
{
    const struct offer *found = nullptr;
    for (size_t i = 0; i < count; i++) {
        if (!matches(offers[i].name, wanted))
            continue;
        if (found)
            return nullptr;
        found = &offers[i];
    }
    return found;
}

/* A number counts channels. One too high for that can only be meant as a column. */
static const struct offer *by_number(const struct offer *offers, size_t count, const char *wanted)
{
    if (wanted[strspn(wanted, "0123456789")])
        return nullptr;
    size_t index = strtoul(wanted, nullptr, 10) - 1;
    if (index < count)
        return &offers[index];
    for (size_t i = 0; i < count; i++)
        if (offers[i].column == index)
            return &offers[i];
    return nullptr;
}

const struct offer *offer_choose(const struct offer *offers, size_t count, const char *wanted,
                                 struct bd_error *error)
{
    if (count == 0) {
        bd_explain(error, "it holds no signal");
        return nullptr;
    }
    if (wanted && *wanted) {
        const struct offer *found = only_match(offers, count, wanted, exactly);
        if (!found)
            found = by_number(offers, count, wanted);
        if (!found)
            found = only_match(offers, count, wanted, loosely);
        if (found)
            return found;
        bd_explain(error, "\"%.60s\" is not one of its channels", wanted);
    } else if (count == 1) {
        return offers;
    } else {
        bd_explain(error, "it holds %zu channels", count);
    }
    list_choices(offers, count, error);
    return nullptr;
}
