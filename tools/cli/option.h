/* How a setting is spelled on the command line. */
#pragma once

#include "config/setting.h"

struct option_text {
    char name[64];   /* without the leading dashes */
    char value[128]; /* a placeholder such as FILE, or empty for a switch */
};

/* A switch that is on by default is spelled no-NAME. */
struct option_text option_text(const struct bd_setting *setting);

bool option_is_negated(const struct bd_setting *setting);

/* The options of a table. A command line has no sections, so their keys stand among the rest. */
void options_list(struct slots *slots, const struct bd_setting *table, void *options);
