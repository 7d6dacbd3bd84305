/* The units in which recordings come, and how names state them. Any thread. */
#pragma once

#include "file/notation.h"

enum quantity { QUANTITY_ACCELERATION, QUANTITY_VOLTAGE, QUANTITY_TIME };

struct unit {
    const char *const *spellings; /* ends with nullptr */
    enum quantity quantity;
    double size; /* in g, volts or seconds */
};

/* nullptr for an unknown one. */
const struct unit *unit_find(struct span spelling);

/* The unit that ends a name such as "Accel [m/s2]" or "time_ms", or nullptr. `stem` gets the rest.
 */
const struct unit *unit_in_name(struct span name, struct span *stem);
