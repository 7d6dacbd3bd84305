/*
 * Every alarm event ever published, in state_dir/alarms.jsonl: one message a line. It is what makes
 * alarms survive a restart, and what a sink catches up from. Any thread may call; one may write.
 */
#pragma once

#include "base/problem.h"
#include "runtime/message.h"

struct journal;

/* With a nullptr `state_dir` it numbers events and keeps each alarm's last, but stores nothing. */
struct journal *journal_open(const char *state_dir, struct bd_error *error);
void journal_close(struct journal *journal);

/* Numbers later events above `id`, which a sink holds from a journal that was since removed. */
void journal_skip_to(struct journal *journal, uint64_t id);

/*
 * An event is appended in memory, then written, then released for publishing. Appending numbers
 * it, and fails only if a disk that stays broken has left too many unwritten.
 */
bool journal_append(struct journal *journal, const struct envelope *envelope, json_t *fields);

/* Makes what was appended durable. If the disk fails, `journal_problem` stands until it works. */
void journal_write(struct journal *journal);
struct problem *journal_problem(struct journal *journal);

/*
 * The text of the next event that is due: it is durable, or the disk has failed or is too slow to
 * wait for. Readers see it from then on. nullptr if there is none; the caller frees it.
 */
char *journal_release(struct journal *journal);

/* The text of the first event after `*id`, and its number; or nullptr. The caller frees it. */
char *journal_next(struct journal *journal, uint64_t *id);

/*
 * The last event of each alarm of a point, by the alarm's name. With a nullptr `point`, such an
 * object for every point, by name. The caller releases it.
 */
json_t *journal_latest(struct journal *journal, const char *point);
