/*
 * Reads and labels the captures in state_dir/captures, each a NAME.wav with a NAME.json that
 * describes it. Needs no daemon. Any thread.
 */
#pragma once

#include <bearingd/plugin.h>
#include <jansson.h>

enum { CAPTURE_VERSION = 1, CAPTURE_MOST_WAV_BYTES = 1 << 30 };

/* The capture's file that ends in `extension`, "wav" or "json". The caller frees it. */
char *capture_path(const char *state_dir, const char *name, const char *extension);

/* A capture's description, which the caller releases. Refuses a name that leaves the folder. */
json_t *capture_read(const char *state_dir, const char *name, struct bd_error *error);

/* A sorted array of every capture's name, which the caller releases; or nullptr. */
json_t *capture_names(const char *state_dir, struct bd_error *error);

/* The description beside a recording: JSON's null if it is no capture, nullptr if unreadable. */
json_t *capture_read_beside(const char *recording, struct bd_error *error);

/*
 * Records what a capture turned out to be. `fault` may be nullptr where `label` names one. An empty
 * label removes it.
 */
bool capture_label(const char *state_dir, const char *name, const char *label, const char *fault,
                   struct bd_error *error);
