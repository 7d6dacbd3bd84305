#include "commands.h"

#include "dashboard/server.h"

#include <signal.h>

static const struct bd_setting options[] = {
    {BD_KEY(struct dashboard_settings, database, BD_PATH), .required = true,
     .help = "the daemon's bearingd.db, in its state folder"},
    {BD_KEY(struct dashboard_settings, port, BD_INTEGER), .fallback = "8556", .most = 65535,
     .help = "0 takes a free one"},
    {BD_KEY(struct dashboard_settings, listen, BD_TEXT), .fallback = "127.0.0.1",
     .help = "the address to serve on; any but loopback needs a password"},
    {BD_KEY(struct dashboard_settings, password_file, BD_PATH),
     .help = "holds the password on its first line"},
    {BD_KEY(struct dashboard_settings, cert_file, BD_PATH), .help = "a certificate, for HTTPS"},
    {BD_KEY(struct dashboard_settings, key_file, BD_PATH), .help = "that certificate's key"},
    {0},
};

static enum exit_code run(const void *settings, char *const *, struct bd_error *error)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, nullptr);
    signal(SIGPIPE, SIG_IGN);
    struct dashboard *dashboard = dashboard_start(settings, error);
    if (!dashboard)
        return EXIT_FAILED;
    printf("The dashboard is at %s\n", dashboard_url(dashboard));
    fflush(stdout);
    sigwait(&endings, &(int){});
    dashboard_stop(dashboard);
    return EXIT_DONE;
}

const struct command dashboard_command = {
    .name = "dashboard",
    .summary = "serve the web dashboard and Prometheus metrics",
    .details = "It runs until it is interrupted. It only reads the database, and acknowledges and "
               "shelves through the daemon's control socket in the same folder.",
    .examples = "bearingctl dashboard --database /var/lib/bearingd/bearingd.db\n"
                "bearingctl dashboard --database state/bearingd.db --listen 0.0.0.0 "
                "--password-file secret",
    .options = options,
    .options_size = sizeof(struct dashboard_settings),
    .run = run,
};
