/* What every command shares: options from a table, help, messages and exit statuses. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

enum { CLI_DONE = 0, CLI_CHECK_FAILED = 1, CLI_FAILED = 2 };

enum cli_kind {
    CLI_FLAG,     /* bool */
    CLI_TEXT,     /* const char * */
    CLI_SWITCH,   /* const char *: what follows "=", or "1" */
    CLI_LIST,     /* dfp_text_array; the option may be repeated */
    CLI_COUNT,    /* uint64_t */
    CLI_NUMBER,   /* double, not negative */
    CLI_DURATION, /* uint64_t nanoseconds */
    CLI_CHOICE,   /* int: the place of the word in `value`, which is "a|b|c" */
    CLI_OPERANDS, /* dfp_text_array: takes the operands that follow it */
};

/* A table of options ends with a zeroed row. */
struct cli_option {
    const char *name;
    char letter; /* or 0 */
    enum cli_kind kind;
    void *target;
    const char *value; /* the value's name in the help; NULL for a flag */
    const char *help;
};

struct cli_syntax {
    const char *usage;                   /* what follows "dfprof " */
    const char *about;                   /* a paragraph for --help, ending in a newline */
    const struct cli_option *options[4]; /* tables; the unused ones are NULL */
    bool command_follows;                /* options end at the first operand */
    int usage_status;                    /* the exit status for a bad command line; 0 means CLI_FAILED */
};

/* Sets the targets and appends the operands. After --help or a bad option it prints and exits. argv[0] is the
 * command's name. The caller frees the arrays. */
void cli_parse(const struct cli_syntax *syntax, int argc, char **argv, dfp_text_array *operands);

/* Prints the cause and the remedy, and gives CLI_FAILED. */
int cli_fail(const struct dfp_error *err);
/* Prints "dfprof: ..." on stderr, safe for a terminal. */
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Whether the stream is a terminal that wants colour. */
bool cli_colour(FILE *stream);

/* As X(name, summary). Each is `int cli_NAME(int argc, char **argv)` in NAME.c, and gives the exit status. */
#define CLI_COMMANDS(X)                                                                                      \
    X(record, "profile a command, or a running process")                                                     \
    X(probes, "list the functions and static probes that can be operations")                                 \
    X(info, "show what a profile holds and how good the capture was")                                        \
    X(validate, "check that a .dfprofile is whole and sound")                                                \
    X(inspect, "rank operations, phases and functions")                                                      \
    X(top, "list the hottest functions, files, lines or libraries")                                          \
    X(tree, "show the call tree")                                                                            \
    X(threads, "list processes and threads")                                                                 \
    X(libs, "list binaries and the state of their symbols")                                                  \
    X(annotate, "show a function's source with samples on each line")                                        \
    X(summary, "write the findings as Markdown")                                                             \
    X(symbolize, "name a profile's addresses afterwards")                                                    \
    X(report, "write a self-contained HTML report")                                                          \
    X(diff, "compare runs, and gate on a budget")                                                            \
    X(export, "convert a profile for another tool")                                                          \
    X(push, "send profiles to Pyroscope, or over OTLP")                                                      \
    X(sql, "query profiles with SQL")                                                                        \
    X(doctor, "check what works on this machine")

#define X(name, summary) int cli_##name(int argc, char **argv);
CLI_COMMANDS(X)
#undef X
