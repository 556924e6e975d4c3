#include "record/probing.h"

#include "probes/check.h"
#include "probes/listing.h"
#include "probes/triggers.h"

#include <sys/stat.h>

/* A process that cannot be read is named when the collector fails to attach to it. */
static int load_program(struct dfp_program *program, const struct dfp_probe_request *request,
                        struct dfp_error *err)
{
    struct dfp_error failure = {0};

    if (request->program)
        dfp_program_add_file(program, request->program, true, &failure);
    dfp_each (pid, request->pids)
        dfp_program_add_process(program, (pid_t)*pid, &failure);
    if (program->files.len || !failure.code)
        return 0;
    *err = failure;
    return err->code;
}

/* Under ptrace, such a program would lose its privilege. */
static bool changes_user(const char *path)
{
    struct stat status;

    return stat(path, &status) < 0 || status.st_mode & (S_ISUID | S_ISGID);
}

static int check_specs(struct dfp_probe_check *check, const struct dfp_probe_request *request,
                       struct dfp_probe_preparation *preparation, struct dfp_error *err)
{
    struct dfp_program program = {.options = &request->symbols};
    int rc = load_program(&program, request, err);

    check->program = &program;
    rc = rc < 0 ? rc : dfp_check_probes(check, err);
    preparation->warnings = check->warnings;
    preparation->needs =
        (struct dfp_probe_needs){.gate = check->launches,
                                 .stop_at_exec = program.is_static && !changes_user(request->program),
                                 .trap_library = check->needs_trap_library};
    check->program = NULL;
    dfp_program_deinit(&program);
    return rc;
}

int dfp_prepare_probes(struct dfp_arena *arena, const struct dfp_probe_request *request,
                       struct dfp_probe_preparation *preparation, struct dfp_error *err)
{
    const char *first_program = request->pids->len
                                    ? dfp_arena_format(arena, "/proc/%u/exe", request->pids->items[0])
                                    : request->program;
    enum dfp_mechanism mechanism = DFP_BY_EITHER;
    struct dfp_probe_specs specs;
    int rc = dfp_probe_specs_parse(&specs, request->operations, request->phases, request->tags, err);

    *preparation = (struct dfp_probe_preparation){0};
    if (rc == 0 && !specs.len && first_program)
        preparation->pair = dfp_suggest_pair(arena, first_program);
    /* A command that is not found is reported when it is run. */
    if (rc == 0 && specs.len && first_program &&
        (rc = dfp_choose_mechanism(request->mechanism, &mechanism, err)) == 0)
        rc = check_specs(&(struct dfp_probe_check){.specs = &specs,
                                                   .by_uprobes = mechanism == DFP_BY_UPROBES,
                                                   .launches = !request->pids->len,
                                                   .arena = arena},
                         request, preparation, err);
    dfp_probe_specs_free(&specs);
    return rc;
}
