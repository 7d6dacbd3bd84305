/* What a command's table says about it, printed to standard output for people, man and bash. */
#pragma once

#include "cli/command.h"

/* `parent` is as for command_main(). */
void help_print(const struct command *command, const char *parent);

void help_print_man_page(const struct command *command, const char *parent);

void help_print_completion(const struct command *command);
