/* Turns text into the values that a table of settings describes, for files and command lines. */
#pragma once

#include "base/pool.h"

#include <bearingd/plugin.h>

enum { MOST_SETTINGS = 128 };

/* A row of a table, and where its value lies. */
struct slot {
    const struct bd_setting *setting;
    void *value;
    bool given;
};

/* The keys of one mapping, or the options of one command. */
struct slots {
    struct slot items[MOST_SETTINGS];
    size_t count;
};

/* Adds a table's rows, with those that it includes. `table` may be nullptr. */
void slots_add(struct slots *slots, const struct bd_setting *table, void *settings);

/* Stores every fallback of a table, its sections' too. */
void setting_defaults(const struct bd_setting *table, void *settings, struct pool *pool);

/* Parses and checks a value; lists are separated by commas. The error does not name the key. */
bool setting_parse(const struct bd_setting *setting, const char *text, void *value,
                   struct pool *pool, struct bd_error *error);

/* A list is cleared, then its numbers or texts are parsed and appended one by one. */
void setting_clear_list(const struct bd_setting *setting, void *value);
bool setting_append(const struct bd_setting *setting, const char *text, void *value,
                    struct pool *pool, struct bd_error *error);
