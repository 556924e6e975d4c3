#include "cli.h"

#include "base/memory.h"
#include "base/text.h"

#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_LONG_CODE = 256, HELP_COLUMN = 30 };

typedef DFP_ARRAY(const struct cli_option *) option_list;

void cli_warn(const char *format, ...)
{
    char message[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    struct dfp_buffer line = {0};
    dfp_text_printable(&line, message);
    fprintf(stderr, "dfprof: %s\n", dfp_buffer_text(&line));
    dfp_buffer_free(&line);
}

int cli_fail(const struct dfp_error *err)
{
    cli_warn("%s%s%s", err->cause, err->remedy ? "; " : "", err->remedy ? err->remedy : "");
    return CLI_FAILED;
}

bool cli_colour(FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
    return isatty(fileno(stream)) && !(no_colour && *no_colour) && !(term && !strcmp(term, "dumb"));
}

static void print_help(const struct cli_syntax *syntax, const option_list *options)
{
    printf("Usage: dfprof %s\n\n%s\nOptions:\n", syntax->usage, syntax->about);
    dfp_each (row, options) {
        const struct cli_option *option = *row;
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf(option->kind == CLI_SWITCH ? "--%s[=%.0s%s]" : "--%s%s%s", option->name,
                        option->value ? " " : "", option->value ? option->value : "");
        if (width + 2 > HELP_COLUMN) {
            putchar('\n');
            width = 0;
        }
        printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
}

static bool parse_choice(const char *choices, const char *word, int *place)
{
    for (*place = 0; *choices; ++*place) {
        size_t len = strcspn(choices, "|");
        if (len == strlen(word) && !strncmp(choices, word, len))
            return true;
        choices += len + (choices[len] == '|');
    }
    return false;
}

static bool parse_number(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return end != text && (!*end || !strcmp(end, "%")) && isfinite(*number) && *number >= 0;
}

/* Gives what was expected, when the value is not that. */
static const char *assign(const struct cli_option *option, const char *value)
{
    switch (option->kind) {
    case CLI_FLAG:
        *(bool *)option->target = true;
        return NULL;
    case CLI_TEXT:
    case CLI_SWITCH:
        *(const char **)option->target = value ? value : "1";
        return NULL;
    case CLI_LIST:
    case CLI_OPERANDS:
        dfp_push((dfp_text_array *)option->target, value);
        return NULL;
    case CLI_COUNT:
        return dfp_parse_count(value, option->target) ? NULL : "a whole number";
    case CLI_NUMBER:
        return parse_number(value, option->target) ? NULL : "a number, 0 or more";
    case CLI_DURATION:
        return dfp_parse_duration(value, option->target) ? NULL : "a duration such as 200ms or 1.5s";
    case CLI_CHOICE:
        return parse_choice(option->value, value, option->target) ? NULL : option->value;
    }
    return NULL;
}

static const struct cli_option *option_for(const option_list *options, int code)
{
    for (uint32_t i = 0; i < options->len; i++)
        if (code == options->items[i]->letter || code == FIRST_LONG_CODE + (int)i)
            return options->items[i];
    return NULL;
}

/* Gives the exit status, or -1 to go on with the command. */
static int scan(const struct cli_syntax *syntax, const option_list *options, const char *letters,
                const struct option *names, int argc, char **argv, dfp_text_array *operands)
{
    int usage_status = syntax->usage_status ? syntax->usage_status : CLI_FAILED;

    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        if (code == 1) {
            dfp_push(operands, optarg);
            continue;
        }
        const struct cli_option *option = option_for(options, code);
        if (!option) {
            char letter[] = {'-', (char)optopt, 0};
            cli_warn("%s '%s'; see 'dfprof %s --help'",
                     code == ':' ? "a value must follow" : "unknown option",
                     optopt > 0 && optopt < FIRST_LONG_CODE ? letter : argv[optind - 1], argv[0]);
            return usage_status;
        }
        if (!option->target) {
            print_help(syntax, options);
            return CLI_DONE;
        }
        const char *expected = assign(option, optarg);
        if (expected) {
            cli_warn("--%s takes %s, not '%s'", option->name, expected, optarg);
            return usage_status;
        }
        if (option->kind == CLI_OPERANDS)
            operands = option->target;
    }
    for (; optind < argc; optind++)
        dfp_push(operands, argv[optind]);
    return -1;
}

void cli_parse(const struct cli_syntax *syntax, int argc, char **argv, dfp_text_array *operands)
{
    static const struct cli_option help = {"help", 'h', CLI_FLAG, NULL, NULL, "show this help"};
    option_list options = {0};
    struct dfp_buffer letters = {0};

    for (size_t i = 0; i < DFP_COUNT(syntax->options); i++)
        for (const struct cli_option *option = syntax->options[i]; option && option->name; option++)
            dfp_push(&options, option);
    dfp_push(&options, &help);

    struct option *names = dfp_alloc(options.len + 1, sizeof *names);
    dfp_buffer_printf(&letters, "%c:", syntax->command_follows ? '+' : '-');
    for (uint32_t i = 0; i < options.len; i++) {
        const struct cli_option *option = options.items[i];
        bool has_value = option->kind != CLI_FLAG;
        names[i] = (struct option){option->name, option->kind == CLI_SWITCH ? optional_argument : has_value,
                                   NULL, FIRST_LONG_CODE + (int)i};
        if (option->letter)
            dfp_buffer_printf(&letters, "%c%s", option->letter, has_value ? ":" : "");
    }
    int status = scan(syntax, &options, dfp_buffer_text(&letters), names, argc, argv, operands);
    free(names);
    dfp_buffer_free(&letters);
    dfp_array_free(&options);
    if (status >= 0)
        exit(status);
}
