/* Follows each thread's stack of scopes as its client does, in client/markers.c.
 *
 * An open scope is found in exactly one way: among the entries of its home thread, or in the index. */
#pragma once

#include "collector/waits/waits.h"
#include "sampler/shared/consumers.h"

/* Explicit parents can nest deeper than a thread's entries. Readers stop at 65,536. */
enum { DFP_NESTING_LIMIT = 60000 };

struct dfp_markers {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;
    struct dfp_scopes *scopes;
    struct dfp_stacks *stacks;
    struct dfp_waits *waits;
    const struct dfp_consumers *consumers;

    DFP_ARRAY(struct dfp_live_scope *) indexed; /* the open scopes that have no home */
    struct dfp_map by_handle;                   /* their places, plus one */
    struct dfp_live_scope *run;
};

void dfp_markers_deinit(struct dfp_markers *markers);

void dfp_take_marker(struct dfp_markers *markers, struct dfp_live_thread *thread,
                     const struct dfp_event *event);
/* NULL unless it is open. */
struct dfp_live_scope *dfp_find_scope(const struct dfp_markers *markers, uint64_t handle);
/* What a phase that began now would be a child of. */
struct dfp_live_scope *dfp_phase_parent(const struct dfp_live_thread *thread);
struct dfp_slot_name dfp_learn_name(struct dfp_markers *markers, struct dfp_live_thread *thread,
                                    const char *text, uint64_t site);
/* Begins a scope, and makes it current. NULL when it is dropped. */
struct dfp_live_scope *dfp_push_scope(struct dfp_markers *markers, struct dfp_live_thread *thread,
                                      struct dfp_live_scope *parent, uint64_t handle,
                                      const struct dfp_slot_name *name);
/* Ends the thread's stretch of sums, if it is in one. */
void dfp_end_stretch(struct dfp_markers *markers, struct dfp_live_thread *thread);
/* Closes what is open on a thread, or in a process, that has ended. */
void dfp_close_thread_scopes(struct dfp_markers *markers, struct dfp_live_thread *thread, uint64_t time_ns);
void dfp_close_process_scopes(struct dfp_markers *markers, struct dfp_live_process *process,
                              uint64_t time_ns);
/* Writes the visits that go on in these files up to each thread's clock, so that each file has its part. */
void dfp_cut_visits(struct dfp_markers *markers, dfp_outputs outputs);

/* Scopes that a probe makes, from outside the host. The first gives a handle, or 0 if the scope is dropped. A
 * marker may close one first, and the others then do nothing. */
uint64_t dfp_begin_outside_scope(struct dfp_markers *markers, struct dfp_live_thread *thread,
                                 struct dfp_slot_name name, bool is_phase, uint64_t time_ns);
void dfp_tag_outside_scope(struct dfp_markers *markers, struct dfp_live_thread *thread, uint64_t handle,
                           const char *key, const char *value);
void dfp_end_outside_scope(struct dfp_markers *markers, struct dfp_live_thread *thread, uint64_t handle,
                           uint64_t time_ns, uint32_t flags);

/* An operation for one run of the launcher's command. */
void dfp_run_begin(struct dfp_markers *markers, struct dfp_live_thread *thread, const char *name);
void dfp_run_enter(struct dfp_markers *markers, struct dfp_live_thread *thread, uint64_t time_ns);
void dfp_run_end(struct dfp_markers *markers, int exit_status);
