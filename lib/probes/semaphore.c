#include "probes/semaphore.h"

#include "sampler/proc.h"
#include "symbols/maps.h"

#include <errno.h>
#include <sys/uio.h>

struct search {
    const struct dfp_semaphore *semaphore;
    bool found;
};

static void look_for_semaphore(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct search *search = context;
    uint64_t at = search->semaphore->runtime_addr - mapping->start;

    search->found |= !executable && at < mapping->len && mapping->inode == search->semaphore->inode &&
                     mapping->file_offset + at == search->semaphore->file_offset;
}

int dfp_semaphore_add(pid_t pid, const struct dfp_semaphore *semaphore, int amount)
{
    struct search search = {.semaphore = semaphore};
    uint16_t count;
    struct iovec here = {&count, sizeof count}, there = {(void *)semaphore->runtime_addr, sizeof count};

    pid = dfp_proc_running_thread(pid);
    dfp_maps_visit(pid, look_for_semaphore, &search);
    if (!search.found)
        return -EAGAIN;
    if (process_vm_readv(pid, &here, 1, &there, 1, 0) < 0)
        return -errno;
    count = (uint16_t)(count + amount < 0 ? 0 : count + amount);
    return process_vm_writev(pid, &here, 1, &there, 1, 0) >= 0 ? 0 : errno == EFAULT ? -EAGAIN : -errno;
}
