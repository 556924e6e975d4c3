/* Waiting on another process. Every wait has a deadline. All of this is safe in a signal handler. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* How long a host or `record` waits for a collector that makes no progress. */
enum { DFP_PATIENCE_MS = 10000 };

void dfp_futex_wait(const _Atomic uint32_t *word, uint32_t while_equal_to, uint64_t at_most_ns);
void dfp_futex_wake(const _Atomic uint32_t *word);
/* Sleeps on a futex, so that it needs no other system call. */
void dfp_pause(uint64_t ns);

/* A deadline that starts again whenever a counter of progress moves. */
struct dfp_deadline {
    const _Atomic uint32_t *progress; /* or NULL */
    uint32_t seen;
    uint64_t limit_ns, waited_ns, looked_ns;
};

/* Wait at most this long between two looks at a deadline. */
enum { DFP_WAIT_STEP_MS = 50 };

struct dfp_deadline dfp_deadline(int limit_ms, const _Atomic uint32_t *progress);
/* Time in which the waiter itself was stopped does not count, since the other side may have been too. */
bool dfp_deadline_passed(struct dfp_deadline *deadline);
