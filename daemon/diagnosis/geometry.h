/* A bearing's defect frequencies, as multiples (orders) of the shaft speed. Any thread. */
#pragma once

#include "base/fault.h"

#include <bearingd/plugin.h>

/* The two diameters may be in any one unit. */
struct dimensions {
    int64_t elements;
    double element_diameter, pitch_diameter;
    double contact_angle_deg;
};

/* All zero where the geometry is not known. */
struct geometry {
    double bpfo, bpfi, bsf, ftf;
};

bool geometry_from_dimensions(struct geometry *geometry, const struct dimensions *dimensions,
                              struct bd_error *error);

/* From BPFO, BPFI, BSF and FTF. Refuses a set that no bearing has, such as one in hertz. */
bool geometry_from_orders(struct geometry *geometry, const struct bd_numbers *orders,
                          struct bd_error *error);

/* The order at which a defect strikes. A ball meets both races, so that is twice BSF. */
double geometry_order(const struct geometry *geometry, enum fault fault);
