/* Everything in a model file but its tensors. Only model_file.c uses this. */
#pragma once

#include "nn/model.h"

/* Whether safetensors metadata claims to be that of one of our models. */
bool metadata_is_ours(const json_t *metadata);

/* Fills all of a zeroed model but its weights and extras. The caller destroys it either way. */
bool metadata_read(const json_t *metadata, struct model *model, struct bd_error *error);

void metadata_write(const struct model *model, json_t *metadata);
