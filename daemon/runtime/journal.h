/*
 * Every alarm event ever published, in state_dir/alarms.jsonl: one message a line. It is what makes
 * alarms survive a restart, and what a sink catches up from. Any thread may read; one may append.
 */
#pragma once

#include "base/problem.h"
#include "runtime/message.h"

struct journal;

/* With a NULL `state_dir` it numbers events and keeps the last of each alarm, and stores nothing.
 */
struct journal *journal_open(const char *state_dir, struct bd_error *error);
void journal_close(struct journal *journal);

/* Numbers later events above `id`, which a sink holds from a journal that was since removed. */
void journal_skip_to(struct journal *journal, uint64_t id);

/*
 * Numbers an event, makes it durable and returns its text, which the caller frees. If the disk
 * fails, the event is kept in memory and `journal_problem` stands until `journal_retry` succeeds.
 */
char *journal_append(struct journal *journal, const struct envelope *envelope, json_t *fields,
                     uint64_t *id);
void journal_retry(struct journal *journal);
struct problem *journal_problem(struct journal *journal);

/* The text of the first event after `*id`, and its number; or NULL. The caller frees it. */
char *journal_next(struct journal *journal, uint64_t *id);

/*
 * The last event of each alarm of a point, by the alarm's name. With a NULL `point`, such an object
 * for every point, by name. The caller releases it.
 */
json_t *journal_latest(struct journal *journal, const char *point);
