/* Settings as JSON, so that they can be compared and stored. */
#pragma once

#include "config/setting.h"

#include <jansson.h>

/* An object with every key of the table, which may be nullptr. What is unset is null. */
json_t *settings_to_json(const struct bd_setting *table, const void *settings);

bool settings_equal(const struct bd_setting *table, const void *a, const void *b);

/* Sets the table's texts, numbers, choices and lists of numbers that `object` has. */
bool settings_from_json(const struct bd_setting *table, void *settings, const json_t *object,
                        struct pool *pool, struct bd_error *error);
