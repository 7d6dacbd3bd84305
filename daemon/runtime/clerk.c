#include "runtime/clerk.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { WAIT_POLL_US = 1000 };

struct job {
    void (*run)(void *argument);
    void *argument;
};

struct clerk {
    struct thread thread;
    struct bell bell;
    pthread_mutex_t adding;
    struct job *jobs;
    size_t most_jobs;
    _Atomic uint64_t added, done;
};

static void *work(void *argument)
{
    struct clerk *clerk = argument;
    while (thread_beat(&clerk->thread) || clerk->done < clerk->added) {
        if (clerk->done == clerk->added) {
            bell_wait(&clerk->bell, 1);
            continue;
        }
        const struct job *job = &clerk->jobs[clerk->done % clerk->most_jobs];
        job->run(job->argument);
        clerk->done++;
    }
    return nullptr;
}

struct clerk *clerk_create(const char *name, size_t most_jobs)
{
    struct clerk *clerk = memory_new(1, sizeof *clerk);
    clerk->jobs = memory_new(most_jobs, sizeof *clerk->jobs);
    clerk->most_jobs = most_jobs;
    pthread_mutex_init(&clerk->adding, nullptr);
    bell_init(&clerk->bell);
    thread_start(&clerk->thread, name, work, clerk);
    return clerk;
}

void clerk_destroy(struct clerk *clerk)
{
    thread_stop(&clerk->thread, &clerk->bell);
    free(clerk->jobs);
    free(clerk);
}

bool clerk_add(struct clerk *clerk, void (*run)(void *job), void *job)
{
    pthread_mutex_lock(&clerk->adding);
    bool room = clerk->added - clerk->done < clerk->most_jobs;
    if (room) {
        clerk->jobs[clerk->added % clerk->most_jobs] = (struct job){run, job};
        clerk->added++;
    }
    pthread_mutex_unlock(&clerk->adding);
    bell_ring(&clerk->bell, 1);
    return room;
}

double clerk_busy_s(const struct clerk *clerk)
{
    return thread_silent_s(&clerk->thread);
}

bool clerk_wait(struct clerk *clerk, double most_s)
{
    uint64_t target = clerk->added;
    for (double until_s = clock_monotonic_s() + most_s; clerk->done < target;
         usleep(WAIT_POLL_US)) {
        if (clock_monotonic_s() > until_s)
            return false;
    }
    return true;
}
