#include "collector/events.h"

#include "collector/follow/sums.h"
#include "collector/hosts/absentees.h"
#include "sampler/proc.h"

enum { UNFLUSHED_BYTES = 1024 * 1024 };

static void take_mapping(struct dfp_collector *c, const struct dfp_event *event, uint64_t time_ns)
{
    const struct dfp_mapping *mapping = event->mapping;
    struct dfp_live_process *process =
        dfp_need_thread(&c->lifecycle, event->pid, event->tid, time_ns)->process;

    process->awaits_code = false;
    dfp_note_library(process, mapping->path);
    if (c->probes && *mapping->path == '/' && mapping->path[1] != '/')
        dfp_probes_note_code(c->probes, process);
    dfp_space_map(process->space, mapping->start, mapping->len, mapping->file_offset,
                  dfp_binaries_find(c->stacks.binaries, mapping));
}

static void take_exec(struct dfp_collector *c, const struct dfp_event *event, uint64_t time_ns)
{
    struct dfp_live_process *process = dfp_find_process(&c->tasks, event->pid);

    if (process)
        dfp_process_execs(&c->lifecycle, process, event->name, time_ns);
    else
        process = dfp_need_thread(&c->lifecycle, event->pid, event->pid, time_ns)->process;
    process->awaits_code = true;
}

/* The kernel also reports an exit when it takes the events off a setuid program, before it is mapped. */
static void take_exit(struct dfp_collector *c, const struct dfp_event *event, uint64_t time_ns)
{
    struct dfp_live_thread *thread = dfp_find_thread(&c->tasks, event->tid);
    struct dfp_proc_stat stat;

    if (!thread)
        return;
    struct dfp_live_process *process = thread->process;
    if (process->threads.len == 1 && dfp_proc_stat(process->pid, &stat))
        dfp_note_usage(process, stat.usage);
    if (process->threads.len == 1)
        dfp_check_attendance(&c->hosts, process);
    if (process->awaits_code)
        dfp_warn(
            &c->emitter,
            "%s is setuid or unreadable, so the kernel lets no one sample or time it this way; run it as "
            "root, or attach to it as root",
            dfp_interned(&c->emitter.texts, process->name).text);
    if (!process->awaits_exec)
        dfp_thread_ends(&c->lifecycle, thread, time_ns);
}

static void take_gap(struct dfp_collector *c, const struct dfp_event *event, uint64_t time_ns)
{
    uint64_t since_ns = dfp_capture_ns(&c->capture, event->gap.since_ns);

    if (event->channel == DFP_CHANNEL_TASKS) {
        if (c->probes)
            dfp_probes_note_code(c->probes, NULL);
        c->sweeper.missed_tasks = true;
        c->sweeper.next_sweep_ns = 0;
        dfp_each (process, &c->tasks.processes) {
            (*process)->awaits_code = false;
            if (!(*process)->awaits_exec)
                dfp_read_maps(&c->tasks, *process);
        }
        dfp_emit_notice(&c->emitter, c->capture.open, since_ns, time_ns,
                        "the collector fell behind and missed news of threads and libraries; "
                        "those that were gone by then have no names");
    } else if (event->channel == DFP_CHANNEL_SAMPLES) {
        dfp_emit_notice(&c->emitter, c->capture.open, since_ns, time_ns,
                        "samples were lost here, because the collector fell behind");
    } else if (event->channel == DFP_CHANNEL_SWITCHES) {
        dfp_emit_notice(&c->emitter, c->capture.open, since_ns, time_ns,
                        "context switches were lost here, because the collector fell behind, so the waits "
                        "and the counts of switches are unreliable in this stretch");
    } else if (event->channel == DFP_CHANNEL_BLOCK_IO) {
        dfp_emit_notice(&c->emitter, c->capture.open, since_ns, time_ns,
                        "disk requests were lost here, because the collector fell behind");
    }
}

/* A thread can still be switched after its exit was told, so none is added here. */
static void take_extra(struct dfp_collector *c, const struct dfp_event *event)
{
    struct dfp_live_thread *thread = dfp_find_thread(&c->tasks, event->tid);

    if (event->type == DFP_EVENT_THROTTLE) {
        if (event->channel >= DFP_CHANNEL_COUNTERS)
            dfp_counters_take(&c->counters, thread, event);
        return;
    }
    if (c->waits && event->channel < DFP_CHANNEL_COUNTERS)
        dfp_waits_take(c->waits, thread, event);
    if (thread && c->capture.settings.counters &&
        (event->channel == DFP_CHANNEL_SWITCHES || event->channel >= DFP_CHANNEL_COUNTERS))
        dfp_counters_take(&c->counters, thread, event);
}

static void take_sample(struct dfp_collector *c, struct dfp_live_thread *thread,
                        const struct dfp_event *event)
{
    if (c->capture.sampler == DFP_SAMPLER_NONE || !dfp_python_admits(&c->python, thread, event))
        return;

    struct dfp_event sample = *event;
    struct dfp_snapshot at_probe;
    if (thread->process->probed)
        sample.sample.user = dfp_probes_undo_trap(c->probes, thread->process, event, &at_probe);
    if (thread->probed)
        dfp_probes_see_sample(c->probes, thread, &sample);
    dfp_take_sample(&c->samples, thread, &sample);
    dfp_python_check_sample(&c->python, thread->process, event);
}

static void take_from_kernel(struct dfp_collector *c, const struct dfp_event *event)
{
    uint64_t time_ns = dfp_capture_ns(&c->capture, event->time_ns);

    if (event->channel == DFP_CHANNEL_PROBES)
        dfp_probes_take(c->probes, dfp_find_thread(&c->tasks, event->tid), event);
    else if (event->type == DFP_EVENT_GAP)
        take_gap(c, event, time_ns);
    else if (event->channel >= DFP_CHANNEL_SWITCHES)
        take_extra(c, event);
    else if (event->type == DFP_EVENT_THROTTLE)
        c->capture.figures.stats[DFP_STAT_THROTTLES]++;
    else if (event->pid <= 0 || event->tid <= 0) /* it is in a pid namespace that we cannot see into */
        return;
    else if (event->type == DFP_EVENT_SAMPLE)
        take_sample(c, dfp_need_thread(&c->lifecycle, event->pid, event->tid, time_ns), event);
    else if (event->type == DFP_EVENT_MAP)
        take_mapping(c, event, time_ns);
    else if (event->type == DFP_EVENT_FORK)
        dfp_thread_born(&c->lifecycle, dfp_find_thread(&c->tasks, event->parent.tid), event->pid, event->tid,
                        time_ns);
    else if (event->type == DFP_EVENT_EXEC)
        take_exec(c, event, time_ns);
    else if (event->type == DFP_EVENT_RENAME)
        dfp_thread_renamed(&c->tasks, dfp_need_thread(&c->lifecycle, event->pid, event->tid, time_ns),
                           event->name, time_ns);
    else if (event->type == DFP_EVENT_EXIT)
        take_exit(c, event, time_ns);
}

static void take_ring_end(struct dfp_collector *c, struct dfp_live_thread *thread,
                          const struct dfp_event *event)
{
    uint64_t time_ns = dfp_capture_ns(&c->capture, event->time_ns);

    dfp_close_thread_scopes(&c->markers, thread, time_ns);
    if (event->type == DFP_EVENT_DAMAGE) {
        c->capture.figures.stats[DFP_STAT_LOST_MARKERS]++;
        dfp_warn(&c->emitter,
                 "the program wrote over the shared memory of a thread, whose later markers are lost; "
                 "look for a stray write in it");
        return;
    }
    thread->consumers[DFP_RING_MARKERS] = NULL;
    dfp_consumer_close(event->consumer);
    /* Its destructors may yet allocate, so with the heap its end is left to a sweep. */
    if (c->capture.sampler == DFP_SAMPLER_NONE && !c->capture.settings.heap_distance &&
        thread->process->threads.len > 1)
        dfp_thread_ends(&c->lifecycle, thread, time_ns);
}

void dfp_take_event(void *collector, const struct dfp_event *event)
{
    struct dfp_collector *c = collector;
    struct dfp_live_thread *thread = event->consumer ? event->consumer->owner : NULL;

    if (thread && event->type >= DFP_EVENT_NAME && event->type <= DFP_EVENT_LOST_MARKER)
        dfp_take_marker(&c->markers, thread, event);
    else if (!event->consumer)
        take_from_kernel(c, event);
    else if (event->type == DFP_EVENT_HELLO)
        dfp_take_introduction(&c->introductions, event->consumer,
                              dfp_capture_ns(&c->capture, event->time_ns));
    else if (thread && event->type == DFP_EVENT_SAMPLE)
        take_sample(c, thread, event);
    else if (thread && event->type == DFP_EVENT_SUMS)
        dfp_take_sums(&c->markers, thread, event);
    else if (thread && event->type == DFP_EVENT_BIRTH)
        dfp_heap_take_birth(&c->heap, thread, event);
    else if (thread && event->type == DFP_EVENT_PYTHON_READY)
        dfp_python_ready(&c->python, thread->process);
    else if (thread)
        take_ring_end(c, thread, event);

    if (c->emitter.jobs.filling.len > DFP_BATCH_BYTES) {
        dfp_send_jobs(&c->emitter);
        /* A flush looks at every scope that is kept, so it waits for rows in proportion. */
        if (c->emitter.unflushed_bytes > UNFLUSHED_BYTES + (size_t)c->scopes.all.len * 16)
            dfp_outputs_relieve(&c->outputs);
    }
}

void dfp_round(struct dfp_collector *c)
{
    uint64_t horizon_ns = dfp_ticks_read(&c->hosts.consumers.ticks);

    c->capture.now_ns = dfp_capture_ns(&c->capture, horizon_ns);
    if (c->hosts.consumers.ticks.after_break_ns == horizon_ns)
        dfp_emit_notice(&c->emitter, c->capture.open,
                        dfp_capture_ns(&c->capture, c->hosts.consumers.ticks.before_break.ns),
                        c->capture.now_ns,
                        "the machine was suspended here, or its time stamp counter jumped; durations leave "
                        "that time out");
    dfp_consumers_gather(&c->hosts.consumers, &c->order);
    if (c->capture.perf)
        dfp_perf_gather(c->capture.perf, &c->order);
    if (c->waits)
        dfp_waits_gather(c->waits, &c->order);
    /* Which figures such a loss touched is not known, so all that it could have are flagged. */
    if (dfp_hosts_lost_markers(&c->hosts))
        dfp_scopes_doubt(&c->scopes);
    dfp_order_run(&c->order, horizon_ns);
    if (c->capture.perf)
        dfp_perf_watch_for_crowd(c->capture.perf, c->tasks.threads.len);
}

void dfp_sweep(struct dfp_collector *c)
{
    dfp_hosts_admit_refused(&c->hosts);
    dfp_attach_list_newcomers(&c->attacher);
    dfp_round(c);
    if (c->capture.perf)
        dfp_perf_tell_gaps(c->capture.perf);
    dfp_sweep_mark(&c->sweeper);
    dfp_round(c);
    dfp_sweep_end_marked(&c->sweeper);
    dfp_attach_newcomers(&c->attacher);
    dfp_look_for_absentees(&c->hosts, &c->tasks);
}
