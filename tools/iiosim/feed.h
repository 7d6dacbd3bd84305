/* The signal on one channel of the rig, from some moment on. For one thread at a time. */
#pragma once

#include "iiosim/rig.h"

struct feed;

struct feed *feed_create(struct rig *rig, size_t channel, uint64_t first_sample);
void feed_destroy(struct feed *feed);

/* How many samples there are from `position` on. Only a recording that does not loop runs out. */
uint64_t feed_remaining(const struct rig *rig, uint64_t position);

/* Gives the samples from `position` on, in g or the tachometer's volts. It may skip ahead. */
void feed_run(struct feed *feed, uint64_t position, float *samples, size_t count);
