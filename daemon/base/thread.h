/* A named thread that can be woken, asked to stop, and seen to make progress. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

/* Wakes sleeping threads without ever making the ringer wait. A ring that comes early is kept. */
struct bell {
    sem_t rings;
};

void bell_init(struct bell *bell);

/* Wakes up to `sleepers` threads. */
void bell_ring(struct bell *bell, int sleepers);

void bell_wait(struct bell *bell, double most_s);

struct thread {
    pthread_t id;
    bool started;
    atomic_bool stopping;
    _Atomic double beat_s;
};

void thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *argument);

/* The thread calls this each time round its loop. False once it is to stop. */
bool thread_beat(struct thread *thread);

/* How long since it last came round. Any thread. */
double thread_silent_s(const struct thread *thread);

/* Asks it to stop, rings `bell` and waits for it. Does nothing if it is not running. */
void thread_stop(struct thread *thread, struct bell *bell);
