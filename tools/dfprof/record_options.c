/* Most options are the collector's settings, which it checks itself. */
#include "record_options.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli.h"
#include "probes/triggers.h"
#include "record/child.h"
#include "record/python.h"
#include "sampler/targets.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#define UNSET UINT64_MAX

static const char about[] =
    "Runs a command, or attaches to processes, and writes a profile with all their threads and "
    "children.\n"
    "The exit status is the command's; 125 if the capture fails, 126 or 127 if the command cannot be run.\n";

static void set(struct cli_record_options *o, const char *name, const char *value)
{
    if (value)
        dfp_push(&o->plan.settings, dfp_format("DFPROF_%s=%s", name, value));
}

/* An MPI rank that starts its own capture may be in another folder by then. */
static void set_path(struct cli_record_options *o, const char *name, const char *path)
{
    struct dfp_buffer whole = {0};
    char folder[PATH_MAX];

    if (!path)
        return;
    if (!strcmp(path, "-")) {
        dfp_buffer_printf(&whole, "/proc/%d/fd/1", getpid());
    } else {
        for (const char *at = *path != '/' && getcwd(folder, sizeof folder) ? folder : ""; *at; at++)
            dfp_buffer_printf(&whole, *at == '%' ? "%c%%" : "%c", *at);
        dfp_buffer_printf(&whole, "%s%s", whole.len > 1 ? "/" : "", path);
    }
    set(o, name, dfp_buffer_text(&whole));
    dfp_buffer_free(&whole);
}

static bool set_list(struct cli_record_options *o, const char *name, dfp_text_array *list, char separator)
{
    struct dfp_buffer joined = {0};
    bool plain = true;

    dfp_each (item, list) {
        plain = plain && !strchr(*item, separator);
        dfp_buffer_printf(&joined, "%.*s%s", item > list->items, &separator, *item);
    }
    set(o, name, list->len ? dfp_buffer_text(&joined) : NULL);
    dfp_buffer_free(&joined);
    dfp_array_free(list);
    return plain;
}

static int add_targets(struct cli_record_options *o, struct dfp_targets *targets, dfp_text_array *pids,
                       dfp_u32_array *listed, struct dfp_error *err)
{
    int rc = 0;

    dfp_each (list, pids)
        rc = rc < 0 ? rc : dfp_parse_pids(*list, &targets->pids, err);
    if (rc == 0 && (rc = dfp_targets_list(targets, listed, err)) == 0)
        o->plan.pid = (pid_t)listed->items[0];
    o->plan.name = targets->all ? "machine" : targets->cgroup ? dfp_basename(targets->cgroup) : NULL;
    o->plan.name = o->plan.name && !*o->plan.name ? targets->cgroup : o->plan.name;
    set_list(o, "PIDS", pids, '\n');
    set(o, "CGROUP", targets->cgroup);
    set(o, "TARGET",
        targets->all                ? "all"
        : targets->cgroup           ? "cgroup"
        : targets->without_children ? "pids"
                                    : "trees");
    dfp_array_free(&targets->pids);
    return rc;
}

struct probe_options {
    dfp_text_array operations, phases, tags;
    const char *limit;
    int mechanism;
};

/* Gives the setting's value, or NULL when the list is empty. */
static const char *set_lines(struct cli_record_options *o, const char *name, dfp_text_array *list)
{
    bool any = list->len;

    set_list(o, name, list, '\n');
    return any ? strchr(*dfp_last(&o->plan.settings), '=') + 1 : NULL;
}

static void add_probes(struct cli_record_options *o, struct probe_options *probes,
                       struct dfp_probe_request request, bool checks, struct dfp_error *err)
{
    struct dfp_probe_preparation prepared = {0};
    struct dfp_arena arena = {0};
    dfp_text_array warnings = {0};

    request.operations = set_lines(o, "OPERATIONS", &probes->operations);
    request.phases = set_lines(o, "PHASES", &probes->phases);
    request.tags = set_lines(o, "PROBE_TAGS", &probes->tags);
    request.mechanism = probes->mechanism;
    if (checks)
        dfp_prepare_probes(&arena, &request, &prepared, err);
    o->plan.probe_needs = prepared.needs;
    dfp_each (warning, &prepared.warnings)
        dfp_push(&warnings, *warning);
    set_lines(o, "PROBE_WARNINGS", &warnings);
    set(o, "PROBE_PAIR", prepared.pair);
    set(o, "PROBE_LIMIT", probes->limit);
    set(o, "PROBE_WITH", probes->mechanism ? dfp_mechanism_names[probes->mechanism] : NULL);
    dfp_arena_free(&arena);
}

static const char *find_fault(const struct cli_record_options *o, const struct dfp_targets *targets,
                              bool has_pids, const char *report)
{
    int ways_to_attach = has_pids + (targets->cgroup != NULL) + targets->all;

    if (!ways_to_attach && !o->plan.command.len)
        return "give a command after --, or --pid; see 'dfprof record --help'";
    if (ways_to_attach + (o->plan.command.len > 0) > 1)
        return "give one of a command, --pid, --cgroup and --all, not both";
    if (targets->without_children && !has_pids)
        return "--no-children goes with --pid";
    if (ways_to_attach && o->plan.iterations != UNSET)
        return "--iteration-count needs a command, not a running process";
    if (!o->plan.iterations || !o->plan.duration_ns)
        return "--iteration-count and --duration must be above 0";
    if ((o->output && !*o->output) || (report && !*report))
        return "an output path is empty";
    if (report && (!strcmp(report, "-") || (o->output && !strcmp(o->output, "-"))))
        return "--report needs files for both the profile and the report, not stdout";
    if (o->output && !strcmp(o->output, "-") && isatty(STDOUT_FILENO))
        return "a profile is binary; redirect stdout, or give -o a file";
    return NULL;
}

/* For Python frames. The variable is the option's default. */
static bool wants_preload(const struct cli_record_options *o, bool asked, const char *sampler)
{
    const char *variable = getenv("DFPROF_INTERPRETER_FRAMES");

    if (sampler && !strcmp(sampler, "none"))
        return false;
    if (asked || (variable && *variable))
        return asked || !strcmp(variable, "1");
    return dfp_command_runs_python(o->plan.command.items);
}

bool cli_record_parse(int argc, char **argv, struct cli_record_options *o)
{
    const char *report = NULL, *rate = NULL, *sampler = NULL, *rings = NULL, *stack_size = NULL, *name = NULL;
    const char *rotate = NULL, *keep = NULL, *on_rotate = NULL, *slower = NULL, *heap = NULL;
    dfp_text_array counters = {0}, meta = {0}, symbol_dirs = {0}, pids = {0};
    struct dfp_targets targets = {0};
    struct probe_options probes = {0};
    dfp_u32_array listed = {0};
    struct dfp_error err = {0};
    bool waits = false, debuginfod = false, interpreted = false, only_native = false;

    *o = (struct cli_record_options){.plan = {.duration_ns = UNSET, .iterations = UNSET}};
    const struct cli_option options[] = {
        {"output", 'o', CLI_TEXT, &o->output, "FILE", "the profile (default dfprof-%e-%p.dfprofile)"},
        {"report", 0, CLI_TEXT, &report, "FILE", "also write an HTML report"},
        {"rate", 0, CLI_TEXT, &rate, "HZ", "samples a second of CPU time, 1 to 10000 (default 1000)"},
        {"waits", 0, CLI_FLAG, &waits, NULL, "split time into running, runnable and blocked"},
        {"heap", 0, CLI_SWITCH, &heap, "BYTES", "also sample allocations, this far apart (default 512K)"},
        {"counters", 0, CLI_LIST, &counters, "LIST",
         "also count events, such as page-faults,cycles,instructions"},
        {"operation", 0, CLI_LIST, &probes.operations, "SPEC",
         "time each call of [NAME=]FUNCTION, or NAME=POINT..POINT"},
        {"phase", 0, CLI_LIST, &probes.phases, "SPEC", "the same, as a phase of the operation that it is in"},
        {"probe-tag", 0, CLI_LIST, &probes.tags, "TAG",
         "store an argument: NAME:KEY=argN or NAME:KEY=str(argN)"},
        {"probe-limit", 0, CLI_TEXT, &probes.limit, "PERCENT",
         "switch off a probe that costs a thread more (default 10)"},
        {"probe-with", 0, CLI_CHOICE, &probes.mechanism, "auto|breakpoints|uprobes",
         "auto uses uprobes as root"},
        {"pid", 'p', CLI_LIST, &pids, "N[,N]", "attach to processes and their descendants; may be repeated"},
        {"no-children", 0, CLI_FLAG, &targets.without_children, NULL,
         "leave out the descendants that exist already"},
        {"cgroup", 0, CLI_TEXT, &targets.cgroup, "PATH",
         "attach to a container's or systemd unit's processes"},
        {"all", 0, CLI_FLAG, &targets.all, NULL, "attach to every process; needs root"},
        {"duration", 'd', CLI_DURATION, &o->plan.duration_ns, "TIME",
         "end the capture after this long; the program runs on"},
        {"iteration-count", 0, CLI_COUNT, &o->plan.iterations, "N",
         "run the command N times, each run an operation"},
        {"profile-name", 0, CLI_TEXT, &name, "NAME", "the profile's name (default: the program's)"},
        {"meta", 0, CLI_LIST, &meta, "KEY=VALUE", "store a note with the profile; may be repeated"},
        {"rotate", 0, CLI_TEXT, &rotate, "TIME", "start a new file this often"},
        {"on-rotate", 0, CLI_TEXT, &on_rotate, "COMMAND",
         "run this with each finished file as its last argument"},
        {"keep", 0, CLI_TEXT, &keep, "N", "keep only the last N of those files"},
        {"keep-slower-than", 0, CLI_TEXT, &slower, "TIME",
         "keep only totals and histograms of faster operations"},
        {"sampler", 0, CLI_TEXT, &sampler, "auto|perf|timer|none",
         "auto uses timers where perf events are refused"},
        {"rings", 0, CLI_TEXT, &rings, "auto|cpu|thread", "a kernel ring for each CPU or each thread"},
        {"stack-size", 0, CLI_TEXT, &stack_size, "BYTES",
         "stack copied a sample, up to 65528 (default 32768)"},
        {"interpreter-frames", 0, CLI_FLAG, &interpreted, NULL,
         "get Python frames even if the command does not show Python"},
        {"no-interpreter-frames", 0, CLI_FLAG, &only_native, NULL,
         "give a Python program native frames only"},
        {"symbol-dir", 0, CLI_LIST, &symbol_dirs, "DIR", "also look for debug files here; may be repeated"},
        {"debuginfod", 0, CLI_FLAG, &debuginfod, NULL, "ask the servers in DEBUGINFOD_URLS for debug files"},
        {"quiet", 'q', CLI_FLAG, &o->quiet, NULL, "no status line and no closing summary"},
        {0}};
    cli_parse(&(struct cli_syntax){"record [options] (-- COMMAND... | --pid N | --cgroup PATH | --all)",
                                   about,
                                   {options},
                                   .command_follows = true,
                                   .usage_status = DFP_RECORD_FAILED},
              argc, argv, &o->plan.command);

    const char *fault = find_fault(o, &targets, pids.len, report);
    if (!fault && !o->plan.command.len)
        add_targets(o, &targets, &pids, &listed, &err);
    dfp_array_free(&pids);
    char *program = o->plan.command.len ? dfp_find_program(o->plan.command.items[0]) : NULL;
    set(o, "PROGRAM", program);
    add_probes(o, &probes,
               (struct dfp_probe_request){
                   .program = program, .pids = &listed, .symbols = {.symbol_dirs = symbol_dirs}},
               !fault && !err.code, &err);
    dfp_array_free(&listed);
    free(program);
    set_path(o, "OUTPUT", o->output || getenv("DFPROF_OUTPUT") ? o->output : "dfprof-%e-%p.dfprofile");
    set_path(o, "REPORT", report);
    set(o, "HZ", rate);
    set(o, "WAITS", waits ? "1" : NULL);
    set(o, "HEAP", heap);
    set(o, "NAME", name);
    set(o, "ROTATE", rotate);
    set(o, "ON_ROTATE", on_rotate);
    o->plan.rotates = rotate;
    set(o, "KEEP", keep);
    set(o, "KEEP_SLOWER_THAN", slower);
    set(o, "SAMPLER", sampler);
    set(o, "RINGS", rings);
    set(o, "STACK_SIZE", stack_size);
    set(o, "DEBUGINFOD", debuginfod ? "1" : NULL);
    set(o, "INTERPRETER_FRAMES", only_native ? "0" : interpreted ? "1" : NULL);
    set_list(o, "COUNTERS", &counters, ',');
    if (!set_list(o, "META", &meta, '\n'))
        fault = "--meta takes KEY=VALUE on one line";
    if (!set_list(o, "SYMBOL_DIR", &symbol_dirs, ':'))
        fault = "a --symbol-dir cannot have a colon in its name; link to it";
    dfp_push(&o->plan.settings, NULL);
    dfp_push(&o->plan.command, NULL);
    o->plan.stdout_is_taken = o->output && !strcmp(o->output, "-");
    o->plan.preloads = !only_native && wants_preload(o, interpreted, sampler);
    o->plan.ranks_record = o->output && strstr(o->output, "%r");
    o->plan.duration_ns = o->plan.duration_ns == UNSET ? 0 : o->plan.duration_ns;
    o->plan.iterations = o->plan.iterations == UNSET ? 0 : o->plan.iterations;
    if (fault)
        cli_warn("%s", fault);
    else if (err.code)
        cli_fail(&err);
    return !fault && !err.code;
}

void cli_record_options_free(struct cli_record_options *options)
{
    dfp_each (setting, &options->plan.settings)
        free((char *)*setting);
    dfp_array_free(&options->plan.settings);
    dfp_array_free(&options->plan.command);
}
