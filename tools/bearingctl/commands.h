/* The commands of bearingctl, each defined in the file of its name. */
#pragma once

#include "cli/command.h"
extern const struct command devices_command;
