/* The commands of bearingctl, each defined in the file of its name. */
#pragma once

#include "cli/command.h"
extern const struct command bench_command;
extern const struct command dashboard_command;
extern const struct command devices_command;
extern const struct command encode_command;
extern const struct command eval_command;
extern const struct command train_command;
