#include "cli/option.h"

#include <string.h>

bool option_is_negated(const struct bd_setting *setting)
{
    bool on = false;
    struct bd_error error;
    if (setting->type == BD_SWITCH && setting->fallback)
        setting_parse(setting, setting->fallback, &on, nullptr, &error);
    return on;
}

struct option_text option_text(const struct bd_setting *setting)
{
    static const char *const placeholders[BD_INCLUDE + 1] = {
        [BD_TEXT] = "TEXT",     [BD_PATH] = "PATH",      [BD_NUMBER] = "N",
        [BD_INTEGER] = "N",     [BD_SECONDS] = "TIME",   [BD_BYTES] = "SIZE",
        [BD_NUMBERS] = "N,...", [BD_TEXTS] = "TEXT,...", [BD_PAIRS] = "KEY=VALUE,..."};
    struct option_text text = {};
    snprintf(text.name, sizeof text.name, "%s%s", option_is_negated(setting) ? "no-" : "",
             setting->flag ? setting->flag : setting->name);
    for (char *mark = text.name; (mark = strchr(mark, '_'));)
        *mark = '-';
    if (placeholders[setting->type])
        snprintf(text.value, sizeof text.value, "%s", placeholders[setting->type]);
    for (size_t i = 0; setting->type == BD_CHOICE && setting->choices[i]; i++) {
        size_t used = strlen(text.value);
        snprintf(text.value + used, sizeof text.value - used, "%s%s", i ? "|" : "",
                 setting->choices[i]);
    }
    return text;
}

void options_list(struct slots *slots, const struct bd_setting *table, void *options)
{
    struct slots keys = {};
    slots_add(&keys, table, options);
    for (const struct slot *key = keys.items; key < keys.items + keys.count; key++) {
        if (key->setting->type == BD_SECTION)
            options_list(slots, key->setting->table, key->value);
        else
            slots->items[slots->count++] = *key;
    }
}
