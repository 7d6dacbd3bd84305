/* Sentences as JSON. */
#pragma once

#include <jansson.h>

/* As json_string(), for text that may quote a path or be cut short: if it is not UTF-8, each byte
 * past ASCII becomes "?". nullptr gives JSON's null. */
json_t *text_to_json(const char *text);
