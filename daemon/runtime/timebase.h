/*
 * Compares a live stream with the clock. Fast devices have no timestamps and drop samples silently,
 * so this is what dates their samples, finds their losses and notices a wrong rate. It reads no
 * clock itself: times are monotonic seconds. One thread.
 */
#pragma once

#include <stdint.h>

struct timebase {
    double rate_hz, buffered_s;
    bool started;
    double due_s;                     /* when the last sample was taken, as far as is known */
    double arrived_s;                 /* when it was read */
    double opened_s;                  /* the start of the current check */
    double least_late_s, corrected_s; /* within that check */
    double last_error;                /* the previous check's relative rate error */
    double wrong_rate_hz; /* what the stream really delivers while that is not `rate_hz`; or zero */
};

struct timing {
    double taken_s;  /* when the block's last sample was taken */
    uint64_t lost;   /* samples found to be missing, somewhere in the last seconds */
    bool overflowed; /* the device's buffer cannot have held them all: discard it and start anew */
};

struct timebase timebase_start(double rate_hz, double buffered_s);

/* `count` includes samples that the source itself reported as lost. */
struct timing timebase_block(struct timebase *timebase, uint64_t count, double now_s);
