#include "wire/shared.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

uint32_t dfp_segment_first_ring(unsigned segment)
{
    return segment >= DFP_SEGMENTS ? DFP_RINGS : ((4u << 2 * segment) - 4) / 3;
}

/* Checks the size, since a segment's id may since have gone to another program. */
static void *attach_segment(int id, size_t bytes)
{
    struct shmid_ds status;

    if (shmctl(id, IPC_STAT, &status) < 0)
        return NULL;
    if (status.shm_segsz != bytes || !(status.shm_perm.mode & SHM_DEST)) {
        errno = EINVAL;
        return NULL;
    }
    void *memory = shmat(id, NULL, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, bytes, MADV_DONTDUMP);
    return memory;
}

int dfp_shared_attach(struct dfp_shared *shared, struct dfp_address address)
{
    struct dfp_control *control = attach_segment(address.segment, sizeof *control);

    if (!control)
        return errno == EINVAL || errno == EIDRM ? -ESRCH : -errno;
    if (control->version != DFP_WIRE_VERSION || control->address.token != address.token || control->ended) {
        shmdt(control);
        return -ESRCH;
    }
    *shared = (struct dfp_shared){.control = control};
    return 0;
}

void dfp_shared_detach(struct dfp_shared *shared)
{
    for (unsigned i = 0; i < DFP_SEGMENTS; i++)
        if (shared->segments[i])
            shmdt(shared->segments[i]);
    if (shared->control)
        shmdt(shared->control);
    *shared = (struct dfp_shared){0};
}

static pid_t parent_of(pid_t pid)
{
    char text[128];

    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t len = read(fd, text, sizeof text - 1);
    close(fd);
    text[len > 0 ? len : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* 0 for this process, 1 for its parent, and so on; INT_MAX for any other. */
static int generations_up_to(pid_t ancestor)
{
    pid_t pid = getpid();

    for (int generations = 0; pid > 0 && generations < 256; generations++, pid = parent_of(pid))
        if (pid == ancestor)
            return generations;
    return INT_MAX;
}

bool dfp_shared_discover(struct dfp_address *address)
{
    struct shm_info system;
    int nearest = INT_MAX, last_index = shmctl(0, SHM_INFO, (struct shmid_ds *)&system);

    for (int index = 0; index <= last_index && system.used_ids; index++) {
        struct shmid_ds status;
        int id = shmctl(index, SHM_STAT, &status);
        if (id < 0 || status.shm_segsz != sizeof(struct dfp_control) ||
            (status.shm_perm.cuid != 0 && status.shm_perm.cuid != geteuid()))
            continue;
        struct dfp_control *control = attach_segment(id, sizeof *control);
        if (!control)
            continue;
        bool usable = control->version == DFP_WIRE_VERSION && !control->ended &&
                      control->pid_namespace == dfp_pid_namespace();
        int generations = usable ? generations_up_to(control->root_pid) : INT_MAX;
        if (generations < nearest) {
            nearest = generations;
            *address = control->address;
        }
        shmdt(control);
    }
    return nearest != INT_MAX;
}

uint64_t *dfp_shared_words(struct dfp_shared *shared, uint32_t ring)
{
    unsigned segment = 0;

    while (ring >= dfp_segment_first_ring(segment + 1))
        segment++;
    size_t first = dfp_segment_first_ring(segment), count = dfp_segment_first_ring(segment + 1) - first;
    uint64_t *words = shared->segments[segment], *raced = NULL;
    if (!words) {
        words = attach_segment(shared->control->segments[segment], count * DFP_RING_STRIDE * sizeof *words);
        if (!words)
            return NULL;
        if (!atomic_compare_exchange_strong(&shared->segments[segment], &raced, words)) {
            shmdt(words);
            words = raced;
        }
    }
    return words + (ring - first) * DFP_RING_STRIDE;
}

int dfp_shared_claim(struct dfp_shared *shared)
{
    struct dfp_control *control = shared->control;

    for (uint32_t i = 0; i < control->ring_limit && i < DFP_RINGS; i++) {
        uint32_t state = DFP_RING_FREE;
        if (atomic_load_explicit(&control->rings[i].state, memory_order_relaxed) != state)
            continue;
        if (!dfp_shared_words(shared, i))
            return -errno;
        if (!atomic_compare_exchange_strong(&control->rings[i].state, &state, DFP_RING_CLAIMED))
            continue;
        uint32_t used = control->rings_used;
        while (used <= i && !atomic_compare_exchange_weak(&control->rings_used, &used, i + 1))
            continue;
        if (i % 64 == 63) /* many threads are coming and going: have the rings of the gone ones freed */
            dfp_shared_ring_doorbell(control);
        return (int)i;
    }
    return -ENOBUFS;
}

void dfp_shared_ring_doorbell(struct dfp_control *control)
{
    if (!atomic_load_explicit(&control->doorbell, memory_order_relaxed) &&
        !atomic_exchange(&control->doorbell, 1))
        dfp_futex_wake(&control->doorbell);
}

void dfp_futex_wait(_Atomic uint32_t *word, uint32_t while_equal_to, uint64_t at_most_ns)
{
    struct timespec limit = dfp_timespec(at_most_ns);
    syscall(SYS_futex, word, FUTEX_WAIT, while_equal_to, &limit, NULL, 0);
}

void dfp_futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

uint64_t dfp_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

int32_t dfp_mpi_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char *text = secure_getenv(names[i]), *end = text;
        long rank = text ? strtol(text, &end, 10) : -1;
        if (end != text && !*end && rank >= 0 && rank <= INT32_MAX)
            return (int32_t)rank;
    }
    return -1;
}

void dfp_address_print(char text[DFP_ADDRESS_TEXT_BYTES], struct dfp_address address)
{
    snprintf(text, DFP_ADDRESS_TEXT_BYTES, DFP_CAPTURE_VARIABLE "=%" PRIx64 ":%d:%d", address.token,
             address.segment, address.rank);
}

bool dfp_address_parse(const char *value, struct dfp_address *address)
{
    return value &&
           sscanf(value, "%" SCNx64 ":%d:%d", &address->token, &address->segment, &address->rank) == 3;
}
