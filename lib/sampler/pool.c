#include "sampler/pool.h"

#include "base/memory.h"
#include "sampler/proc.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <unistd.h>

enum { STRICT_OVERCOMMIT = 2 };

static void *create_segment(struct dfp_pool *pool, size_t bytes)
{
    int id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | SHM_NORESERVE | 0600);
    if (id < 0)
        return NULL;

    void *memory = shmat(id, NULL, 0);
    int saved_errno = errno;
    shmctl(id, IPC_RMID, NULL); /* Linux lets others attach for as long as we are attached */
    errno = saved_errno;
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, bytes, MADV_DONTDUMP);
    pool->ids[pool->id_count++] = id;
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

int dfp_pool_create(struct dfp_pool *pool, struct dfp_error *err)
{
    struct dfp_control *control = pool->shared.control = create_segment(pool, sizeof *control);
    size_t ring_bytes = DFP_RING_STRIDE * sizeof(uint64_t), affordable = affordable_bytes();

    for (unsigned i = 0; control && i < DFP_SEGMENTS; i++) {
        uint32_t first = dfp_segment_first_ring(i), past = dfp_segment_first_ring(i + 1);
        bool wanted = !i || past * ring_bytes <= affordable;
        uint64_t *words = wanted ? create_segment(pool, (past - first) * ring_bytes) : NULL;
        if (!words)
            break;
        pool->shared.segments[i] = words;
        control->segments[i] = pool->ids[1 + i];
        control->ring_limit = pool->ring_limit = past;
    }
    if (!control || !control->ring_limit)
        return dfp_fail(err, -errno, "allow shmget and shmat, and check 'ipcs -l' and 'ulimit -v'",
                        "cannot make System V shared memory: %s", strerror(errno));
    if (getrandom(&control->address.token, sizeof control->address.token, 0) < 0)
        return dfp_fail(err, -errno, NULL, "cannot get a random number: %s", strerror(errno));
    control->version = DFP_WIRE_VERSION;
    control->address.segment = pool->ids[0];
    control->address.rank = dfp_mpi_rank();
    pool->address = control->address;
    control->pid_namespace = pool->pid_namespace = dfp_pid_namespace();
    control->collector_pid = getpid();
    return 0;
}

int dfp_pool_admit(const struct dfp_pool *pool, uid_t user)
{
    struct shmid_ds status;

    for (unsigned i = 0; i < pool->id_count; i++) {
        if (shmctl(pool->ids[i], IPC_STAT, &status) < 0)
            return -errno;
        status.shm_perm.uid = user;
        if (shmctl(pool->ids[i], IPC_SET, &status) < 0)
            return -errno;
    }
    return 0;
}

uint32_t dfp_pool_users(const struct dfp_pool *pool)
{
    struct shmid_ds status;

    return shmctl(pool->ids[0], IPC_STAT, &status) == 0 && status.shm_nattch ? (uint32_t)status.shm_nattch - 1
                                                                             : 0;
}
