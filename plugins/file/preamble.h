/* What the lines above a text recording's samples say of their rate and unit. Any thread. */
#pragma once

#include "file/unit.h"

struct preamble {
    double rate_hz;             /* zero if no line states it */
    struct bd_error rate_doubt; /* empty unless what they state is ambiguous */
    const struct unit *unit;    /* or NULL */
};

/* Takes in a line such as "Sample rate (kHz): 25.6" or "# unit=g". Start from a zeroed struct. */
void preamble_read(struct preamble *preamble, struct span line);
