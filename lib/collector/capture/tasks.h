/* The table of live processes and threads, and their rows. follow/lifecycle.h decides when they come and go.
 */
#pragma once

#include "collector/capture/capture.h"
#include "collector/capture/live.h"

/* For a process in another pid namespace that had gone before its numbers could be looked up, and for numbers
 * that are not the host's to give. */
enum { DFP_STAND_IN_PID = 1 << 30 };

struct dfp_tasks {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;

    dfp_thread_array threads;
    DFP_ARRAY(struct dfp_live_process *) processes;
    struct dfp_map threads_by_tid, processes_by_pid; /* places, plus one */
    uint32_t last_thread_id, last_process_id, processes_seen;
    uint32_t kept_program; /* the id of the process whose memory a keeper holds, or 0 */
    struct dfp_usage usage_before, usage_departed; /* CPU time: before the capture; of processes that ended */
};

/* The table must be empty. */
void dfp_tasks_deinit(struct dfp_tasks *tasks);

struct dfp_live_thread *dfp_find_thread(const struct dfp_tasks *tasks, pid_t tid);
struct dfp_live_process *dfp_find_process(const struct dfp_tasks *tasks, pid_t pid);

/* `parent` may be NULL. The caller gives the process a space and a thread. */
struct dfp_live_process *dfp_add_process(struct dfp_tasks *tasks, const struct dfp_live_process *parent,
                                         pid_t pid, uint64_t time_ns);
struct dfp_live_thread *dfp_add_thread(struct dfp_tasks *tasks, struct dfp_live_process *process, pid_t tid,
                                       uint32_t name, uint64_t time_ns);
/* Both free it, and move the table's last into its place. */
void dfp_remove_thread(struct dfp_tasks *tasks, struct dfp_live_thread *thread);
void dfp_remove_process(struct dfp_tasks *tasks, struct dfp_live_process *process);

void dfp_thread_renamed(struct dfp_tasks *tasks, struct dfp_live_thread *thread, const char *name,
                        uint64_t time_ns);
/* Names the process, and writes its row with its command line. */
void dfp_describe_program(struct dfp_tasks *tasks, struct dfp_live_process *process, const char *short_name);
/* Loads the process's mappings from /proc, at most once in a round. */
void dfp_read_maps(const struct dfp_tasks *tasks, struct dfp_live_process *process);
/* Takes a reading of its CPU time, unless that is older than the last. */
void dfp_note_usage(struct dfp_live_process *process, struct dfp_usage usage);
void dfp_add_usage(struct dfp_usage *sum, struct dfp_usage more);

/* A NULL command leaves it as it was. */
void dfp_emit_process(struct dfp_tasks *tasks, const struct dfp_live_process *process, uint64_t end_ns,
                      const char *command);
void dfp_emit_thread(struct dfp_tasks *tasks, const struct dfp_live_thread *thread, uint64_t end_ns,
                     dfp_outputs outputs);
/* The files that need its row. */
dfp_outputs dfp_thread_outputs(const struct dfp_tasks *tasks, const struct dfp_live_thread *thread);
/* Writes the rows of all that are alive, as lasting until now. */
void dfp_tasks_flush(struct dfp_tasks *tasks);
