#include "context.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Under the two seconds that a read may take. iiod gives the device half of it. */
enum { TIMEOUT_MS = 1500 };

/* Whichever of the thread and its caller finishes last frees it. */
struct attempt {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool done, abandoned;
    char *uri; /* a copy, since libiio writes into it */
    struct iio_context *context;
    int failure;
};

bool context_check_uri(const char *uri, struct bd_error *error)
{
    static const char *const schemes[] = {"ip:", "usb:", "serial:"};
    if (strcmp(uri, "local:") == 0)
        return true;
    for (size_t s = 0; s < COUNT_OF(schemes); s++) {
        size_t size = strlen(schemes[s]);
        if (strncmp(uri, schemes[s], size) == 0 && uri[size + strspn(uri + size, ":")] &&
            (uri[size] != ':' || uri[size + 1] == ':'))
            return true;
    }
    return bd_fail(error,
                   "the uri \"%s\" is not local:, ip:HOST, ip:HOST:PORT, usb:BUS.ADDRESS.INTERFACE "
                   "or serial:PORT",
                   uri);
}

static void attempt_free(struct attempt *attempt)
{
    if (attempt->context)
        iio_context_destroy(attempt->context);
    pthread_cond_destroy(&attempt->ended);
    pthread_mutex_destroy(&attempt->lock);
    free(attempt->uri);
    free(attempt);
}

static void *attempt_run(void *self)
{
    struct attempt *attempt = self;
    struct iio_context *context = iio_create_context_from_uri(attempt->uri);
    int failure = errno;
    if (context)
        iio_context_set_timeout(context, TIMEOUT_MS);

    pthread_mutex_lock(&attempt->lock);
    attempt->context = context;
    attempt->failure = failure;
    attempt->done = true;
    bool abandoned = attempt->abandoned;
    pthread_cond_signal(&attempt->ended);
    pthread_mutex_unlock(&attempt->lock);
    if (abandoned)
        attempt_free(attempt);
    return nullptr;
}

static struct attempt *attempt_start(const char *uri)
{
    signal(SIGPIPE, SIG_IGN); /* libiio writes to a peer that has died */
    struct attempt *attempt = memory_new(1, sizeof *attempt);
    attempt->uri = memory_format("%s", uri);
    pthread_mutex_init(&attempt->lock, nullptr);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&attempt->ended, &monotonic);
    pthread_condattr_destroy(&monotonic);

    pthread_t thread;
    int failure = pthread_create(&thread, nullptr, attempt_run, attempt);
    if (failure) {
        attempt->failure = failure;
        attempt->done = true;
    } else {
        pthread_detach(thread);
    }
    return attempt;
}

static bool attempt_wait(struct attempt *attempt, double patience_s)
{
    double until_s = clock_monotonic_s() + patience_s;
    struct timespec until = {(time_t)until_s, (long)(1e9 * (until_s - floor(until_s)))};
    pthread_mutex_lock(&attempt->lock);
    while (!attempt->done && pthread_cond_timedwait(&attempt->ended, &attempt->lock, &until) == 0)
        continue;
    bool done = attempt->done;
    pthread_mutex_unlock(&attempt->lock);
    return done;
}

struct iio_context *context_connect(const char *uri, double patience_s, struct attempt **attempt,
                                    struct bd_error *error)
{
    if (!*attempt)
        *attempt = attempt_start(uri);
    if (!attempt_wait(*attempt, patience_s)) {
        bd_explain(error, "%s does not answer", uri);
        return nullptr;
    }
    struct iio_context *context = (*attempt)->context;
    if (!context && strcmp(uri, "local:") == 0 && (*attempt)->failure == ENOENT)
        bd_explain(error, "this computer has no IIO device: is the sensor's driver loaded?");
    else if (!context)
        bd_explain(error, "cannot reach %s: %s", uri, strerror((*attempt)->failure));
    (*attempt)->context = nullptr;
    attempt_free(*attempt);
    *attempt = nullptr;
    return context;
}

void context_abandon(struct attempt *attempt)
{
    if (!attempt)
        return;
    pthread_mutex_lock(&attempt->lock);
    attempt->abandoned = true;
    bool done = attempt->done;
    pthread_mutex_unlock(&attempt->lock);
    if (done)
        attempt_free(attempt);
}
