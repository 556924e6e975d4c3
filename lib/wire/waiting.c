#include "wire/waiting.h"

#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void dfp_futex_wait(const _Atomic uint32_t *word, uint32_t while_equal_to, uint64_t at_most_ns)
{
    struct timespec limit = dfp_timespec(at_most_ns);
    syscall(SYS_futex, word, FUTEX_WAIT, while_equal_to, &limit, NULL, 0);
}

void dfp_futex_wake(const _Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void dfp_pause(uint64_t ns)
{
    _Atomic uint32_t never = 0;
    dfp_futex_wait(&never, 0, ns);
}

struct dfp_deadline dfp_deadline(int limit_ms, const _Atomic uint32_t *progress)
{
    return (struct dfp_deadline){.progress = progress,
                                 .seen = progress ? *progress : 0,
                                 .limit_ns = (uint64_t)limit_ms * DFP_MS,
                                 .looked_ns = dfp_now_ns()};
}

bool dfp_deadline_passed(struct dfp_deadline *deadline)
{
    const uint64_t longest_step_ns = 2 * DFP_WAIT_STEP_MS * DFP_MS;
    uint64_t step_ns = dfp_now_ns() - deadline->looked_ns;
    uint32_t progress = deadline->progress ? *deadline->progress : 0;

    deadline->looked_ns += step_ns;
    deadline->waited_ns += step_ns < longest_step_ns ? step_ns : longest_step_ns;
    if (progress != deadline->seen)
        deadline->waited_ns = 0;
    deadline->seen = progress;
    return deadline->waited_ns >= deadline->limit_ns;
}
