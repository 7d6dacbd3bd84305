/* The commands of bearingctl. */
#pragma once

#include "cli/command.h"

extern const struct command ack_command;
extern const struct command alarms_command;
extern const struct command analyze_command;
extern const struct command baseline_command;
extern const struct command capture_command;
extern const struct command label_command;
extern const struct command shelve_command;
extern const struct command speed_command;
extern const struct command status_command;
extern const struct command watch_command;
extern const struct command bench_command;
extern const struct command dashboard_command;
extern const struct command devices_command;
extern const struct command encode_command;
extern const struct command eval_command;
extern const struct command export_command;
extern const struct command train_command;
