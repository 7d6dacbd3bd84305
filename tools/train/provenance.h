/* The signal that a model has learned from, as its file records it. */
#pragma once

#include "train/dataset.h"

/* A list of the selection's recordings, each with its checksum and the seconds that were used. */
json_t *provenance_of(const struct dataset *dataset, const struct selection *selection);

/* The parts of the data set that the model has not learned from, nor any that it started from. */
struct selection provenance_unseen(const struct model *model, const struct dataset *dataset);

/* Passes the recordings that `source` has learned from on to a model that takes its weights. */
void provenance_inherit(struct model *model, const struct model *source);
