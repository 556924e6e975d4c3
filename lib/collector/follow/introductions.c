#include "collector/follow/introductions.h"

#include "sampler/proc.h"

static struct dfp_live_process *
find_program(struct dfp_introductions *in, const struct dfp_introduction *hello, pid_t pid, uint64_t time_ns)
{
    struct dfp_live_process *process = dfp_find_process(in->tasks, pid),
                            *parent = dfp_find_process(in->tasks, hello->parent_pid);
    struct dfp_proc_stat stat;

    if (process && (process->awaits_exec || (process->image && process->image != hello->image) ||
                    (!process->image && process->flags & DFP_PROCESS_FORKED && !hello->forked)))
        dfp_process_execs(in->lifecycle, process, hello->name, time_ns);
    else if (!process && parent && hello->forked)
        dfp_thread_born(in->lifecycle, parent->threads.items[0], pid, pid, time_ns);
    if (!(process = dfp_find_process(in->tasks, pid)))
        process = dfp_need_thread(in->lifecycle, pid, pid, time_ns)->process;
    if (!process->image) {
        process->image = hello->image;
        /* By now a forked child may be running another program. */
        if (!(process->flags & DFP_PROCESS_FORKED))
            dfp_read_maps(in->tasks, process);
        if (dfp_proc_stat(pid, &stat) && !strcmp(stat.name, hello->name))
            process->stack_start = stat.stack_start;
    }
    return process;
}

static void adopt_helper(struct dfp_introductions *in, struct dfp_live_process *process,
                         struct dfp_consumer *consumer, pid_t tid)
{
    struct dfp_live_thread *mistaken = dfp_find_thread(in->tasks, tid);

    if (process->orders)
        dfp_consumer_close(process->orders);
    process->orders = consumer;
    process->helper_tid = tid;
    if (mistaken && process->threads.len > 1)
        dfp_thread_ends(in->lifecycle, mistaken, mistaken->start_ns);
    dfp_each (thread, &process->threads)
        if ((*thread)->tid != consumer->producer.armed_tid)
            dfp_consumer_order(consumer, (uint64_t)(*thread)->tid);
    in->sweeper->next_sweep_ns = process->cpu_ns = 0;
}

static void take_origin(struct dfp_introductions *in, struct dfp_live_thread *thread, uint64_t forked_under)
{
    struct dfp_live_scope *scope = dfp_find_scope(in->markers, forked_under);

    if (!scope)
        return;
    scope->references++;
    dfp_scope_release(in->scopes, thread->origin);
    thread->origin = scope;
    thread->forked = true;
}

/* A host can write any numbers. Those of a running process or thread from outside the capture must not get it
 * sampled, read or waited for. */
static bool is_stranger(const struct dfp_introductions *in, pid_t pid, pid_t tid)
{
    const struct dfp_live_thread *known = dfp_find_thread(in->tasks, tid);
    char name[16];

    if (known && known->process->pid == pid)
        return false;
    if (!dfp_proc_thread_name(pid, tid, name) && dfp_proc_is_running(tid))
        return true;
    return !dfp_find_process(in->tasks, pid) && !dfp_proc_descends_from(pid, in->capture->root_pid) &&
           dfp_hosts_exclude(in->hosts, pid) && dfp_proc_is_running(pid);
}

void dfp_take_introduction(struct dfp_introductions *in, struct dfp_consumer *consumer, uint64_t time_ns)
{
    const struct dfp_introduction *hello = &consumer->producer;
    pid_t pid = hello->pid, tid = hello->tid;
    bool foreign = dfp_hosts_is_foreign(in->hosts, hello->pid_namespace);
    char name[sizeof hello->name];

    memcpy(name, hello->name, sizeof name);
    if (hello->kind > DFP_RING_FREES || pid <= 0 || tid <= 0) {
        consumer->damaged = true;
        return;
    }
    if ((foreign && !dfp_proc_translate(hello->pid_namespace, &pid, &tid)) || is_stranger(in, pid, tid)) {
        pid |= DFP_STAND_IN_PID;
        tid |= DFP_STAND_IN_PID;
    }
    struct dfp_live_process *process = in->capture->perf ? NULL : find_program(in, hello, pid, time_ns);
    if (hello->kind == DFP_RING_ORDERS) {
        if (process && !foreign)
            adopt_helper(in, process, consumer, tid);
        return;
    }

    struct dfp_live_thread *thread = dfp_need_thread(in->lifecycle, pid, tid, time_ns);
    if (hello->kind == DFP_RING_FREES) {
        dfp_heap_adopt_frees(in->lifecycle->heap, thread->process, consumer);
        return;
    }
    if (thread->consumers[hello->kind]) { /* the thread that had this number is gone */
        dfp_close_thread_scopes(in->markers, thread, time_ns);
        dfp_consumer_close(thread->consumers[hello->kind]);
    }
    thread->consumers[hello->kind] = consumer;
    consumer->owner = thread;
    if (hello->forked_under)
        take_origin(in, thread, hello->forked_under);
    if (!in->capture->perf && (*name || dfp_proc_thread_name(pid, tid, name)))
        dfp_thread_renamed(in->tasks, thread, name, time_ns);
}
