/* The CPUs that a capture has events on. The scheduler is asked, since /sys/devices/system/cpu/online may be
 * missing, or made up for a container. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <sys/types.h>

/* A process can widen its affinity at any time, so CPUs that it does not use yet are covered too. They are
 * the first to get smaller rings when locked memory is short. */
enum dfp_cpu_class { DFP_CPU_EXPECTED, DFP_CPU_SPARE, DFP_CPU_CLASSES };

struct dfp_cpu {
    int number;
    enum dfp_cpu_class class;
};

typedef DFP_ARRAY(struct dfp_cpu) dfp_cpu_array;

/* Expected are the CPUs that a thread of these processes may run on now; spare, the others that the caller
 * may run on. */
void dfp_cpus_for(const dfp_u32_array *pids, dfp_cpu_array *cpus);
