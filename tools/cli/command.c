#include "cli/command.h"

#include "base/error.h"
#include "base/spelling.h"
#include "cli/help.h"
#include "cli/option.h"
#include "config/setting.h"

#include <errno.h>
#include <string.h>

/* Takes the option at **argument, and its value from there or the next argument. */
static bool parse_option(struct slots *slots, char ***argument, struct pool *pool,
                         struct bd_error *error)
{
    char *value = pool_text(pool, **argument + strspn(**argument, "-"));
    const char *name = strsep(&value, "=");
    struct spelling spelling = {.typed = name};
    for (struct slot *slot = slots->items; slot < slots->items + slots->count; slot++) {
        const struct bd_setting *setting = slot->setting;
        const char *spelled = pool_text(pool, option_text(setting).name);
        spelling_offer(&spelling, spelled);
        if (strcmp(spelled, name) != 0)
            continue;
        slot->given = true;
        if (setting->type == BD_SWITCH) {
            *(bool *)slot->value = !option_is_negated(setting);
            return !value || bd_fail(error, "--%s takes no value", name);
        }
        if (!value && !(value = *++*argument))
            return bd_fail(error, "--%s needs a value", name);
        return setting_parse(setting, value, slot->value, pool, error) ||
               error_within(error, "--%s", name);
    }
    return bd_fail(error, "unknown option %s; the nearest is --%s", **argument,
                   spelling.nearest ? spelling.nearest : "help");
}

static bool parse_arguments(const struct command *command, char **argument, void *options,
                            char **operands, struct pool *pool, struct bd_error *error)
{
    struct slots slots = {};
    options_list(&slots, command->options, options);
    setting_defaults(command->options, options, pool);
    size_t count = 0;
    for (bool options_ended = false; *argument; argument++) {
        if (options_ended || (*argument)[0] != '-' || !(*argument)[1])
            operands[count++] = *argument;
        else if (strcmp(*argument, "--") == 0)
            options_ended = true;
        else if (!parse_option(&slots, &argument, pool, error))
            return false;
    }
    if (count < command->least_operands)
        return bd_fail(error, "it needs %s", command->operands);
    if (count > command->most_operands)
        return bd_fail(error, "unexpected \"%s\"", operands[command->most_operands]);
    for (size_t i = 0; i < slots.count; i++) {
        if (slots.items[i].setting->required && !slots.items[i].given)
            return bd_fail(error, "it needs --%s", option_text(slots.items[i].setting).name);
        if (slots.items[i].given && command->note_given)
            command->note_given(options, slots.items[i].setting);
    }
    return true;
}

/* The man page and the completion script are printed for the build to install. */
static bool answer_question(const struct command *command, const char *parent, const char *argument)
{
    if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
        help_print(command, parent);
    else if (strcmp(argument, "--version") == 0)
        printf("%s %s\n", parent ? parent : command->name, BEARINGD_VERSION);
    else if (strcmp(argument, "--man-page") == 0)
        help_print_man_page(command, parent);
    else if (strcmp(argument, "--bash-completion") == 0)
        help_print_completion(command);
    else
        return false;
    return true;
}

static enum exit_code run_subcommand(const struct command *program, int argc, char **argv)
{
    if (answer_question(program, nullptr, argc > 1 ? argv[1] : "--help"))
        return argc > 1 ? EXIT_DONE : EXIT_USAGE;
    struct spelling spelling = {.typed = argv[1]};
    for (const struct command *const *command = program->subcommands; *command; command++) {
        if (strcmp((*command)->name, argv[1]) == 0)
            return command_main(*command, program->name, argc - 1, argv + 1);
        spelling_offer(&spelling, (*command)->name);
    }
    fprintf(stderr, "%s: unknown command \"%s\"; the nearest is %s. See %s --help.\n",
            program->name, argv[1], spelling.nearest ? spelling.nearest : "--help", program->name);
    return EXIT_USAGE;
}

enum exit_code command_main(const struct command *command, const char *parent, int argc,
                            char **argv)
{
    if (command->subcommands)
        return run_subcommand(command, argc, argv);
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (answer_question(command, parent, argv[i]))
            return EXIT_DONE;
    }

    struct pool pool = {};
    struct bd_error error = {""};
    void *options = pool_new(&pool, 1, command->options_size);
    char **operands = pool_new(&pool, (size_t)argc, sizeof *operands);
    enum exit_code code = EXIT_USAGE;
    if (parse_arguments(command, argv + 1, options, operands, &pool, &error))
        code = command->run(options, operands, &error);
    if (code == EXIT_DONE && (fflush(stdout) || ferror(stdout))) {
        bd_explain(&error, "cannot write the output: %s", strerror(errno));
        code = EXIT_FAILED;
    }
    if (code != EXIT_DONE)
        fprintf(stderr, "%s%s%s: %s%s\n", parent ? parent : "", parent ? " " : "", command->name,
                error.text, code == EXIT_USAGE ? " (see --help)" : "");
    pool_release(&pool);
    return code;
}
