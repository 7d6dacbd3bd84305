#include "backprop/team.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct team {
    pthread_mutex_t starting; /* held until the barrier knows how many threads did start */
    pthread_barrier_t barrier;
    pthread_t *threads;
    int size, numbered;
    void (*work)(void *context, int member); /* nullptr tells the threads to end */
    void *context;
};

void team_meet(struct team *team)
{
    if (team->size > 1)
        pthread_barrier_wait(&team->barrier);
}

static void *serve(void *argument)
{
    struct team *team = argument;
    pthread_mutex_lock(&team->starting);
    int member = ++team->numbered;
    pthread_mutex_unlock(&team->starting);
    for (team_meet(team); team->work; team_meet(team)) {
        team->work(team->context, member);
        team_meet(team);
    }
    return nullptr;
}

struct team *team_create(int size, struct bd_error *error)
{
    struct team *team = memory_new(1, sizeof *team);
    team->threads = memory_new(size, sizeof *team->threads);
    pthread_mutex_init(&team->starting, nullptr);
    pthread_mutex_lock(&team->starting);
    int problem = 0;
    for (team->size = 1; team->size < size; team->size++) {
        problem = pthread_create(&team->threads[team->size], nullptr, serve, team);
        if (problem)
            break;
    }
    pthread_barrier_init(&team->barrier, nullptr, team->size);
    pthread_mutex_unlock(&team->starting);
    if (!problem)
        return team;
    bd_explain(error, "cannot start %d training threads: %s", size, strerror(problem));
    team_destroy(team);
    return nullptr;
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
    for (int i = 1; i < team->size; i++)
        pthread_join(team->threads[i], nullptr);
    pthread_barrier_destroy(&team->barrier);
    pthread_mutex_destroy(&team->starting);
    free(team->threads);
    free(team);
}
