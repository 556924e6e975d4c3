#include "collector/follow/newcomers.h"

#include "base/linux.h"
#include "sampler/proc.h"
#include "sampler/thread_rings.h"

#include <errno.h>

#define CHECK_EVERY_NS (100 * DFP_MS)

/* A pool that starts or ends is no reason to change, so threads must come and go in several checks running.
 */
enum { LEAST_TURNOVER = 10, COSTLY_CHECKS = 3, COST_DIVISOR = 5 };

void dfp_newcomers_deinit(struct dfp_newcomers *n)
{
    dfp_array_free(&n->tids);
    dfp_array_free(&n->gone);
}

/* ---- Deciding ---- */

/* A new program counts in both ids, and so not here: one that lives briefly would be missed altogether. */
static void check_cost(struct dfp_newcomers *n)
{
    struct dfp_turnover before = n->last;
    struct dfp_turnover now = {.time_ns = n->capture->now_ns,
                               .births = n->tasks->last_thread_id - n->tasks->last_process_id,
                               .threads = n->tasks->threads.len};
    uint64_t each_ns = dfp_perf_inheritance_cost_ns(n->capture->perf, now.threads);
    uint32_t births = now.births - before.births;
    uint32_t turnover = births - DFP_MIN(births, now.threads - DFP_MIN(now.threads, before.threads));

    if (each_ns && turnover >= LEAST_TURNOVER)
        now.cpu_ns = dfp_perf_totals(n->capture->perf, DFP_CHANNEL_TASKS).count;
    bool costly =
        before.cpu_ns && now.cpu_ns && turnover * each_ns * COST_DIVISOR >= now.cpu_ns - before.cpu_ns;
    n->last = now;
    n->costly_checks = costly ? n->costly_checks + 1 : 0;
    if (n->costly_checks < COSTLY_CHECKS)
        return;
    dfp_perf_end_inheritance(n->capture->perf);
    n->state = DFP_NEWCOMERS_CHANGE;
    dfp_warn(
        n->emitter,
        "on so many CPUs, perf events cost each of the program's short threads about %.1f ms, so from %.1f s "
        "on each thread gets rings of its own; its first millisecond or so then has no samples, and a "
        "process that ends within it has its parent's name; '--rings cpu' prevents this",
        (double)each_ns / DFP_MS, (double)now.time_ns / DFP_SECOND);
}

static void finish_change(struct dfp_newcomers *n)
{
    struct dfp_error unused;

    dfp_perf_drop_cpu_rings(n->capture->perf);
    dfp_each (thread, &n->tasks->threads)
        dfp_perf_follow(n->capture->perf, (*thread)->tid, &unused);
    dfp_emit_meta(n->emitter, n->capture->open, "rings", "thread");
    n->state = DFP_NEWCOMERS_FOLLOWED;
}

/* ---- Catching up ---- */

static void find_children(struct dfp_newcomers *n, const struct dfp_live_thread *thread)
{
    char list[16384], *at = list;

    dfp_proc_read(list, sizeof list, "/proc/%d/task/%d/children", thread->process->pid, thread->tid);
    /* A space follows each, unless the list was cut there. */
    for (pid_t pid; (pid = (pid_t)strtol(at, &at, 10)) > 0 && *at == ' ';)
        if (!dfp_find_process(n->tasks, pid) && dfp_proc_is_running(pid))
            dfp_need_thread(n->lifecycle, pid, pid, n->capture->now_ns);
}

/* Nothing was sampled before an exec that went unseen, and markers may have come since, so the process keeps
 * its row. */
static void catch_up_with_program(struct dfp_newcomers *n, struct dfp_live_process *process)
{
    struct dfp_proc_stat stat;

    if (process->flags & DFP_PROCESS_FORKED && dfp_proc_stat(process->pid, &stat) && !stat.only_forked) {
        process->flags &= ~(uint32_t)DFP_PROCESS_FORKED;
        dfp_describe_program(n->tasks, process, stat.name);
        dfp_space_close(process->space);
        process->space = dfp_space_open(n->lifecycle->stacks->binaries);
    }
    process->maps_read_ns = 0;
    dfp_read_maps(n->tasks, process);
    dfp_sweep_threads(n->sweeper, process, n->capture->now_ns);
}

static void follow(struct dfp_newcomers *n, struct dfp_live_thread *thread)
{
    struct dfp_live_process *process = thread->process;
    struct dfp_error err;
    char name[16];
    int rc = dfp_tgkill(process->pid, thread->tid, 0) < 0 && errno == ESRCH
                 ? -ESRCH
                 : dfp_perf_follow_now(n->capture->perf, thread->tid, &err);

    /* The kernel refuses a thread that is exiting in more than one way. */
    if (rc == -ESRCH || (rc < 0 && !dfp_proc_thread_is_running(process->pid, thread->tid))) {
        thread->gone_ns = n->capture->now_ns + 1;
        dfp_push(&n->gone, (uint32_t)thread->tid);
    } else if (rc < 0) {
        dfp_warn_of_no_ring(n->emitter, &err);
    }
    if (thread->tid == process->pid)
        catch_up_with_program(n, process);
    if (thread->gone_ns)
        return;
    if (dfp_proc_thread_name(process->pid, thread->tid, name))
        dfp_thread_renamed(n->tasks, thread, name, n->capture->now_ns);
    find_children(n, thread);
}

static void end_gone(struct dfp_newcomers *n)
{
    dfp_each (tid, &n->gone) {
        struct dfp_live_thread *thread = dfp_find_thread(n->tasks, (pid_t)*tid);
        /* It may have left threads that are still to be found, so a sweep judges the last one. */
        if (thread && thread->gone_ns && thread->process->threads.len > 1)
            dfp_thread_ends(n->lifecycle, thread, thread->gone_ns - 1);
    }
    n->gone.len = 0;
}

void dfp_newcomers_after_round(struct dfp_newcomers *n, bool swept)
{
    if (!n->capture->perf)
        return;
    if (n->state == DFP_NEWCOMERS_INHERIT) {
        if (n->capture->now_ns >= n->last.time_ns + CHECK_EVERY_NS)
            check_cost(n);
        return;
    }
    if (n->state == DFP_NEWCOMERS_CHANGE)
        finish_change(n);
    end_gone(n);
    /* What a thread that was never followed has left is found by sweeps. Its children go to another thread.
     */
    n->sweeper->missed_tasks = true;
    for (uint32_t i = 0, known = n->tasks->threads.len; swept && i < known; i++)
        find_children(n, n->tasks->threads.items[i]);
    for (dfp_perf_take_unfollowed(n->capture->perf, &n->tids); n->tids.len;
         dfp_perf_take_unfollowed(n->capture->perf, &n->tids))
        dfp_each (tid, &n->tids) {
            struct dfp_live_thread *thread = dfp_find_thread(n->tasks, (pid_t)*tid);
            if (thread)
                follow(n, thread);
        }
}

uint64_t dfp_newcomers_pause_ns(const struct dfp_newcomers *n)
{
    return n->state == DFP_NEWCOMERS_CHANGE || n->gone.len ? DFP_MS / 2 : 0;
}
