/* The two accounts that the kernel charges perf's rings to (perf_mmap, in kernel/events/core.c).
 *
 * A ring is charged to its user's account first, until that holds kernel.perf_event_mlock_kb for each online
 * CPU. The rest is charged to the process that maps it, up to its RLIMIT_MEMLOCK. But io_uring charges the
 * user's account too, and fails when that would pass the host's RLIMIT_MEMLOCK. So whatever our rings take
 * from the user's account, the host's io_uring loses, and we use the collector's own account where we can. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct dfp_lock_limits {
    size_t own_bytes;  /* the collector's account; SIZE_MAX when the kernel sets it no limit */
    size_t host_bytes; /* what the host's io_uring may have of the user's account; SIZE_MAX likewise */
    size_t user_bytes; /* our share of what perf may have of the user's account */
};

/* Also raises our own soft limit to the hard one. */
struct dfp_lock_limits dfp_lock_limits_for(pid_t host);
/* How much to lock, when `ample_bytes` would cost the samples nothing. The user's account is drawn on only
 * when ours is too small for that, and never beside a host that shows signs of io_uring. */
size_t dfp_lock_budget(const struct dfp_lock_limits *limits, size_t ample_bytes, bool has_io_uring);
/* Whether a process has an io_uring or liburing, or its program mentions them. One that is yet to start has a
 * `program` and no pid. */
bool dfp_may_use_io_uring(pid_t pid, const char *program);

/* Rings that nothing writes to. While they fill the user's account, other rings are charged to our own. */
struct dfp_placeholder {
    void *start;
    size_t bytes;
};

typedef DFP_ARRAY(struct dfp_placeholder) dfp_placeholders;

/* Fills the user's account, but for `left_bytes`. Release it as soon as the real rings are mapped. */
void dfp_user_account_hold(dfp_placeholders *held, size_t left_bytes);
void dfp_user_account_release(dfp_placeholders *held);
/* What is charged to our own account now. */
size_t dfp_own_account_bytes(void);

/* Explains a refusal to map a ring. */
int dfp_no_locked_memory(int code, bool has_io_uring, struct dfp_error *err);
