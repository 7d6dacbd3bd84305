/* Finds a point's bearing geometry, reading the catalogues where it is named. Any thread. */
#pragma once

#include "diagnosis/settings.h"

/*
 * From whichever of `bearing`, `defects` and `dimensions` is set; all zero if none is. A name is
 * sought in the user's `catalogue`, then in the shipped one.
 */
bool catalogue_geometry(const struct monitor_settings *settings, struct geometry *geometry,
                        struct bd_error *error);
