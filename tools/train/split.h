/* Divides a data set into signal to learn from and signal to test on. */
#pragma once

#include "train/dataset.h"

enum split_kind {
    SPLIT_AUTO,      /* as the manifest's split column says, if it has one; else as the next */
    SPLIT_RECORDING, /* whole recordings, in the classes that have several; by time in the rest */
    SPLIT_TIME,      /* the end of each recording, after a gap */
    SPLIT_RANDOM,    /* the papers' way: overlapping windows at random, which leaks */
    SPLIT_NONE,      /* nothing is tested */
};
extern const char *const split_names[]; /* ends with nullptr */

struct split {
    struct selection train, test;
    bool stated; /* the manifest chose the sides */
};

/* Every class gets signal to learn from, or this fails. Free `split` whatever the result. */
bool split_make(const struct dataset *dataset, enum split_kind kind, double test_share,
                uint64_t seed, struct split *split, struct bd_error *error);
void split_free(struct split *split);
