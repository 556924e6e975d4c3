#include "record/doctor.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "record/child.h"
#include "sampler/access.h"
#include "sampler/perf.h"
#include "sampler/proc.h"
#include "sampler/ticks.h"
#include "wire/launch.h"

#include <sys/resource.h>
#include <unistd.h>

enum { USUAL_STACK_BYTES = 32768, PATIENCE_MS = 10000, ATTACH_THREADS = 2000 };

struct examination {
    struct dfp_arena *arena;
    struct dfp_diagnosis diagnosis;
    struct dfp_perf_access access;
    bool has_perf;
};

/* Takes `detail`, and copies `fix`. */
static void report(struct examination *x, const char *name, bool works, char *detail, const char *fix)
{
    struct dfp_check check = {.name = name, .detail = dfp_arena_adopt(x->arena, detail), .works = works};

    check.fix = works || !fix ? NULL : dfp_arena_format(x->arena, "%s", fix);
    dfp_add(x->arena, &x->diagnosis.checks, check);
}

/* Starts a real capture of this process into /dev/null, and abandons it. */
static bool try_capture(struct dfp_reply *reply)
{
    static struct dfp_request request;
    static struct dfp_reply ignored;
    struct dfp_keeper keeper = {0};

    request = (struct dfp_request){.origin = DFP_FROM_LAUNCHER, .rank = -1};
    const char *settings[] = {"DFPROF_SAMPLER=none", "DFPROF_OUTPUT=/dev/null",
                              "DFPROF_REPORT=",      "DFPROF_ROTATE=",
                              "DFPROF_KEEP=",        NULL};
    if (dfp_launch(settings, &request, reply, &keeper) < 0)
        return false;
    request.type = DFP_REQUEST_ABANDON;
    dfp_request_send(reply->address.token, &request, &ignored, dfp_deadline(PATIENCE_MS, NULL));
    dfp_keeper_reap(&keeper);
    return true;
}

static bool check_markers(struct examination *x)
{
    static struct dfp_reply reply;
    struct dfp_ticks ticks;
    bool works = try_capture(&reply);

    dfp_ticks_init(&ticks);
    report(x, "markers", works,
           dfp_format("%s",
                      !works ? reply.message
                      : ticks.are_tsc
                          ? "the collector starts, and markers read the time stamp counter"
                          : "the collector starts; markers are slower, as the kernel's clock is not the TSC"),
           NULL);
    return works;
}

static void check_perf(struct examination *x)
{
    struct dfp_error err;
    long level = dfp_proc_number(DFP_PARANOID_PATH, 0);

    if (dfp_perf_probe(&x->access, &err) < 0) {
        report(x, "perf events", false, dfp_format("%s", err.cause), err.remedy);
        return;
    }
    x->has_perf = true;
    report(x, "perf events", true,
           dfp_format("up to %ld Hz, with kernel.perf_event_paranoid at %ld",
                      DFP_MIN(dfp_proc_number(DFP_MAX_RATE_PATH, DFP_MAX_HZ), DFP_MAX_HZ), level),
           NULL);
}

/* The sizes are those of a capture with no options, of a program that may use the CPUs that we may. */
static void check_rings(struct examination *x)
{
    struct dfp_perf_plan plan = {.pid = getpid(),
                                 .from_exec = true,
                                 .period_ns = DFP_MS,
                                 .stack_bytes = USUAL_STACK_BYTES,
                                 .access = x->access,
                                 .epoll = -1};
    struct dfp_perf *perf;
    struct dfp_error err;
    int rc = dfp_perf_open(&plan, &perf, &err);
    struct dfp_perf_room room = rc == 0 ? dfp_perf_room(perf) : (struct dfp_perf_room){0};
    char *fix = room.ample_bytes
                    ? dfp_format("sudo prlimit --pid %d --memlock=%zu", getppid(), room.ample_bytes)
                    : dfp_format("sudo prlimit --pid %d --memlock=unlimited", getppid());
    bool whole_stacks = room.stack_bytes == USUAL_STACK_BYTES;

    report(x, "sample rings", whole_stacks && !room.crowds_io_uring,
           rc < 0 ? dfp_format("%s", err.cause)
                  : dfp_format("%s for each CPU, with %s of stack in a sample%s%s",
                               dfp_size_text(dfp_perf_ring_bytes(perf, DFP_CHANNEL_SAMPLES)).text,
                               dfp_size_text(room.stack_bytes).text,
                               whole_stacks ? "" : "; locked memory is short, so deep stacks will be cut",
                               room.crowds_io_uring ? "; they leave little locked memory for io_uring" : ""),
           fix);
    free(fix);
    dfp_perf_close(perf);
}

static void check_timer(struct examination *x)
{
    struct timespec tick = {0};
    char path[PATH_MAX];
    bool found = dfp_find_installed("lib/libdfprof-preload.so", path);

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    report(x, "timer fallback", found,
           found ? dfp_format("up to %.0f Hz, the kernel's tick%s", (double)DFP_SECOND / (double)tick.tv_nsec,
                              x->has_perf ? "" : "; captures will use it")
                 : dfp_format(
                       "libdfprof-preload.so is not installed, so only linked programs can be sampled by it"),
           "make install");
}

static void check_kernel(struct examination *x)
{
    char symbols[32];

    report(x, "kernel time", x->access.kernel,
           dfp_format(x->access.kernel ? "is sampled" : "is measured, but gets no samples"),
           "sudo sysctl kernel.perf_event_paranoid=1");
    dfp_proc_read(symbols, sizeof symbols, "/proc/kallsyms");
    bool named = *symbols && (geteuid() == 0 ? dfp_proc_number("/proc/sys/kernel/kptr_restrict", 0) < 2
                                             : dfp_proc_number("/proc/sys/kernel/kptr_restrict", 0) == 0);
    if (x->access.kernel)
        report(x, "kernel names", named,
               dfp_format(named ? "from /proc/kallsyms" : "the kernel hides its addresses"),
               "sudo sysctl kernel.kptr_restrict=0");

    bool traces = access("/sys/kernel/tracing/events/sched", R_OK) == 0 && geteuid() == 0;
    report(x, "wake-ups", traces,
           dfp_format(
               traces ? "--waits shows who woke a thread, and how long it then waited for a CPU"
                      : "--waits counts the delay after a wake-up as blocked, as tracepoints cannot be read"),
           geteuid() == 0 ? "mount -t tracefs tracefs /sys/kernel/tracing"
                          : "sudo dfprof record --waits ...");

    struct perf_event_attr cycles = {
        .type = PERF_TYPE_HARDWARE, .disabled = true, .exclude_kernel = true, .exclude_hv = true};
    int fd = dfp_perf_event_open(&cycles, 0, -1);
    report(x, "hardware counters", fd >= 0,
           dfp_format(
               fd >= 0
                   ? "cycles and instructions can be counted"
                   : "there is no PMU, as in most virtual machines; page faults and switches can be counted"),
           NULL);
    if (fd >= 0)
        close(fd);
}

static void check_attach(struct examination *x)
{
    long scope = dfp_proc_number("/proc/sys/kernel/yama/ptrace_scope", 0);
    bool may_write = scope == 0 || (scope < 3 && geteuid() == 0);
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);
    uint64_t threads = descriptors.rlim_max / 2 / (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    char *fix = dfp_format("sudo prlimit --pid %d --nofile=1024:1048576", getppid());
    report(x, "attach", threads >= ATTACH_THREADS,
           dfp_format("to a process of up to %s threads", dfp_count_text((int64_t)threads).text), fix);
    report(x, "attached markers", may_write,
           may_write
               ? dfp_format("a linked process gives its markers")
               : dfp_format("kernel.yama.ptrace_scope is %ld, so another process's memory cannot be reached",
                            scope),
           scope < 3 ? "sudo sysctl kernel.yama.ptrace_scope=0" : NULL);
    free(fix);
}

static void check_program(struct examination *x, const char *program, const char *use, const char *fix)
{
    char *path = dfp_find_program(program);

    report(x, program, path, dfp_format("%s%s", path ? "" : "is not installed; it ", use), fix);
    free(path);
}

struct dfp_diagnosis dfp_diagnose(struct dfp_arena *arena)
{
    struct examination x = {.arena = arena};

    x.diagnosis.can_record = check_markers(&x);
    check_perf(&x);
    if (x.has_perf)
        check_rings(&x);
    check_timer(&x);
    if (x.has_perf) {
        check_kernel(&x);
        check_attach(&x);
    }
    check_program(&x, "dot", "draws the whole call graph in a report", "sudo apt-get install graphviz");
    check_program(&x, "duckdb", "is the engine for 'sql --engine duckdb' and Parquet",
                  "conda install -c conda-forge duckdb-cli");
    return x.diagnosis;
}
