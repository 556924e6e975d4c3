/* Python frames. They must be of the same instant as the native stack, so a running thread copies its own.
 *
 * Under the timer it does so anyway. With perf events, a process whose client is ready says so. Each of its
 * threads then gets a clock of its own, which sends it a signal, and the samples that the handler writes take
 * the place of those that the kernel takes in user mode. The clock does not count in the kernel, where a
 * signal would interrupt system calls; so samples in kernel mode stay the kernel's, and have only native
 * frames. */
#pragma once

#include "collector/python/blocked.h"

struct dfp_python {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_stacks *stacks;

    struct dfp_interpreters interpreters;
    struct dfp_remote_python *remote; /* from the first blocked thread on */
    uint32_t ready_processes;
    bool lacks_an_alarm; /* a thread has had a clock but no birth alarm */
};

void dfp_python_deinit(struct dfp_python *python);

/* The process's client has its signal handler in place. */
void dfp_python_ready(struct dfp_python *python, struct dfp_live_process *process);
void dfp_python_add_thread(struct dfp_python *python, struct dfp_live_thread *thread);
void dfp_python_remove_thread(struct dfp_live_thread *thread);
/* At its end, or an exec. */
void dfp_python_remove_program(struct dfp_python *python, struct dfp_live_process *process);

/* When the loop should next have a round, so that new threads get their clocks soon. */
uint64_t dfp_python_due_ns(const struct dfp_python *python);

/* Whether a CPU sample is to be written. Of the two kinds that a thread with a clock gets, only one may be.
 */
bool dfp_python_admits(struct dfp_python *python, struct dfp_live_thread *thread,
                       const struct dfp_event *event);
/* After such a sample was unwound: tells the user if it should have had Python frames, and why it has none.
 */
void dfp_python_check_sample(struct dfp_python *python, struct dfp_live_process *process,
                             const struct dfp_event *event);

/* These two change the stack that was unwound last, which is a blocked thread's, and `row` with it. The first
 * adds its Python frames, and says whether it has; the thread must still be blocked. The second is for a
 * thread in futex(2), and if that is the GIL's, adds a frame that says so above the kernel's. */
bool dfp_python_add_blocked_frames(struct dfp_python *python, struct dfp_live_thread *thread,
                                   const struct dfp_snapshot *snapshot, struct dfp_sample_job *row);
void dfp_python_name_futex(struct dfp_python *python, struct dfp_live_process *process, uint64_t futex,
                           uint32_t kernel_depth, struct dfp_sample_job *row);
bool dfp_python_is_gil(const struct dfp_live_process *process, uint64_t futex);
/* Whether that last stack is in an interpreter whose frames can be read. */
bool dfp_python_is_in_stack(struct dfp_python *python, struct dfp_live_process *process);
