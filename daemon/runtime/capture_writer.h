/* Writes captures into state_dir/captures, and keeps that folder within its size. One thread at a
 * time. */
#pragma once

#include <bearingd/plugin.h>
#include <jansson.h>

/* `description` gives the name, rate and unit. After a crash a capture is whole or absent. */
bool capture_write(const char *state_dir, const json_t *description, const float *samples,
                   size_t count, struct bd_error *error);

/*
 * Deletes the oldest captures, scheduled ones first, until `most_bytes` holds the rest. It spares
 * the one named `newest` and every labelled one, and fails if those alone are too large.
 */
bool capture_prune(const char *state_dir, int64_t most_bytes, const char *newest,
                   struct bd_error *error);
