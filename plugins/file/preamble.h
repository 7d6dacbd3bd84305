/* What the lines above a text recording's samples say of their rate and unit. Any thread. */
#pragma once

#include "file/unit.h"

struct preamble {
    double rate_hz;             /* zero if no line states it */
    struct bd_error rate_doubt; /* empty unless what they state is ambiguous */
    double interval_rate_hz;    /* from a stated sample interval, which may be rounded; or zero */
    const struct unit *unit;    /* or nullptr */
};

/*
 * Takes in a line such as "Sample rate (kHz): 25.6" or "# unit=g". Start from a zeroed struct.
 * `decimal_mark` is the one that the samples prove, or 0.
 */
void preamble_read(struct preamble *preamble, struct span line, char decimal_mark);

/* Whether a line gives a figure, as "Range: 16 g" does, and so is not a column's name. */
bool preamble_is_figure(struct span line);

/* Whether a key, such as "Y_Unit_Label", stands before the signal's unit. */
bool preamble_is_unit_key(struct span key);
