#include "collector/capture/tasks.h"

#include "base/text.h"
#include "sampler/proc.h"

/* ---- Rows ---- */

void dfp_emit_process(struct dfp_tasks *tasks, const struct dfp_live_process *process, uint64_t end_ns,
                      const char *command)
{
    size_t size = command ? strlen(command) + 1 : 1;
    struct dfp_process_job *job =
        (void *)dfp_emit(tasks->emitter, DFP_JOB_PROCESS, 0, sizeof *job + size)->payload;

    job->id = process->id;
    job->row = (struct dfp_process){.start_ns = process->start_ns,
                                    .end_ns = DFP_MAX(end_ns, process->start_ns),
                                    .pid = (uint32_t)process->pid,
                                    .parent = process->parent_id,
                                    .name = process->name,
                                    .flags = process->flags,
                                    .rank = tasks->capture->rank};
    memcpy(job->command, command ? command : "", size);
}

void dfp_emit_thread(struct dfp_tasks *tasks, const struct dfp_live_thread *thread, uint64_t end_ns,
                     dfp_outputs outputs)
{
    struct dfp_thread row = {thread->start_ns, DFP_MAX(end_ns, thread->start_ns), (uint64_t)thread->tid,
                             thread->process->id, thread->name};
    dfp_emit_value(tasks->emitter, DFP_JOB_THREAD, outputs, (struct dfp_thread_job){thread->id, row});
}

dfp_outputs dfp_thread_outputs(const struct dfp_tasks *tasks, const struct dfp_live_thread *thread)
{
    return thread->outputs | thread->process->outputs |
           (thread->current ? thread->current->outputs & tasks->capture->of_operations : 0);
}

void dfp_tasks_flush(struct dfp_tasks *tasks)
{
    dfp_each (process, &tasks->processes)
        dfp_emit_process(tasks, *process, tasks->capture->now_ns, NULL);
    dfp_each (each, &tasks->threads) {
        struct dfp_live_thread *thread = *each;
        char name[16];
        if (!tasks->capture->perf && thread->ran &&
            dfp_proc_thread_name(thread->process->pid, thread->tid, name))
            thread->name = dfp_emit_name(tasks->emitter, name);
        thread->ran = false;
        dfp_emit_thread(tasks, thread, thread->clock_ns, dfp_thread_outputs(tasks, thread));
    }
}

/* The kernel keeps 15 bytes of a name. The command line has it whole, if the process still runs that program.
 */
void dfp_describe_program(struct dfp_tasks *tasks, struct dfp_live_process *process, const char *short_name)
{
    char now[16], first_word[PATH_MAX];
    bool same = dfp_proc_thread_name(process->pid, process->pid, now) && !strcmp(now, short_name);
    char *command = same ? dfp_proc_command(process->pid) : NULL;

    bool longer = same && strlen(short_name) == 15 &&
                  dfp_proc_read(first_word, sizeof first_word, "/proc/%d/cmdline", process->pid) > 0 &&
                  !strncmp(dfp_basename(first_word), short_name, 15);
    process->name = dfp_emit_name(tasks->emitter, longer ? dfp_basename(first_word) : short_name);
    dfp_emit_process(tasks, process, 0, command);
    free(command);
}

void dfp_thread_renamed(struct dfp_tasks *tasks, struct dfp_live_thread *thread, const char *name,
                        uint64_t time_ns)
{
    thread->name = dfp_emit_name(tasks->emitter, name);
    dfp_emit_thread(tasks, thread, time_ns, 0);
}

/* ---- The table ---- */

struct dfp_live_thread *dfp_find_thread(const struct dfp_tasks *tasks, pid_t tid)
{
    uint32_t place = dfp_map_get(&tasks->threads_by_tid, (uint64_t)tid, 0);
    return place ? tasks->threads.items[place - 1] : NULL;
}

struct dfp_live_process *dfp_find_process(const struct dfp_tasks *tasks, pid_t pid)
{
    uint32_t place = dfp_map_get(&tasks->processes_by_pid, (uint64_t)pid, 0);
    return place ? tasks->processes.items[place - 1] : NULL;
}

struct dfp_live_process *dfp_add_process(struct dfp_tasks *tasks, const struct dfp_live_process *parent,
                                         pid_t pid, uint64_t time_ns)
{
    struct dfp_live_process *process = dfp_alloc(1, sizeof *process);

    *process = (struct dfp_live_process){
        .pid = pid, .id = ++tasks->last_process_id, .start_ns = time_ns, .top = !parent};
    process->parent_id = parent ? parent->id : 0;
    process->outputs = parent ? parent->outputs : tasks->capture->first & ~tasks->capture->of_operations;
    process->place = dfp_push(&tasks->processes, process);
    *dfp_map_slot(&tasks->processes_by_pid, (uint64_t)pid, 0) = process->place + 1;
    return process;
}

struct dfp_live_thread *dfp_add_thread(struct dfp_tasks *tasks, struct dfp_live_process *process, pid_t tid,
                                       uint32_t name, uint64_t time_ns)
{
    struct dfp_live_thread *thread = dfp_alloc(1, sizeof *thread);

    *thread = (struct dfp_live_thread){.process = process,
                                       .tid = tid,
                                       .id = ++tasks->last_thread_id,
                                       .name = name,
                                       .start_ns = time_ns,
                                       .clock_ns = time_ns};
    thread->place = dfp_push(&tasks->threads, thread);
    thread->place_in_process = dfp_push(&process->threads, thread);
    *dfp_map_slot(&tasks->threads_by_tid, (uint64_t)tid, 0) = thread->place + 1;
    dfp_emit_thread(tasks, thread, 0, 0);
    return thread;
}

void dfp_remove_thread(struct dfp_tasks *tasks, struct dfp_live_thread *thread)
{
    dfp_thread_array *siblings = &thread->process->threads;

    struct dfp_live_thread *moved = siblings->items[--siblings->len];
    siblings->items[moved->place_in_process = thread->place_in_process] = moved;
    moved = tasks->threads.items[--tasks->threads.len];
    tasks->threads.items[moved->place = thread->place] = moved;
    *dfp_map_slot(&tasks->threads_by_tid, (uint64_t)moved->tid, 0) = moved->place + 1;
    dfp_map_remove(&tasks->threads_by_tid, (uint64_t)thread->tid, 0);
    dfp_array_free(&thread->entries);
    free(thread->names);
    free(thread);
}

void dfp_remove_process(struct dfp_tasks *tasks, struct dfp_live_process *process)
{
    struct dfp_live_process *moved = tasks->processes.items[--tasks->processes.len];

    tasks->processes.items[moved->place = process->place] = moved;
    *dfp_map_slot(&tasks->processes_by_pid, (uint64_t)moved->pid, 0) = moved->place + 1;
    dfp_map_remove(&tasks->processes_by_pid, (uint64_t)process->pid, 0);
    dfp_array_free(&process->threads);
    dfp_array_free(&process->claims);
    free(process);
}

void dfp_tasks_deinit(struct dfp_tasks *tasks)
{
    dfp_array_free(&tasks->processes);
    dfp_array_free(&tasks->threads);
    dfp_map_free(&tasks->processes_by_pid);
    dfp_map_free(&tasks->threads_by_tid);
}

/* ---- Readings ---- */

void dfp_read_maps(const struct dfp_tasks *tasks, struct dfp_live_process *process)
{
    if (process->maps_read_ns != tasks->capture->now_ns + 1)
        dfp_space_load(process->space, dfp_proc_running_thread(process->pid));
    process->maps_read_ns = tasks->capture->now_ns + 1;
}

void dfp_note_usage(struct dfp_live_process *process, struct dfp_usage usage)
{
    process->usage.user_ns = DFP_MAX(process->usage.user_ns, usage.user_ns);
    process->usage.system_ns = DFP_MAX(process->usage.system_ns, usage.system_ns);
}

void dfp_add_usage(struct dfp_usage *sum, struct dfp_usage more)
{
    sum->user_ns += more.user_ns;
    sum->system_ns += more.system_ns;
}
