/* How the commands that talk to a running daemon find it, ask it, and print its answer. */
#pragma once

#include "cli/command.h"

#include <jansson.h>

struct link_options {
    const char *config, *state_dir;
    bool json;
};

/* --config, --state-dir and --json. */
extern const struct bd_setting link_settings[];

#define LINK_OPTIONS(owner) {BD_KEY(owner, link, BD_INCLUDE), .table = link_settings}

/* The daemon's state_dir, which the caller frees; or nullptr. */
char *link_state_dir(const struct link_options *link, struct bd_error *error);

/* Takes over `request`, which is nullptr after bad text. The caller releases the array `*results`.
 */
enum exit_code link_ask(const struct link_options *link, json_t *request, json_t **results,
                        struct bd_error *error);

/* Prints each of `results`: with --json as it is, otherwise through `print`. */
void link_print(const struct link_options *link, const json_t *results,
                void (*print)(const json_t *result));

/* Asks, then prints. */
enum exit_code link_run(const struct link_options *link, json_t *request,
                        void (*print)(const json_t *result), struct bd_error *error);
