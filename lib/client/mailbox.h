/* Questions to the collector. They make no system call but futex(2), and are safe in a signal handler. The
 * process must be in a capture.
 *
 * Each gives the answer's code, -ETIMEDOUT when there was none in time, or -EPIPE when the collector has
 * died. */
#pragma once

#include "client/member.h"

/* The longest that a marker, a fork or a signal handler waits. After one such wait has run out, no other
 * begins until the collector is back. */
enum { DFP_BRIEF_PATIENCE_MS = 250 };

int dfp_ask_briefly(enum dfp_question_type type, int32_t argument, uint64_t *collector_ns);
/* For a call that may wait: it waits while the collector makes progress. With no patience it only asks. */
int dfp_ask(enum dfp_question_type type, int32_t argument, int patience_ms);

/* 0 when this thread has no seccomp filter that was added during the capture; -EPERM when it may have. */
static inline int dfp_clearance(void)
{
    return dfp_ask_briefly(DFP_ASK_CLEARANCE, 0, NULL);
}

/* Has the collector say why something could not be had: `code` is that of a question, or of a system call. */
void dfp_report_obstacle(int code, enum dfp_obstacle otherwise);
