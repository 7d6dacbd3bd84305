/* Log lines go to standard error, with a priority prefix when that is the journal. Any thread. */
#pragma once

#include <bearingd/plugin.h>

/* Drops every line from now on. */
void log_silence(void);

[[gnu::format(printf, 2, 3)]] void log_line(enum bd_level level, const char *format, ...);
