#include "wire/control.h"

#include "wire/waiting.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>

enum { PAGE_BYTES = 4096 };

void dfp_ring_doorbell(struct dfp_mailbox *mailbox)
{
    if (atomic_load_explicit(&mailbox->doorbell, memory_order_relaxed) ||
        atomic_exchange(&mailbox->doorbell, 1))
        return;
    mailbox->calls++;
    dfp_futex_wake(&mailbox->calls);
}

const struct dfp_control *dfp_control_attach(struct dfp_address address)
{
    struct dfp_control *control = dfp_shm_attach(address.segment, sizeof *control, SHM_RDONLY);

    if (control && control->version == DFP_WIRE_VERSION && control->address.token == address.token &&
        !dfp_capture_is_over(control))
        return control;
    if (control)
        munmap(control, sizeof *control);
    if (control || errno == EINVAL || errno == EIDRM)
        errno = ESRCH;
    return NULL;
}

static size_t header_bytes(uint32_t ring_count)
{
    return (sizeof(struct dfp_segment) + ring_count * sizeof(struct dfp_ring) + PAGE_BYTES - 1) / PAGE_BYTES *
           PAGE_BYTES;
}

size_t dfp_segment_bytes(uint32_t ring_count)
{
    return header_bytes(ring_count) + (size_t)ring_count * DFP_RING_BYTES;
}

uint64_t *dfp_segment_words(struct dfp_segment *segment, uint32_t ring_count, uint32_t ring)
{
    return (uint64_t *)((char *)segment + header_bytes(ring_count) + (size_t)ring * DFP_RING_BYTES);
}

static void *map(int id, size_t bytes, int flags)
{
    void *memory = shmat(id, NULL, flags);

    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, bytes, MADV_DONTDUMP);
    return memory;
}

void *dfp_shm_create(size_t bytes, mode_t mode, int *id)
{
    if ((*id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | SHM_NORESERVE | (int)mode)) < 0)
        return NULL;

    void *memory = map(*id, bytes, 0);
    int saved_errno = errno;
    shmctl(*id, IPC_RMID, NULL); /* Linux lets others attach for as long as anyone is attached */
    errno = saved_errno;
    return memory;
}

void *dfp_shm_attach(int id, size_t bytes, int flags)
{
    struct shmid_ds status;

    if (shmctl(id, IPC_STAT, &status) < 0)
        return NULL;
    if (status.shm_segsz == bytes && status.shm_perm.mode & SHM_DEST)
        return map(id, bytes, flags);
    errno = EINVAL;
    return NULL;
}
