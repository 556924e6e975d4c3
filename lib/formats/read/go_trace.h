/* A Go runtime trace, between its three steps: go_trace_read.c decodes each generation's batches and offers
 * events in time order, go_scheduler.c follows goroutines and processors through them, and go_marks.c takes
 * those that change no state. */
#pragma once

#include "formats/read/reader.h"

/* The wire format's event types that mean something here. */
enum dfp_go_type {
    DFP_GO_PROCS_CHANGE = 9,
    DFP_GO_PROC_START,
    DFP_GO_PROC_STOP,
    DFP_GO_PROC_STEAL,
    DFP_GO_PROC_STATUS,
    DFP_GO_CREATE,
    DFP_GO_CREATE_SYSCALL,
    DFP_GO_START,
    DFP_GO_DESTROY,
    DFP_GO_DESTROY_SYSCALL,
    DFP_GO_STOP,
    DFP_GO_BLOCK,
    DFP_GO_UNBLOCK,
    DFP_GO_SYSCALL_BEGIN,
    DFP_GO_SYSCALL_END,
    DFP_GO_SYSCALL_END_BLOCKED,
    DFP_GO_STATUS,
    DFP_GO_GC_ACTIVE = 28,
    DFP_GO_GC_BEGIN,
    DFP_GO_GC_END,
    DFP_GO_HEAP_ALLOC = 37,
    DFP_GO_HEAP_GOAL,
    DFP_GO_TASK_BEGIN = 40,
    DFP_GO_TASK_END,
    DFP_GO_REGION_BEGIN,
    DFP_GO_REGION_END,
    DFP_GO_LOG,
    DFP_GO_SWITCH,
    DFP_GO_SWITCH_DESTROY,
    DFP_GO_CREATE_BLOCKED,
    DFP_GO_STATUS_STACK,
};

struct dfp_go_event {
    uint64_t time_ns;
    uint64_t args[4]; /* strings and stacks are the profile's ids */
    uint8_t type;
};

/* ---- The scheduler ---- */

struct dfp_go_scheduler;

struct dfp_go_scheduler *dfp_go_scheduler_open(struct dfp_reader *in);
void dfp_go_scheduler_close(struct dfp_go_scheduler *scheduler);

/* Sequence numbers start again, and every state is told again. */
void dfp_go_begin_generation(struct dfp_go_scheduler *scheduler, uint64_t time_ns);
/* Applies a thread's next event; false when it must wait for another thread's, since clocks disagree. */
bool dfp_go_apply(struct dfp_go_scheduler *scheduler, int64_t machine, const struct dfp_go_event *event);
void dfp_go_add_sample(struct dfp_go_scheduler *scheduler, uint64_t time_ns, struct dfp_go_origin origin);

/* ---- Marks ---- */

/* When, on the reader's clock, and where something happened. */
struct dfp_go_moment {
    uint64_t now_ns;
    struct dfp_go_origin origin;
};

/* Zero all but `in` to begin. */
struct dfp_go_marks {
    struct dfp_reader *in;
    struct dfp_map tasks;     /* id to scope */
    struct dfp_map innermost; /* goroutine to the index of its region + 1 */
    DFP_ARRAY(struct dfp_go_region) regions;
};

void dfp_go_marks_deinit(struct dfp_go_marks *marks);

/* Call it when a goroutine changes state: its region is active while it holds a thread. */
void dfp_go_marks_charge(struct dfp_go_marks *marks, int64_t goroutine, bool held_thread, uint64_t now_ns);
void dfp_go_marks_add_event(struct dfp_go_marks *marks, struct dfp_go_moment at,
                            const struct dfp_go_event *event);
void dfp_go_marks_add_sample(struct dfp_go_marks *marks, struct dfp_go_moment at);
