#include "runtime/workers.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* How soon a silent point is noticed, and a replay goes on once the sinks have caught up. */
constexpr double IDLE_S = 0.1;
constexpr double HELD_BACK_S = 0.002;
/* A busy worker wakes the sinks this often, and an idle one at once. */
constexpr double WAKE_SINKS_S = 0.001;
/* A turn has about ten windows, too few for more threads. */
constexpr size_t LARGEST_TEAM = 4;

struct worker {
    struct workers *all;
    struct thread thread;
    struct worker_tools tools;
    double woke_sinks_s;
};

struct workers {
    struct point *const *points;
    size_t point_count;
    atomic_size_t turn;
    struct publisher *publisher;
    struct bell *bell;
    size_t count;
    struct worker each[];
};

static bool serve(struct worker *worker, struct point *point)
{
    if (point->wanted || pthread_mutex_trylock(&point->lock))
        return false;
    bool worked = point_step(point, &worker->tools);
    pthread_mutex_unlock(&point->lock);
    return worked;
}

/* Takes turns from the shared count, so that all points wait equally long. */
static bool serve_in_turn(struct worker *worker)
{
    struct workers *all = worker->all;
    size_t first = all->turn;
    for (size_t i = 0; i < all->point_count; i++) {
        size_t turn = (first + i) % all->point_count;
        struct point *point = all->points[turn];
        if (ring_used(point->feed->ring) == 0)
            continue;
        all->turn = turn + 1;
        if (serve(worker, point))
            return true;
    }
    return false;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct workers *all = worker->all;
    bool unsent = false;
    for (double visited_s = 0; thread_beat(&worker->thread);) {
        bool worked = serve_in_turn(worker);
        double now_s = clock_monotonic_s();
        if (now_s - visited_s >= IDLE_S) {
            for (size_t i = 0; i < all->point_count; i++)
                worked |=
                    ring_used(all->points[i]->feed->ring) == 0 && serve(worker, all->points[i]);
            visited_s = now_s;
        }
        unsent |= worked;
        if (unsent && (!worked || now_s - worker->woke_sinks_s >= WAKE_SINKS_S)) {
            publisher_wake(all->publisher);
            worker->woke_sinks_s = now_s;
            unsent = false;
        }
        if (!worked)
            bell_wait(all->bell, publisher_is_behind(all->publisher) ? HELD_BACK_S : IDLE_S);
    }
    publisher_wake(all->publisher);
    return nullptr;
}

struct staffing workers_staffing(size_t threads, size_t point_count)
{
    size_t workers = MIN(threads, point_count);
    return (struct staffing){workers, workers ? MIN(threads / workers, LARGEST_TEAM) : 1};
}

struct workers *workers_start(struct staffing staffing, struct point *const *points,
                              size_t point_count, struct publisher *publisher, struct bell *bell)
{
    const size_t count = staffing.workers;
    struct workers *all = memory_new(1, sizeof *all + count * sizeof(struct worker));
    all->points = points;
    all->point_count = point_count;
    all->publisher = publisher;
    all->bell = bell;
    all->count = count;
    for (size_t i = 0; i < count; i++) {
        struct worker *worker = &all->each[i];
        worker->all = all;
        worker->tools = (struct worker_tools){.team = team_create((int)staffing.team_size),
                                              .first_workspace = i * staffing.team_size,
                                              .scratch = monitor_scratch_create()};
        thread_start(&worker->thread, "worker", work, worker);
    }
    return all;
}

void workers_stop(struct workers *workers)
{
    if (!workers)
        return;
    for (size_t i = 0; i < workers->count; i++)
        workers->each[i].thread.stopping = true;
    bell_ring(workers->bell, (int)workers->count);
    for (size_t i = 0; i < workers->count; i++) {
        thread_stop(&workers->each[i].thread, workers->bell);
        team_destroy(workers->each[i].tools.team);
        monitor_scratch_destroy(workers->each[i].tools.scratch);
    }
    free(workers);
}

double workers_silent_s(const struct workers *workers)
{
    double silent_s = 0;
    for (size_t i = 0; i < workers->count; i++)
        silent_s = fmax(silent_s, thread_silent_s(&workers->each[i].thread));
    return silent_s;
}
