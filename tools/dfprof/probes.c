#include "render/json/probes.h"
#include "base/memory.h"
#include "cli.h"
#include "record/child.h"
#include "render/text/probes.h"
#include "sampler/targets.h"

#include <errno.h>
#include <unistd.h>

static const char about[] = "Lists what 'dfprof record --operation' can measure in a program or a running "
                            "process: its static probes,\n"
                            "and the functions whose names hold PATTERN, which may be a glob.\n";

static int load(struct dfp_program *program, const char *pid_text, const char *name, struct dfp_error *err)
{
    dfp_u32_array pids = {0};
    char *path = name && access(name, F_OK) < 0 ? dfp_find_program(name) : NULL;
    int rc = name ? dfp_program_add_file(program, path ? path : name, true, err)
                  : dfp_parse_pids(pid_text, &pids, err);

    dfp_each (pid, &pids)
        rc = rc < 0 ? rc : dfp_program_add_process(program, (pid_t)*pid, err);
    if (rc == 0 && program->is_script)
        rc = dfp_fail(err, -ENOEXEC, "give its interpreter, or the program that it runs", "%s is a script",
                      name);
    dfp_array_free(&pids);
    free(path);
    return rc;
}

static int list(const char *pid, const dfp_text_array *operands, const struct dfp_symbol_options *symbols,
                bool as_json)
{
    const char *name = pid ? NULL : operands->items[0],
               *pattern = operands->len > !pid ? *dfp_last(operands) : NULL;
    struct dfp_program program = {.options = symbols};
    struct dfp_arena arena = {0};
    struct dfp_error err;
    int rc = load(&program, pid, name, &err);

    if (rc == 0) {
        struct dfp_probe_listing listing = dfp_list_probes(&arena, &program, pattern);
        const char *command = dfp_probe_command(&arena, &listing, pid, name);
        if (as_json)
            dfp_json_print_probes(stdout, &listing, command);
        else
            dfp_print_probes(stdout, &listing, pattern, command);
    }
    dfp_arena_free(&arena);
    dfp_program_deinit(&program);
    return rc < 0 ? cli_fail(&err) : CLI_DONE;
}

int cli_probes(int argc, char **argv)
{
    struct dfp_symbol_options symbols = {0};
    dfp_text_array operands = {0};
    const char *pid = NULL;
    bool as_json = false;
    const struct cli_option options[] = {
        {"pid", 'p', CLI_TEXT, &pid, "N", "look in a running process, and in all that it has loaded"},
        {"symbol-dir", 0, CLI_LIST, &symbols.symbol_dirs, "DIR",
         "also look for debug files here; may be repeated"},
        {"json", 0, CLI_FLAG, &as_json, NULL, "print JSON"},
        {0}};
    int status = CLI_FAILED;

    cli_parse(
        &(struct cli_syntax){"probes (PROGRAM | --pid N) [PATTERN] [options]", about, .options = {options}},
        argc, argv, &operands);
    if (operands.len < !pid || operands.len > 1u + !pid)
        cli_warn("give a program or --pid, and at most one pattern; see 'dfprof probes --help'");
    else
        status = list(pid, &operands, &symbols, as_json);
    dfp_array_free(&operands);
    dfp_array_free(&symbols.symbol_dirs);
    return status;
}
