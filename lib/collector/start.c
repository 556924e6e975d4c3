#include "collector/start.h"

#include "base/text.h"
#include "collector/events.h"
#include "collector/write/encoder.h"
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

static void warn_of_short_memory(struct dfp_collector *c)
{
    struct dfp_perf_room room = dfp_perf_room(c->capture.perf);
    bool cuts_stacks = room.stack_bytes < c->capture.settings.stack_bytes;
    char cut[96];

    snprintf(cut, sizeof cut, "samples copy %s of stack and not %s", dfp_size_text(room.stack_bytes).text,
             dfp_size_text(c->capture.settings.stack_bytes).text);
    if (cuts_stacks || room.crowds_io_uring)
        dfp_warn(&c->emitter,
                 "the locked-memory limit is low for so many CPUs, so %s%s%s; raise it with 'ulimit -l %zu', "
                 "or keep "
                 "the program to fewer CPUs with taskset",
                 cuts_stacks ? cut : "", cuts_stacks && room.crowds_io_uring ? ", and " : "",
                 room.crowds_io_uring ? "this user's programs have little of it left for io_uring" : "",
                 room.ample_bytes / 1024);
}

static int open_perf(struct dfp_collector *c, const struct dfp_request *request, struct dfp_error *err)
{
    struct dfp_perf_plan plan = {.pid = request->pid ? request->pid : c->capture.root_pid,
                                 .targets = c->capture.attached ? &c->attacher.listed : NULL,
                                 .from_exec = request->origin == DFP_FROM_LAUNCHER,
                                 .program = c->capture.settings.program,
                                 .only_children = request->origin == DFP_FROM_LAUNCHER && !request->pid,
                                 .thread_rings = c->capture.settings.rings == DFP_RINGS_THREAD,
                                 .may_end_inheritance = c->capture.settings.rings != DFP_RINGS_CPU &&
                                                        !c->capture.settings.targets.cgroup &&
                                                        !c->capture.settings.targets.all,
                                 .stack_bytes = c->capture.settings.stack_bytes,
                                 .with_probes = c->probes,
                                 .probes_read_arguments = c->capture.settings.probes.tags,
                                 .stack_is_fixed = c->capture.settings.stack_is_fixed,
                                 .sink = c->hosts.consumers.sink,
                                 .epoll = c->epoll};
    long highest_hz = dfp_proc_number(DFP_MAX_RATE_PATH, DFP_MAX_HZ);
    uint32_t hz = highest_hz > 0 && highest_hz < c->capture.hz ? (uint32_t)highest_hz : c->capture.hz;

    plan.period_ns = period_for(hz);
    if (dfp_perf_probe(&plan.access, err) < 0)
        return err->code;
    if (c->waits)
        dfp_waits_plan(c->waits, &plan);
    dfp_counters_plan(&c->counters, &plan);
    if (dfp_perf_open(&plan, &c->capture.perf, err) < 0)
        return err->code;
    if (hz < c->capture.hz)
        dfp_warn(&c->emitter,
                 "sampling at %u Hz and not %u, which is above kernel.perf_event_max_sample_rate", hz,
                 c->capture.hz);
    warn_of_short_memory(c);
    c->capture.sampler = DFP_SAMPLER_PERF;
    c->capture.period_ns = plan.period_ns;
    c->capture.kernel_samples = plan.access.kernel;
    return 0;
}

/* The kernel looks at CPU timers once a tick, which is also the step of its coarse clock. */
static void use_timer(struct dfp_collector *c, const struct dfp_error *refusal)
{
    struct timespec tick = {0};

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    c->capture.sampler = DFP_SAMPLER_TIMER;
    c->capture.period_ns = DFP_MAX(period_for(c->capture.hz), (uint64_t)tick.tv_nsec);
    if (refusal)
        dfp_warn(&c->emitter, "%s, so CPU timers sample instead, at %.0f Hz; %s", refusal->cause,
                 (double)DFP_SECOND / (double)c->capture.period_ns, refusal->remedy);
}

static int choose_sampler(struct dfp_collector *c, const struct dfp_request *request, struct dfp_error *err)
{
    enum dfp_sampler_choice choice =
        request->flags & DF_MARKERS_ONLY ? DFP_CHOOSE_NONE : c->capture.settings.sampler;

    if (c->probes && (choice == DFP_CHOOSE_TIMER || choice == DFP_CHOOSE_NONE))
        return dfp_fail(err, -EINVAL, "leave out --sampler", "--operation and --phase need perf events");
    if (choice == DFP_CHOOSE_TIMER && c->capture.attached)
        return dfp_fail(err, -EINVAL, "use perf events, or start the program under 'dfprof record'",
                        "the timer cannot attach to a running process");
    if (choice == DFP_CHOOSE_TIMER)
        use_timer(c, NULL);
    if (choice == DFP_CHOOSE_TIMER || choice == DFP_CHOOSE_NONE || open_perf(c, request, err) == 0)
        return 0;
    if (c->probes)
        return dfp_fail(err, err->code, err->remedy, "--operation and --phase need perf events, but %s",
                        err->cause);
    if (choice == DFP_CHOOSE_PERF || c->capture.attached)
        return err->code;
    use_timer(c, err);
    return 0;
}

static void add_root(struct dfp_collector *c, const struct dfp_request *request)
{
    struct dfp_live_process *process =
        dfp_need_thread(&c->lifecycle, c->capture.root_pid, c->capture.root_pid, 0)->process;

    c->tasks.kept_program = request->has_keeper ? process->id : 0;
    c->tasks.usage_before = request->usage;
    dfp_note_usage(process, c->tasks.usage_before);
    if (c->capture.perf)
        dfp_sweep_threads(&c->sweeper, process, 0);
}

static int check_proc(struct dfp_error *err)
{
    char own[16] = "";

    if (readlink("/proc/self", own, sizeof own - 1) < 0 || strtol(own, NULL, 10) != getpid())
        return dfp_fail(err, -ENOENT, "mount one, as with 'unshare --mount-proc'",
                        "/proc is missing, or belongs to another pid namespace");
    return 0;
}

static int find_targets(struct dfp_collector *c, struct dfp_error *err)
{
    if (!c->capture.attached)
        return 0;
    int rc = dfp_settings_read_targets(&c->capture.settings, c->capture.root_pid, err);
    return rc < 0 ? rc : dfp_attach_list(&c->attacher, err);
}

static void join_parts(struct dfp_collector *c)
{
    c->tasks = (struct dfp_tasks){.capture = &c->capture, .emitter = &c->emitter};
    c->scopes = (struct dfp_scopes){.capture = &c->capture, .emitter = &c->emitter};
    c->stacks = (struct dfp_stacks){.capture = &c->capture, .emitter = &c->emitter, .tasks = &c->tasks};
    c->samples = (struct dfp_samples){
        .capture = &c->capture, .emitter = &c->emitter, .scopes = &c->scopes, .stacks = &c->stacks};
    c->counters =
        (struct dfp_counters){.capture = &c->capture, .emitter = &c->emitter, .samples = &c->samples};
    c->python = (struct dfp_python){.capture = &c->capture,
                                    .emitter = &c->emitter,
                                    .stacks = &c->stacks,
                                    .interpreters.stacks = &c->stacks};
    c->hosts = (struct dfp_hosts){.capture = &c->capture, .emitter = &c->emitter};
    c->heap = (struct dfp_heap){.capture = &c->capture,
                                .emitter = &c->emitter,
                                .tasks = &c->tasks,
                                .scopes = &c->scopes,
                                .stacks = &c->stacks,
                                .samples = &c->samples,
                                .hosts = &c->hosts};
    c->markers = (struct dfp_markers){.capture = &c->capture,
                                      .emitter = &c->emitter,
                                      .tasks = &c->tasks,
                                      .scopes = &c->scopes,
                                      .stacks = &c->stacks,
                                      .consumers = &c->hosts.consumers};
    c->lifecycle = (struct dfp_lifecycle){.capture = &c->capture,
                                          .emitter = &c->emitter,
                                          .tasks = &c->tasks,
                                          .scopes = &c->scopes,
                                          .stacks = &c->stacks,
                                          .python = &c->python,
                                          .heap = &c->heap,
                                          .markers = &c->markers};
    c->sweeper = (struct dfp_sweeper){
        .capture = &c->capture, .emitter = &c->emitter, .tasks = &c->tasks, .lifecycle = &c->lifecycle};
    c->newcomers = (struct dfp_newcomers){.capture = &c->capture,
                                          .emitter = &c->emitter,
                                          .tasks = &c->tasks,
                                          .lifecycle = &c->lifecycle,
                                          .sweeper = &c->sweeper};
    c->attacher = (struct dfp_attacher){.capture = &c->capture,
                                        .emitter = &c->emitter,
                                        .tasks = &c->tasks,
                                        .hosts = &c->hosts,
                                        .lifecycle = &c->lifecycle,
                                        .sweeper = &c->sweeper};
    c->introductions = (struct dfp_introductions){.capture = &c->capture,
                                                  .tasks = &c->tasks,
                                                  .scopes = &c->scopes,
                                                  .hosts = &c->hosts,
                                                  .markers = &c->markers,
                                                  .lifecycle = &c->lifecycle,
                                                  .sweeper = &c->sweeper};
    c->meter = (struct dfp_meter){.capture = &c->capture,
                                  .emitter = &c->emitter,
                                  .tasks = &c->tasks,
                                  .samples = &c->samples,
                                  .counters = &c->counters,
                                  .hosts = &c->hosts};
    c->files = (struct dfp_files){.capture = &c->capture, .emitter = &c->emitter};
    c->outputs = (struct dfp_output_table){.capture = &c->capture,
                                           .emitter = &c->emitter,
                                           .tasks = &c->tasks,
                                           .scopes = &c->scopes,
                                           .samples = &c->samples,
                                           .hosts = &c->hosts,
                                           .heap = &c->heap,
                                           .markers = &c->markers,
                                           .meter = &c->meter};
}

/* The parts that only some captures have. */
static void open_optional_parts(struct dfp_collector *c)
{
    if (c->capture.with_waits)
        c->markers.waits = c->lifecycle.waits = c->outputs.waits = c->waits =
            dfp_waits_open(&c->tasks, &c->samples, &c->python);
    if (c->capture.settings.keep_slower_than_ns)
        c->scopes.summaries = dfp_summaries_open(&c->capture, &c->emitter, &c->scopes.last_serial);
}

static int open_probes(struct dfp_collector *c, struct dfp_error *err)
{
    if (!c->capture.launcher)
        return 0;
    int rc = dfp_settings_read_probes(&c->capture.settings, err);
    rc = rc < 0 ? rc : dfp_probes_open(&c->markers, &c->probes, err);
    c->lifecycle.probes = c->outputs.probes = c->probes;
    c->capture.with_probes = c->probes;
    return rc;
}

void dfp_collector_init(struct dfp_collector *c)
{
    c->epoll = epoll_create1(EPOLL_CLOEXEC);
    dfp_socket_init(&c->socket);
    join_parts(c);
    dfp_emitter_init(&c->emitter);
    dfp_stacks_init(&c->stacks);
    dfp_files_init(&c->files, c->epoll);
    dfp_hosts_init(&c->hosts, (struct dfp_sink){dfp_take_event, c});
}

int dfp_collector_start(struct dfp_collector *c, const struct dfp_request *request, pid_t peer,
                        struct dfp_error *err)
{
    c->capture.attached = request->origin == DFP_FROM_ATTACH;
    c->capture.launcher = request->origin >= DFP_FROM_LAUNCHER ? peer : 0;
    c->capture.root_pid = c->capture.attached ? request->pid : peer;
    if (dfp_settings_read(&c->capture.settings, request->origin < DFP_FROM_VARIABLES, err) < 0 ||
        check_proc(err) < 0 || find_targets(c, err) < 0 ||
        dfp_heap_choose(&c->heap, &c->attacher.listed, err) < 0 || dfp_hosts_open(&c->hosts, err) < 0 ||
        dfp_socket_listen(&c->socket, dfp_hosts_address(&c->hosts, DFP_WIRE_VERSION).token, err) < 0)
        return err->code;

    c->capture.rank = dfp_hosts_address(&c->hosts, DFP_WIRE_VERSION).rank;
    c->capture.hz = request->sample_hz ? DFP_MIN(request->sample_hz, DFP_MAX_HZ) : c->capture.settings.hz;
    c->capture.with_waits = c->capture.settings.waits || request->flags & DF_WAITS;
    open_optional_parts(c);
    if (open_probes(c, err) < 0 || choose_sampler(c, request, err) < 0 ||
        (c->probes && dfp_probes_start(c->probes, dfp_hosts_address(&c->hosts, DFP_WIRE_VERSION).token,
                                       c->epoll, err) < 0))
        return err->code;
    if (!(c->files.encoder = c->encoder = dfp_encoder_start(&c->emitter.jobs, c->stacks.binaries)))
        return dfp_fail(err, -EAGAIN, "check 'ulimit -u' and 'ulimit -v'",
                        "the collector cannot start a thread");

    if (dfp_hosts_announce(&c->hosts, err) < 0)
        return err->code;
    if (c->capture.sampler != DFP_SAMPLER_NONE)
        dfp_emit_weight(&c->emitter, DFP_WEIGHT_CPU, c->capture.period_ns, 0);
    if (c->waits)
        dfp_waits_start(c->waits, c->epoll);
    dfp_counters_start(&c->counters);
    dfp_cgroup_init(&c->meter.cgroup, c->capture.root_pid);
    if (c->capture.attached)
        return dfp_attach_start(&c->attacher, err);
    if (request->origin != DFP_FROM_LAUNCHER)
        add_root(c, request);
    return 0;
}

static void go(struct dfp_collector *c)
{
    c->capture.origin_ns = dfp_now_ns();
    c->capture.start_unix_ns = (int64_t)dfp_clock_ns(CLOCK_REALTIME);
    c->meter.machine_before = dfp_proc_machine_time();
    c->outputs.next_piece_ns = c->capture.settings.rotate_ns ? c->capture.settings.rotate_ns : DFP_NEVER;
    if (c->capture.perf) {
        dfp_perf_enable(c->capture.perf);
        c->capture.cpu_before_ns = dfp_perf_totals(c->capture.perf, DFP_CHANNEL_TASKS).count;
    }
    if (c->capture.attached)
        dfp_attach_begin(&c->attacher);
}

int dfp_collector_open_first(struct dfp_collector *c, const struct dfp_request *request,
                             const struct ucred *peer, struct dfp_error *err)
{
    struct dfp_file_wait opening;
    struct dfp_spool_result result;

    if (dfp_file_open(&c->files, request, peer, &opening, err) < 0)
        return err->code;
    if (dfp_file_wait_out(&c->files, &opening, &result) < 0) {
        *err = result.failure;
        return err->code;
    }
    dfp_output_start(&c->outputs, request, peer, opening.file, err);
    go(c);
    /* A new file is readable from the start. An earlier one stays until the command has begun. */
    if (result.is_new && !c->capture.begun)
        dfp_outputs_relieve(&c->outputs);
    return 0;
}

void dfp_collector_stop(struct dfp_collector *c)
{
    dfp_each (process, &c->tasks.processes)
        if ((*process)->orders)
            dfp_hosts_leave_clearance(&c->hosts, (*process)->orders, (*process)->pid, (*process)->helper_tid);
    dfp_hosts_dismiss(&c->hosts);
    dfp_each (process, &c->tasks.processes)
        if ((*process)->orders)
            dfp_consumer_order((*process)->orders, DFP_ORDER_QUIT);
    dfp_socket_stop_listening(&c->socket);
}

void dfp_collector_deinit(struct dfp_collector *c)
{
    dfp_collector_stop(c);
    dfp_perf_close(c->capture.perf);
    c->capture.perf = NULL;
    dfp_files_deinit(&c->files);
    if (c->encoder) {
        dfp_emit(&c->emitter, DFP_JOB_QUIT, 0, 0);
        dfp_send_jobs(&c->emitter);
        if (!dfp_encoder_join(c->encoder)) /* it is stuck, and nothing that it uses may be freed */
            _exit(EXIT_FAILURE);
    }
    while (c->tasks.processes.len)
        dfp_process_ends(&c->lifecycle, *dfp_last(&c->tasks.processes), c->capture.now_ns);
    dfp_array_free(&c->order.heap);
    dfp_cgroup_deinit(&c->meter.cgroup);
    dfp_probes_close(c->probes);
    dfp_newcomers_deinit(&c->newcomers);
    dfp_attacher_deinit(&c->attacher);
    dfp_markers_deinit(&c->markers);
    dfp_hosts_deinit(&c->hosts);
    dfp_waits_close(c->waits);
    dfp_python_deinit(&c->python);
    dfp_stacks_deinit(&c->stacks);
    dfp_scopes_deinit(&c->scopes);
    dfp_tasks_deinit(&c->tasks);
    dfp_emitter_deinit(&c->emitter);
    dfp_settings_deinit(&c->capture.settings);
    dfp_socket_deinit(&c->socket);
    close(c->epoll);
}
