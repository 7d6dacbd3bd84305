#include "diagnosis/rig.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

const struct geometry RIG_6205 = {3.5848, 5.4152, 2.3567, 0.3983};
const struct geometry RIG_6203 = {3.0530, 4.9469, 1.9937, 0.3817};

struct rig *rig_create(struct rig_setup setup)
{
    setup.machine.rate_hz = setup.stream.rate_hz = RIG_RATE_HZ;
    setup.stream.in_g = true;
    if (setup.settings.alarm_delay_s <= 0) {
        setup.settings.alarm_delay_s = 5;
        setup.settings.alarm_clear_s = 60;
    }
    struct rig *rig = memory_new(1, sizeof *rig);
    rig->setup = setup;
    rig->machine = machine_create(&setup.machine);
    rig->monitor =
        monitor_create(&setup.settings, setup.geometry ? setup.geometry : &(struct geometry){});
    rig->scratch = monitor_scratch_create();
    rig->summary = summary_create();
    for (enum alarm_kind kind = 0; kind < ALARM_KINDS; kind++)
        rig->alarms[kind] = alarm_create(kind, &setup.settings);
    monitor_start(rig->monitor, &setup.stream);
    rig->second = (struct monitor_second){.samples = rig->samples,
                                          .tachometer = setup.tachometer ? rig->pulses : nullptr,
                                          .count = RIG_RATE_HZ};
    return rig;
}

void rig_destroy(struct rig *rig)
{
    for (enum alarm_kind kind = 0; kind < ALARM_KINDS; kind++)
        alarm_destroy(rig->alarms[kind]);
    summary_destroy(rig->summary);
    monitor_scratch_destroy(rig->scratch);
    monitor_destroy(rig->monitor);
    machine_destroy(rig->machine);
    free(rig);
}

void rig_sample(struct rig *rig)
{
    machine_run(rig->machine, rig->samples, rig->pulses, RIG_RATE_HZ);
}

enum state rig_judge(struct rig *rig)
{
    struct condition *condition = &rig->condition;
    if (!monitor_feed(rig->monitor, rig->scratch, &rig->second, condition))
        return STATE_COUNT;
    rig->seconds++;
    rig->states[condition->state]++;
    rig->faults[condition->fault]++;
    summary_add(rig->summary, condition, rig->seconds);
    for (enum alarm_kind kind = 0; kind < ALARM_KINDS; kind++)
        rig->raised += alarm_feed(rig->alarms[kind], condition, rig->seconds * INT64_C(1000000)) ==
                       ALARM_RAISED;
    monitor_set_alarm(rig->monitor, alarm_finding(rig->alarms[ALARM_MACHINE]));
    return condition->state;
}

enum state rig_run(struct rig *rig, unsigned seconds)
{
    for (unsigned i = 0; i < seconds; i++) {
        rig_sample(rig);
        rig_judge(rig);
    }
    return rig->condition.state;
}

bool rig_says(const struct rig *rig, const char *words)
{
    return strstr(rig->condition.reason, words) != nullptr;
}
