#include "collector/follow/lifecycle.h"

#include "sampler/proc.h"
#include "sampler/thread_rings.h"

#include <errno.h>

/* ---- Arrivals ---- */

void dfp_warn_of_no_ring(struct dfp_emitter *emitter, const struct dfp_error *err)
{
    dfp_warn(emitter,
             "with rings for each thread, some got none and have no samples: %s; use --rings cpu, or %s",
             err->code == -ENOBUFS ? err->cause : strerror(-err->code), err->remedy);
}

static void follow(struct dfp_lifecycle *l, struct dfp_live_thread *thread)
{
    struct dfp_error err;

    if (l->capture->perf && dfp_perf_follow(l->capture->perf, thread->tid, &err) < 0)
        dfp_warn_of_no_ring(l->emitter, &err);
    if (thread->process->orders && thread->tid != thread->process->orders->producer.armed_tid)
        dfp_consumer_order(thread->process->orders, (uint64_t)thread->tid);
}

static struct dfp_live_thread *add_thread(struct dfp_lifecycle *l, struct dfp_live_process *process,
                                          pid_t tid, uint32_t name, struct dfp_live_scope *origin,
                                          uint64_t time_ns)
{
    struct dfp_live_thread *thread = dfp_add_thread(l->tasks, process, tid, name, time_ns);

    thread->origin = origin;
    if (origin)
        origin->references++;
    if (l->waits)
        dfp_waiter_open(l->waits, thread);
    dfp_python_add_thread(l->python, thread);
    if (!process->awaits_exec)
        follow(l, thread);
    return thread;
}

/* With no word from the kernel on who made a thread, it has an origin only where all that could have agree.
 */
static struct dfp_live_scope *common_scope(const struct dfp_live_process *process)
{
    struct dfp_live_scope *common = NULL;

    for (uint32_t i = 0; process && i < process->threads.len; i++) {
        const struct dfp_live_thread *thread = process->threads.items[i];
        struct dfp_live_scope *scope = dfp_attribute(thread).scope;
        if (scope && common && scope != common && (thread->current || scope->operation != common->operation))
            return NULL;
        common = scope && (!common || thread->current) ? scope : common;
    }
    return common;
}

static struct dfp_live_process *discover_process(struct dfp_lifecycle *l, pid_t pid, uint64_t time_ns,
                                                 struct dfp_live_process **parent)
{
    struct dfp_proc_stat stat = {.name = "?"};

    *parent = dfp_proc_stat(pid, &stat) ? dfp_find_process(l->tasks, stat.parent) : NULL;
    struct dfp_live_process *process = dfp_add_process(l->tasks, *parent, pid, time_ns);
    process->space = dfp_space_open(l->stacks->binaries);
    dfp_read_maps(l->tasks, process);
    dfp_describe_program(l->tasks, process, stat.name);
    l->tasks->processes_seen++;
    l->capture->begun = true;
    return process;
}

struct dfp_live_thread *dfp_need_thread(struct dfp_lifecycle *l, pid_t pid, pid_t tid, uint64_t time_ns)
{
    struct dfp_live_thread *thread = dfp_find_thread(l->tasks, tid);
    char name[16];

    if (thread && thread->process->pid == pid)
        return thread;
    if (thread) /* its end was missed, and its number has gone to another */
        dfp_thread_ends(l, thread, time_ns);

    struct dfp_live_process *process = dfp_find_process(l->tasks, pid), *maker = process;
    if (!process)
        process = discover_process(l, pid, time_ns, &maker);
    uint32_t text = dfp_proc_thread_name(pid, tid, name) ? dfp_emit_name(l->emitter, name) : process->name;
    return add_thread(l, process, tid, text, l->capture->perf ? NULL : common_scope(maker), time_ns);
}

struct dfp_live_thread *dfp_thread_born(struct dfp_lifecycle *l, struct dfp_live_thread *creator, pid_t pid,
                                        pid_t tid, uint64_t time_ns)
{
    if (!creator || dfp_find_thread(l->tasks, tid) ||
        (pid != creator->process->pid && dfp_find_process(l->tasks, pid)))
        return dfp_need_thread(l, pid, tid, time_ns);

    struct dfp_live_process *process = creator->process;
    struct dfp_live_scope *origin = creator->stretch                         ? dfp_attribute(creator).scope
                                    : creator->current                       ? creator->current
                                    : creator->had_scope && !creator->forked ? NULL
                                                                             : creator->origin;
    if (pid != process->pid) {
        origin = origin && origin->open ? origin : dfp_attribute(creator).scope;
        process = dfp_add_process(l->tasks, creator->process, pid, time_ns);
        process->name = creator->process->name;
        process->flags = DFP_PROCESS_FORKED;
        process->space = dfp_space_fork(creator->process->space, pid);
        dfp_emit_process(l->tasks, process, 0, NULL);
        if (l->probes)
            dfp_probes_note_fork(l->probes, creator->process, process);
        l->tasks->processes_seen++;
    }
    struct dfp_live_thread *thread = add_thread(l, process, tid, creator->name, origin, time_ns);
    if (thread->waiter)
        dfp_waiter_born(l->waits, thread);
    return thread;
}

void dfp_process_launched(struct dfp_lifecycle *l, pid_t pid, const char *name, const char *command)
{
    struct dfp_live_process *process = dfp_add_process(l->tasks, NULL, pid, l->capture->now_ns);

    process->launched = process->awaits_exec = true;
    process->name = dfp_emit_name(l->emitter, name);
    process->space = dfp_space_open(l->stacks->binaries);
    dfp_emit_process(l->tasks, process, 0, command);
    add_thread(l, process, pid, process->name, NULL, l->capture->now_ns);
}

/* ---- Departures ---- */

static void remove_thread(struct dfp_lifecycle *l, struct dfp_live_thread *thread, uint64_t time_ns)
{
    dfp_outputs outputs = dfp_thread_outputs(l->tasks, thread);

    dfp_close_thread_scopes(l->markers, thread, time_ns);
    dfp_emit_process(l->tasks, thread->process, time_ns, NULL);
    dfp_emit_thread(l->tasks, thread, time_ns, outputs);
    dfp_scope_release(l->scopes, thread->origin);
    for (size_t kind = 0; kind < DFP_COUNT(thread->consumers); kind++)
        if (thread->consumers[kind])
            dfp_consumer_close(thread->consumers[kind]);
    if (l->capture->perf)
        dfp_perf_unfollow(l->capture->perf, thread->tid);

    if (thread->waiter)
        dfp_waiter_close(l->waits, thread);
    dfp_python_remove_thread(thread);
    dfp_probes_forget_thread(thread);
    dfp_remove_thread(l->tasks, thread);
}

static void end_program(struct dfp_lifecycle *l, struct dfp_live_process *process, uint64_t time_ns)
{
    dfp_heap_end_program(l->heap, process);
    while (process->threads.len)
        remove_thread(l, *dfp_last(&process->threads), time_ns);
    dfp_close_process_scopes(l->markers, process, time_ns);
    if (process->orders)
        dfp_consumer_close(process->orders);
    dfp_python_remove_program(l->python, process);
    if (l->probes)
        dfp_probes_forget_program(l->probes, process);
    dfp_space_close(process->space);
    process->orders = NULL;
    process->image = process->stack_start = process->maps_read_ns = process->gone_ns = process->execed_ns = 0;
    process->helper_tid = 0;
}

struct dfp_live_thread *dfp_process_execs(struct dfp_lifecycle *l, struct dfp_live_process *process,
                                          const char *name, uint64_t time_ns)
{
    struct dfp_live_thread *thread = *dfp_last(&process->threads);

    l->capture->begun = true;
    if (process->awaits_exec) {
        process->awaits_exec = false;
        l->tasks->processes_seen++;
        follow(l, thread);
        dfp_thread_renamed(l->tasks, thread, name, time_ns);
        return thread;
    }

    struct dfp_live_scope *origin = thread->origin;
    if (origin)
        origin->references++;
    end_program(l, process, time_ns);
    process->parent_id = process->id;
    process->id = ++l->tasks->last_process_id;
    process->start_ns = time_ns;
    process->flags = 0;
    process->space = dfp_space_open(l->stacks->binaries);
    dfp_describe_program(l->tasks, process, name);
    thread = add_thread(l, process, process->pid, dfp_emit_name(l->emitter, name), origin, time_ns);
    dfp_scope_release(l->scopes, origin);
    if (process->launched && l->markers->run)
        dfp_run_enter(l->markers, thread, time_ns);
    return thread;
}

void dfp_process_ends(struct dfp_lifecycle *l, struct dfp_live_process *process, uint64_t time_ns)
{
    end_program(l, process, time_ns);
    if (process->top &&
        !(process->launched && l->capture->launcher)) /* the launcher knows better, and will tell */
        dfp_add_usage(&l->tasks->usage_departed, process->usage);
    dfp_remove_process(l->tasks, process);
}

void dfp_thread_ends(struct dfp_lifecycle *l, struct dfp_live_thread *thread, uint64_t time_ns)
{
    if (thread->process->threads.len == 1)
        dfp_process_ends(l, thread->process, time_ns);
    else
        remove_thread(l, thread, time_ns);
}
