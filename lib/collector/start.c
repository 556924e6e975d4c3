#include "collector/collector.h"

#include "collector/scribe.h"
#include "dfprof.h"
#include "sampler/proc.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Off-round, so that it cannot lock onto a program's own cycle. */
static uint64_t period_for(uint32_t hz)
{
    return hz == 100 ? 10130003 : 1003009000 / hz | 1;
}

static int open_perf(struct dfp_collector *c, const struct dfp_request *request, struct dfp_error *err)
{
    struct dfp_perf_plan plan = {.pid = request->pid ? request->pid : c->root_pid,
                                 .from_exec = request->origin == DFP_FROM_LAUNCHER,
                                 .only_children = request->origin == DFP_FROM_LAUNCHER && !request->pid,
                                 .thread_rings = c->settings.thread_rings,
                                 .stack_bytes = c->settings.stack_bytes,
                                 .sink = c->consumers.sink,
                                 .epoll = c->epoll};
    long highest_hz = dfp_proc_number(DFP_MAX_RATE_PATH, DFP_MAX_HZ);
    uint32_t hz = highest_hz > 0 && highest_hz < c->hz ? (uint32_t)highest_hz : c->hz;

    plan.period_ns = period_for(hz);
    if (dfp_perf_probe(&plan.access, err) < 0)
        return err->code;
    if (c->waiting)
        dfp_waits_plan(c, &plan);
    dfp_counters_plan(c, &plan);
    if (dfp_perf_open(&plan, &c->perf, err) < 0)
        return err->code;
    if (hz < c->hz)
        dfp_warn(c, "sampling at %u Hz and not %u, which is above kernel.perf_event_max_sample_rate", hz,
                 c->hz);
    c->sampler = DFP_SAMPLER_PERF;
    c->period_ns = plan.period_ns;
    c->kernel_samples = plan.access.kernel;
    return 0;
}

/* The kernel looks at CPU timers once a tick, which is also the step of its coarse clock. */
static void use_timer(struct dfp_collector *c, const struct dfp_error *refusal)
{
    struct timespec tick = {0};

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    c->sampler = DFP_SAMPLER_TIMER;
    c->period_ns = DFP_MAX(period_for(c->hz), (uint64_t)tick.tv_nsec);
    dfp_control(c)->timer_period_ns = c->period_ns;
    dfp_control(c)->stack_bytes = c->settings.stack_bytes;
    if (refusal)
        dfp_warn(c, "%s, so CPU timers sample instead, at %.0f Hz; %s", refusal->cause,
                 (double)DFP_SECOND / (double)c->period_ns, refusal->remedy);
}

static int choose_sampler(struct dfp_collector *c, const struct dfp_request *request, struct dfp_error *err)
{
    enum dfp_sampler_choice choice = request->flags & DF_MARKERS_ONLY ? DFP_CHOOSE_NONE : c->settings.sampler;

    if (choice == DFP_CHOOSE_TIMER && c->attached)
        return dfp_fail(err, -EINVAL, "use perf events, or start the program under 'dfprof record'",
                        "the timer cannot attach to a running process");
    if (choice == DFP_CHOOSE_TIMER)
        use_timer(c, NULL);
    if (choice == DFP_CHOOSE_TIMER || choice == DFP_CHOOSE_NONE || open_perf(c, request, err) == 0)
        return 0;
    if (choice == DFP_CHOOSE_PERF || c->attached)
        return err->code;
    use_timer(c, err);
    return 0;
}

static void meet_root(struct dfp_collector *c, const struct dfp_request *request)
{
    struct dfp_live_process *process = dfp_need_thread(c, c->root_pid, c->root_pid, 0)->process;
    struct dfp_proc_stat stat = {0};

    c->kept_program = request->has_keeper && !c->attached ? process->id : 0;
    dfp_proc_stat(c->root_pid, &stat);
    c->usage_before = c->attached ? stat.usage : request->usage;
    dfp_note_usage(process, c->usage_before);
    if (c->perf)
        dfp_sweep_threads(c, process, 0);
}

static int check_root(const struct dfp_collector *c, struct dfp_error *err)
{
    char status[512], own[16] = "";

    if (readlink("/proc/self", own, sizeof own - 1) < 0 || strtol(own, NULL, 10) != getpid())
        return dfp_fail(err, -ENOENT, "mount one, as with 'unshare --mount-proc'",
                        "/proc is missing, or belongs to another pid namespace");
    if (!c->attached)
        return 0;
    if (!dfp_proc_is_running(c->root_pid))
        return dfp_perf_refused_for(c->root_pid, -ESRCH, err);
    dfp_proc_read(status, sizeof status, "/proc/%d/status", c->root_pid);
    const char *group = strstr(status, "\nTgid:");
    long pid = group ? strtol(group + 6, NULL, 10) : c->root_pid;
    return pid == c->root_pid ? 0
                              : dfp_fail(err, -EINVAL, "give the number of the process",
                                         "%d is a thread of process %ld", c->root_pid, pid);
}

void dfp_collector_init(struct dfp_collector *c)
{
    *c = (struct dfp_collector){.listener = -1, .epoll = epoll_create1(EPOLL_CLOEXEC)};
    c->consumers.pool = &c->pool;
    c->consumers.sink = (struct dfp_sink){dfp_take_event, c};
    dfp_ticks_init(&c->consumers.ticks);
    dfp_jobs_init(&c->jobs);
    c->binaries = dfp_binaries_open(&c->settings.symbols);
    c->unwinder = dfp_unwinder_open(c->binaries);
}

int dfp_collector_start(struct dfp_collector *c, const struct dfp_request *request, pid_t peer,
                        struct dfp_error *err)
{
    c->attached = request->origin == DFP_FROM_ATTACH;
    c->launcher = request->origin >= DFP_FROM_LAUNCHER ? peer : 0;
    c->root_pid = c->attached ? request->pid : peer;
    if (dfp_settings_read(&c->settings, request->origin < DFP_FROM_VARIABLES, err) < 0 ||
        check_root(c, err) < 0 || dfp_pool_create(&c->pool, err) < 0 || dfp_listen(c, err) < 0)
        return err->code;
    c->hz = request->sample_hz ? DFP_MIN(request->sample_hz, DFP_MAX_HZ) : c->settings.hz;
    c->waits = c->settings.waits || request->flags & DF_WAITS;
    c->waiting = c->waits ? dfp_waits_open() : NULL;
    c->summaries = c->settings.keep_slower_than_ns ? dfp_summaries_open() : NULL;
    if (choose_sampler(c, request, err) < 0)
        return err->code;
    if (!(c->scribe = dfp_scribe_start(&c->jobs, c->binaries)))
        return dfp_fail(err, -EAGAIN, "check 'ulimit -u' and 'ulimit -v'",
                        "the collector cannot start a thread");

    struct dfp_control *control = dfp_control(c);
    control->root_pid = c->root_pid;
    control->ticks_are_tsc = c->consumers.ticks.are_tsc;
    control->sees_tasks = c->perf != NULL;
    control->reads_stacks = c->waits;
    if (c->sampler != DFP_SAMPLER_NONE)
        dfp_emit_series(c, DFP_SERIES_CPU, "samples", c->period_ns, DFP_SERIES_TIMED);
    if (c->waiting)
        dfp_waits_start(c);
    dfp_counters_start(c);
    dfp_cgroup_init(&c->cgroup, c->root_pid);
    if (request->origin != DFP_FROM_LAUNCHER)
        meet_root(c, request);
    return 0;
}

void dfp_collector_go(struct dfp_collector *c)
{
    c->origin_ns = dfp_now_ns();
    c->start_unix_ns = (int64_t)dfp_clock_ns(CLOCK_REALTIME);
    c->machine_before = dfp_proc_machine_time();
    c->next_piece_ns = c->settings.rotate_ns ? c->settings.rotate_ns : DFP_NEVER;
    if (c->perf) {
        dfp_perf_enable(c->perf);
        c->cpu_before_ns = dfp_perf_totals(c->perf, DFP_CHANNEL_TASKS).count;
    }
    if (c->attached)
        dfp_invite(c, c->root_pid);
}

void dfp_collector_stop(struct dfp_collector *c)
{
    if (!dfp_control(c))
        return;
    dfp_control(c)->ended = true;
    dfp_each (process, &c->processes)
        if ((*process)->orders)
            dfp_consumer_order((*process)->orders, DFP_ORDER_QUIT);
    if (c->listener >= 0)
        close(c->listener);
    c->listener = -1;
}

void dfp_collector_deinit(struct dfp_collector *c)
{
    dfp_collector_stop(c);
    dfp_perf_close(c->perf);
    c->perf = NULL;
    if (c->scribe) {
        dfp_emit(c, DFP_JOB_QUIT, 0, 0);
        dfp_send_jobs(c);
        dfp_scribe_join(c->scribe, &dfp_control(c)->heartbeat);
    }
    while (c->processes.len)
        dfp_process_ends(c, *dfp_last(&c->processes), c->now_ns);
    dfp_array_free(&c->processes);
    dfp_array_free(&c->threads);
    dfp_map_free(&c->processes_by_pid);
    dfp_map_free(&c->threads_by_tid);
    dfp_scopes_deinit(c);
    dfp_summaries_close(c->summaries);
    dfp_waits_close(c->waiting);
    dfp_cgroup_deinit(&c->cgroup);
    dfp_consumers_deinit(&c->consumers);
    dfp_array_free(&c->order.heap);
    dfp_array_free(&c->locations);
    dfp_unwinder_close(c->unwinder);
    dfp_binaries_close(c->binaries);
    dfp_interner_free(&c->texts);
    dfp_buffer_free(&c->warnings);
    dfp_jobs_deinit(&c->jobs);
    dfp_settings_deinit(&c->settings);
    close(c->epoll);
}
