#include "diagnosis/geometry.h"

#include <math.h>

/* Beyond any rolling bearing's, slewing rings included; a larger figure is in hertz. */
constexpr double MOST_ORDER = 200;

bool geometry_from_dimensions(struct geometry *geometry, const struct dimensions *dimensions,
                              struct bd_error *error)
{
    double n = (double)dimensions->elements, d = dimensions->element_diameter;
    double pitch = dimensions->pitch_diameter, angle = dimensions->contact_angle_deg;
    if (!(n >= 3 && n <= MOST_ORDER && d > 0 && pitch > d && pitch < MOST_ORDER * d))
        return bd_fail(error,
                       "a bearing needs 3 to 200 elements, an element diameter, and a larger "
                       "pitch diameter in the same unit");
    if (!(angle >= 0 && angle <= 90))
        return bd_fail(error, "the contact angle is %g, but must be from 0 to 90 degrees", angle);
    if (n * d > M_PI * pitch)
        return bd_fail(error,
                       "%g elements of diameter %g do not fit on a pitch diameter of %g: count one "
                       "row only, and give both diameters in the same unit",
                       n, d, pitch);
    double r = d / pitch * cos(angle * M_PI / 180);
    *geometry = (struct geometry){.bpfo = n * (1 - r) / 2,
                                  .bpfi = n * (1 + r) / 2,
                                  .bsf = pitch * (1 - r * r) / (2 * d),
                                  .ftf = (1 - r) / 2};
    return true;
}

bool geometry_from_orders(struct geometry *geometry, const struct bd_numbers *orders,
                          struct bd_error *error)
{
    if (orders->count != 4)
        return bd_fail(error, "defects takes four numbers, BPFO, BPFI, BSF and FTF, not %zu",
                       orders->count);
    struct geometry given = {orders->items[0], orders->items[1], orders->items[2],
                             orders->items[3]};
    if (!(given.ftf >= 0.1 && given.ftf < 1))
        return bd_fail(error,
                       "defects: FTF, the last, is %g, but a cage turns at about 0.4 times the "
                       "shaft speed; give multiples of that speed, not hertz",
                       given.ftf);
    if (!(given.bpfo > 1 && given.bpfo <= given.bpfi && given.bpfi <= MOST_ORDER &&
          given.bsf > 0.5 && given.bsf <= MOST_ORDER))
        return bd_fail(error, "defects: no bearing has these multiples of the shaft speed; the "
                              "order is BPFO, BPFI, BSF, FTF, and BPFO is below BPFI");
    *geometry = given;
    return true;
}

double geometry_order(const struct geometry *geometry, enum fault fault)
{
    const double orders[FAULT_COUNT] = {[FAULT_INNER] = geometry->bpfi,
                                        [FAULT_OUTER] = geometry->bpfo,
                                        [FAULT_BALL] = 2 * geometry->bsf,
                                        [FAULT_CAGE] = geometry->ftf};
    return orders[fault];
}
