/* What a source's thread hands to one point: chunks of samples, in a ring. */
#pragma once

#include "base/problem.h"
#include "base/ring.h"
#include "config/config.h"
#include "diagnosis/monitor.h"

#include <stdatomic.h>

enum { CHUNK_SAMPLES = 2048 };

struct chunk {
    struct monitor_stream stream;
    bool live;            /* it cannot wait, so windows may be skipped to stay current */
    bool restarted;       /* the first since the source opened */
    bool ended;           /* there are no more, and this one is empty */
    uint64_t lost;        /* samples missing just before these */
    double wrong_rate_hz; /* the measured rate, where that is not the stream's; or zero */
    double arrived_s;     /* monotonic */
    int64_t time_us;      /* UTC, of the last sample */
    size_t count;
    const float *lanes[LANES]; /* nullptr for a lane that the point lacks */
    float samples[];
};

struct feed {
    struct ring *ring;
    struct problem *problem; /* the source's: why no samples come */
    atomic_bool replayed;    /* the source waits for the point, so silence is no fault */
};
