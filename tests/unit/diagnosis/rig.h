/* A simulated machine wired to a monitor, its two alarms and a summary. */
#pragma once

#include "diagnosis/alarm.h"
#include "diagnosis/monitor.h"
#include "diagnosis/summary.h"
#include "iiosim/machine.h"

enum { RIG_RATE_HZ = 12000 };

extern const struct geometry RIG_6205, RIG_6203;

struct rig_setup {
    struct monitor_settings settings; /* zero alarm times stand for the defaults */
    const struct geometry *geometry;  /* as the monitor is told; nullptr for none */
    struct machine_setup machine;     /* its rate is RIG_RATE_HZ */
    struct monitor_stream stream;     /* so is this one's, and it is in g */
    bool tachometer;
};

struct rig {
    struct rig_setup setup;
    struct machine *machine;
    struct monitor *monitor;
    struct monitor_scratch *scratch;
    struct alarm *alarms[ALARM_KINDS];
    struct summary *summary;

    float samples[RIG_RATE_HZ], pulses[RIG_RATE_HZ];
    struct monitor_second second;
    struct condition condition;
    unsigned seconds, raised, states[STATE_COUNT], faults[FAULT_COUNT];
};

struct rig *rig_create(struct rig_setup setup);
void rig_destroy(struct rig *rig);

/* The two halves of a second, between which a test may spoil `samples` and `second`. */
void rig_sample(struct rig *rig);
enum state rig_judge(struct rig *rig);

/* Gives the last state. */
enum state rig_run(struct rig *rig, unsigned seconds);

bool rig_says(const struct rig *rig, const char *words);
