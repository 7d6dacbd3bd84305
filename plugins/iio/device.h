/* Finds an IIO device and its channels, and sets it up. Errors say what there is to choose from. */
#pragma once

#include <bearingd/plugin.h>
#include <iio.h>

/* By label, name or id. Fails where two devices share the name, since their numbers may swap. */
struct iio_device *device_find(const struct iio_context *context, const char *wanted,
                               struct bd_error *error);

/* Whether a channel streams samples of a signal, as a timestamp or an output does not. */
bool device_is_signal(const struct iio_channel *channel);

/* By id, name or number from 1. `wanted` may be nullptr where there is only one. */
struct iio_channel *device_find_channel(const struct iio_device *device, const char *wanted,
                                        struct bd_error *error);

/* `name` is an attribute of the device, or CHANNEL/ATTRIBUTE. */
bool device_set_attribute(const struct iio_device *device, const char *name, const char *value,
                          struct bd_error *error);

bool device_set_trigger(const struct iio_device *device, const char *name, struct bd_error *error);

/* The rate that the channel, device or trigger reports: zero if none does, NaN on failure. */
double device_rate_hz(const struct iio_channel *channel);

/* Asks for a rate, which the driver may replace without a word. Returns zero or an errno. */
int device_request_rate(const struct iio_channel *channel, double rate_hz);
