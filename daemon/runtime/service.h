/* The daemon's life: signals, the control socket, status messages and systemd's watchdog. */
#pragma once

#include <bearingd/plugin.h>

/* Runs until SIGTERM or SIGINT, or until every source has ended. Call it before starting any
 * thread. */
bool service_run(const char *config_path, struct bd_error *error);
