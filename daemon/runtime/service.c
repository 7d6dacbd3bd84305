#include "runtime/service.h"

#include "base/clock.h"
#include "base/log.h"
#include "runtime/control_server.h"
#include "runtime/status.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

constexpr double TICK_S = 0.1;
constexpr double STATUS_S = 2;
/* Waiting for a sensor, a reconnection or a lock takes a thread a few seconds at most. */
constexpr double HUNG_S = 6;

struct service {
    const char *config_path;
    struct runtime runtime;
    double status_s, watchdog_s; /* when each is next due */
    double watchdog_every_s;
    bool hung;
};

/* Threads inherit the mask, so these signals reach only the descriptor. */
static int take_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then a failed write, like a full disk */
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static void reload(struct service *service)
{
    sd_notify(0, "RELOADING=1");
    struct bd_error error;
    struct config *config = config_load(service->config_path, &error);
    if (config && runtime_reload(&service->runtime, config, status_publish_removed, &error)) {
        problem_clear(&service->runtime.reload_problem);
        log_line(BD_INFO, "reloaded %s", service->config_path);
    } else {
        struct bd_error refusal;
        bd_explain(&refusal, "refused, and the old configuration runs on: %s", error.text);
        problem_set_anew(&service->runtime.reload_problem, refusal.text);
    }
    config_release(config);
    service->status_s = 0;
    sd_notify(0, "READY=1");
}

static void feed_watchdog(struct service *service)
{
    double silent_s = runtime_silent_s(&service->runtime);
    bool hung = silent_s > HUNG_S;
    if (!hung)
        sd_notify(0, "WATCHDOG=1");
    else if (!service->hung)
        log_line(BD_ERROR, "a thread has made no progress for %.0f s, so the watchdog is not fed",
                 silent_s);
    service->hung = hung;
}

static void tick(struct service *service)
{
    struct runtime *runtime = &service->runtime;
    runtime_tick(runtime);
    double now_s = clock_monotonic_s();
    if (now_s >= service->watchdog_s) {
        feed_watchdog(service);
        service->watchdog_s = now_s + service->watchdog_every_s;
    }
    if (now_s >= service->status_s) {
        store_tick(runtime->site.store);
        struct status_totals totals = status_publish(runtime);
        sd_notifyf(0, "STATUS=%zu points, %zu degraded, %zu alarms standing",
                   runtime->assembly.point_count, totals.degraded, totals.alarms);
        service->status_s = now_s + STATUS_S;
    }
}

static bool serve(struct service *service, int signals, struct bd_error *error)
{
    struct runtime *runtime = &service->runtime;
    const char *state_dir = runtime->assembly.config->host.state_dir;
    struct control_server *server = control_server_open(state_dir, error);
    if (!server)
        return false;
    log_line(BD_INFO, "ready: %zu point%s, state in %s", runtime->assembly.point_count,
             runtime->assembly.point_count == 1 ? "" : "s", state_dir);
    sd_notify(0, "READY=1");
    bool good = true;
    for (bool running = true; running;) {
        tick(service);
        struct signalfd_siginfo caught = {};
        if (control_server_serve(server, runtime, signals, TICK_S) &&
            read(signals, &caught, sizeof caught) > 0) {
            running = caught.ssi_signo == SIGHUP;
            if (running)
                reload(service);
        } else if (runtime_has_ended(runtime)) {
            log_line(BD_INFO, "every source has ended");
            good = runtime_check_points(runtime, error);
            running = false;
        }
    }
    sd_notify(0, "STOPPING=1");
    control_server_close(server);
    return good;
}

bool service_run(const char *config_path, struct bd_error *error)
{
    int signals = take_signals();
    umask(0027); /* the group reads the state, and nobody else */
    uint64_t watchdog_us = 0;
    struct service service = {.config_path = config_path, .watchdog_every_s = 1};
    if (sd_watchdog_enabled(0, &watchdog_us) > 0 && watchdog_us < 4000000)
        service.watchdog_every_s = (double)watchdog_us / 4e6;
    struct config *config = config_load(config_path, error);
    bool good = config && runtime_start(&service.runtime, config, error);
    config_release(config);
    if (good) {
        good = serve(&service, signals, error);
        runtime_stop(&service.runtime, status_publish_down);
    }
    close(signals);
    return good;
}
