#include "base/thread.h"

#include "base/clock.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void bell_init(struct bell *bell)
{
    sem_init(&bell->rings, 0, 0);
}

void bell_ring(struct bell *bell, int sleepers)
{
    int rung = 0;
    sem_getvalue(&bell->rings, &rung);
    for (; rung < sleepers; rung++)
        sem_post(&bell->rings);
}

void bell_wait(struct bell *bell, double most_s)
{
    double whole_s = 0;
    double fraction_s = modf(clock_monotonic_s() + most_s, &whole_s);
    struct timespec until = {.tv_sec = (time_t)whole_s, .tv_nsec = (long)(fraction_s * 1e9)};
    sem_clockwait(&bell->rings, CLOCK_MONOTONIC, &until);
}

void thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *argument)
{
    thread->stopping = false;
    thread->beat_s = clock_monotonic_s();
    int failure = pthread_create(&thread->id, nullptr, run, argument);
    if (failure) {
        /* As with memory: the machine is out, and a restart is the only cure. */
        fprintf(stderr, "cannot start a thread: %s\n", strerror(failure));
        abort();
    }
    pthread_setname_np(thread->id, name);
    thread->started = true;
}

bool thread_beat(struct thread *thread)
{
    thread->beat_s = clock_monotonic_s();
    return !thread->stopping;
}

double thread_silent_s(const struct thread *thread)
{
    return clock_monotonic_s() - thread->beat_s;
}

void thread_stop(struct thread *thread, struct bell *bell)
{
    if (!thread->started)
        return;
    thread->stopping = true;
    bell_ring(bell, 1);
    pthread_join(thread->id, nullptr);
    thread->started = false;
}
