#include "cli/help.h"

#include "base/memory.h"
#include "cli/option.h"
#include "config/setting.h"

#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 28, LINE_WIDTH = 100 };

static const char exit_codes[] = "0 done; 1 failed; 2 wrong command line; 3 no daemon answers.";

/* Only the rows are of use: the values' addresses are not. */
static struct slots options_of(const struct command *command)
{
    struct slots slots = {};
    void *options = memory_new(1, command->options_size);
    options_list(&slots, command->options, options);
    free(options);
    return slots;
}

static char *usage_of(const struct command *command, const char *parent)
{
    const char *operands = command->subcommands ? "COMMAND" : command->operands;
    return memory_format("%s%s%s %s%s[OPTION]...", parent ? parent : "", parent ? " " : "",
                         command->name, operands ? operands : "", operands && *operands ? " " : "");
}

static char *description_of(const struct bd_setting *setting)
{
    const char *help = setting->help ? setting->help : "";
    if (setting->fallback && setting->type != BD_SWITCH)
        return memory_format("%s (default %s)", help, setting->fallback);
    return memory_format("%s%s", help, setting->required ? " (required)" : "");
}

/* Prints words from `column` on, breaking lines at spaces. */
static void print_wrapped(const char *text, int column)
{
    for (int used = column; *text;) {
        int length = (int)strcspn(text, " \n");
        if (used > column && used + 1 + length > LINE_WIDTH)
            used = printf("\n%*s", column, "") - 1;
        used += printf("%s%.*s", used > column ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            used = printf("\n%*s", column, "") - 1;
        text += *text != '\0';
    }
    putchar('\n');
}

static void print_row(int used, const char *description)
{
    if (used >= HELP_COLUMN)
        used = printf("\n") - 1;
    printf("%*s", HELP_COLUMN - used, "");
    print_wrapped(description, HELP_COLUMN);
}

/* Prints each line of `text` between two strings, through `print`. */
static void print_lines(const char *text, const char *before, void (*print)(const char *line))
{
    char *copy = memory_format("%s", text);
    char *rest = nullptr;
    for (char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(nullptr, "\n", &rest)) {
        fputs(before, stdout);
        print(line);
        putchar('\n');
    }
    free(copy);
}

static void print_plain(const char *text)
{
    fputs(text, stdout);
}

void help_print(const struct command *command, const char *parent)
{
    char *usage = usage_of(command, parent);
    printf("Usage: %s\n%s\n", usage, command->summary);
    free(usage);
    if (command->details) {
        putchar('\n');
        print_wrapped(command->details, 0);
    }
    if (command->subcommands)
        puts("\nCommands, each with its own --help:");
    for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
        print_row(printf("  %s", (*sub)->name), (*sub)->summary);

    puts("\nOptions:");
    struct slots slots = options_of(command);
    for (size_t i = 0; i < slots.count; i++) {
        struct option_text text = option_text(slots.items[i].setting);
        char *description = description_of(slots.items[i].setting);
        print_row(printf("  --%s %s", text.name, text.value), description);
        free(description);
    }
    print_row(printf("  --help, --version"), "print this help, or the version");
    if (command->examples) {
        puts("\nExamples:");
        print_lines(command->examples, "  ", print_plain);
    }
    printf("\nExit codes: %s\n", exit_codes);
}

static void print_roff(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else
            putchar(*text);
    }
}

static void print_man_body(const struct command *command, const char *parent)
{
    char *usage = usage_of(command, parent);
    print_lines(usage, ".PP\n.B ", print_roff);
    free(usage);
    print_lines(command->summary, ".PP\n", print_roff);
    if (command->details)
        print_lines(command->details, ".PP\n", print_roff);
    struct slots slots = options_of(command);
    for (size_t i = 0; i < slots.count; i++) {
        struct option_text text = option_text(slots.items[i].setting);
        char *option = memory_format("--%s %s", text.name, text.value);
        char *description = description_of(slots.items[i].setting);
        print_lines(option, ".TP\n.B ", print_roff);
        print_lines(description, "", print_roff);
        free(option);
        free(description);
    }
    if (command->examples) {
        puts(".PP\nExamples:\n.EX");
        print_lines(command->examples, "  ", print_roff);
        puts(".EE");
    }
}

void help_print_man_page(const struct command *command, const char *parent)
{
    printf(".TH %s 1 \"\" \"bearingd %s\"\n.SH NAME\n%s \\- %s\n.SH DESCRIPTION\n", command->name,
           BEARINGD_VERSION, command->name, command->summary);
    print_man_body(command, parent);
    if (command->subcommands)
        puts(".SH COMMANDS");
    for (const struct command *const *sub = command->subcommands; sub && *sub; sub++) {
        printf(".SS %s\n", (*sub)->name);
        print_man_body(*sub, command->name);
    }
    printf(".SH EXIT STATUS\n%s\n.SH SEE ALSO\nThe manual in /usr/share/doc/bearingd.\n",
           exit_codes);
}

static void print_option_case(const char *pattern, const struct command *command)
{
    printf("    %s) words=\"--help", pattern);
    struct slots slots = options_of(command);
    for (size_t i = 0; i < slots.count; i++)
        printf(" --%s", option_text(slots.items[i].setting).name);
    puts("\" ;;");
}

void help_print_completion(const struct command *command)
{
    printf("_%s() {\n  local word=${COMP_WORDS[COMP_CWORD]} words=\n"
           "  if [[ $word == -* ]]; then\n    case ${COMP_WORDS[1]} in\n",
           command->name);
    for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
        print_option_case((*sub)->name, *sub);
    print_option_case("*", command);
    printf("    esac\n  elif ((COMP_CWORD == 1)); then\n    words=\"");
    for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
        printf("%s ", (*sub)->name);
    printf("\"\n  fi\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
           "complete -o default -F _%s %s\n",
           command->name, command->name);
}
