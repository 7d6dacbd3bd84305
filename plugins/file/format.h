/* What recording.c asks of each file format, and what the formats share. */
#pragma once

#include "file/unit.h"

/* What a file says of the chosen channel. */
struct stated {
    double rate_hz;          /* zero if it does not say */
    const struct unit *unit; /* or nullptr */
    double full_scale;       /* of an integer sound file, in counts; otherwise zero */
};

/* Samples come as the file holds them. Errors leave out the file's name. */
struct format {
    /* Without `needs_rate` the user has given one, and doubt about the file's own is no error. */
    void *(*open)(const char *path, const char *channel, bool needs_rate, struct stated *stated,
                  struct bd_error *error);
    bool (*read)(void *self, float *samples, size_t capacity, size_t *count,
                 struct bd_error *error);
    bool (*rewind)(void *self, struct bd_error *error);
    void (*close)(void *self);
};

extern const struct format sound_format, matlab5_format, matlab73_format, text_format;

/* A channel on offer. */
struct offer {
    const char *name; /* "" if it has none */
    size_t column;    /* its place in the file, from 0, clocks counted */
};

/* Finds the channel that the user asked for, or the only one. Failing, it lists the choices. */
const struct offer *offer_choose(const struct offer *offers, size_t count, const char *wanted,
                                 struct bd_error *error);
