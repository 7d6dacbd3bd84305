/* What the diagnosis says about one second of one point. Plain data: copy it freely. */
#pragma once

#include "base/fault.h"

#include <jansson.h>

enum state {
    STATE_UNKNOWN,
    STATE_NORMAL,
    STATE_ABNORMAL,
    STATE_FAULT,
    STATE_STOPPED,
    STATE_SENSOR_FAULT,
    STATE_COUNT
};
extern const char *const state_names[STATE_COUNT + 1];

enum severity { SEVERITY_NONE, SEVERITY_WARNING, SEVERITY_DANGER, SEVERITY_COUNT };
extern const char *const severity_names[SEVERITY_COUNT + 1];

enum baseline_state { BASELINE_OFF, BASELINE_LEARNING, BASELINE_REFUSED, BASELINE_READY };

enum { REASON_SIZE = 512, LABEL_SIZE = 64 };

/* Here and below, NaN stands for "not measured". */
struct levels {
    bool in_g;
    double rms, peak, crest, kurtosis;
    double velocity_mm_s;
    char zone; /* 'A' to 'D', or 0 */
    double zone_limits_mm_s[3];
};

struct defect_evidence {
    bool measured;
    double hz[FAULT_COUNT], score[FAULT_COUNT];
    double band_hz[2];
};

struct baseline_evidence {
    enum baseline_state state;
    double progress;
    double rms, velocity_mm_s;
};

struct network_evidence {
    bool present;
    char label[LABEL_SIZE]; /* empty if no window was classified */
    bool fits;
    enum fault fault;
    double share, classified;
};

struct condition {
    enum state state;
    enum fault fault; /* FAULT_NONE unless the state is STATE_FAULT */
    enum severity severity;
    char reason[REASON_SIZE];
    const char *action; /* what to do next: a constant sentence, or nullptr */
    double seconds;     /* of signal covered */
    bool doubtful;      /* short of a finding, but too near one for an alarm to clear */
    double rpm;
    struct levels levels;
    struct defect_evidence defects;
    struct baseline_evidence baseline;
    struct network_evidence network;
};

/* Adds the fields of a `condition` message, other than those of every message, to `object`. */
void condition_to_json(const struct condition *condition, json_t *object);

/* Its name, or null for FAULT_NONE. */
json_t *condition_fault_json(enum fault fault);

/* "outer race", "rolling element" and so on. */
const char *condition_part(enum fault fault);

/* Sets the state, what to do and why. A finding gets the severity of a warning. */
[[gnu::format(printf, 4, 5)]] void condition_set(struct condition *condition, enum state state,
                                                 const char *action, const char *format, ...);

/* Adds a sentence to the reason. */
[[gnu::format(printf, 2, 3)]] void condition_add(struct condition *condition, const char *format,
                                                 ...);
