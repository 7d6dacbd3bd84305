#include "runtime/journal.h"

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

struct entry {
    uint64_t id;
    off_t offset;
    size_t size;     /* with the line's end */
    char *unwritten; /* the line, until it is on the disk */
};

struct journal {
    char *path; /* NULL where nothing is stored */
    int file;
    off_t size;
    struct problem problem;

    pthread_mutex_t lock; /* for what follows; never held while writing */
    struct entry *entries;
    size_t count, room, written;
    uint64_t last_id;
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
    json_auto_t *event = json_loadb(line, size, 0, NULL);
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
                      : NULL;
    if (!lines)
        return bd_fail(error, "cannot open %s: %s", journal->path, strerror(errno));
    char *line = NULL;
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
    journal->written = journal->count;
    free(line);
    fclose(lines);
    return good;
}

struct journal *journal_open(const char *state_dir, struct bd_error *error)
{
    struct journal *journal = memory_new(1, sizeof *journal);
    journal->file = -1;
    journal->latest = json_object();
    pthread_mutex_init(&journal->lock, NULL);
    problem_init(&journal->problem, "the alarm journal");
    if (!state_dir)
        return journal;
    journal->path = memory_format("%s/alarms.jsonl", state_dir);
    if (load(journal, error))
        return journal;
    journal_close(journal);
    return NULL;
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    for (size_t i = journal->written; i < journal->count; i++)
        free(journal->entries[i].unwritten);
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

static bool write_line(struct journal *journal, const char *line, size_t size)
{
    errno = ENOSPC; /* what a short write means */
    if (pwrite(journal->file, line, size, journal->size) == (ssize_t)size &&
        fdatasync(journal->file) == 0)
        return true;
    struct bd_error error;
    bd_explain(&error, "cannot write %s: %s", journal->path, strerror(errno));
    problem_set(&journal->problem, error.text);
    return false;
}

/* Only the appending thread changes entries, so it may read them without the lock. */
void journal_retry(struct journal *journal)
{
    for (; journal->written < journal->count; journal->written++) {
        struct entry *entry = &journal->entries[journal->written];
        if (!write_line(journal, entry->unwritten, entry->size))
            return;
        pthread_mutex_lock(&journal->lock);
        free(entry->unwritten);
        entry->unwritten = NULL;
        entry->offset = journal->size;
        pthread_mutex_unlock(&journal->lock);
        journal->size += (off_t)entry->size;
    }
    problem_clear(&journal->problem);
}

char *journal_append(struct journal *journal, const struct envelope *envelope, json_t *fields,
                     uint64_t *id)
{
    pthread_mutex_lock(&journal->lock);
    *id = ++journal->last_id;
    pthread_mutex_unlock(&journal->lock);
    json_object_set_new(fields, "id", json_integer((json_int_t)*id));
    char *text = message_text(envelope, fields);

    /* Readers learn of the event only after the attempt to store it. */
    struct entry entry = {
        .id = *id, .size = strlen(text) + 1, .unwritten = memory_format("%s\n", text)};
    journal_retry(journal);
    bool stored = journal->path && journal->written == journal->count &&
                  write_line(journal, entry.unwritten, entry.size);
    bool kept = journal->path && !stored && journal->count - journal->written < MOST_UNWRITTEN;
    if (!kept) {
        free(entry.unwritten);
        entry.unwritten = NULL;
    }
    if (stored) {
        entry.offset = journal->size;
        journal->size += (off_t)entry.size;
        journal->written++;
    }
    pthread_mutex_lock(&journal->lock);
    if (stored || kept)
        add_entry(journal, entry);
    json_t *event = json_loads(text, 0, NULL);
    note_latest(journal, envelope->point, event);
    json_decref(event);
    pthread_mutex_unlock(&journal->lock);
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
    for (size_t high = journal->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (journal->entries[middle].id > *id)
            high = middle;
        else
            low = middle + 1;
    }
    struct entry entry = low < journal->count ? journal->entries[low] : (struct entry){0};
    char *text = entry.size ? memory_new(entry.size, 1) : NULL;
    if (text && entry.unwritten)
        memcpy(text, entry.unwritten, entry.size - 1);
    pthread_mutex_unlock(&journal->lock);
    if (!text)
        return NULL;
    if (!entry.unwritten &&
        pread(journal->file, text, entry.size - 1, entry.offset) != (ssize_t)entry.size - 1) {
        free(text);
        return NULL;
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
