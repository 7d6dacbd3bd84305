/* Lists what there is to stream. iio.so exports it, so that no program need link libiio. */
#pragma once

#include <bearingd/plugin.h>

/* One channel that streams. It lasts for the call that receives it. */
struct surveyed {
    const char *device_id;
    const char *device; /* the steadiest of label, name and id that fits no other device */
    const char *channel;
    const char *unit;  /* "m/s2", "mV", or nullptr where it is unknown */
    const char *rates; /* those on offer, as the driver lists them; or nullptr */
    double rate_hz;    /* or zero */
    bool lacks_trigger;
};

/* Visits the channels device by device. It changes nothing, so a running daemon is undisturbed. */
typedef bool survey_function(const char *uri, void (*visit)(const struct surveyed *, void *),
                             void *visitor, struct bd_error *error);

[[gnu::visibility("default")]] survey_function bd_iio_survey;
