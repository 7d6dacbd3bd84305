/* Log lines go to standard error, with a priority prefix when that is the journal. Any thread. */
#pragma once

#include <bearingd/plugin.h>

/* Drops lines less urgent than `level` from now on. The default is BD_INFO. */
void log_set_level(enum bd_level level);

__attribute__((format(printf, 2, 3))) void log_line(enum bd_level level, const char *format, ...);
