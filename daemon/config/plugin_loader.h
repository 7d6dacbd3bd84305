/* Finds and loads plugins. A plugin stays loaded until the process ends. */
#pragma once

#include <bearingd/plugin.h>

/* A name such as "iio" is sought among the installed plugins; a path is taken as it is. */
const struct bd_plugin *plugin_load(const char *name_or_path, struct bd_error *error);
