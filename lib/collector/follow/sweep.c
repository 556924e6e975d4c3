#include "collector/follow/sweep.h"

#include "base/linux.h"
#include "sampler/proc.h"

#include <errno.h>
#include <signal.h>

/* Sweeps and scans are spaced so that they take at most this share of one CPU. */
enum { SWEEP_COST_DIVISOR = 100, SCAN_COST_DIVISOR = 25 };
enum { TIMER_PAUSE_MS = 4, PERF_PAUSE_MS = 100, TITLE_READINGS = 3 };

static bool is_listed(const dfp_u32_array *tids, uint32_t guess, pid_t tid)
{
    for (uint32_t i = 0; i < tids->len; i++)
        if (tids->items[(guess + i) % tids->len] == (uint32_t)tid)
            return true;
    return false;
}

void dfp_sweep_threads(struct dfp_sweeper *s, struct dfp_live_process *process, uint64_t time_ns)
{
    dfp_u32_array tids = {0};
    uint32_t known = process->threads.len;

    dfp_proc_threads(process->pid, &tids);
    /* An exec ends the helper, and the next program's must not be taken for one of the host's threads. */
    bool has_execed = process->orders && !is_listed(&tids, 0, process->helper_tid);
    dfp_each (tid, &tids)
        if (!has_execed && (pid_t)*tid != process->helper_tid && !dfp_find_thread(s->tasks, (pid_t)*tid))
            dfp_need_thread(s->lifecycle, process->pid, (pid_t)*tid, time_ns);
    /* A listing can skip a thread when others exit meanwhile, so the kernel is asked too. */
    for (uint32_t i = 0; i < known; i++) {
        struct dfp_live_thread *thread = process->threads.items[i];
        if (!thread->gone_ns && !is_listed(&tids, i, thread->tid) &&
            dfp_tgkill(process->pid, thread->tid, 0) < 0 && errno == ESRCH)
            thread->gone_ns = time_ns + 1;
    }
    dfp_array_free(&tids);
}

/* Nothing can have changed in a process that has not run. */
static bool has_run(struct dfp_live_process *process)
{
    clockid_t clock;
    uint64_t before_ns = process->cpu_ns;

    process->cpu_ns = clock_getcpuclockid(process->pid, &clock) == 0 ? dfp_clock_ns(clock) : 0;
    return !process->cpu_ns || process->cpu_ns != before_ns;
}

/* A server's worker is a fork that then sets its title. Some go on changing it with each request, so it is
 * read only in the first sweeps that find the worker has run. */
static void read_title(struct dfp_sweeper *s, struct dfp_live_process *process)
{
    char *title = dfp_proc_command(process->pid);
    struct dfp_proc_stat stat;

    process->titles++;
    if (title && dfp_proc_stat(process->pid, &stat) && stat.only_forked)
        dfp_emit_process(s->tasks, process, 0, title);
    free(title);
}

static void look_at(struct dfp_sweeper *s, struct dfp_live_process *process, uint64_t time_ns)
{
    struct dfp_proc_stat stat;

    if (!s->missed_tasks && !has_run(process))
        return;
    if (!dfp_proc_stat(process->pid, &stat)) {
        if (kill(process->pid, 0) < 0 && errno == ESRCH)
            process->gone_ns = time_ns + 1;
        process->cpu_ns = 0;
        return;
    }
    dfp_note_usage(process, stat.usage);
    if (process->flags & DFP_PROCESS_FORKED && process->titles < TITLE_READINGS)
        read_title(s, process);
    process->top = !dfp_find_process(s->tasks, stat.parent);
    if (stat.exiting && stat.threads <= 1) {
        process->gone_ns = time_ns + 1;
    } else if (!s->capture->perf && process->stack_start && stat.stack_start &&
               stat.stack_start != process->stack_start) {
        process->execed_ns = time_ns + 1;
    } else if (process->orders || (!s->capture->perf && process->heap && process->image) ||
               (s->missed_tasks && !process->awaits_exec)) {
        dfp_sweep_threads(s, process, time_ns);
        dfp_read_maps(s->tasks, process);
        if (process->orders && stat.exiting && stat.threads == 2)
            dfp_consumer_order(process->orders, DFP_ORDER_QUIT);
    }
}

static void warn_of_unseen(struct dfp_sweeper *s, const struct dfp_live_process *process)
{
    if (s->capture->sampler == DFP_SAMPLER_TIMER && !process->image)
        dfp_warn(s->emitter,
                 "%s was not sampled: the timer cannot reach a static or setuid program that does not link "
                 "libdfprof, or one that has no LD_PRELOAD; allow perf events, see 'dfprof doctor'",
                 dfp_interned(&s->emitter->texts, process->name).text);
}

static void end_what_was_gone(struct dfp_sweeper *s, struct dfp_live_process *process)
{
    struct dfp_proc_stat stat;

    if (process->gone_ns) {
        warn_of_unseen(s, process);
        dfp_process_ends(s->lifecycle, process, process->gone_ns - 1);
    } else if (process->execed_ns && dfp_proc_stat(process->pid, &stat)) {
        dfp_process_execs(s->lifecycle, process, stat.name, process->execed_ns - 1);
    } else {
        for (uint32_t i = process->threads.len; i-- && process->threads.len > 1;)
            if (process->threads.items[i]->gone_ns)
                dfp_thread_ends(s->lifecycle, process->threads.items[i],
                                process->threads.items[i]->gone_ns - 1);
    }
}

void dfp_sweep_mark(struct dfp_sweeper *s)
{
    uint64_t cost_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (uint32_t i = 0; i < s->tasks->processes.len; i++)
        look_at(s, s->tasks->processes.items[i], dfp_capture_ns(s->capture, dfp_now_ns()));
    cost_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cost_ns;
    s->missed_tasks = false;
    uint64_t pause_ns = (s->capture->sampler == DFP_SAMPLER_TIMER ? TIMER_PAUSE_MS : PERF_PAUSE_MS) * DFP_MS;
    s->next_sweep_ns = s->capture->now_ns + DFP_MIN(DFP_MAX(pause_ns, cost_ns * SWEEP_COST_DIVISOR),
                                                    DFP_MAX(25 * pause_ns, 10 * cost_ns));
}

void dfp_sweep_end_marked(struct dfp_sweeper *s)
{
    for (uint32_t i = s->tasks->processes.len; i--;)
        end_what_was_gone(s, s->tasks->processes.items[i]);
}

void dfp_scan_for_threads(struct dfp_sweeper *s)
{
    uint64_t cost_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    pid_t newest = dfp_proc_newest_pid();

    for (uint32_t i = 0; newest != s->newest_pid && i < s->tasks->processes.len; i++)
        if (s->tasks->processes.items[i]->orders)
            dfp_sweep_threads(s, s->tasks->processes.items[i], dfp_capture_ns(s->capture, dfp_now_ns()));
    s->newest_pid = newest;
    cost_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cost_ns;
    /* A second's share may be spent at once, so that a burst of threads does not hide the next one. */
    s->scans_paid_ns = DFP_MAX(s->scans_paid_ns, s->capture->now_ns) + cost_ns * SCAN_COST_DIVISOR;
    s->next_scan_ns =
        DFP_MAX(s->capture->now_ns + TIMER_PAUSE_MS * DFP_MS + DFP_SECOND, s->scans_paid_ns) - DFP_SECOND;
}
