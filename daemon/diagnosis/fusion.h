/* The one rule that joins limits, baseline, defect lines and the network. Any thread. */
#pragma once

#include "diagnosis/baseline.h"

/* What is known of one second of a running machine, beside what `struct condition` shows. */
struct evidence {
    const struct limits *limits;
    const struct modulation *modulation;
    const struct votes *votes;     /* nullptr without a model */
    const struct defects *defects; /* nullptr until a frame has filled */
    const struct change *change;   /* nullptr without a frozen baseline for this speed */
    bool seeks_lines;              /* geometry and speed are known */
    bool lacks_speed;              /* only the geometry is */
    double stated_hz;              /* order 1 of `defects` */
    bool silent, impulsive, unsteady;
    bool unlearned_speed;  /* other speeds have a baseline */
    enum state last_state; /* for hysteresis */
    enum fault last_fault;
    enum state alarm; /* what the machine alarm stands for, or STATE_UNKNOWN */
};

/* By what share the bars are lowered, so that a standing finding does not flicker. */
double fusion_leniency(const struct evidence *evidence);

/* Sets the verdict of a condition whose levels are filled in. */
void fusion_decide(const struct evidence *evidence, struct condition *condition);

/* Why a second must not be learned as healthy, as a phrase; or nullptr. */
const char *fusion_objection(const struct evidence *evidence, const struct condition *condition);
