#include "diagnosis/settings.h"

#include <math.h>

#define KEY(member, kind) BD_KEY(struct monitor_settings, member, kind)
/* A duration is written with its unit, so its key has none. */
#define DURATION(key) \
    .name = #key, .type = BD_SECONDS, .offset = offsetof(struct monitor_settings, key##_s)

static const char *const GROUPS[] = {"unstated", "1", "2", "none", nullptr};
static const char *const MOUNTINGS[] = {"rigid", "flexible", nullptr};

static const struct bd_setting DIMENSION_KEYS[] = {
    {BD_KEY(struct dimensions, elements, BD_INTEGER), .least = 3, .most = 200,
     .help = "balls or rollers in one row"},
    {BD_KEY(struct dimensions, element_diameter, BD_NUMBER), .least = 1e-6, .most = 1e6,
     .help = "diameter of a ball or roller, in any unit"},
    {BD_KEY(struct dimensions, pitch_diameter, BD_NUMBER), .least = 1e-6, .most = 1e6,
     .help = "diameter through their centres, in the same unit"},
    {BD_KEY(struct dimensions, contact_angle_deg, BD_NUMBER), .most = 90,
     .help = "contact angle; 0 for a deep-groove bearing"},
    {0},
};

static const struct bd_setting COMMON_KEYS[] = {
    {KEY(rpm, BD_NUMBER), .least = 1, .most = 120000, .help = "shaft speed, to within 8%"},
    {KEY(bearing, BD_TEXT), .help = "the bearing's name in a catalogue, such as 6205"},
    {KEY(catalogue, BD_PATH), .help = "a table of your own bearings"},
    {KEY(defects, BD_NUMBERS), .help = "BPFO,BPFI,BSF,FTF as multiples of the shaft speed"},
    {KEY(dimensions, BD_SECTION), .table = DIMENSION_KEYS, .help = "the bearing's dimensions"},
    {KEY(iso_group, BD_CHOICE), .choices = GROUPS,
     .help = "ISO 20816-3 group: 1 over 300 kW, 2 from 15 to 300 kW, or none"},
    {KEY(mounting, BD_CHOICE), .choices = MOUNTINGS, .fallback = "rigid",
     .help = "the machine's support"},
    {KEY(velocity_limits_mm_s, BD_NUMBERS), .help = "your own zone bounds: A/B,B/C,C/D"},
    {KEY(acceleration_limits_g, BD_NUMBERS), .help = "RMS acceleration limits: warning,danger"},
    {KEY(bias_volts, BD_NUMBERS), .help = "the range of a sound IEPE sensor's bias: low,high"},
    {KEY(pulses_per_turn, BD_NUMBER), .least = 0.001, .most = 10000, .fallback = "1",
     .help = "tachometer pulses for each turn of this shaft"},
    {KEY(pulse_threshold, BD_NUMBER), .help = "the level that a pulse crosses; halfway if unset"},
    {KEY(rpm_per_unit, BD_NUMBER), .most = 1e6,
     .help = "for a tachometer that gives a level and not pulses"},
    {KEY(run_threshold, BD_NUMBER), .fallback = "0.5",
     .help = "the run signal's RMS above which the machine runs"},
    {DURATION(alarm_delay), .most = 86400, .fallback = "5s",
     .help = "how long a finding lasts before it raises an alarm"},
    {DURATION(alarm_clear), .most = 30 * 86400, .fallback = "60s",
     .help = "how long the machine runs clear of it before the alarm returns"},
    {0},
};

#define MONITOR_KEYS(baseline_fallback)                                                 \
    {                                                                                   \
        {.name = "diagnosis", .type = BD_INCLUDE, .table = COMMON_KEYS},                \
        {DURATION(baseline), .flag = "baseline-seconds", .most = 366 * 86400,           \
         .fallback = (baseline_fallback),                                               \
         .help = "running time over which the healthy levels are learned; 0 for none"}, \
        {0},                                                                            \
    }

const struct bd_setting monitor_point_keys[] = MONITOR_KEYS("24h");
const struct bd_setting monitor_recording_keys[] = MONITOR_KEYS("0");

static bool check_rising(const struct bd_numbers *numbers, size_t count, double least,
                         const char *rule, struct bd_error *error)
{
    bool good = numbers->count == 0 || numbers->count == count;
    for (size_t i = 0; good && i < numbers->count; i++)
        good =
            isfinite(numbers->items[i]) && numbers->items[i] > (i ? numbers->items[i - 1] : least);
    return good || bd_fail(error, "%s", rule);
}

bool monitor_settings_check(const struct monitor_settings *settings, struct bd_error *error)
{
    if (settings->velocity_limits_mm_s.count && settings->iso_group != ISO_GROUP_UNSTATED)
        return bd_fail(error, "give either iso_group or velocity_limits_mm_s, not both");
    return check_rising(&settings->velocity_limits_mm_s, 3, 0,
                        "velocity_limits_mm_s takes three rising bounds, such as 0.7, 1.8, 4.5",
                        error) &&
           check_rising(&settings->acceleration_limits_g, 2, 0,
                        "acceleration_limits_g takes a warning level and a higher danger level",
                        error) &&
           check_rising(&settings->bias_volts, 2, -INFINITY,
                        "bias_volts takes a low and a higher bound, such as 8, 14", error);
}
