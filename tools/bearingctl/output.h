/* Messages as people read them. Colour is for a terminal, and for what is wrong. */
#pragma once

#include <jansson.h>

/* One line of JSON. */
void output_json(const json_t *object);

/* The text under `key`, or "" if there is none. */
const char *output_text(const json_t *object, const char *key);

double output_number(const json_t *object, const char *key);

/* A message's text with control characters as spaces, so that it cannot command the terminal. */
void output_plain(const char *text);

/* A state and its fault, such as "fault (outer)", padded to `width`. */
void output_state(const char *state, const char *fault, int width);

/* An alarm event, on two lines. */
void output_alarm(const json_t *alarm);
