#include "decoder.h"

#include <endian.h>
#include <math.h>
#include <string.h>

constexpr double STANDARD_GRAVITY_M_S2 = 9.80665;

/* Leaves `value` alone where the channel has no such attribute. */
static bool read_number(const struct iio_channel *channel, const char *name, double *value,
                        struct bd_error *error)
{
    if (!iio_channel_find_attr(channel, name))
        return true;
    int result = iio_channel_attr_read_double(channel, name, value);
    return (result == 0 && isfinite(*value)) ||
           bd_fail(error, "cannot read the %s of %s: %s", name, iio_channel_get_id(channel),
                   result ? strerror(-result) : "it is no number");
}

static bool find_gain(struct decoder *decoder, const struct iio_channel *channel, double mv_per_g,
                      struct bd_channel *wanted, struct bd_error *error)
{
    /* The format's own scale is cut to six decimals over the network. */
    double scale = 0;
    if (!read_number(channel, "scale", &scale, error) ||
        !read_number(channel, "offset", &decoder->offset, error))
        return false;
    enum iio_chan_type type = scale != 0 ? iio_channel_get_type(channel) : IIO_CHAN_TYPE_UNKNOWN;
    if (mv_per_g > 0 && type != IIO_VOLTAGE)
        return bd_fail(error, "mv_per_g needs a voltage channel with a scale, which %s is not",
                       iio_channel_get_id(channel));

    double units_per_g = type == IIO_ACCEL ? STANDARD_GRAVITY_M_S2 : mv_per_g;
    wanted->in_g = wanted->role == BD_VIBRATION && units_per_g > 0;
    wanted->g_per_volt = wanted->in_g && mv_per_g > 0 ? (float)(1000 / mv_per_g) : 0;
    decoder->gain = wanted->in_g ? scale / units_per_g : scale != 0 ? scale : 1;
    return true;
}

static float sample_of(const struct decoder *decoder, double count)
{
    return (float)((count + decoder->offset) * decoder->gain);
}

bool decoder_prepare(struct decoder *decoder, const struct iio_channel *channel, double mv_per_g,
                     struct bd_channel *wanted, struct bd_error *error)
{
    const struct iio_data_format *format = iio_channel_get_data_format(channel);
    unsigned length = format->length;
    if ((length != 8 && length != 16 && length != 32 && length != 64) || format->repeat > 1 ||
        format->bits == 0 || format->bits > 32 || format->shift > 64 ||
        format->bits + format->shift > length)
        return bd_fail(error, "%s has samples of %u bits in %u, which is no converter's format",
                       iio_channel_get_id(channel), format->bits, length);
    *decoder = (struct decoder){.format = *format};
    if (!find_gain(decoder, channel, mv_per_g, wanted, error))
        return false;

    double counts = ldexp(1, (int)format->bits);
    double lowest = format->is_signed ? -counts / 2 : 0;
    float low = sample_of(decoder, lowest), high = sample_of(decoder, lowest + counts - 1);
    wanted->rail_low = fminf(low, high);
    wanted->rail_high = fmaxf(low, high);
    return true;
}

static inline uint64_t word_at(const uint8_t *raw, unsigned bytes, bool big_endian)
{
    uint64_t word = 0;
    memcpy(&word, raw, bytes);
    return big_endian ? be64toh(word) >> (64 - 8 * bytes) : le64toh(word);
}

static inline void decode(const struct decoder *decoder, unsigned bytes, const uint8_t *raw,
                          size_t stride, size_t count, float *restrict samples)
{
    const struct iio_data_format *format = &decoder->format;
    uint64_t mask = (UINT64_C(1) << format->bits) - 1;
    int64_t sign = format->is_signed ? INT64_C(1) << (format->bits - 1) : 0;
    for (size_t i = 0; i < count; i++) {
        int64_t bits =
            (int64_t)(word_at(raw + i * stride, bytes, format->is_be) >> format->shift & mask);
        samples[i] = sample_of(decoder, (double)((bits ^ sign) - sign));
    }
}

/* The common sizes are spelt out so that each becomes a single load. */
void decoder_run(const struct decoder *decoder, const uint8_t *raw, size_t stride, size_t count,
                 float *samples)
{
    unsigned bytes = decoder->format.length / 8;
    if (bytes == 4)
        decode(decoder, 4, raw, stride, count, samples);
    else if (bytes == 2)
        decode(decoder, 2, raw, stride, count, samples);
    else
        decode(decoder, bytes, raw, stride, count, samples);
}
