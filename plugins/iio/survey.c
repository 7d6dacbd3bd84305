#include "survey.h"

#include "context.h"
#include "device.h"

#include <errno.h>

constexpr double PATIENCE_S = 10;

static const char *steady_name(const struct iio_device *device)
{
    const char *const names[] = {iio_device_get_label(device), iio_device_get_name(device)};
    struct bd_error shared;
    for (size_t n = 0; n < 2; n++)
        if (names[n] && device_find(iio_device_get_context(device), names[n], &shared))
            return names[n];
    return iio_device_get_id(device);
}

static const char *unit_of(const struct iio_channel *channel)
{
    if (!iio_channel_find_attr(channel, "scale"))
        return nullptr;
    enum iio_chan_type type = iio_channel_get_type(channel);
    return type == IIO_ACCEL ? "m/s2" : type == IIO_VOLTAGE ? "mV" : nullptr;
}

static void survey_channel(const struct iio_channel *channel,
                           void (*visit)(const struct surveyed *, void *), void *visitor)
{
    static const char RATES[] = "sampling_frequency_available";
    const struct iio_device *device = iio_channel_get_device(channel), *trigger = nullptr;
    char rates[512];
    bool has_rates = iio_channel_attr_read(channel, RATES, rates, sizeof rates) > 0 ||
                     iio_device_attr_read(device, RATES, rates, sizeof rates) > 0;
    int triggered = iio_device_get_trigger(device, &trigger);
    double rate_hz = device_rate_hz(channel);
    struct surveyed found = {
        .device_id = iio_device_get_id(device),
        .device = steady_name(device),
        .channel = iio_channel_get_id(channel),
        .unit = unit_of(channel),
        .rates = has_rates ? rates : nullptr,
        .rate_hz = rate_hz > 0 ? rate_hz : 0,
        .lacks_trigger = triggered == -ENODEV || (triggered == 0 && !trigger),
    };
    visit(&found, visitor);
}

bool bd_iio_survey(const char *uri, void (*visit)(const struct surveyed *, void *), void *visitor,
                   struct bd_error *error)
{
    if (!context_check_uri(uri, error))
        return false;
    struct attempt *attempt = nullptr;
    struct iio_context *context = context_connect(uri, PATIENCE_S, &attempt, error);
    context_abandon(attempt);
    if (!context)
        return false;
    for (unsigned d = 0; d < iio_context_get_devices_count(context); d++) {
        const struct iio_device *device = iio_context_get_device(context, d);
        for (unsigned c = 0; c < iio_device_get_channels_count(device); c++)
            if (device_is_signal(iio_device_get_channel(device, c)))
                survey_channel(iio_device_get_channel(device, c), visit, visitor);
    }
    iio_context_destroy(context);
    return true;
}
