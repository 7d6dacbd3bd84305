/*
 * A command line described by a table, which gives parsing, --help, the man page and completion.
 * Main thread only.
 */
#pragma once

#include <bearingd/plugin.h>

enum exit_code {
    EXIT_DONE = 0,
    EXIT_FAILED = 1, /* bad input, or the work could not be done */
    EXIT_USAGE = 2,  /* the command line is wrong */
    EXIT_ABSENT = 3, /* no daemon answers */
};

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them, such as "MODEL MANIFEST" */
    size_t least_operands, most_operands;
    const char *summary;  /* one line */
    const char *details;  /* optional paragraphs */
    const char *examples; /* one whole command a line */
    const struct bd_setting *options;
    size_t options_size;
    /* Optional: hears of each option on the command line, to tell it from an equal default. */
    void (*note_given)(void *options, const struct bd_setting *option);
    /* `operands` ends with nullptr. After any result but EXIT_DONE the caller prints `error`. */
    enum exit_code (*run)(const void *options, char *const *operands, struct bd_error *error);
    const struct command *const *subcommands; /* in place of options and `run`; ends with nullptr */
};

/*
 * Parses the arguments after argv[0], answers --help and --version, runs the command and prints its
 * error. `parent` is the program of a subcommand, or nullptr where the command is the whole
 * program.
 */
enum exit_code command_main(const struct command *command, const char *parent, int argc,
                            char **argv);
