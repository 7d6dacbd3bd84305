#include "config/setting_json.h"

#include "base/error.h"

static json_t *list_to_json(const struct slot *slot)
{
    json_t *list = json_array();
    if (slot->setting->type == BD_NUMBERS) {
        const struct bd_numbers *numbers = slot->value;
        for (size_t i = 0; i < numbers->count; i++)
            json_array_append_new(list, json_real(numbers->items[i]));
    } else {
        const struct bd_texts *texts = slot->value;
        for (size_t i = 0; i < texts->count; i++)
            json_array_append_new(list, json_string(texts->items[i]));
    }
    if (json_array_size(list))
        return list;
    json_decref(list);
    return nullptr;
}

static json_t *value_to_json(const struct slot *slot)
{
    bool zero_is_unset = !slot->setting->fallback;
    switch (slot->setting->type) {
    case BD_TEXT:
    case BD_PATH:
        return json_string(*(const char **)slot->value);
    case BD_NUMBER:
    case BD_SECONDS:
        return *(double *)slot->value == 0 && zero_is_unset ? nullptr
                                                            : json_real(*(double *)slot->value);
    case BD_INTEGER:
    case BD_BYTES:
        return *(int64_t *)slot->value == 0 && zero_is_unset
                   ? nullptr
                   : json_integer(*(int64_t *)slot->value);
    case BD_SWITCH:
        return json_boolean(*(bool *)slot->value);
    case BD_CHOICE:
        return json_string(slot->setting->choices[*(int *)slot->value]);
    case BD_SECTION:
        return settings_to_json(slot->setting->table, slot->value);
    default:
        return list_to_json(slot);
    }
}

json_t *settings_to_json(const struct bd_setting *table, const void *settings)
{
    struct slots slots = {};
    slots_add(&slots, table, (void *)settings);
    json_t *object = json_object();
    for (size_t i = 0; i < slots.count; i++) {
        json_t *value = value_to_json(&slots.items[i]);
        json_object_set_new(object, slots.items[i].setting->name, value ? value : json_null());
    }
    return object;
}

bool settings_equal(const struct bd_setting *table, const void *a, const void *b)
{
    if (!a || !b)
        return a == b;
    json_auto_t *first = settings_to_json(table, a);
    json_auto_t *second = settings_to_json(table, b);
    return json_equal(first, second);
}

/* Everything goes by way of text, and so through the same checks as a configuration. */
static const char *text_of(const json_t *value, struct pool *pool)
{
    if (json_is_string(value))
        return json_string_value(value);
    return pool_keep(pool, json_dumps(value, JSON_ENCODE_ANY | JSON_EMBED | JSON_COMPACT));
}

bool settings_from_json(const struct bd_setting *table, void *settings, const json_t *object,
                        struct pool *pool, struct bd_error *error)
{
    struct slots slots = {};
    slots_add(&slots, table, settings);
    for (const struct slot *slot = slots.items; slot < slots.items + slots.count; slot++) {
        const json_t *value = json_object_get(object, slot->setting->name);
        if (value && !json_is_null(value) &&
            !setting_parse(slot->setting, text_of(value, pool), slot->value, pool, error))
            return error_within(error, "%s", slot->setting->name);
    }
    return true;
}
