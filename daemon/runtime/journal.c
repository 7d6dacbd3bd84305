#include "runtime/journal.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* About 100 MB of events. Past it, on a disk that stays broken, events are only published. */
enum { MOST_UNWRITTEN = 100000 };
/* An alarm waits this long for the disk, and is then published without it. */
constexpr double PATIENCE_S = 1;

struct entry {
    uint64_t id;
    off_t offset;
    size_t size; /* with the line's end */
    char *line;  /* until it is both written and released */
    double appended_s;
};

struct journal {
    char *path; /* nullptr where nothing is stored */
    int file;
    struct problem problem;

    pthread_mutex_t lock; /* for what follows; never held while writing */
    struct entry *entries;
    size_t count, room;
    size_t tried, written, released; /* how many of the entries have got so far */
    uint64_t last_id;
    off_t size; /* of the file, once all is written */
    json_t *latest;
};

static void add_entry(struct journal *journal, struct entry entry)
{
    if (journal->count == journal->room) {
        journal->room = 2 * journal->room + 64;
        journal->entries = memory_resize(journal->entries, journal->room, sizeof entry);
    }
    journal->entries[journal->count++] = entry;
}

static void note_latest(struct journal *journal, const char *point, json_t *event)
{
    if (!json_object_get(journal->latest, point))
        json_object_set_new(journal->latest, point, json_object());
    json_object_set(json_object_get(journal->latest, point),
                    json_string_value(json_object_get(event, "alarm")), event);
}

/* A line that is no event stays in the file, and is passed over. */
static bool load_line(struct journal *journal, const char *line, size_t size, size_t number,
                      struct bd_error *error)
{
    json_auto_t *event = json_loadb(line, size, 0, nullptr);
    json_int_t version = json_integer_value(json_object_get(event, "v"));
    json_int_t id = json_integer_value(json_object_get(event, "id"));
    struct envelope envelope;
    if (version > MESSAGE_VERSION)
        return bd_fail(
            error,
            "%s:%zu is from a newer bearingd (version %lld): upgrade, or use another state_dir",
            journal->path, number, version);
    if (id <= (json_int_t)journal->last_id || !message_parse(event, BD_ALARM, &envelope)) {
        log_line(BD_WARNING, "%s:%zu is damaged and was passed over", journal->path, number);
        return true;
    }
    journal->last_id = (uint64_t)id;
    add_entry(journal,
              (struct entry){.id = journal->last_id, .offset = journal->size, .size = size});
    note_latest(journal, envelope.point, event);
    return true;
}

static bool load(struct journal *journal, struct bd_error *error)
{
    journal->file = open(journal->path, O_RDWR | O_CREAT | O_CLOEXEC, 0640);
    FILE *lines = journal->file >= 0 && file_sync_folder_of(journal->path)
                      ? fopen(journal->path, "re")
                      : nullptr;
    if (!lines)
        return bd_fail(error, "cannot open %s: %s", journal->path, strerror(errno));
    char *line = nullptr;
    size_t room = 0;
    bool good = true;
    /* A last line with no end was never published, and the next event overwrites it. */
    ssize_t size = 0;
    for (size_t number = 1;
         good && (size = getline(&line, &room, lines)) > 0 && line[size - 1] == '\n'; number++) {
        good = load_line(journal, line, (size_t)size, number, error);
        journal->size += size;
    }
    if (good && ferror(lines))
        good = bd_fail(error, "cannot read %s: %s", journal->path, strerror(errno));
    journal->tried = journal->written = journal->released = journal->count;
    free(line);
    fclose(lines);
    return good;
}

struct journal *journal_open(const char *state_dir, struct bd_error *error)
{
    struct journal *journal = memory_new(1, sizeof *journal);
    journal->file = -1;
    journal->latest = json_object();
    pthread_mutex_init(&journal->lock, nullptr);
    problem_init(&journal->problem, "the alarm journal");
    if (!state_dir)
        return journal;
    journal->path = memory_format("%s/alarms.jsonl", state_dir);
    if (load(journal, error))
        return journal;
    journal_close(journal);
    return nullptr;
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    for (size_t i = 0; i < journal->count; i++)
        free(journal->entries[i].line);
    if (journal->file >= 0)
        close(journal->file);
    json_decref(journal->latest);
    free(journal->entries);
    free(journal->path);
    free(journal);
}

void journal_skip_to(struct journal *journal, uint64_t id)
{
    pthread_mutex_lock(&journal->lock);
    journal->last_id = MAX(journal->last_id, id);
    pthread_mutex_unlock(&journal->lock);
}

bool journal_append(struct journal *journal, const struct envelope *envelope, json_t *fields)
{
    pthread_mutex_lock(&journal->lock);
    bool room = journal->count - journal->written < MOST_UNWRITTEN;
    if (room) {
        json_object_set_new(fields, "id", json_integer((json_int_t)++journal->last_id));
        char *text = message_text(envelope, fields);
        add_entry(journal, (struct entry){.id = journal->last_id,
                                          .offset = journal->size,
                                          .size = strlen(text) + 1,
                                          .line = memory_format("%s\n", text),
                                          .appended_s = clock_monotonic_s()});
        journal->size += (off_t)strlen(text) + 1;
        free(text);
    }
    pthread_mutex_unlock(&journal->lock);
    return room;
}

static void forget_line(struct entry *entry)
{
    free(entry->line);
    entry->line = nullptr;
}

/* One sync serves them all. */
static bool write_entries(struct journal *journal, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        pthread_mutex_lock(&journal->lock);
        struct entry entry = journal->entries[i];
        pthread_mutex_unlock(&journal->lock);
        errno = ENOSPC; /* what a short write means */
        if (pwrite(journal->file, entry.line, entry.size, entry.offset) != (ssize_t)entry.size)
            return false;
    }
    return first == end || fdatasync(journal->file) == 0;
}

void journal_write(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    size_t first = journal->written, end = journal->count;
    pthread_mutex_unlock(&journal->lock);
    bool stored = !journal->path || write_entries(journal, first, end);
    if (stored) {
        problem_clear(&journal->problem);
    } else {
        struct bd_error error;
        bd_explain(&error, "cannot write %s: %s", journal->path, strerror(errno));
        problem_set(&journal->problem, error.text);
    }
    pthread_mutex_lock(&journal->lock);
    journal->tried = MAX(journal->tried, end);
    for (; stored && journal->written < end; journal->written++) {
        if (journal->written < journal->released)
            forget_line(&journal->entries[journal->written]);
    }
    pthread_mutex_unlock(&journal->lock);
}

char *journal_release(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    size_t next = journal->released;
    bool overdue = next >= journal->tried && next < journal->count &&
                   clock_monotonic_s() - journal->entries[next].appended_s > PATIENCE_S;
    char *text = nullptr;
    if (next < journal->tried || overdue) {
        struct entry *entry = &journal->entries[journal->released++];
        text = memory_format("%.*s", (int)entry->size - 1, entry->line);
        json_auto_t *event = json_loads(text, 0, nullptr);
        note_latest(journal, json_string_value(json_object_get(event, "point")), event);
        if (next < journal->written)
            forget_line(entry);
    }
    pthread_mutex_unlock(&journal->lock);
    if (overdue)
        problem_set(&journal->problem, "the disk is too slow, and an alarm is not stored yet");
    return text;
}

struct problem *journal_problem(struct journal *journal)
{
    return &journal->problem;
}

char *journal_next(struct journal *journal, uint64_t *id)
{
    pthread_mutex_lock(&journal->lock);
    size_t low = 0;
    for (size_t high = journal->released; low < high;) {
        size_t middle = (low + high) / 2;
        if (journal->entries[middle].id > *id)
            high = middle;
        else
            low = middle + 1;
    }
    struct entry entry = low < journal->released ? journal->entries[low] : (struct entry){};
    char *text = entry.size ? memory_new(entry.size, 1) : nullptr;
    if (text && entry.line)
        memcpy(text, entry.line, entry.size - 1);
    pthread_mutex_unlock(&journal->lock);
    if (!text)
        return nullptr;
    if (!entry.line &&
        pread(journal->file, text, entry.size - 1, entry.offset) != (ssize_t)entry.size - 1) {
        free(text);
        return nullptr;
    }
    *id = entry.id;
    return text;
}

json_t *journal_latest(struct journal *journal, const char *point)
{
    pthread_mutex_lock(&journal->lock);
    json_t *copy =
        json_deep_copy(point ? json_object_get(journal->latest, point) : journal->latest);
    pthread_mutex_unlock(&journal->lock);
    return copy ? copy : json_object();
}
