/* A thread that does slow jobs, such as writing to disk, in order, so that no worker waits for
 * them. */
#pragma once

#include <stddef.h>

struct clerk;

/* At most `most_jobs` wait at a time. */
struct clerk *clerk_create(const char *name, size_t most_jobs);

/* Does the waiting jobs first. */
void clerk_destroy(struct clerk *clerk);

/* Any thread. False if too many wait; the job is then still the caller's. */
bool clerk_add(struct clerk *clerk, void (*run)(void *job), void *job);

/* Any thread. How long the job in hand has taken so far; with none, a second at most. */
double clerk_busy_s(const struct clerk *clerk);

/* Waits for every job added so far. False if that took over `most_s`. */
bool clerk_wait(struct clerk *clerk, double most_s);
