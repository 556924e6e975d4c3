/* `dfprof doctor` tries each thing as a capture would, and changes nothing. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli.h"
#include "sampler/access.h"
#include "sampler/proc.h"
#include "sampler/ticks.h"
#include "table.h"
#include "wire/launch.h"

#include <sys/resource.h>
#include <unistd.h>

enum { FULL_RING_BYTES = 2 << 20, PATIENCE_MS = 10000, ATTACH_THREADS = 2000 };

struct visit {
    json_t *checks;
    struct dfp_perf_access access;
    bool has_perf;
};

/* Takes `detail`. With no fix, nothing that the user can run would help. */
static void report(struct visit *v, const char *name, bool works, char *detail, const char *fix)
{
    struct dfp_buffer text = {0};

    dfp_text_repair(&text, detail, strlen(detail));
    json_array_append_new(v->checks, json_pack("{ss sb ss ss?}", "name", name, "works", works, "detail",
                                               dfp_buffer_text(&text), "fix", works ? NULL : fix));
    dfp_buffer_free(&text);
    free(detail);
}

/* Starts a real capture of this process into /dev/null, and abandons it. */
static bool try_capture(const char *sampler, struct dfp_reply *reply)
{
    static struct dfp_request request;
    static struct dfp_reply ignored;
    struct dfp_keeper keeper = {0};

    request = (struct dfp_request){.origin = DFP_FROM_LAUNCHER, .rank = -1};
    const char *settings[] = {
        sampler, "DFPROF_OUTPUT=/dev/null", "DFPROF_REPORT=", "DFPROF_ROTATE=", "DFPROF_KEEP=", NULL};
    if (dfp_launch(settings, &request, reply, &keeper) < 0)
        return false;
    request.type = DFP_REQUEST_ABANDON;
    dfp_request_send(reply->address.token, &request, &ignored, dfp_deadline(PATIENCE_MS, NULL));
    dfp_keeper_reap(&keeper);
    return true;
}

static bool check_markers(struct visit *v)
{
    static struct dfp_reply reply;
    struct dfp_ticks ticks;
    bool works = try_capture("DFPROF_SAMPLER=none", &reply);

    dfp_ticks_init(&ticks);
    report(v, "markers", works,
           dfp_format("%s",
                      !works ? reply.message
                      : ticks.are_tsc
                          ? "the collector starts, and markers read the time stamp counter"
                          : "the collector starts; markers are slower, as the kernel's clock is not the TSC"),
           NULL);
    return works;
}

static void check_perf(struct visit *v, bool has_collector)
{
    static struct dfp_reply reply;
    struct dfp_error err;
    long level = dfp_proc_number(DFP_PARANOID_PATH, 0);

    if (dfp_perf_probe(&v->access, &err) < 0) {
        report(v, "perf events", false, dfp_format("%s", err.cause), err.remedy);
        return;
    }
    v->has_perf = true;
    report(v, "perf events", true,
           dfp_format("up to %ld Hz, with kernel.perf_event_paranoid at %ld",
                      DFP_MIN(dfp_proc_number(DFP_MAX_RATE_PATH, DFP_MAX_HZ), DFP_MAX_HZ), level),
           NULL);
    if (!has_collector)
        return;
    bool starts = try_capture("DFPROF_SAMPLER=perf", &reply),
         full = starts && reply.ring_bytes >= FULL_RING_BYTES;
    char *fix = dfp_format("sudo prlimit --pid %d --memlock=unlimited", getppid());
    report(v, "sample rings", full,
           starts ? dfp_format("%s for each CPU%s", dfp_size_text(reply.ring_bytes).text,
                               full ? "" : "; a busy machine may lose samples, since locked memory is short")
                  : dfp_format("%s", reply.message),
           fix);
    free(fix);
}

static void check_timer(struct visit *v)
{
    struct timespec tick = {0};
    char path[PATH_MAX];
    bool found = dfp_find_installed("lib/libdfprof-preload.so", path);

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    report(v, "timer fallback", found,
           found ? dfp_format("up to %.0f Hz, the kernel's tick%s", (double)DFP_SECOND / (double)tick.tv_nsec,
                              v->has_perf ? "" : "; captures will use it")
                 : dfp_format(
                       "libdfprof-preload.so is not installed, so only linked programs can be sampled by it"),
           "make install");
}

static void check_kernel(struct visit *v)
{
    char symbols[32];

    report(v, "kernel time", v->access.kernel,
           dfp_format(v->access.kernel ? "is sampled" : "is measured, but gets no samples"),
           "sudo sysctl kernel.perf_event_paranoid=1");
    dfp_proc_read(symbols, sizeof symbols, "/proc/kallsyms");
    bool named = *symbols && (geteuid() == 0 ? dfp_proc_number("/proc/sys/kernel/kptr_restrict", 0) < 2
                                             : dfp_proc_number("/proc/sys/kernel/kptr_restrict", 0) == 0);
    if (v->access.kernel)
        report(v, "kernel names", named,
               dfp_format(named ? "from /proc/kallsyms" : "the kernel hides its addresses"),
               "sudo sysctl kernel.kptr_restrict=0");

    bool traces = access("/sys/kernel/tracing/events/sched", R_OK) == 0 && geteuid() == 0;
    report(v, "wake-ups", traces,
           dfp_format(
               traces ? "--waits shows who woke a thread, and how long it then waited for a CPU"
                      : "--waits counts the delay after a wake-up as blocked, as tracepoints cannot be read"),
           geteuid() == 0 ? "mount -t tracefs tracefs /sys/kernel/tracing"
                          : "sudo dfprof record --waits ...");

    struct perf_event_attr cycles = {
        .type = PERF_TYPE_HARDWARE, .disabled = true, .exclude_kernel = true, .exclude_hv = true};
    int fd = dfp_perf_event_open(&cycles, 0, -1);
    report(v, "hardware counters", fd >= 0,
           dfp_format(
               fd >= 0
                   ? "cycles and instructions can be counted"
                   : "there is no PMU, as in most virtual machines; page faults and switches can be counted"),
           NULL);
    if (fd >= 0)
        close(fd);
}

static void check_attach(struct visit *v)
{
    long scope = dfp_proc_number("/proc/sys/kernel/yama/ptrace_scope", 0);
    bool may_write = scope == 0 || (scope < 3 && geteuid() == 0);
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);
    uint64_t threads = descriptors.rlim_max / 2 / (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    char *fix = dfp_format("sudo prlimit --pid %d --nofile=1024:1048576", getppid());
    report(v, "attach", threads >= ATTACH_THREADS,
           dfp_format("to a process of up to %s threads", dfp_count_text((int64_t)threads).text), fix);
    report(v, "attached markers", may_write,
           may_write
               ? dfp_format("a linked process gives its markers")
               : dfp_format("kernel.yama.ptrace_scope is %ld, so another process's memory cannot be reached",
                            scope),
           scope < 3 ? "sudo sysctl kernel.yama.ptrace_scope=0" : NULL);
    free(fix);
}

static void check_program(struct visit *v, const char *program, const char *use, const char *fix)
{
    char *folders = dfp_format("%s", getenv("PATH") ? getenv("PATH") : "");
    bool found = false;

    for (char *rest = folders, *folder; !found && (folder = strsep(&rest, ":"));) {
        char *path = dfp_format("%s/%s", *folder ? folder : ".", program);
        found = access(path, X_OK) == 0;
        free(path);
    }
    report(v, program, found, dfp_format("%s%s", found ? "" : "is not installed; it ", use), fix);
    free(folders);
}

static void draw(const json_t *checks, const char *verdict)
{
    size_t i;
    const json_t *check;

    json_array_foreach (checks, i, check) {
        bool works = json_is_true(json_object_get(check, "works"));
        char *lead =
            dfp_format("%-3s %-18s", works ? "ok" : "no", json_string_value(json_object_get(check, "name")));
        cli_print_wrapped(stdout, works ? CLI_PLAIN : CLI_YELLOW, lead,
                          json_string_value(json_object_get(check, "detail")));
        if (json_is_string(json_object_get(check, "fix")))
            printf("%22sfix: %s\n", "", json_string_value(json_object_get(check, "fix")));
        free(lead);
    }
    printf("\n%s\n", verdict);
}

int cli_doctor(int argc, char **argv)
{
    bool as_json = false;
    const struct cli_option options[] = {{"json", 0, CLI_FLAG, &as_json, NULL, "print JSON"}, {0}};
    dfp_text_array operands = {0};

    cli_parse(
        &(struct cli_syntax){
            "doctor [--json]",
            "Says what works on this machine, what does not, and what would fix it. It changes nothing.\n",
            .options = {options}},
        argc, argv, &operands);
    if (operands.len) {
        dfp_array_free(&operands);
        cli_warn("doctor takes no file; 'dfprof info FILE' describes a profile");
        return CLI_FAILED;
    }

    struct visit v = {.checks = json_array()};
    bool can_record = check_markers(&v);
    check_perf(&v, can_record);
    check_timer(&v);
    if (v.has_perf) {
        check_kernel(&v);
        check_attach(&v);
    }
    check_program(&v, "dot", "draws the whole call graph in a report", "sudo apt-get install graphviz");
    check_program(&v, "duckdb", "is the engine for 'sql --engine duckdb' and Parquet",
                  "conda install -c conda-forge duckdb-cli");

    json_t *answer = json_pack("{si sb so}", "version", 1, "can_record", can_record, "checks", v.checks);
    if (as_json)
        cli_print_json(stdout, answer);
    else
        draw(v.checks, can_record ? "dfprof can record here." : "dfprof cannot record here.");
    json_decref(answer);
    return can_record ? CLI_DONE : CLI_CHECK_FAILED;
}
