/* What the daemon does for each request on the control socket; see docs/commands.md. Main thread
 * only. */
#pragma once

#include "runtime/runtime.h"

/* Answers one line with one object, which the caller releases. A refusal is {"error": TEXT}. */
json_t *control_answer(struct runtime *runtime, const char *line, size_t size);
