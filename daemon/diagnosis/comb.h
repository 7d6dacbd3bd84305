/*
 * Reads combs, a line with its harmonics and sidebands, from one envelope spectrum. Every position
 * is in bins. Any thread.
 */
#pragma once

#include "diagnosis/modulation.h"

/* One band's spectrum, with what counts as noise in it. */
struct view {
    const float *power;
    float floor[MODULATION_BINS];
    double line_bins;
    double clear; /* how many times its floor a line must stand */
    double noise; /* the mean of the noise over the floor */
};

struct pattern {
    double low, high; /* where the fundamental may lie */
    double spread;    /* half the width of a line, as a share of its position */
    double sidebands; /* their spacing, or zero */
    double shaft;     /* lines on its harmonics are passed over; NaN for none */
};

struct line {
    size_t peak;
    double clearness; /* from 1 up, it is too tall to be noise */
    double power;     /* above the noise */
};

/* All zero where there is none. */
struct comb {
    double position;
    double clearness;  /* of the line or of its best harmonic, whichever is less */
    double bare_depth; /* how deeply line and harmonics modulate, as a share of the mean envelope */
    double depth;      /* with the sidebands; cut down while the comb is not clear */
};

void view_open(struct view *view, const struct modulation *modulation, size_t band);

/* The tallest bin near a position, and the power around it. */
struct line view_line(const struct view *view, double position, double spread);

/* The deepest comb that fits a pattern. */
struct comb view_comb(const struct view *view, const struct pattern *pattern);

/* How far the floor around a position stands above the floor on either side, as a ratio. */
double view_hump(const struct view *view, double position);

bool view_is_peak(const struct view *view, size_t bin);
