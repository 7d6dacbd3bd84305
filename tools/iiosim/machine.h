/*
 * A simulated machine as an accelerometer on its bearing feels it, in g: shaft and gear tones,
 * noise, and a defect whose slipping impacts ring a resonance. The same setup and calls give the
 * same samples, however they are split into blocks. A machine belongs to one thread at a time.
 */
#pragma once

#include "base/fault.h"

#include <stddef.h>
#include <stdint.h>

/* Zero stands for the default in every field but the seed. */
struct machine_setup {
    double rate_hz; /* 20480 */
    double rpm;     /* 1800 */
    uint64_t seed;
    double bpfo, bpfi, bsf, ftf; /* multiples of the shaft speed; a 6205's */
    double resonance_hz;         /* 3200, or 0.3 of the rate if that is lower */
    double shaft_g;              /* peak of the first shaft harmonic at 1800 rpm; 0.03 */
};

struct machine;

/* It starts healthy and at speed. */
struct machine *machine_create(const struct machine_setup *setup);
void machine_destroy(struct machine *machine);

/* Moves to a speed evenly over `ramp_s`, or at once. At 0 rpm only the sensor's noise is left. */
void machine_set_rpm(struct machine *machine, double rpm, double ramp_s);

/* Severity is the impacts' peak in g at 1800 rpm: 0.1 is incipient, 1 is plain, 5 is grave. */
void machine_set_fault(struct machine *machine, enum fault fault, double severity);

/* `tachometer`, which may be nullptr, gets one pulse a turn: 5 for a tenth of it, otherwise 0. */
void machine_run(struct machine *machine, float *samples_g, float *tachometer, size_t count);

double machine_rpm(const struct machine *machine);
