/* Errors are sentences in a `struct bd_error` that the caller owns, here as in plugins. */
#pragma once

#include <bearingd/plugin.h>

/* Puts the place in front of an error: "plant.yaml:12" and "no such key" give "plant.yaml:12: no
 * such key". */
[[gnu::format(printf, 2, 3)]] void error_prefix(struct bd_error *error, const char *format, ...);

/* Prefixes and yields false, as `bd_fail` does. */
#define error_within(...) (error_prefix(__VA_ARGS__), false)
