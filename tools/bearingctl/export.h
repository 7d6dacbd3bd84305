/* What the parts of the export command share. */
#pragma once

#include "daemon_link.h"

struct export_options {
    struct link_options link;
    const char *out, *point;
    double since;
};

/* export_output.c */

/* The file that --out names, or standard output. */
FILE *export_open(const struct export_options *options, struct bd_error *error);
bool export_close(FILE *out, const struct export_options *options, struct bd_error *error);

/* A cell of CSV that a spreadsheet takes as text. */
void export_text(FILE *out, const char *text);

/* A line of JSON. Takes over `object`. */
void export_object(FILE *out, json_t *object);

/* Where --since begins, in UTC. */
int64_t export_earliest_us(const struct export_options *options);

/* export_captures.c */
bool export_captures(const char *state_dir, const struct export_options *options,
                     struct bd_error *error);
