/* Turns one channel's raw counts into samples, in g where the unit is known. */
#pragma once

#include <bearingd/plugin.h>
#include <iio.h>

struct decoder {
    struct iio_data_format format;
    double offset, gain; /* sample = (count + offset) * gain */
};

/* Reads the channel's format, scale and offset, and fills in the source's half of `wanted`. */
bool decoder_prepare(struct decoder *decoder, const struct iio_channel *channel, double mv_per_g,
                     struct bd_channel *wanted, struct bd_error *error);

/* Decodes `count` samples that lie `stride` bytes apart. */
void decoder_run(const struct decoder *decoder, const uint8_t *raw, size_t stride, size_t count,
                 float *samples);
