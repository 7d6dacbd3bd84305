/*
 * Running envelope spectra of one point. Band 0 is the whole range. The rest are octaves, from the
 * top down in steps of half an octave, so that no resonance is always split between two.
 * Envelopes are kept by shaft angle, not by time: frames hold the same number of turns at any
 * speed, and lines stay sharp as the speed drifts. One thread at a time.
 */
#pragma once

#include "diagnosis/scratch.h"

enum {
    MODULATION_FRAME = 4096,
    MODULATION_BINS = MODULATION_FRAME / 2,
    MODULATION_BANDS = 12,
};

struct modulation {
    size_t bands;
    double band_hz[MODULATION_BANDS][2];
    double order_per_bin;
    double shaft_hz;  /* order 1, as last given */
    double line_bins; /* as in `struct spectrum` */
    double averages;  /* about how many independent frames are in `power`; zero if none is */
    float power[MODULATION_BANDS][MODULATION_BINS]; /* squared shares of the mean envelope */

    double rate_hz, samples_per_turn;
    float *tail; /* the end of the last second, so that no fade falls inside a frame */
    size_t tail_count, taper;
    double next_s; /* from the end of what has been used to the next envelope sample */
    size_t filled, fresh;
    float frames[MODULATION_BANDS][MODULATION_FRAME];
};

/* `highest_order` is that of the fastest defect. */
struct modulation *modulation_create(double rate_hz, double highest_order);
void modulation_destroy(struct modulation *modulation);

/* The next samples do not follow the last. */
void modulation_restart(struct modulation *modulation);

/* Takes finite samples. True if `power` is new. */
bool modulation_feed(struct modulation *modulation, struct monitor_scratch *scratch,
                     const float *samples, size_t count, double shaft_hz);
