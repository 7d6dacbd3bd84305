/* The working memory that the parts of the diagnosis share within one thread. */
#pragma once

#include "signal/envelope.h"

struct monitor_scratch {
    struct fft *fft;
    struct envelope envelope;
    struct spectrum raw, frame;
    struct buffer block, floor, squared;
};
