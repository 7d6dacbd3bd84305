#include "runtime/store.h"

#include "base/file.h"
#include "base/memory.h"
#include "runtime/capture_store.h"
#include "runtime/capture_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* A job holds a capture's samples, so this bounds what a stuck disk can cost: 200 MB by default. */
enum { MOST_JOBS = 256, MOST_BASELINE_BYTES = 4 << 20 };
/* Captures that wait for a full or failed disk. */
enum { MOST_HELD = 128 };
constexpr double STUCK_S = 5;

struct store {
    char *state_dir;
    int lock_file;
    struct publisher *publisher;
    struct clerk *clerk;
    struct problem problems[STORE_PARTS];
    pthread_mutex_t pruning;
    pthread_mutex_t saving;
    json_t *unsaved; /* baselines as text, by point; under `saving` */
    atomic_bool save_queued;
    struct capture_job *held[MOST_HELD]; /* the clerk's */
    atomic_size_t held_count;
    atomic_bool retry_queued;
};

struct capture_job {
    struct store *store;
    struct envelope envelope;
    json_t *description;
    float *samples;
    size_t count;
    int64_t folder_bytes;
};

static int take_lock(const char *state_dir, struct bd_error *error)
{
    char *path = memory_format("%s/lock", state_dir);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) {
        bd_explain(error, "cannot write in state_dir: %s: %s", path, strerror(errno));
    } else if (flock(file, LOCK_EX | LOCK_NB)) {
        bd_explain(error, "another bearingd is using %s: stop it, or choose another state_dir",
                   state_dir);
        close(file);
        file = -1;
    }
    free(path);
    return file;
}

struct store *store_open(const char *state_dir, struct publisher *publisher, struct bd_error *error)
{
    int lock_file = file_make_folder(state_dir, error) ? take_lock(state_dir, error) : -1;
    if (lock_file < 0)
        return nullptr;
    struct store *store = memory_new(1, sizeof *store);
    store->state_dir = memory_format("%s", state_dir);
    store->lock_file = lock_file;
    store->publisher = publisher;
    store->unsaved = json_object();
    pthread_mutex_init(&store->pruning, nullptr);
    pthread_mutex_init(&store->saving, nullptr);
    problem_init(&store->problems[STORE_BASELINES], "saving baselines");
    problem_init(&store->problems[STORE_CAPTURES], "saving captures");
    problem_init(&store->problems[STORE_DISK], "the disk of state_dir");
    store->clerk = clerk_create("store", MOST_JOBS);
    return store;
}

static char *baseline_path(const struct store *store, const char *point)
{
    return memory_format("%s/baselines/%s.json", store->state_dir, point);
}

bool store_load_baseline(struct store *store, const char *point, json_t **baseline,
                         struct bd_error *error)
{
    char *path = baseline_path(store, point);
    bool absent = access(path, F_OK) != 0 && errno == ENOENT;
    char *text = absent ? nullptr : file_read(path, MOST_BASELINE_BYTES, nullptr, error);
    json_error_t flaw;
    *baseline = text ? json_loads(text, 0, &flaw) : nullptr;
    if (text && !*baseline)
        bd_explain(error, "%s is damaged: %s", path, flaw.text);
    free(text);
    free(path);
    return absent || *baseline;
}

static bool write_baseline(struct store *store, const char *point, const json_t *text,
                           struct bd_error *error)
{
    char *folder = memory_format("%s/baselines", store->state_dir);
    char *path = baseline_path(store, point);
    bool written = file_make_folder(folder, error) &&
                   file_replace(path, json_string_value(text), json_string_length(text), error);
    free(folder);
    free(path);
    return written;
}

static void write_baselines(void *argument)
{
    struct store *store = argument;
    store->save_queued = false;
    pthread_mutex_lock(&store->saving);
    json_auto_t *taken = store->unsaved;
    store->unsaved = json_object();
    pthread_mutex_unlock(&store->saving);

    struct bd_error error;
    const char *point = nullptr;
    json_t *text = nullptr;
    void *next = nullptr;
    json_object_foreach_safe(taken, next, point, text)
    {
        if (write_baseline(store, point, text, &error))
            json_object_del(taken, point);
    }
    if (json_object_size(taken) == 0) {
        problem_clear(&store->problems[STORE_BASELINES]);
        return;
    }
    problem_set(&store->problems[STORE_BASELINES], error.text);
    pthread_mutex_lock(&store->saving);
    json_object_update_missing(store->unsaved, taken);
    json_object_clear(taken);
    pthread_mutex_unlock(&store->saving);
}

/* `run` clears `queued` when it starts. */
static void queue_once(struct store *store, atomic_bool *queued, void (*run)(void *store))
{
    if (!atomic_exchange(queued, true) && !clerk_add(store->clerk, run, store))
        *queued = false;
}

void store_save_baseline(struct store *store, const char *point, json_t *baseline)
{
    char *text = json_dumps(baseline, JSON_COMPACT);
    json_decref(baseline);
    pthread_mutex_lock(&store->saving);
    json_object_set_new(store->unsaved, point, json_string(text));
    pthread_mutex_unlock(&store->saving);
    free(text);
    queue_once(store, &store->save_queued, write_baselines);
}

static void release_capture(struct capture_job *job)
{
    json_decref(job->description);
    free(job->samples);
    free(job);
}

static void announce_capture(const struct capture_job *job)
{
    static const char *const keys[] = {"name", "trigger", "seconds", "rate_hz"};
    json_t *fields = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set(fields, keys[i], json_object_get(job->description, keys[i]));
    publish(job->store->publisher, &job->envelope, fields);
    publisher_wake(job->store->publisher);
}

static void write_capture(void *argument)
{
    struct capture_job *job = argument;
    struct store *store = job->store;
    const char *name = json_string_value(json_object_get(job->description, "name"));
    struct bd_error error;
    bool written =
        capture_write(store->state_dir, job->description, job->samples, job->count, &error);
    bool done = written;
    if (written) {
        announce_capture(job);
        pthread_mutex_lock(&store->pruning);
        done = capture_prune(store->state_dir, job->folder_bytes, name, &error);
        pthread_mutex_unlock(&store->pruning);
    }
    if (done)
        problem_clear(&store->problems[STORE_CAPTURES]);
    else
        problem_set(&store->problems[STORE_CAPTURES], error.text);
    /* Of the scheduled ones, one is enough to show when the disk works again. */
    const char *trigger = json_string_value(json_object_get(job->description, "trigger"));
    if (!written && store->held_count < (strcmp(trigger, "schedule") == 0 ? 1 : MOST_HELD))
        store->held[store->held_count++] = job;
    else
        release_capture(job);
}

/* Newest first, until one fails again. */
static void write_held(void *argument)
{
    struct store *store = argument;
    store->retry_queued = false;
    for (size_t left = store->held_count; left > 0 && store->held_count == left; left--)
        write_capture(store->held[--store->held_count]);
}

void store_tick(struct store *store)
{
    pthread_mutex_lock(&store->saving);
    bool waiting = json_object_size(store->unsaved) > 0;
    pthread_mutex_unlock(&store->saving);
    if (waiting)
        queue_once(store, &store->save_queued, write_baselines);
    if (store->held_count > 0)
        queue_once(store, &store->retry_queued, write_held);
    if (clerk_busy_s(store->clerk) > STUCK_S)
        problem_set(&store->problems[STORE_DISK], "it is stuck, and baselines and captures wait");
    else
        problem_clear(&store->problems[STORE_DISK]);
}

void store_save_capture(struct store *store, const struct envelope *envelope, json_t *description,
                        float *samples, size_t count, int64_t folder_bytes)
{
    struct capture_job *job = memory_new(1, sizeof *job);
    *job = (struct capture_job){store, *envelope, description, samples, count, folder_bytes};
    if (!clerk_add(store->clerk, write_capture, job)) {
        problem_set(&store->problems[STORE_CAPTURES],
                    "the disk cannot keep up, and a capture was dropped");
        release_capture(job);
    }
}

bool store_label_capture(struct store *store, const char *name, const char *label,
                         const char *fault, struct bd_error *error)
{
    pthread_mutex_lock(&store->pruning);
    bool labelled = capture_label(store->state_dir, name, label, fault, error);
    pthread_mutex_unlock(&store->pruning);
    return labelled;
}

bool store_settle(struct store *store, double most_s)
{
    return clerk_wait(store->clerk, most_s);
}

struct problem *store_problem(struct store *store, enum store_part part)
{
    return &store->problems[part];
}

void store_drain(struct store *store)
{
    store_tick(store);
    clerk_destroy(store->clerk);
}

void store_close(struct store *store)
{
    while (store->held_count > 0)
        release_capture(store->held[--store->held_count]);
    json_decref(store->unsaved);
    close(store->lock_file);
    free(store->state_dir);
    free(store);
}
