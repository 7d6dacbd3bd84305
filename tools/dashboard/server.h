/*
 * The dashboard's web server. It reads the database through its documented views, and acts through
 * the daemon's control socket. It serves from threads of its own between start and stop.
 */
#pragma once

#include <bearingd/plugin.h>

/* Must outlive the server. */
struct dashboard_settings {
    const char *database, *listen;
    int64_t port;
    const char *password_file, *cert_file, *key_file; /* or nullptr */
};

struct dashboard;

struct dashboard *dashboard_start(const struct dashboard_settings *settings,
                                  struct bd_error *error);

/* Where a browser finds it. The server owns the text. */
const char *dashboard_url(const struct dashboard *self);

void dashboard_stop(struct dashboard *self);
