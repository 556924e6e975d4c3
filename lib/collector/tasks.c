#include "collector/collector.h"

#include "base/text.h"
#include "sampler/proc.h"

#include <errno.h>

/* ---- Rows ---- */

static void emit_process(struct dfp_collector *c, const struct dfp_live_process *process, uint64_t end_ns,
                         const char *command)
{
    size_t size = command ? strlen(command) + 1 : 1;
    struct dfp_process_job *job = (void *)dfp_emit(c, DFP_JOB_PROCESS, 0, sizeof *job + size)->payload;

    job->id = process->id;
    job->row = (struct dfp_process){.start_ns = process->start_ns,
                                    .end_ns = DFP_MAX(end_ns, process->start_ns),
                                    .pid = (uint32_t)process->pid,
                                    .parent = process->parent_id,
                                    .name = process->name,
                                    .flags = process->flags,
                                    .rank = c->pool.address.rank};
    memcpy(job->command, command ? command : "", size);
}

static void emit_thread(struct dfp_collector *c, const struct dfp_live_thread *thread, uint64_t end_ns,
                        dfp_outputs outputs)
{
    struct dfp_thread row = {thread->start_ns, DFP_MAX(end_ns, thread->start_ns), (uint64_t)thread->tid,
                             thread->process->id, thread->name};
    dfp_emit_value(c, DFP_JOB_THREAD, outputs, (struct dfp_thread_job){thread->id, row});
}

static dfp_outputs outputs_of(const struct dfp_collector *c, const struct dfp_live_thread *thread)
{
    return thread->outputs | thread->process->outputs |
           (thread->current ? thread->current->outputs & c->of_operations : 0);
}

void dfp_tasks_state(struct dfp_collector *c)
{
    dfp_each (process, &c->processes)
        emit_process(c, *process, c->now_ns, NULL);
    dfp_each (each, &c->threads) {
        struct dfp_live_thread *thread = *each;
        char name[16];
        if (!c->perf && thread->ran && dfp_proc_thread_name(thread->process->pid, thread->tid, name))
            thread->name = dfp_emit_name(c, name);
        thread->ran = false;
        emit_thread(c, thread, thread->clock_ns, outputs_of(c, thread));
    }
}

/* The kernel keeps 15 bytes of a name. The command line has it whole, if the process still runs that program.
 */
static void describe_program(struct dfp_collector *c, struct dfp_live_process *process,
                             const char *short_name)
{
    char now[16], first_word[PATH_MAX];
    bool same = dfp_proc_thread_name(process->pid, process->pid, now) && !strcmp(now, short_name);
    char *command = same ? dfp_proc_command(process->pid) : NULL;

    bool longer = same && strlen(short_name) == 15 &&
                  dfp_proc_read(first_word, sizeof first_word, "/proc/%d/cmdline", process->pid) > 0 &&
                  !strncmp(dfp_basename(first_word), short_name, 15);
    process->name = dfp_emit_name(c, longer ? dfp_basename(first_word) : short_name);
    emit_process(c, process, 0, command);
    free(command);
}

/* ---- Arrivals ---- */

struct dfp_live_thread *dfp_find_thread(const struct dfp_collector *c, pid_t tid)
{
    uint32_t place = dfp_map_get(&c->threads_by_tid, (uint64_t)tid, 0);
    return place ? c->threads.items[place - 1] : NULL;
}

struct dfp_live_process *dfp_find_process(const struct dfp_collector *c, pid_t pid)
{
    uint32_t place = dfp_map_get(&c->processes_by_pid, (uint64_t)pid, 0);
    return place ? c->processes.items[place - 1] : NULL;
}

static struct dfp_live_process *add_process(struct dfp_collector *c, const struct dfp_live_process *parent,
                                            pid_t pid, uint64_t time_ns)
{
    struct dfp_live_process *process = dfp_alloc(1, sizeof *process);

    *process = (struct dfp_live_process){
        .pid = pid, .id = ++c->last_process_id, .start_ns = time_ns, .top = !parent};
    process->parent_id = parent ? parent->id : 0;
    process->outputs = parent ? parent->outputs : c->first & ~c->of_operations;
    process->place = dfp_push(&c->processes, process);
    *dfp_map_slot(&c->processes_by_pid, (uint64_t)pid, 0) = process->place + 1;
    return process;
}

static void follow(struct dfp_collector *c, struct dfp_live_thread *thread)
{
    struct dfp_error err;

    if (c->perf && dfp_perf_follow(c->perf, thread->tid, &err) < 0)
        dfp_warn(c,
                 "with --rings thread, some threads got no ring and no samples: %s; use --rings cpu, or %s",
                 err.code == -ENOBUFS ? err.cause : strerror(-err.code), err.remedy);
    if (thread->process->orders && thread->tid != thread->process->orders->producer.armed_tid)
        dfp_consumer_order(thread->process->orders, (uint64_t)thread->tid);
}

static struct dfp_live_thread *add_thread(struct dfp_collector *c, struct dfp_live_process *process,
                                          pid_t tid, uint32_t name, struct dfp_live_scope *origin,
                                          uint64_t time_ns)
{
    struct dfp_live_thread *thread = dfp_alloc(1, sizeof *thread);

    *thread = (struct dfp_live_thread){.process = process,
                                       .origin = origin,
                                       .tid = tid,
                                       .id = ++c->last_thread_id,
                                       .name = name,
                                       .start_ns = time_ns,
                                       .clock_ns = time_ns};
    if (origin)
        origin->references++;
    thread->place = dfp_push(&c->threads, thread);
    thread->place_in_process = dfp_push(&process->threads, thread);
    *dfp_map_slot(&c->threads_by_tid, (uint64_t)tid, 0) = thread->place + 1;
    emit_thread(c, thread, 0, 0);
    if (c->waiting)
        dfp_waiter_open(c, thread);
    if (!process->awaits_exec)
        follow(c, thread);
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

static struct dfp_live_process *discover_process(struct dfp_collector *c, pid_t pid, uint64_t time_ns,
                                                 struct dfp_live_process **parent)
{
    struct dfp_proc_stat stat = {.name = "?"};

    *parent = dfp_proc_stat(pid, &stat) ? dfp_find_process(c, stat.parent) : NULL;
    struct dfp_live_process *process = add_process(c, *parent, pid, time_ns);
    process->space = dfp_space_open(c->binaries);
    dfp_read_maps(c, process);
    describe_program(c, process, stat.name);
    c->processes_seen++;
    c->begun = true;
    return process;
}

struct dfp_live_thread *dfp_need_thread(struct dfp_collector *c, pid_t pid, pid_t tid, uint64_t time_ns)
{
    struct dfp_live_thread *thread = dfp_find_thread(c, tid);
    char name[16];

    if (thread && thread->process->pid == pid)
        return thread;
    if (thread) /* its end was missed, and its number has gone to another */
        dfp_thread_ends(c, thread, time_ns);

    struct dfp_live_process *process = dfp_find_process(c, pid), *maker = process;
    if (!process)
        process = discover_process(c, pid, time_ns, &maker);
    uint32_t text = dfp_proc_thread_name(pid, tid, name) ? dfp_emit_name(c, name) : process->name;
    return add_thread(c, process, tid, text, c->perf ? NULL : common_scope(maker), time_ns);
}

struct dfp_live_thread *dfp_thread_born(struct dfp_collector *c, struct dfp_live_thread *creator, pid_t pid,
                                        pid_t tid, uint64_t time_ns)
{
    if (!creator || dfp_find_thread(c, tid) || (pid != creator->process->pid && dfp_find_process(c, pid)))
        return dfp_need_thread(c, pid, tid, time_ns);

    struct dfp_live_process *process = creator->process;
    struct dfp_live_scope *origin = creator->current                         ? creator->current
                                    : creator->had_scope && !creator->forked ? NULL
                                                                             : creator->origin;
    if (pid != process->pid) {
        origin = origin && origin->open ? origin : dfp_attribute(creator).scope;
        process = add_process(c, creator->process, pid, time_ns);
        process->name = creator->process->name;
        process->flags = DFP_PROCESS_FORKED;
        process->space = dfp_space_fork(creator->process->space);
        emit_process(c, process, 0, NULL);
        c->processes_seen++;
    }
    struct dfp_live_thread *thread = add_thread(c, process, tid, creator->name, origin, time_ns);
    if (thread->waiter)
        dfp_waiter_born(c, thread);
    return thread;
}

void dfp_process_launched(struct dfp_collector *c, pid_t pid, const char *name, const char *command)
{
    struct dfp_live_process *process = add_process(c, NULL, pid, c->now_ns);

    process->launched = process->awaits_exec = true;
    process->name = dfp_emit_name(c, name);
    process->space = dfp_space_open(c->binaries);
    emit_process(c, process, 0, command);
    add_thread(c, process, pid, process->name, NULL, c->now_ns);
}

void dfp_thread_renamed(struct dfp_collector *c, struct dfp_live_thread *thread, const char *name,
                        uint64_t time_ns)
{
    thread->name = dfp_emit_name(c, name);
    emit_thread(c, thread, time_ns, 0);
}

/* ---- Departures ---- */

static void remove_thread(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t time_ns)
{
    dfp_thread_array *siblings = &thread->process->threads;
    dfp_outputs outputs = outputs_of(c, thread);

    dfp_close_thread_scopes(c, thread, time_ns);
    emit_process(c, thread->process, time_ns, NULL);
    emit_thread(c, thread, time_ns, outputs);
    dfp_scope_release(c, thread->origin);
    for (size_t kind = 0; kind < DFP_COUNT(thread->consumers); kind++)
        if (thread->consumers[kind])
            dfp_consumer_close(thread->consumers[kind]);
    if (c->perf)
        dfp_perf_unfollow(c->perf, thread->tid);

    struct dfp_live_thread *moved = siblings->items[--siblings->len];
    siblings->items[moved->place_in_process = thread->place_in_process] = moved;
    moved = c->threads.items[--c->threads.len];
    c->threads.items[moved->place = thread->place] = moved;
    *dfp_map_slot(&c->threads_by_tid, (uint64_t)moved->tid, 0) = moved->place + 1;
    dfp_map_remove(&c->threads_by_tid, (uint64_t)thread->tid, 0);
    if (thread->waiter)
        dfp_waiter_close(c, thread);
    dfp_array_free(&thread->stays);
    free(thread->names);
    free(thread);
}

static void end_program(struct dfp_collector *c, struct dfp_live_process *process, uint64_t time_ns)
{
    while (process->threads.len)
        remove_thread(c, *dfp_last(&process->threads), time_ns);
    dfp_close_process_scopes(c, process, time_ns);
    if (process->orders)
        dfp_consumer_close(process->orders);
    dfp_space_close(process->space);
    process->orders = NULL;
    process->image = process->stack_start = process->maps_read_ns = process->gone_ns = process->execed_ns = 0;
    process->helper_tid = 0;
}

struct dfp_live_thread *dfp_process_execs(struct dfp_collector *c, struct dfp_live_process *process,
                                          const char *name, uint64_t time_ns)
{
    struct dfp_live_thread *thread = *dfp_last(&process->threads);

    c->begun = true;
    if (process->awaits_exec) {
        process->awaits_exec = false;
        c->processes_seen++;
        follow(c, thread);
        dfp_thread_renamed(c, thread, name, time_ns);
        return thread;
    }

    struct dfp_live_scope *origin = thread->origin;
    if (origin)
        origin->references++;
    end_program(c, process, time_ns);
    process->parent_id = process->id;
    process->id = ++c->last_process_id;
    process->start_ns = time_ns;
    process->flags = 0;
    process->space = dfp_space_open(c->binaries);
    describe_program(c, process, name);
    thread = add_thread(c, process, process->pid, dfp_emit_name(c, name), origin, time_ns);
    dfp_scope_release(c, origin);
    if (process->launched && c->run)
        dfp_run_enter(c, thread, time_ns);
    return thread;
}

void dfp_process_ends(struct dfp_collector *c, struct dfp_live_process *process, uint64_t time_ns)
{
    struct dfp_live_process *moved = c->processes.items[--c->processes.len];

    end_program(c, process, time_ns);
    if (process->top && !(process->launched && c->launcher)) /* the launcher knows better, and will tell */
        dfp_add_usage(&c->usage_departed, process->usage);
    c->processes.items[moved->place = process->place] = moved;
    *dfp_map_slot(&c->processes_by_pid, (uint64_t)moved->pid, 0) = moved->place + 1;
    dfp_map_remove(&c->processes_by_pid, (uint64_t)process->pid, 0);
    dfp_array_free(&process->threads);
    dfp_array_free(&process->claims);
    free(process);
}

void dfp_thread_ends(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t time_ns)
{
    if (thread->process->threads.len == 1)
        dfp_process_ends(c, thread->process, time_ns);
    else
        remove_thread(c, thread, time_ns);
}
