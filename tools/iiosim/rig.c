#include "iiosim/rig.h"

#include "base/memory.h"
#include "signal/resampler.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr double STANDARD_GRAVITY_M_S2 = 9.80665;
constexpr double DEFAULT_RATE_HZ = 20480;
constexpr double DEFAULT_RANGE_G = 50;
constexpr double IEPE_BIAS_MV = 12000; /* what a sensor that is powered and whole rests at */
constexpr double IEPE_RANGE_MV = 25000;
constexpr double TACHOMETER_RANGE_V = 10;
static const char RATE[] = "sampling_frequency";

static const struct {
    const char *name;
    double most;
} knobs[KNOB_COUNT] = {
    [KNOB_RPM] = {"rpm", 60000},          [KNOB_FAULT] = {"fault", FAULT_COUNT},
    [KNOB_SEVERITY] = {"severity", 1000}, [KNOB_FLAT] = {"flat", 1},
    [KNOB_SILENT] = {"silent", 1},        [KNOB_SHORT_READS] = {"short_reads", 1},
    [KNOB_STALL_S] = {"stall_s", 3600},   [KNOB_DROP] = {"drop", 1e9},
    [KNOB_STARTED_S] = {"started_s", -1},
};

static bool parse_format(const char *text, struct sample_format *format, struct bd_error *error)
{
    char order, sign, bits[3], length[3], shift[3];
    int end = 0;
    if (sscanf(text, "%ce:%c%2[0-9]/%2[0-9]>>%2[0-9]%n", &order, &sign, bits, length, shift,
               &end) == 5)
        *format = (struct sample_format){order == 'b', sign == 's', strtoul(bits, nullptr, 10),
                                         strtoul(length, nullptr, 10), strtoul(shift, nullptr, 10)};
    if (end == 0 || text[end] || !strchr("lb", order) || !strchr("su", sign) || format->bits < 8 ||
        (format->length != 8 && format->length != 16 && format->length != 32) ||
        format->bits + format->shift > format->length)
        return bd_fail(error, "the format \"%s\" is not like le:s24/32>>8 or be:u12/16>>0", text);
    return true;
}

static bool load_recording(struct rig *rig, struct bd_error *error)
{
    const struct rig_options *options = &rig->options;
    struct recording_info info;
    rig->recording =
        recording_read_all(options->play, &options->recording, &info, &rig->recording_count, error);
    if (!rig->recording)
        return false;
    rig->unit_known = info.in_g;
    rig->rate_hz = options->device_rate_hz > 0 ? options->device_rate_hz : info.rate_hz;
    float peak = 0;
    for (size_t i = 0; i < rig->recording_count; i++) {
        if (!isfinite(rig->recording[i]))
            return bd_fail(error, "%s: sample %zu is no number, which no converter could deliver",
                           options->play, i + 1);
        peak = fmaxf(peak, fabsf(rig->recording[i]));
    }
    if (options->range_g == 0 && peak > 0)
        rig->range_g = 2 * peak;
    if (rig->rate_hz != info.rate_hz) {
        float *read = rig->recording;
        rig->recording =
            resample_whole(read, &rig->recording_count, info.rate_hz, rig->rate_hz, error);
        free(read);
    }
    if (!rig->recording)
        return false;
    if (options->start_s * rig->rate_hz >= (double)rig->recording_count)
        return bd_fail(error, "%s: it is only %.3f s long", options->play,
                       (double)rig->recording_count / rig->rate_hz);
    return true;
}

struct rig *rig_create(const struct rig_options *options, struct bd_error *error)
{
    struct rig *rig = memory_new(1, sizeof *rig);
    rig->options = *options;
    rig->rate_hz = options->device_rate_hz > 0      ? options->device_rate_hz
                   : options->recording.rate_hz > 0 ? options->recording.rate_hz
                                                    : DEFAULT_RATE_HZ;
    rig->channel_count = (size_t)options->channels + options->tachometer;
    rig->unit_known = true;
    rig->range_g = options->range_g > 0 ? options->range_g : DEFAULT_RANGE_G;
    rig->kernel_buffers = 4; /* as in libiio */
    rig->knobs[KNOB_RPM] = options->rpm;
    rig->knobs[KNOB_FAULT] = options->fault;
    rig->knobs[KNOB_SEVERITY] = options->severity;
    if (parse_format(options->format, &rig->format, error) &&
        (!options->play || load_recording(rig, error)))
        return rig;
    rig_destroy(rig);
    return nullptr;
}

void rig_destroy(struct rig *rig)
{
    free(rig->recording);
    free(rig);
}

struct rig_channel rig_channel(const struct rig *rig, size_t index)
{
    double full_scale = ldexp(1, (int)rig->format.bits - 1);
    double mv_per_g = rig->options.iepe_mv_per_g;
    struct rig_channel channel = {.offset = rig->format.is_signed ? 0 : -full_scale};
    if (index == (size_t)rig->options.channels) {
        snprintf(channel.id, sizeof channel.id, "voltage%zu", mv_per_g > 0 ? index : 0);
        channel.counts_per_unit = full_scale / TACHOMETER_RANGE_V;
        channel.scale = 1000 / channel.counts_per_unit;
    } else if (mv_per_g > 0) {
        snprintf(channel.id, sizeof channel.id, "voltage%zu", index);
        channel.scale = IEPE_RANGE_MV / full_scale;
        channel.counts_per_unit = mv_per_g / channel.scale;
        channel.zero_count = IEPE_BIAS_MV / channel.scale;
    } else {
        if (index < 3)
            snprintf(channel.id, sizeof channel.id, "accel_%c", "xyz"[index]);
        else
            snprintf(channel.id, sizeof channel.id, "accel%zu", index);
        channel.counts_per_unit = full_scale / rig->range_g;
        channel.scale = rig->unit_known ? STANDARD_GRAVITY_M_S2 / channel.counts_per_unit : 0;
    }
    channel.zero_count -= channel.offset;
    return channel;
}

static size_t find_knob(const char *name)
{
    size_t knob = 0;
    while (knob < KNOB_COUNT && strcmp(knobs[knob].name, name) != 0)
        knob++;
    return knob;
}

static int read_channel_attribute(const struct rig *rig, const char *id, const char *name,
                                  double *value)
{
    for (size_t c = 0; c < rig->channel_count; c++) {
        struct rig_channel channel = rig_channel(rig, c);
        if (strcmp(channel.id, id) != 0)
            continue;
        bool is_scale = strcmp(name, "scale") == 0 && channel.scale != 0;
        *value = is_scale ? channel.scale : channel.offset;
        return is_scale || strcmp(name, "offset") == 0 ? 0 : ENOENT;
    }
    return ENXIO;
}

int rig_read_attribute(struct rig *rig, const char *channel, const char *name, char *text,
                       size_t size)
{
    size_t knob = channel ? KNOB_COUNT : find_knob(name);
    double value = knob < KNOB_COUNT ? rig->knobs[knob] : rig->rate_hz;
    int failure = channel ? read_channel_attribute(rig, channel, name, &value)
                  : knob < KNOB_COUNT || strcmp(name, RATE) == 0 ? 0
                                                                 : ENOENT;
    if (knob == KNOB_FAULT)
        snprintf(text, size, "%s", fault_names[(size_t)value]);
    else
        snprintf(text, size, "%.15g", value);
    return failure;
}

int rig_write_attribute(struct rig *rig, const char *name, const char *text)
{
    if (strcmp(name, RATE) == 0)
        return 0; /* and keeps its own, as a driver does that lacks the rate asked for */
    size_t knob = find_knob(name);
    if (knob == KNOB_COUNT)
        return ENOENT;
    double value = 0;
    if (knob == KNOB_FAULT) {
        while (fault_names[(size_t)value] && strcmp(fault_names[(size_t)value], text) != 0)
            value++;
        if (value == FAULT_COUNT)
            return EINVAL;
    } else {
        char *end;
        value = strtod(text, &end);
        if (end == text || *end || !(value >= 0 && value <= knobs[knob].most))
            return EINVAL;
    }
    rig->knobs[knob] = value;
    return 0;
}

static void describe_channel(const struct rig *rig, size_t index, FILE *xml)
{
    struct rig_channel channel = rig_channel(rig, index);
    const struct sample_format *format = &rig->format;
    fprintf(xml,
            "<channel id=\"%s\"%s type=\"input\">"
            "<scan-element index=\"%zu\" format=\"%ce:%c%u/%u&gt;&gt;%u\"/>"
            "<attribute name=\"offset\" filename=\"in_%s_offset\"/>",
            channel.id, index == (size_t)rig->options.channels ? " name=\"tachometer\"" : "", index,
            format->big_endian ? 'b' : 'l', format->is_signed ? 's' : 'u', format->bits,
            format->length, format->shift, channel.id);
    if (channel.scale != 0)
        fprintf(xml, "<attribute name=\"scale\" filename=\"in_%s_scale\"/>", channel.id);
    fputs("</channel>", xml);
}

char *rig_describe(const struct rig *rig)
{
    /* libiio validates the description, so it needs its grammar with it. */
    static const char OPENING[] =
        "<?xml version=\"1.0\" encoding=\"utf-8\"?><!DOCTYPE context ["
        "<!ELEMENT context (device)><!ELEMENT device (channel|attribute)*>"
        "<!ELEMENT channel (scan-element,attribute*)>"
        "<!ELEMENT scan-element EMPTY><!ELEMENT attribute EMPTY>"
        "<!ATTLIST context name CDATA #REQUIRED description CDATA #IMPLIED>"
        "<!ATTLIST device id CDATA #REQUIRED name CDATA #IMPLIED>"
        "<!ATTLIST channel id CDATA #REQUIRED type CDATA #REQUIRED name CDATA #IMPLIED>"
        "<!ATTLIST scan-element index CDATA #REQUIRED format CDATA #REQUIRED>"
        "<!ATTLIST attribute name CDATA #REQUIRED filename CDATA #IMPLIED>]>"
        "<context name=\"xml\" description=\"bearing-iiosim\">"
        "<device id=\"" RIG_DEVICE_ID "\" name=\"" RIG_DEVICE_NAME "\">";
    char *text = nullptr;
    size_t size;
    FILE *xml = open_memstream(&text, &size);
    if (!xml)
        return memory_format("%s", "");
    fputs(OPENING, xml);
    for (size_t c = 0; c < rig->channel_count; c++)
        describe_channel(rig, c, xml);
    fprintf(xml, "<attribute name=\"%s\"/>", RATE);
    for (size_t knob = 0; knob < KNOB_COUNT; knob++)
        fprintf(xml, "<attribute name=\"%s\"/>", knobs[knob].name);
    fputs("</device></context>", xml);
    fclose(xml);
    return text;
}
