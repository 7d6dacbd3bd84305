/* Better places for training to start than random weights. */
#pragma once

#include "nn/model.h"

/* Makes the stem a bank of band-pass filters, which random weights take most of a run to become. */
void weights_tune_stem(struct model *model, uint64_t seed);

/* Whether `large` is `small` with more channels or more blocks, so that the next call works. */
bool weights_can_grow(const struct design *small, const struct design *large);

/*
 * Makes a new model compute what a smaller one does, apart from attention that the smaller lacks.
 * Classes keep their outputs by name. A large network then gets most of its training at a small
 * one's cost.
 */
void weights_grow(struct model *model, const struct model *small, uint64_t seed);
