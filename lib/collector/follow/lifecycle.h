/* What happens in every part when a thread or process is born, runs another program, or ends. A part that
 * keeps something for each thread or process is told from here. */
#pragma once

#include "collector/heap/heap.h"
#include "collector/probes/probes.h"

struct dfp_lifecycle {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;
    struct dfp_scopes *scopes;
    struct dfp_stacks *stacks;
    struct dfp_python *python;
    struct dfp_waits *waits;
    struct dfp_heap *heap;
    struct dfp_markers *markers;
    struct dfp_probes *probes;
};

/* Finds a thread, or adds it, and its process too, from what /proc says. */
struct dfp_live_thread *dfp_need_thread(struct dfp_lifecycle *lifecycle, pid_t pid, pid_t tid,
                                        uint64_t time_ns);
/* `creator` may be NULL. */
struct dfp_live_thread *dfp_thread_born(struct dfp_lifecycle *lifecycle, struct dfp_live_thread *creator,
                                        pid_t pid, pid_t tid, uint64_t time_ns);
/* Gives the one thread of the new program. */
struct dfp_live_thread *dfp_process_execs(struct dfp_lifecycle *lifecycle, struct dfp_live_process *process,
                                          const char *name, uint64_t time_ns);
/* A child of the launcher that is about to exec the command. */
void dfp_process_launched(struct dfp_lifecycle *lifecycle, pid_t pid, const char *name, const char *command);
/* With its last thread the process ends too. */
void dfp_thread_ends(struct dfp_lifecycle *lifecycle, struct dfp_live_thread *thread, uint64_t time_ns);
void dfp_process_ends(struct dfp_lifecycle *lifecycle, struct dfp_live_process *process, uint64_t time_ns);

void dfp_warn_of_no_ring(struct dfp_emitter *emitter, const struct dfp_error *err);
