#include "sampler/cpus.h"

#include "sampler/proc.h"

#include <sched.h>

enum { CPU_LIMIT = 8192, SETS = CPU_LIMIT / CPU_SETSIZE }; /* the most that the kernel can be built for */

static void add_affinity(pid_t tid, cpu_set_t sum[SETS])
{
    cpu_set_t one[SETS];

    if (sched_getaffinity(tid, sizeof one, one) == 0)
        CPU_OR_S(sizeof one, sum, sum, one);
}

void dfp_cpus_for(const dfp_u32_array *pids, dfp_cpu_array *cpus)
{
    cpu_set_t expected[SETS] = {0}, own[SETS] = {0};
    dfp_u32_array tids = {0};

    add_affinity(0, own);
    dfp_each (pid, pids) {
        dfp_proc_threads((pid_t)*pid, &tids);
        dfp_each (tid, &tids)
            add_affinity((pid_t)*tid, expected);
    }
    for (size_t cpu = 0; cpu < CPU_LIMIT; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof expected, expected))
            dfp_push(cpus, (struct dfp_cpu){(int)cpu, DFP_CPU_EXPECTED});
        else if (CPU_ISSET_S(cpu, sizeof own, own))
            dfp_push(cpus, (struct dfp_cpu){(int)cpu, DFP_CPU_SPARE});
    }
    dfp_array_free(&tids);
}
