/* With perf events the kernel reports every fork, exec, mapping and exit, and a sweep only reads CPU time and
 * makes up for lost reports. Without them, all that is known comes from the clients' greetings and from here.
 */
#include "collector/collector.h"

#include "sampler/proc.h"
#include "symbols/maps.h"

#include <errno.h>
#include <signal.h>

/* Sweeps and glances are spaced so that they take at most this share of one CPU. */
enum { SWEEP_COST_DIVISOR = 100, GLANCE_COST_DIVISOR = 25 };
enum { TIMER_PAUSE_MS = 4, PERF_PAUSE_MS = 100 };

/* For a process in another pid namespace that had gone before its numbers could be looked up, and for numbers
 * that are not the host's to give. */
enum { STAND_IN_PID = 1 << 30 };

void dfp_read_maps(struct dfp_collector *c, struct dfp_live_process *process)
{
    if (process->maps_read_ns != c->now_ns + 1)
        dfp_space_load(process->space, process->pid);
    process->maps_read_ns = c->now_ns + 1;
}

/* ---- Greetings ---- */

static struct dfp_live_process *meet_program(struct dfp_collector *c, const struct dfp_introduction *hello,
                                             pid_t pid, uint64_t time_ns)
{
    struct dfp_live_process *process = dfp_find_process(c, pid),
                            *parent = dfp_find_process(c, hello->parent_pid);
    struct dfp_proc_stat stat;

    if (process && (process->awaits_exec || (process->image && process->image != hello->image) ||
                    (!process->image && process->flags & DFP_PROCESS_FORKED && !hello->forked)))
        dfp_process_execs(c, process, hello->name, time_ns);
    else if (!process && parent && hello->forked)
        dfp_thread_born(c, parent->threads.items[0], pid, pid, time_ns);
    if (!(process = dfp_find_process(c, pid)))
        process = dfp_need_thread(c, pid, pid, time_ns)->process;
    if (!process->image) {
        process->image = hello->image;
        /* By now a forked child may be running another program. */
        if (!(process->flags & DFP_PROCESS_FORKED))
            dfp_read_maps(c, process);
        if (dfp_proc_stat(pid, &stat) && !strcmp(stat.name, hello->name))
            process->stack_start = stat.stack_start;
    }
    return process;
}

static void meet_helper(struct dfp_collector *c, struct dfp_live_process *process,
                        struct dfp_consumer *consumer, pid_t tid)
{
    struct dfp_live_thread *mistaken = dfp_find_thread(c, tid);

    if (process->orders)
        dfp_consumer_close(process->orders);
    process->orders = consumer;
    process->helper_tid = tid;
    if (mistaken && process->threads.len > 1)
        dfp_thread_ends(c, mistaken, mistaken->start_ns);
    dfp_each (thread, &process->threads)
        if ((*thread)->tid != consumer->producer.armed_tid)
            dfp_consumer_order(consumer, (uint64_t)(*thread)->tid);
    c->next_sweep_ns = process->cpu_ns = 0;
}

static void take_origin(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t forked_under)
{
    struct dfp_live_scope *scope = dfp_find_scope(c, forked_under);

    if (!scope)
        return;
    scope->references++;
    dfp_scope_release(c, thread->origin);
    thread->origin = scope;
    thread->forked = true;
}

struct segment_search {
    int id;
    bool found;
};

static void look_for_segment(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct segment_search *search = context;

    (void)executable;
    search->found |= mapping->inode == (ino_t)search->id && !strncmp(mapping->path, "/SYSV", 5);
}

/* A host can write any numbers. Those of a running process or thread from outside the capture must not get it
 * sampled, read or waited for. */
static bool is_stranger(const struct dfp_collector *c, pid_t pid, pid_t tid)
{
    const struct dfp_live_thread *known = dfp_find_thread(c, tid);
    struct segment_search search = {.id = c->pool.address.segment};
    char name[16];

    if (known && known->process->pid == pid)
        return false;
    if (!dfp_proc_thread_name(pid, tid, name) && dfp_proc_is_running(tid))
        return true;
    return !dfp_find_process(c, pid) && !dfp_proc_descends_from(pid, c->root_pid) &&
           dfp_maps_visit(pid, look_for_segment, &search) == 0 && !search.found && dfp_proc_is_running(pid);
}

void dfp_greet(struct dfp_collector *c, struct dfp_consumer *consumer, uint64_t time_ns)
{
    const struct dfp_introduction *hello = &consumer->producer;
    pid_t pid = hello->pid, tid = hello->tid;
    bool foreign =
        hello->pid_namespace && c->pool.pid_namespace && hello->pid_namespace != c->pool.pid_namespace;

    if (hello->kind > DFP_RING_ORDERS || pid <= 0 || tid <= 0) {
        consumer->damaged = true;
        return;
    }
    if ((foreign && !dfp_proc_translate(hello->pid_namespace, &pid, &tid)) || is_stranger(c, pid, tid)) {
        pid |= STAND_IN_PID;
        tid |= STAND_IN_PID;
    }
    struct dfp_live_process *process = c->perf ? NULL : meet_program(c, hello, pid, time_ns);
    if (hello->kind == DFP_RING_ORDERS) {
        if (process && !foreign)
            meet_helper(c, process, consumer, tid);
        return;
    }

    struct dfp_live_thread *thread = dfp_need_thread(c, pid, tid, time_ns);
    if (thread->consumers[hello->kind]) { /* the thread that had this number is gone */
        dfp_close_thread_scopes(c, thread, time_ns);
        dfp_consumer_close(thread->consumers[hello->kind]);
    }
    thread->consumers[hello->kind] = consumer;
    consumer->owner = thread;
    if (hello->forked_under)
        take_origin(c, thread, hello->forked_under);
    if (!c->perf)
        dfp_thread_renamed(c, thread, hello->name, time_ns);
}

/* ---- Sweeps ---- */

static bool is_listed(const dfp_u32_array *tids, uint32_t guess, pid_t tid)
{
    for (uint32_t i = 0; i < tids->len; i++)
        if (tids->items[(guess + i) % tids->len] == (uint32_t)tid)
            return true;
    return false;
}

void dfp_sweep_threads(struct dfp_collector *c, struct dfp_live_process *process, uint64_t time_ns)
{
    dfp_u32_array tids = {0};
    uint32_t known = process->threads.len;

    dfp_proc_threads(process->pid, &tids);
    /* An exec ends the helper, and the next program's must not be taken for one of the host's threads. */
    bool has_execed = process->orders && !is_listed(&tids, 0, process->helper_tid);
    dfp_each (tid, &tids)
        if (!has_execed && (pid_t)*tid != process->helper_tid && !dfp_find_thread(c, (pid_t)*tid))
            dfp_need_thread(c, process->pid, (pid_t)*tid, time_ns);
    /* A listing can skip a thread when others exit meanwhile, so the kernel is asked too. */
    for (uint32_t i = 0; i < known; i++) {
        struct dfp_live_thread *thread = process->threads.items[i];
        if (!thread->gone_ns && !is_listed(&tids, i, thread->tid) &&
            tgkill(process->pid, thread->tid, 0) < 0 && errno == ESRCH)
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

static void look_at(struct dfp_collector *c, struct dfp_live_process *process, uint64_t time_ns)
{
    struct dfp_proc_stat stat;

    if (!c->missed_tasks && !has_run(process))
        return;
    if (!dfp_proc_stat(process->pid, &stat)) {
        if (kill(process->pid, 0) < 0 && errno == ESRCH)
            process->gone_ns = time_ns + 1;
        process->cpu_ns = 0;
        return;
    }
    dfp_note_usage(process, stat.usage);
    process->top = !dfp_find_process(c, stat.parent);
    if (stat.exiting && stat.threads <= 1) {
        process->gone_ns = time_ns + 1;
    } else if (!c->perf && process->stack_start && stat.stack_start &&
               stat.stack_start != process->stack_start) {
        process->execed_ns = time_ns + 1;
    } else if (process->orders || (c->missed_tasks && !process->awaits_exec)) {
        dfp_sweep_threads(c, process, time_ns);
        dfp_read_maps(c, process);
        if (process->orders && stat.exiting && stat.threads == 2)
            dfp_consumer_order(process->orders, DFP_ORDER_QUIT);
    }
}

static void warn_of_unseen(struct dfp_collector *c, const struct dfp_live_process *process)
{
    if (c->sampler == DFP_SAMPLER_TIMER && !process->image)
        dfp_warn(c,
                 "%s was not sampled: the timer cannot reach a static or setuid program that does not link "
                 "libdfprof, or one that has no LD_PRELOAD; allow perf events, see 'dfprof doctor'",
                 dfp_interned(&c->texts, process->name).text);
}

static void end_what_was_gone(struct dfp_collector *c, struct dfp_live_process *process)
{
    struct dfp_proc_stat stat;

    if (process->gone_ns) {
        warn_of_unseen(c, process);
        dfp_process_ends(c, process, process->gone_ns - 1);
    } else if (process->execed_ns && dfp_proc_stat(process->pid, &stat)) {
        dfp_process_execs(c, process, stat.name, process->execed_ns - 1);
    } else {
        for (uint32_t i = process->threads.len; i-- && process->threads.len > 1;)
            if (process->threads.items[i]->gone_ns)
                dfp_thread_ends(c, process->threads.items[i], process->threads.items[i]->gone_ns - 1);
    }
}

void dfp_sweep(struct dfp_collector *c)
{
    uid_t refused = atomic_exchange(&dfp_control(c)->refused_user, 0);

    if (refused)
        dfp_pool_admit(&c->pool, refused);
    dfp_round(c);
    if (c->perf)
        dfp_perf_tell_gaps(c->perf);

    uint64_t cost_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (uint32_t i = 0; i < c->processes.len; i++)
        look_at(c, c->processes.items[i], dfp_capture_ns(c, dfp_now_ns()));
    cost_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cost_ns;
    c->missed_tasks = false;
    uint64_t pause_ns = (c->sampler == DFP_SAMPLER_TIMER ? TIMER_PAUSE_MS : PERF_PAUSE_MS) * DFP_MS;
    c->next_sweep_ns = c->now_ns + DFP_MIN(DFP_MAX(pause_ns, cost_ns * SWEEP_COST_DIVISOR),
                                           DFP_MAX(25 * pause_ns, 10 * cost_ns));

    dfp_round(c); /* for the last words of those that are gone */
    for (uint32_t i = c->processes.len; i--;)
        end_what_was_gone(c, c->processes.items[i]);
}

void dfp_glance(struct dfp_collector *c)
{
    uint64_t cost_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    pid_t newest = dfp_proc_newest_pid();

    for (uint32_t i = 0; newest != c->newest_pid && i < c->processes.len; i++)
        if (c->processes.items[i]->orders)
            dfp_sweep_threads(c, c->processes.items[i], dfp_capture_ns(c, dfp_now_ns()));
    c->newest_pid = newest;
    cost_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cost_ns;
    /* A second's share may be spent at once, so that a burst of threads does not hide the next one. */
    c->glances_paid_ns = DFP_MAX(c->glances_paid_ns, c->now_ns) + cost_ns * GLANCE_COST_DIVISOR;
    c->next_glance_ns =
        DFP_MAX(c->now_ns + TIMER_PAUSE_MS * DFP_MS + DFP_SECOND, c->glances_paid_ns) - DFP_SECOND;
}
