/* The running processes that a capture attaches to: some with their descendants, a cgroup's, or all. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Exactly one of `pids`, `cgroup` and `all` is set. */
struct dfp_targets {
    dfp_u32_array pids;
    bool without_children;
    const char *cgroup; /* a folder, a path as in /proc/PID/cgroup, or a systemd unit */
    bool all;
};

/* Appends the numbers of a list such as "12,15"; spaces and line ends separate them too. */
int dfp_parse_pids(const char *list, dfp_u32_array *pids, struct dfp_error *err);
/* Replaces *pids with the processes as they are now, apart from the caller. Those that were given by number
 * come first, whether they exist or not. On success there is at least one. */
int dfp_targets_list(const struct dfp_targets *targets, dfp_u32_array *pids, struct dfp_error *err);
