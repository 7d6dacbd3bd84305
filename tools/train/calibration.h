/* Fits a model's gate (see nn/gate.h) to the signal that the model learned from. */
#pragma once

#include "train/sampler.h"

/*
 * Stores the gate in the model, whose classes are those of the data set's manifest. The gate takes
 * in the speeds and signs that `trained_with` made, but not its noise: a label needs a clean match.
 */
bool calibrate_gate(struct model *model, const struct dataset *dataset,
                    const struct selection *selection, const struct augmentation *trained_with,
                    struct bd_error *error);
