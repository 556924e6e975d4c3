/* Samples that a thread takes of itself, in a signal handler: its registers, its stack, and its Python frames
 * if it has any, all of the same instant. The signal is the timer's where there are no perf events. Where
 * there are, a Python program is sent DFP_PYTHON_SIGNAL by perf events that the collector holds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* For a new member of a capture, which has been cleared to make system calls. Does nothing unless it is
 * needed. */
void dfp_own_samples_start(void);
/* Whether a member of this capture needs that. */
bool dfp_own_samples_wanted(void);
/* False when a handler is stuck, and may still write to its ring. */
bool dfp_own_samples_stop(void);
void dfp_own_samples_forked(void);

/* For a signal handler. `periods` is how many samples this one stands for. */
void dfp_take_own_sample(const ucontext_t *context, uint64_t periods);
