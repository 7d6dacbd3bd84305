#include "config/setting.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Whole numbers pass through a double, which is exact up to here. */
constexpr double LARGEST_WHOLE = 0x1p53;

struct unit {
    const char *name;
    double factor;
};

static const struct unit no_units[] = {{"", 1}, {0}};
static const struct unit time_units[] = {{"", 1},
                                         {"ms", 1e-3},
                                         {"s", 1},
                                         {"sec", 1},
                                         {"second", 1},
                                         {"seconds", 1},
                                         {"m", 60},
                                         {"min", 60},
                                         {"minute", 60},
                                         {"minutes", 60},
                                         {"h", 3600},
                                         {"hour", 3600},
                                         {"hours", 3600},
                                         {"d", 86400},
                                         {"day", 86400},
                                         {"days", 86400},
                                         {"w", 604800},
                                         {"week", 604800},
                                         {"weeks", 604800},
                                         {"y", 31557600},
                                         {"year", 31557600},
                                         {"years", 31557600},
                                         {0}};
static const struct unit size_units[] = {
    {"", 1},         {"B", 1},        {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9}, {"TB", 1e12},
    {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {0}};

void slots_add(struct slots *slots, const struct bd_setting *table, void *settings)
{
    for (; table && table->type != BD_END; table++) {
        void *value = (char *)settings + table->offset;
        if (table->type == BD_INCLUDE) {
            slots_add(slots, table->table, value);
        } else {
            assert(slots->count < MOST_SETTINGS);
            slots->items[slots->count++] = (struct slot){.setting = table, .value = value};
        }
    }
}

void setting_defaults(const struct bd_setting *table, void *settings, struct pool *pool)
{
    for (; table && table->type != BD_END; table++) {
        void *value = (char *)settings + table->offset;
        struct bd_error error;
        if (table->table) {
            setting_defaults(table->table, value, pool);
        } else if (table->fallback && !setting_parse(table, table->fallback, value, pool, &error)) {
            fprintf(stderr, "the default of %s is wrong: %s\n", table->name, error.text);
            abort();
        }
    }
}

static bool parse_quantity(const struct bd_setting *setting, const char *text,
                           const struct unit *units, const char *expected, double *value,
                           struct bd_error *error)
{
    char *rest = nullptr;
    double number = strtod(text, &rest);
    bool parsed = rest != text && isfinite(number);
    if (parsed && *rest == ',')
        return bd_fail(
            error,
            "\"%s\" is ambiguous: write decimals with a point, and thousands with no separator",
            text);
    rest += strspn(rest, " ");
    if (parsed && units == time_units && strcmp(rest, "M") == 0)
        return bd_fail(error, "\"%s\" is ambiguous: write minutes as m, and months in days", text);
    while (units->name && strcasecmp(units->name, rest) != 0)
        units++;
    if (!parsed || !units->name)
        return bd_fail(error, "\"%s\" is not %s", text, expected);
    *value = number * units->factor;
    bool ranged = setting->least != 0 || setting->most != 0;
    if (ranged && (*value < setting->least || *value > setting->most))
        return bd_fail(error, "%s is out of range: it must lie between %.10g and %.10g%s", text,
                       setting->least, setting->most,
                       setting->type == BD_SECONDS ? " seconds" : "");
    if (setting->type == BD_SECONDS || setting->type == BD_BYTES)
        return (*value >= 0 && *value <= LARGEST_WHOLE) ||
               bd_fail(error, "%s is out of range", text);
    return true;
}

static bool parse_whole(const struct bd_setting *setting, const char *text, int64_t *value,
                        struct bd_error *error)
{
    bool bytes = setting->type == BD_BYTES;
    double number = 0;
    if (!parse_quantity(setting, text, bytes ? size_units : no_units,
                        bytes ? "a size such as 500MB or 2GiB" : "a whole number", &number, error))
        return false;
    if (fabs(number) > LARGEST_WHOLE || (!bytes && number != floor(number)))
        return bd_fail(error, "\"%s\" is not a whole number in range", text);
    *value = (int64_t)number;
    return true;
}

static bool parse_choice(const char *const *choices, const char *text, int *value,
                         struct bd_error *error)
{
    char known[512] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(choices[i], text) == 0) {
            *value = i;
            return true;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", choices[i]);
    }
    return bd_fail(error, "\"%s\" is not one of: %s", text, known);
}

static bool parse_switch(const char *text, bool *value, struct bd_error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes",  "off",
                                        "on",    "0",    "1",  nullptr};
    int word = 0;
    if (!parse_choice(words, text, &word, error))
        return false;
    *value = word % 2;
    return true;
}

/* Returns a list with room for one more item, copying it each time its length doubles. */
static void *grown(const void *items, size_t count, size_t size, struct pool *pool)
{
    if (count & (count - 1))
        return (void *)items;
    void *longer = pool_new(pool, 2 * count + 1, size);
    return count ? memcpy(longer, items, count * size) : longer;
}

void setting_clear_list(const struct bd_setting *setting, void *value)
{
    if (setting->type == BD_NUMBERS)
        *(struct bd_numbers *)value = (struct bd_numbers){};
    else
        *(struct bd_texts *)value = (struct bd_texts){};
}

bool setting_append(const struct bd_setting *setting, const char *text, void *value,
                    struct pool *pool, struct bd_error *error)
{
    if (setting->type == BD_NUMBERS) {
        struct bd_numbers *list = value;
        double *items = grown(list->items, list->count, sizeof *items, pool);
        list->items = items;
        return parse_quantity(setting, text, no_units, "a number", &items[list->count++], error);
    }
    struct bd_texts *list = value;
    const char **items = grown(list->items, list->count, sizeof *items, pool);
    list->items = items;
    items[list->count++] = pool_text(pool, text);
    return true;
}

static bool parse_list(const struct bd_setting *setting, const char *text, void *value,
                       struct pool *pool, struct bd_error *error)
{
    setting_clear_list(setting, value);
    char *rest = pool_text(pool, text);
    for (char *item; (item = strsep(&rest, ","));) {
        item += strspn(item, " ");
        if (setting->type == BD_PAIRS) {
            setting_append(setting, strsep(&item, "="), value, pool, error);
            if (!item)
                return bd_fail(error, "\"%s\" is not a list of KEY=VALUE", text);
        }
        if (!setting_append(setting, item, value, pool, error))
            return false;
    }
    return true;
}

bool setting_parse(const struct bd_setting *setting, const char *text, void *value,
                   struct pool *pool, struct bd_error *error)
{
    switch (setting->type) {
    case BD_TEXT:
    case BD_PATH:
        *(const char **)value = pool_text(pool, text);
        return true;
    case BD_NUMBER:
        return parse_quantity(setting, text, no_units, "a number", value, error);
    case BD_SECONDS:
        return parse_quantity(setting, text, time_units, "a time such as 90s, 15m, 24h or 30d",
                              value, error);
    case BD_INTEGER:
    case BD_BYTES:
        return parse_whole(setting, text, value, error);
    case BD_SWITCH:
        return parse_switch(text, value, error);
    case BD_CHOICE:
        return parse_choice(setting->choices, text, value, error);
    case BD_NUMBERS:
    case BD_TEXTS:
    case BD_PAIRS:
        return parse_list(setting, text, value, pool, error);
    default:
        return bd_fail(error, "keys are expected below it, not a value");
    }
}
