#include "sampler/shared/pool_v1.h"

#include "base/memory.h"
#include "sampler/proc.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { STRICT_OVERCOMMIT = 2 };

static size_t segment_bytes(unsigned segment)
{
    return (size_t)(dfp_v1_first_ring(segment + 1) - dfp_v1_first_ring(segment)) * DFP_RING_BYTES;
}

static void *create(struct dfp_pool_v1 *pool, size_t bytes)
{
    void *memory = dfp_shm_create(bytes, 0600, &pool->ids[pool->id_count]);

    pool->id_count += memory != NULL;
    return memory;
}

/* Untouched rings cost nothing, unless address space is limited or counted. */
static size_t affordable_bytes(void)
{
    struct rlimit space = {.rlim_cur = RLIM_INFINITY};
    bool strict = dfp_proc_number("/proc/sys/vm/overcommit_memory", 0) == STRICT_OVERCOMMIT;

    getrlimit(RLIMIT_AS, &space);
    return DFP_MIN(space.rlim_cur / 3, strict ? (size_t)320 << 20 : SIZE_MAX);
}

int dfp_pool_v1_init(struct dfp_pool_v1 *pool, struct dfp_address address)
{
    struct dfp_v1_control *control = pool->control = create(pool, sizeof *control);
    size_t affordable = affordable_bytes();

    for (unsigned i = 0; control && i < DFP_V1_SEGMENTS; i++) {
        uint32_t past = dfp_v1_first_ring(i + 1);
        if ((i && (size_t)past * DFP_RING_BYTES > affordable) ||
            !(pool->segments[i] = create(pool, segment_bytes(i))))
            break;
        control->segments[i] = pool->ids[1 + i];
        control->ring_limit = pool->ring_limit = past;
    }
    if (!control || !pool->ring_limit)
        return -errno;
    address.segment = pool->ids[0];
    control->address = pool->address = address;
    control->version = DFP_WIRE_VERSION_1;
    return 0;
}

void dfp_pool_v1_deinit(struct dfp_pool_v1 *pool)
{
    for (unsigned i = 0; i < DFP_V1_SEGMENTS && pool->segments[i]; i++)
        munmap(pool->segments[i], segment_bytes(i));
    if (pool->control)
        munmap(pool->control, sizeof *pool->control);
}

void dfp_pool_v1_announce(struct dfp_pool_v1 *pool, const struct dfp_control *control)
{
    struct dfp_v1_control *old = pool->control;

    old->pid_namespace = control->pid_namespace;
    old->collector_pid = control->collector_pid;
    old->root_pid = control->root_pid;
    old->timer_period_ns = control->timer_period_ns;
    old->stack_bytes = control->stack_bytes;
    old->ticks_are_tsc = control->ticks_are_tsc;
    old->sees_tasks = control->sees_tasks;
    old->reads_stacks = control->reads_stacks;
}

uint64_t *dfp_pool_v1_words(const struct dfp_pool_v1 *pool, uint32_t ring)
{
    unsigned segment = 0;

    while (ring >= dfp_v1_first_ring(segment + 1))
        segment++;
    return pool->segments[segment] + (size_t)(ring - dfp_v1_first_ring(segment)) * (DFP_RING_BYTES / 8);
}
