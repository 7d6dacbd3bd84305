/*
 * The daemon's own files in state_dir: its lock, baselines and captures. A thread of its own writes
 * them, so a slow or full disk holds up nothing. Any thread may call.
 */
#pragma once

#include "runtime/publisher.h"

struct store;

/* Makes the folder, and fails if another daemon has it. */
struct store *store_open(const char *state_dir, struct publisher *publisher,
                         struct bd_error *error);

/* Writes what is waiting first. The publisher must still be open. */
void store_drain(struct store *store);
void store_close(struct store *store);

/* Gives a point's saved baseline, or nullptr if it has none. */
bool store_load_baseline(struct store *store, const char *point, json_t **baseline,
                         struct bd_error *error);

/* Takes over `baseline`, and keeps trying until it is written or replaced. */
void store_save_baseline(struct store *store, const char *point, json_t *baseline);

/* Takes over `description` and `samples`. Once they are written, it publishes `envelope`. An
 * alarm's capture waits for a failed disk. */
void store_save_capture(struct store *store, const struct envelope *envelope, json_t *description,
                        float *samples, size_t count, int64_t folder_bytes);

/* As capture_label(), but never while that capture is being pruned. */
bool store_label_capture(struct store *store, const char *name, const char *label,
                         const char *fault, struct bd_error *error);

/* Waits for what was saved so far. False if that took over `most_s`. */
bool store_settle(struct store *store, double most_s);

/* Now and then: tries again what a failed disk refused, and notices a stuck one. */
void store_tick(struct store *store);

enum store_part { STORE_BASELINES, STORE_CAPTURES, STORE_DISK, STORE_PARTS };
struct problem *store_problem(struct store *store, enum store_part part);
