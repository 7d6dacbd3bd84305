#include "iiosim/feed.h"

#include "base/memory.h"
#include "iiosim/machine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STRETCH = 256 }; /* samples between two looks at the knobs */

struct feed {
    struct rig *rig;
    struct machine *machine; /* nullptr where a recording plays */
    bool is_tachometer, may_fail;
};

struct feed *feed_create(struct rig *rig, size_t channel, uint64_t first_sample)
{
    const struct rig_options *options = &rig->options;
    struct feed *feed = memory_new(1, sizeof *feed);
    feed->rig = rig;
    feed->is_tachometer = channel == (size_t)options->channels;
    feed->may_fail = options->faulty_channels == 0 || channel < (size_t)options->faulty_channels;
    struct machine_setup setup = {
        .rate_hz = rig->rate_hz,
        .seed = (uint64_t)options->seed + ((uint64_t)channel << 32) + (first_sample << 40),
    };
    if (!rig->recording || feed->is_tachometer)
        feed->machine = machine_create(&setup);
    return feed;
}

void feed_destroy(struct feed *feed)
{
    machine_destroy(feed->machine);
    free(feed);
}

static uint64_t first_played(const struct rig *rig)
{
    return (uint64_t)(rig->options.start_s * rig->rate_hz);
}

uint64_t feed_remaining(const struct rig *rig, uint64_t position)
{
    if (!rig->recording || rig->options.loop)
        return UINT64_MAX;
    uint64_t length = rig->recording_count - first_played(rig);
    return position < length ? length - position : 0;
}

static size_t play(const struct rig *rig, uint64_t position, float *samples, size_t count)
{
    uint64_t length = rig->recording_count - first_played(rig);
    uint64_t at = position % length;
    count = count < length - at ? count : length - at;
    memcpy(samples, rig->recording + first_played(rig) + at, count * sizeof *samples);
    return count;
}

static size_t simulate(struct feed *feed, uint64_t position, float *samples, size_t count)
{
    struct rig *rig = feed->rig;
    if (count > STRETCH - position % STRETCH)
        count = STRETCH - position % STRETCH;
    double age_s = (double)(position - position % STRETCH) / rig->rate_hz - rig->options.fault_at_s;
    double growth = age_s < rig->options.grow_s ? fmax(0, age_s / rig->options.grow_s) : 1;
    bool failing = feed->may_fail && age_s >= 0;
    machine_set_rpm(feed->machine, rig->knobs[KNOB_RPM], 0);
    machine_set_fault(feed->machine, failing ? (enum fault)rig->knobs[KNOB_FAULT] : FAULT_NONE,
                      failing ? growth * rig->knobs[KNOB_SEVERITY] : 0);
    float unused[STRETCH];
    if (feed->is_tachometer)
        machine_run(feed->machine, unused, samples, count);
    else
        machine_run(feed->machine, samples, nullptr, count);
    return count;
}

void feed_run(struct feed *feed, uint64_t position, float *samples, size_t count)
{
    for (size_t done = 0; done < count;)
        done += feed->machine ? simulate(feed, position + done, samples + done, count - done)
                              : play(feed->rig, position + done, samples + done, count - done);
    if (feed->rig->knobs[KNOB_FLAT] != 0)
        memset(samples, 0, count * sizeof *samples);
}
