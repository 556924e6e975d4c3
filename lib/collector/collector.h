/* The state of a capture, and what the files of the collector's main thread do with it. Times count from the
 * start of the capture. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "collector/jobs.h"
#include "collector/settings.h"
#include "sampler/cgroup.h"
#include "sampler/consumers.h"
#include "sampler/perf.h"
#include "sampler/proc.h"

struct dfp_live_thread;
typedef DFP_ARRAY(struct dfp_live_thread *) dfp_thread_array;

/* It is kept while it is open, and after that while a child or a thread refers to it. */
struct dfp_live_scope {
    uint64_t handle, serial;
    uint64_t start_ns, end_ns, self_active_ns;
    uint64_t covered_ns, covered_since_ns; /* by its children */
    dfp_outputs outputs, stated;           /* the files that it belongs in; those with its row as it stands */
    struct dfp_live_scope *parent, *operation;
    struct dfp_live_process *process; /* while open; NULL for a run */
    struct dfp_live_thread *home;     /* while it is among the stays of the thread that began it */
    uint32_t thread, name, result, site, flags;
    uint32_t references, open_children, depth;
    uint32_t index_place; /* in the collector's `indexed`, plus one; 0 when it is not there */
    bool open;
    bool holding; /* an operation whose jobs wait in `held` until it proves slow or fast */
    dfp_thread_array visitors;
    struct dfp_buffer held;
};

struct dfp_live_stay {
    struct dfp_live_scope *scope; /* open, or NULL for an entered one that is not */
    uint64_t handle, since_ns;
    bool entered;
};

struct dfp_told_name {
    uint32_t text, site;
};

struct dfp_live_thread {
    struct dfp_live_scope *current;
    uint64_t clock_ns; /* its time has been given to scopes up to here */
    DFP_ARRAY(struct dfp_live_stay) stays;
    struct dfp_told_name *names; /* by slot */
    struct dfp_waiter *waiter;   /* with waits */

    struct dfp_live_process *process;
    struct dfp_live_scope *origin; /* what was current where it was made */
    bool had_scope, forked;        /* a forked thread's phases are children of its origin */
    bool ran;                      /* it was sampled since its name was last read */
    pid_t tid;
    int cpu_plus_one; /* at its latest switch; 0 before the first */
    uint32_t id, name;
    uint32_t place, place_in_process;
    uint64_t start_ns, gone_ns;        /* gone_ns is not 0 once a sweep has missed it */
    dfp_outputs outputs;               /* that know of it */
    struct dfp_consumer *consumers[2]; /* by kind: markers, samples */
};

struct dfp_live_process {
    pid_t pid;
    uint32_t id, parent_id, name, flags;
    uint32_t place;
    uint64_t start_ns, gone_ns;
    struct dfp_space *space;
    dfp_thread_array threads;
    dfp_outputs outputs; /* that take all of it */

    uint32_t open_scopes, open_operations;
    DFP_ARRAY(struct dfp_live_scope *) claims; /* its open DF_SCOPE_ALL_THREADS scopes */

    bool launched;    /* a child of the launcher */
    bool awaits_exec; /* and not yet running the command */
    bool awaits_code; /* no mapping has followed its exec */
    bool top;         /* no process in the capture will wait for it */
    bool leaving;     /* it has said that it is exiting */
    struct dfp_usage usage;

    /* For where the kernel tells nothing. */
    uint64_t image, stack_start, cpu_ns, maps_read_ns, execed_ns;
    struct dfp_consumer *orders;
    pid_t helper_tid;
};

/* Figures that only grow. An output's are the difference from those at its start. */
struct dfp_figures {
    uint64_t stats[DFP_STAT_COUNT], client_stats[DFP_STAT_COUNT]; /* as counted here, and in the hosts */
    struct dfp_usage usage;
    uint64_t cpu_ns, samples, scopes;
    uint64_t counts[DFP_COUNTER_LIMIT];
};

struct dfp_live_counter {
    bool open;
    uint32_t series;
    double scale; /* makes up for the time that it was not counting */
    uint64_t scaled_ns;
};

struct dfp_live_output {
    enum dfp_origin origin;
    uint32_t id;
    pid_t owner;
    uint64_t from_ns, samples; /* of its present piece */
    struct dfp_figures at_open, at_piece;
};

struct dfp_collector {
    struct dfp_settings settings;
    enum dfp_sampler sampler;
    uint32_t hz;
    uint64_t period_ns;
    bool kernel_samples, waits;
    uint64_t origin_ns, now_ns; /* CLOCK_MONOTONIC at the start; the horizon of the latest round */
    int64_t start_unix_ns;
    struct dfp_buffer warnings; /* for the next reply, one a line */

    struct dfp_pool pool;
    struct dfp_consumers consumers;
    struct dfp_perf *perf; /* NULL with any other sampler */
    struct dfp_order order;
    struct dfp_binaries *binaries;
    struct dfp_unwinder *unwinder;
    dfp_u32_array locations; /* scratch */

    /* emit.c */
    struct dfp_jobs jobs;
    struct dfp_scribe *scribe;
    struct dfp_interner texts;
    size_t name_bytes, unflushed_bytes;
    uint32_t locations_sent, series_count, notice_count;

    /* tasks.c */
    dfp_thread_array threads;
    DFP_ARRAY(struct dfp_live_process *) processes;
    struct dfp_map threads_by_tid, processes_by_pid; /* places, plus one */
    uint32_t last_thread_id, last_process_id, processes_seen;
    bool missed_tasks; /* the kernel has lost news of them */
    uint64_t next_sweep_ns;
    uint64_t next_glance_ns;  /* at new threads, for the timer */
    uint64_t glances_paid_ns; /* when their cost so far is within their share */
    pid_t newest_pid;

    /* scopes.c */
    DFP_ARRAY(struct dfp_live_scope *)
    scopes, free_scopes;             /* all that were ever allocated; those not in use */
    struct dfp_map scopes_by_handle; /* open ones with no home: places in `indexed`, plus one */
    DFP_ARRAY(struct dfp_live_scope *) indexed;
    uint64_t last_serial;
    struct dfp_live_scope *run;

    /* figures.c */
    struct dfp_figures figures;
    struct dfp_usage usage_before, usage_departed;
    uint64_t cpu_before_ns, untold_losses;
    struct dfp_machine_time machine_before;
    dfp_cgroup cgroup;
    struct dfp_live_counter counters[DFP_COUNTER_LIMIT];

    /* outputs.c */
    struct dfp_live_output outputs[DFP_OUTPUT_LIMIT];
    dfp_outputs open, of_operations;
    dfp_outputs first; /* the output that started the capture, while it is open */
    uint32_t last_output_id;
    bool begun; /* there is something to write */
    uint64_t next_flush_ns, next_piece_ns;

    struct dfp_summaries *summaries; /* with --keep-slower-than */
    struct dfp_waiting *waiting;     /* with waits */

    /* requests.c and loop.c */
    int epoll, listener;
    pid_t root_pid;
    pid_t launcher; /* `dfprof record`, for as long as it is there to end the capture */
    bool attached;
    uint32_t kept_program; /* the id of the process whose memory a keeper holds, or 0 */
};

static inline struct dfp_control *dfp_control(const struct dfp_collector *c)
{
    return c->pool.shared.control;
}

static inline uint64_t dfp_capture_ns(const struct dfp_collector *c, uint64_t monotonic_ns)
{
    return monotonic_ns > c->origin_ns ? monotonic_ns - c->origin_ns : 0;
}

/* ---- start.c ---- */

void dfp_collector_init(struct dfp_collector *c);
/* Sets up everything but the outputs, for the first request, which came from `peer`. */
int dfp_collector_start(struct dfp_collector *c, const struct dfp_request *request, pid_t peer,
                        struct dfp_error *err);
/* Starts the clock and the sampling, once the first output is open. */
void dfp_collector_go(struct dfp_collector *c);
/* Tells the hosts that the capture is over, and takes no more requests. */
void dfp_collector_stop(struct dfp_collector *c);
/* Waits for the files. The shared memory stays, until the process ends. */
void dfp_collector_deinit(struct dfp_collector *c);

/* ---- loop.c ---- */

/* Runs a capture from its first request to its end. */
void dfp_collect(int first_request_fd);

/* ---- events.c ---- */

void dfp_take_event(void *collector, const struct dfp_event *event);
/* Deals with all that has happened up to now. */
void dfp_round(struct dfp_collector *c);

/* ---- emit.c: jobs for the scribe ---- */

static inline struct dfp_job *dfp_emit(struct dfp_collector *c, enum dfp_job_type type, dfp_outputs outputs,
                                       size_t payload_bytes)
{
    return dfp_job_add(&c->jobs.filling, type, outputs, payload_bytes);
}

/* Emits a job whose payload is this value, and gives the job. */
#define dfp_emit_value(c, type, outputs, ...)                                                                \
    __extension__({                                                                                          \
        __typeof__(__VA_ARGS__) value_ = (__VA_ARGS__);                                                      \
        struct dfp_job *job_ = dfp_emit(c, type, outputs, sizeof value_);                                    \
        memcpy(job_->payload, &value_, sizeof value_);                                                       \
        job_;                                                                                                \
    })

uint32_t dfp_emit_text(struct dfp_collector *c, const char *text);
/* For text that hosts can make without end. */
uint32_t dfp_emit_name(struct dfp_collector *c, const char *text);
/* Defines the locations that the unwinder has added. */
void dfp_emit_locations(struct dfp_collector *c);
uint32_t dfp_emit_series(struct dfp_collector *c, const char *name, const char *unit, uint64_t period_ns,
                         uint32_t flags);
void dfp_emit_meta(struct dfp_collector *c, dfp_outputs outputs, const char *key, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Something that happened from then until now, for the files that are open. */
void dfp_emit_notice(struct dfp_collector *c, uint64_t start_ns, uint64_t end_ns, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Something that holds for the whole capture. It is told once: in every file, and to the user. */
void dfp_warn(struct dfp_collector *c, const char *format, ...) __attribute__((format(printf, 2, 3)));
void dfp_send_jobs(struct dfp_collector *c);

/* ---- tasks.c: processes and threads ---- */

struct dfp_live_thread *dfp_find_thread(const struct dfp_collector *c, pid_t tid);
struct dfp_live_process *dfp_find_process(const struct dfp_collector *c, pid_t pid);
/* Finds a thread, or adds it, and its process too, from what /proc says. */
struct dfp_live_thread *dfp_need_thread(struct dfp_collector *c, pid_t pid, pid_t tid, uint64_t time_ns);
/* `creator` may be NULL. */
struct dfp_live_thread *dfp_thread_born(struct dfp_collector *c, struct dfp_live_thread *creator, pid_t pid,
                                        pid_t tid, uint64_t time_ns);
/* Gives the one thread of the new program. */
struct dfp_live_thread *dfp_process_execs(struct dfp_collector *c, struct dfp_live_process *process,
                                          const char *name, uint64_t time_ns);
void dfp_process_launched(struct dfp_collector *c, pid_t pid, const char *name, const char *command);
void dfp_thread_renamed(struct dfp_collector *c, struct dfp_live_thread *thread, const char *name,
                        uint64_t time_ns);
/* With its last thread the process ends too. */
void dfp_thread_ends(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t time_ns);
void dfp_process_ends(struct dfp_collector *c, struct dfp_live_process *process, uint64_t time_ns);
/* Writes the rows of all that are alive, as lasting until now. */
void dfp_tasks_state(struct dfp_collector *c);

/* ---- sweep.c: what only /proc can tell ---- */

void dfp_greet(struct dfp_collector *c, struct dfp_consumer *consumer, uint64_t time_ns);
/* Adds the threads that are new, and marks those that are gone. */
void dfp_sweep_threads(struct dfp_collector *c, struct dfp_live_process *process, uint64_t time_ns);
void dfp_read_maps(struct dfp_collector *c, struct dfp_live_process *process);
/* Has a round, looks at every process, and ends what is gone. */
void dfp_sweep(struct dfp_collector *c);
/* Between sweeps, finds the threads that need a timer. */
void dfp_glance(struct dfp_collector *c);

/* ---- scopes.c: the markers, and rules 1 and 2 of attribution ---- */

void dfp_take_marker(struct dfp_collector *c, struct dfp_live_thread *thread, const struct dfp_event *event);
/* Gives a thread's time up to then to its current scope. */
void dfp_thread_settle(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t time_ns);
struct dfp_live_scope *dfp_find_scope(const struct dfp_collector *c, uint64_t handle);
void dfp_scope_release(struct dfp_collector *c, struct dfp_live_scope *scope);
/* Closes what is open on a thread, or in a process, that has ended. */
void dfp_close_thread_scopes(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t time_ns);
void dfp_close_process_scopes(struct dfp_collector *c, struct dfp_live_process *process, uint64_t time_ns);
/* An operation for one run of the launcher's command. */
void dfp_run_begin(struct dfp_collector *c, struct dfp_live_thread *thread, const char *name);
void dfp_run_enter(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t time_ns);
void dfp_run_end(struct dfp_collector *c, int exit_status);
void dfp_scopes_deinit(struct dfp_collector *c);

/* ---- scope_rows.c: which files a scope is in, and its rows ---- */

/* Puts a scope, with its ancestors, in more files. */
void dfp_scope_include(struct dfp_collector *c, struct dfp_live_scope *scope, dfp_outputs outputs);
void dfp_emit_scope(struct dfp_collector *c, struct dfp_live_scope *scope, dfp_outputs outputs);
void dfp_emit_visit(struct dfp_collector *c, struct dfp_live_thread *thread, const struct dfp_live_stay *stay,
                    uint64_t end_ns);
/* Writes the rows that these files lack, of scopes that are still kept. */
void dfp_scopes_state(struct dfp_collector *c, dfp_outputs outputs);

/* ---- samples.c: stacks, and rules 3 and 4 of attribution ---- */

struct dfp_attribution {
    struct dfp_live_scope *scope;
    uint32_t flags;
};

struct dfp_attribution dfp_attribute(const struct dfp_live_thread *thread);
/* Unwinds a sample into c->locations, and sets the depth, root, leaf and flags of `row`. */
enum dfp_unwind_end dfp_unwind_sample(struct dfp_collector *c, struct dfp_live_process *process,
                                      const struct dfp_event *event, struct dfp_sample_job *row);
/* Attributes a row whose series, time, weight, labels and stack are set, and gives the files that it went to.
 */
dfp_outputs dfp_emit_sample(struct dfp_collector *c, struct dfp_live_thread *thread,
                            struct dfp_attribution to, const struct dfp_sample_job *row,
                            const uint32_t *locations);
void dfp_take_sample(struct dfp_collector *c, struct dfp_live_thread *thread, const struct dfp_event *event);

/* ---- waits.c: time off the CPU ---- */

struct dfp_waiting *dfp_waits_open(void);
void dfp_waits_close(struct dfp_waiting *waiting);
/* Adds the perf events that waits need. Whichever of them could be opened decide how waits are measured. */
void dfp_waits_plan(struct dfp_collector *c, struct dfp_perf_plan *plan);
void dfp_waits_start(struct dfp_collector *c);
void dfp_waits_describe(struct dfp_collector *c, dfp_outputs outputs);
/* A switch, or a sample of a channel for waits. `thread` is NULL for one outside the capture. */
void dfp_waits_take(struct dfp_collector *c, struct dfp_live_thread *thread, const struct dfp_event *event);
/* After a round: looks at the threads, if that is due. */
void dfp_waits_poll(struct dfp_collector *c);
void dfp_waiter_open(struct dfp_collector *c, struct dfp_live_thread *thread);
void dfp_waiter_close(struct dfp_collector *c, struct dfp_live_thread *thread);
/* For a thread that was just made, and has yet to get a CPU. */
void dfp_waiter_born(struct dfp_collector *c, struct dfp_live_thread *thread);
/* Writes the thread's waits from its clock until then. */
void dfp_waiter_settle(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t time_ns);
/* Whether its clock should stay behind at a flush, so that a long wait makes one row. */
bool dfp_waiter_holds_clock(const struct dfp_live_thread *thread);

/* ---- counters.c: --counters ---- */

void dfp_counters_plan(const struct dfp_collector *c, struct dfp_perf_plan *plan);
void dfp_counters_start(struct dfp_collector *c);
/* A switch, or a counter's sample. */
void dfp_counters_take(struct dfp_collector *c, struct dfp_live_thread *thread,
                       const struct dfp_event *event);
void dfp_counters_read(struct dfp_collector *c);
/* Sets their totals, by series. */
void dfp_counters_of(const struct dfp_collector *c, const struct dfp_live_output *output, int64_t *totals);
/* The factor for a counter that counted during only part of the CPU time. */
double dfp_counter_scale(uint64_t cpu_ns, uint64_t counted_ns);
void dfp_emit_count(struct dfp_collector *c, struct dfp_live_thread *thread, uint32_t series, int64_t amount,
                    const struct dfp_event *event);

/* ---- summaries.c: --keep-slower-than ---- */

struct dfp_summaries *dfp_summaries_open(void);
void dfp_summaries_close(struct dfp_summaries *summaries);
void dfp_hold_job(struct dfp_collector *c, struct dfp_live_scope *operation, struct dfp_job *job);

/* Call it on each job that belongs to a scope, once the job is filled. */
static inline void dfp_file_under(struct dfp_collector *c, struct dfp_live_scope *scope, struct dfp_job *job)
{
    if (scope->operation->holding)
        dfp_hold_job(c, scope->operation, job);
}

/* Keeps an operation's detail. */
void dfp_release_held(struct dfp_collector *c, struct dfp_live_scope *operation);
/* For an operation that nothing more can be added to. */
void dfp_judge_held(struct dfp_collector *c, struct dfp_live_scope *operation);
/* Writes the summaries so far, and starts new ones. */
void dfp_summaries_state(struct dfp_collector *c);

/* ---- figures.c: CPU time and counts ---- */

void dfp_note_usage(struct dfp_live_process *process, struct dfp_usage usage);
void dfp_add_usage(struct dfp_usage *sum, struct dfp_usage more);
/* Brings c->figures up to date. */
void dfp_figures_read(struct dfp_collector *c);
uint64_t dfp_count_since(const struct dfp_figures *now, const struct dfp_figures *then, enum dfp_stat stat);
void dfp_figures_of(const struct dfp_collector *c, const struct dfp_live_output *output,
                    struct dfp_flush_job *flush);

/* ---- outputs.c ---- */

/* Gives its slot, or -errno. */
int dfp_output_start(struct dfp_collector *c, const struct dfp_request *request, const struct ucred *peer,
                     struct dfp_error *err);
/* The bit of the open output with this id, or 0. */
dfp_outputs dfp_output_bit(const struct dfp_collector *c, uint32_t id);
/* Between rounds. */
void dfp_outputs_flush(struct dfp_collector *c, dfp_outputs outputs, enum dfp_flush kind);
/* Between any two events, when rows have piled up. */
void dfp_outputs_relieve(struct dfp_collector *c);
/* How many processes may still write to these. */
uint32_t dfp_outputs_users(const struct dfp_collector *c, dfp_outputs outputs);

/* ---- machine.c ---- */

/* The metadata that is the same for every output. */
void dfp_describe_capture(struct dfp_collector *c, dfp_outputs outputs);

/* ---- requests.c ---- */

int dfp_listen(struct dfp_collector *c, struct dfp_error *err);
/* Reads a request, acts on it, and sees to the reply and the descriptor. False when none has come yet. */
bool dfp_serve(struct dfp_collector *c, int fd);

/* ---- invite.c: markers from a process that is attached to ---- */

void dfp_invite(struct dfp_collector *c, pid_t pid);
