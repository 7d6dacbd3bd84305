/* The two clocks, and the one way that times are written. Any thread. */
#pragma once

#include <stdint.h>

enum { CLOCK_TEXT_SIZE = 32 };

double clock_monotonic_s(void);

/* Microseconds since 1970. It can step either way. */
int64_t clock_utc_us(void);

/* Writes RFC 3339 with microseconds, such as 2027-01-04T17:43:38.250000Z, and returns `text`. */
char *clock_format(int64_t utc_us, char text[CLOCK_TEXT_SIZE]);

/* Reads what `clock_format` wrote. `text` may be nullptr. */
bool clock_parse(const char *text, int64_t *utc_us);
