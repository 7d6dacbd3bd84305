/* The keys of a point that the diagnosis reads. docs/diagnosis.md describes each. */
#pragma once

#include "diagnosis/geometry.h"

enum iso_group { ISO_GROUP_UNSTATED, ISO_GROUP_1, ISO_GROUP_2, ISO_GROUP_NONE };
enum mounting { MOUNTING_RIGID, MOUNTING_FLEXIBLE };

struct monitor_settings {
    double rpm; /* zero if unknown */
    const char *bearing;
    const char *catalogue;
    struct bd_numbers defects;
    struct dimensions dimensions;
    double baseline_s; /* zero: off */
    int iso_group;     /* enum iso_group */
    int mounting;      /* enum mounting */
    struct bd_numbers velocity_limits_mm_s;
    struct bd_numbers acceleration_limits_g;
    struct bd_numbers bias_volts;
    double pulses_per_turn;
    double pulse_threshold; /* zero: halfway between the lowest and the highest sample */
    double rpm_per_unit;
    double run_threshold;
    double alarm_delay_s;
    double alarm_clear_s;
};

/*
 * The same keys twice, for BD_INCLUDE. They differ in one default: a watched point learns a
 * baseline for 24 hours, and a recording learns none unless asked.
 */
extern const struct bd_setting monitor_point_keys[];
extern const struct bd_setting monitor_recording_keys[];

/* Checks what the table cannot. The geometry is checked by `catalogue_geometry`. */
bool monitor_settings_check(const struct monitor_settings *settings, struct bd_error *error);
