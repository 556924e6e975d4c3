/* Cgroups: the processes in one, and how long a CPU quota has held one back. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <sys/types.h>

/* Appends the processes of a cgroup and of those below it. `name` is its folder, its path as /proc/PID/cgroup
 * gives it, or the name of a systemd unit of the system. */
int dfp_cgroup_processes(const char *name, dfp_u32_array *pids, struct dfp_error *err);

struct dfp_cgroup_level {
    char *stat_path;
    uint64_t before_ns;
};

/* The cgroup and those above it, since the quota can be on any of them. Empty where none can have one. */
typedef DFP_ARRAY(struct dfp_cgroup_level) dfp_cgroup;

void dfp_cgroup_init(dfp_cgroup *cgroup, pid_t pid);
void dfp_cgroup_deinit(dfp_cgroup *cgroup);
/* Since dfp_cgroup_init, at the level that was throttled most. The kernel sums it over CPUs. */
uint64_t dfp_cgroup_throttled_ns(const dfp_cgroup *cgroup);
