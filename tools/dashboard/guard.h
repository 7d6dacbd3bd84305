/* Who may ask what of the dashboard. Any thread. */
#pragma once

#include <bearingd/plugin.h>
#include <microhttpd.h>

/* Whether `address` is a numeric address of the loopback interface. */
bool guard_is_loopback(const char *address);

/* MHD_HTTP_OK, or the status of the refusal that `error` explains. `password` may be nullptr. */
unsigned guard_check(struct MHD_Connection *connection, const char *password, bool acts,
                     struct bd_error *error);
