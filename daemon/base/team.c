#include "base/team.h"

#include "base/memory.h"
#include "base/thread.h"

#include <stdlib.h>

struct team {
    pthread_barrier_t barrier;
    int size;
    atomic_int numbered;
    void (*work)(void *context, int member); /* nullptr tells the threads to end */
    void *context;
    struct thread helpers[];
};

void team_meet(struct team *team)
{
    if (team->size > 1)
        pthread_barrier_wait(&team->barrier);
}

static void *serve(void *argument)
{
    struct team *team = argument;
    int member = ++team->numbered;
    for (team_meet(team); team->work; team_meet(team)) {
        team->work(team->context, member);
        team_meet(team);
    }
    return nullptr;
}

struct team *team_create(int size)
{
    struct team *team = memory_new(1, sizeof *team + (size - 1) * sizeof *team->helpers);
    team->size = size;
    pthread_barrier_init(&team->barrier, nullptr, size);
    for (int i = 0; i < size - 1; i++)
        thread_start(&team->helpers[i], "helper", serve, team);
    return team;
}

void team_run(struct team *team, void (*work)(void *context, int member), void *context)
{
    team->work = work;
    team->context = context;
    team_meet(team);
    work(context, 0);
    team_meet(team);
}

void team_destroy(struct team *team)
{
    team->work = nullptr;
    team_meet(team);
    for (int i = 0; i < team->size - 1; i++)
        pthread_join(team->helpers[i].id, nullptr);
    pthread_barrier_destroy(&team->barrier);
    free(team);
}
