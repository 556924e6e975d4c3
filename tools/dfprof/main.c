#include "cli.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <string.h>

static const struct {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
#define X(name, summary) {#name, summary, cli_##name},
    CLI_COMMANDS(X)
#undef X
};

static void print_usage(FILE *out)
{
    fputs("Usage: dfprof COMMAND [FILE] [options]\n\n", out);
    for (size_t i = 0; i < DFP_COUNT(commands); i++)
        fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\nStart with 'dfprof record -- PROGRAM'. 'dfprof COMMAND --help' lists a command's options.\n",
          out);
}

static int run(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return CLI_FAILED;
    }
    bool help = !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help");
    if (help && argc > 2)
        return run(3, (char *[]){argv[0], argv[2], "--help", NULL});
    if (help) {
        print_usage(stdout);
        return CLI_DONE;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("dfprof " DFP_VERSION);
        return CLI_DONE;
    }
    for (size_t i = 0; i < DFP_COUNT(commands); i++)
        if (!strcmp(argv[1], commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
    cli_warn("unknown command '%s'; see 'dfprof --help'", argv[1]);
    return CLI_FAILED;
}

int main(int argc, char **argv)
{
    dfp_protect_input("/dev/stdin"); /* it may be a profile, or a script of queries */
    int status = run(argc, argv);

    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CLI_DONE) {
        cli_warn("cannot write the output: %s", strerror(errno));
        return CLI_FAILED;
    }
    return status;
}
