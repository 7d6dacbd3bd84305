/* The verdict on a whole recording, gathered from its conditions in constant memory. One thread. */
#pragma once

#include "diagnosis/condition.h"

struct summary;

struct summary *summary_create(void);
void summary_destroy(struct summary *summary);

/* `offset_s` is where the condition's second ends. */
void summary_add(struct summary *summary, const struct condition *condition, double offset_s);

/*
 * Adds a condition's fields for the whole recording, and `seconds`, `seconds_by_state`,
 * `first_finding_s` and `first_fault_s`, to `object`.
 */
void summary_to_json(const struct summary *summary, json_t *object);

/* Lines for a work order, to follow the caller's own heading. The caller frees them. */
char *summary_text(const struct summary *summary);
