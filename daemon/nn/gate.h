/*
 * The fit gate: is a window like those on which the model learned the class that it chose?
 *
 * A window is seen in two views, the shape of its spectrum and the network's pooled features. In
 * each, a class's training windows fill an ellipsoid, and a window fits if it lies inside both.
 * Neither view depends on the signal's unit. A model without a gate fits nothing.
 *
 * A gate holds scratch space, so each thread makes its own. Only creating it allocates.
 */
#pragma once

#include <bearingd/plugin.h>

/* The ellipsoids in the model: a point x lies at the distance |whitening (x - centre)|^2. */
#define GATE_CENTRE_TENSOR "gate.centre"       /* [classes][GATE_VIEWS][GATE_AXES] */
#define GATE_WHITENING_TENSOR "gate.whitening" /* [classes][GATE_VIEWS][GATE_AXES][GATE_AXES] */

enum gate_view { GATE_SPECTRUM, GATE_FEATURES, GATE_VIEWS };
enum { GATE_AXES = 64 };

struct gate_point {
    float views[GATE_VIEWS][GATE_AXES];
};

struct model;
struct gate;

/* The model must outlive the gate. */
struct gate *gate_create(const struct model *model);
void gate_destroy(struct gate *gate);

/* `samples` is a window that has a field, and `features` what the network pooled from it. */
bool gate_passes(struct gate *gate, const float *samples, const float *features,
                 size_t class_index);

/* The steps of `gate_passes`, for calibration. A distance of 1 is the edge of the ellipsoid. */
void gate_measure(struct gate *gate, const float *samples, const float *features,
                  struct gate_point *point);
float gate_distance(const float *centre, const float *whitening, const float *view);
