#include "device.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char RATE[] = "sampling_frequency";

static bool is_called(const char *name, const char *wanted)
{
    return name && strcmp(name, wanted) == 0;
}

static void list_choice(struct bd_error *error, size_t index, const char *name)
{
    struct bd_error before = *error;
    bd_explain(error, "%s%s%s", before.text, index ? ", " : "; it has ", name);
}

struct iio_device *device_find(const struct iio_context *context, const char *wanted,
                               struct bd_error *error)
{
    struct iio_device *found = nullptr;
    unsigned count = iio_context_get_devices_count(context);
    for (unsigned d = 0; d < count; d++) {
        struct iio_device *device = iio_context_get_device(context, d);
        if (!is_called(iio_device_get_label(device), wanted) &&
            !is_called(iio_device_get_name(device), wanted) &&
            !is_called(iio_device_get_id(device), wanted))
            continue;
        if (found) {
            bd_explain(error, "both %s and %s are called \"%s\"; name one by its label or id",
                       iio_device_get_id(found), iio_device_get_id(device), wanted);
            return nullptr;
        }
        found = device;
    }
    if (found)
        return found;
    bd_explain(error, "no device \"%s\"", wanted);
    for (unsigned d = 0; d < count; d++) {
        const struct iio_device *device = iio_context_get_device(context, d);
        const char *name = iio_device_get_name(device);
        list_choice(error, d, name ? name : iio_device_get_id(device));
    }
    return nullptr;
}

bool device_is_signal(const struct iio_channel *channel)
{
    return iio_channel_is_scan_element(channel) && !iio_channel_is_output(channel) &&
           iio_channel_get_type(channel) != IIO_TIMESTAMP;
}

static struct iio_channel *nth_signal(const struct iio_device *device, size_t index)
{
    for (unsigned c = 0; c < iio_device_get_channels_count(device); c++) {
        struct iio_channel *channel = iio_device_get_channel(device, c);
        if (device_is_signal(channel) && index-- == 0)
            return channel;
    }
    return nullptr;
}

struct iio_channel *device_find_channel(const struct iio_device *device, const char *wanted,
                                        struct bd_error *error)
{
    struct iio_channel *channel;
    if (!wanted)
        channel = nth_signal(device, 1) ? nullptr : nth_signal(device, 0);
    else if (!wanted[strspn(wanted, "0123456789")])
        channel = nth_signal(device, strtoul(wanted, nullptr, 10) - 1);
    else
        channel = iio_device_find_channel(device, wanted, false);
    if (channel && device_is_signal(channel))
        return channel;

    if (wanted)
        bd_explain(error, "no channel \"%s\" that streams", wanted);
    else
        bd_explain(error, "each point needs a channel");
    for (size_t c = 0; (channel = nth_signal(device, c)); c++)
        list_choice(error, c, iio_channel_get_id(channel));
    return nullptr;
}

static const struct iio_channel *owner_of(const struct iio_device *device, const char *name,
                                          const char *slash)
{
    char id[128];
    snprintf(id, sizeof id, "%.*s", (int)(slash - name), name);
    const struct iio_channel *input = iio_device_find_channel(device, id, false);
    return input && iio_channel_find_attr(input, slash + 1)
               ? input
               : iio_device_find_channel(device, id, true);
}

/* A driver refuses writes while it streams, as it still may after a crash: write only changes. */
bool device_set_attribute(const struct iio_device *device, const char *name, const char *value,
                          struct bd_error *error)
{
    const char *slash = strchr(name, '/');
    const struct iio_channel *channel = slash ? owner_of(device, name, slash) : nullptr;
    if (slash ? !channel || !iio_channel_find_attr(channel, slash + 1)
              : !iio_device_find_attr(device, name))
        return bd_fail(error, "no attribute \"%s\"; iio_info lists them", name);

    char now[256];
    ssize_t result = slash ? iio_channel_attr_read(channel, slash + 1, now, sizeof now)
                           : iio_device_attr_read(device, name, now, sizeof now);
    if (result > 0 && strcmp(now, value) == 0)
        return true;
    result = slash ? iio_channel_attr_write(channel, slash + 1, value)
                   : iio_device_attr_write(device, name, value);
    return result >= 0 ||
           bd_fail(error, "cannot set %s to \"%s\": %s", name, value, strerror((int)-result));
}

static const struct iio_device *trigger_of(const struct iio_device *device)
{
    const struct iio_device *trigger = nullptr;
    return iio_device_get_trigger(device, &trigger) == 0 ? trigger : nullptr;
}

bool device_set_trigger(const struct iio_device *device, const char *name, struct bd_error *error)
{
    const struct iio_device *trigger = device_find(iio_device_get_context(device), name, error);
    if (!trigger)
        return false;
    int result = trigger == trigger_of(device) ? 0 : iio_device_set_trigger(device, trigger);
    return result >= 0 ||
           bd_fail(error, "cannot use \"%s\" as its trigger: %s", name, strerror(-result));
}

/* nullptr where the channel itself has the rate. A timer that triggers a device sets its pace. */
static const struct iio_device *rate_keeper(const struct iio_channel *channel)
{
    const struct iio_device *device = iio_channel_get_device(channel);
    const struct iio_device *trigger = trigger_of(device);
    if (trigger && iio_device_find_attr(trigger, RATE))
        return trigger;
    return iio_channel_find_attr(channel, RATE) ? nullptr : device;
}

double device_rate_hz(const struct iio_channel *channel)
{
    const struct iio_device *keeper = rate_keeper(channel);
    double rate_hz = 0;
    int result = keeper ? iio_device_attr_read_double(keeper, RATE, &rate_hz)
                        : iio_channel_attr_read_double(channel, RATE, &rate_hz);
    if (result == -ENOENT)
        return 0;
    return result == 0 && isfinite(rate_hz) && rate_hz > 0 ? rate_hz : NAN;
}

int device_request_rate(const struct iio_channel *channel, double rate_hz)
{
    char text[32];
    snprintf(text, sizeof text, "%.10g", rate_hz); /* many drivers take whole numbers only */
    const struct iio_device *keeper = rate_keeper(channel);
    ssize_t result = keeper ? iio_device_attr_write(keeper, RATE, text)
                            : iio_channel_attr_write(channel, RATE, text);
    return result < 0 ? (int)-result : 0;
}
