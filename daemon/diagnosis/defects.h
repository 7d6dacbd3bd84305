/* Scores the lines of each defect in a point's envelope spectra. Any thread. */
#pragma once

#include "diagnosis/geometry.h"
#include "diagnosis/modulation.h"

/* A score of 1 is a line that is clear of the noise, and deeper than a healthy bearing's. */
struct finding {
    double score;
    double order; /* of the stated speed */
    bool clear;
    size_t band;
};

struct defects {
    struct finding in_band[FAULT_COUNT][MODULATION_BANDS]; /* zero without geometry and speed */
    struct finding any_in_band[MODULATION_BANDS];          /* at any rate but the shaft's */
    struct finding best[FAULT_COUNT];
    enum fault likeliest;   /* FAULT_NONE where no line shows at all */
    struct finding impacts; /* the strongest at any order that is not locked to the shaft */
    double shaft_order;     /* the true speed over the stated one, or NaN */
};

/* What is known of the shaft, whose stated speed is order 1. */
struct shaft_order {
    bool stated;    /* if not, the orders are of an arbitrary speed */
    double refined; /* from the raw spectrum, or NaN */
};

void defects_find(struct defects *defects, const struct modulation *modulation,
                  const struct geometry *geometry, struct shaft_order shaft);
