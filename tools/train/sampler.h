/*
 * Draws training windows from a selection and varies them as load, speed, mounting and noise would.
 * It reads no sample outside the selection. One thread at a time.
 */
#pragma once

#include "base/random.h"
#include "train/dataset.h"

/* All zero leaves windows as they were recorded. */
struct augmentation {
    double jitter;       /* the speed varies by up to this share */
    double colour_db;    /* the spread of a smooth random equaliser */
    double mix_share;    /* of the windows, to which another of the same stretch is added */
    double noise_share;  /* of the windows, which get white noise */
    double least_snr_db; /* the worst signal-to-noise ratio of those */
    bool invert;         /* half of the windows change sign, as with a sensor turned over */
    bool flip;           /* half of the fields are mirrored */
    double least_crop;   /* fields are cropped to between this share of their area and all of it */
};

struct sampler;

/* With `balanced`, each class is as likely as any other; without, each window. */
struct sampler *sampler_create(const struct dataset *dataset, const struct selection *selection,
                               const struct augmentation *augmentation, bool balanced);
void sampler_destroy(struct sampler *sampler);

/* Writes one window, and returns the take that it came from. */
const struct take *sampler_draw(struct sampler *sampler, struct random *random, float *window);

/* The same as a field. nullptr if window after window has none. */
const struct take *sampler_draw_field(struct sampler *sampler, struct random *random,
                                      const struct encoding *encoding, struct field *field);

/* Adds white noise, `snr_db` below the variance of the samples. */
void signal_add_noise(float *samples, size_t count, double snr_db, struct random *random);
