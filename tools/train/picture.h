/* A field as a picture. */
#pragma once

#include "signal/field.h"

/* A PNG file's bytes: -1 is blue, 0 white and 1 red. The caller frees them. */
unsigned char *picture_of_field(const struct field *field, size_t *size);
