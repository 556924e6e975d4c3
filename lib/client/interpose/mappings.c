/* Large anonymous mappings. Any part of one can be unmapped, and mremap does not say what kind it is given,
 * so all of them are listed here, sampled or not. */
#include "client/interpose/next.h"

#include "wire/waiting.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/mman.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

/* The least is where glibc's malloc, too, begins to map. */
enum { LEAST_BYTES = 128 * 1024, MAPPING_LIMIT = 16384, LOCK_PATIENCE_MS = 1000 };

struct mapping {
    uintptr_t start, end;
    uint64_t serial;
    dfp_block block;
};

static struct mapping mappings[MAPPING_LIMIT];
static _Atomic uint32_t count, locked, missed;
static _Atomic uint64_t last_serial;
static DFP_THREAD_LOCAL bool is_holder;

/* A signal handler cannot wait for the holder that it has interrupted, and no thread waits long, since a
 * garbage collector may have stopped the holder. The list then misses a change, and is no longer to be
 * believed. */
static bool lock(void)
{
    struct dfp_deadline deadline = dfp_deadline(LOCK_PATIENCE_MS, NULL);
    bool was_holder = is_holder;

    is_holder = true;
    while (was_holder || atomic_exchange(&locked, true)) {
        if (was_holder || missed || dfp_deadline_passed(&deadline)) {
            missed = true;
            is_holder = was_holder;
            return false;
        }
        dfp_pause(20 * DFP_US);
    }
    return true;
}

static void unlock(void)
{
    if (atomic_exchange(&missed, false)) {
        dfp_next.heap->tell(DFP_HEAP_MAPPINGS_MISSED);
        while (count)
            dfp_next.heap->end(mappings[--count].block);
    }
    locked = false;
    is_holder = false;
}

static void forget_all(void)
{
    count = locked = missed = is_holder = 0;
}

__attribute__((constructor(102))) static void construct(void)
{
    pthread_atfork(NULL, NULL, forget_all);
}

/* ---- The list ---- */

static uintptr_t end_of(const void *address, size_t bytes)
{
    return ((uintptr_t)address + bytes + DFP_PAGE_BYTES - 1) & -(uintptr_t)DFP_PAGE_BYTES;
}

static void keep_part(struct mapping whole, uintptr_t start, uintptr_t end)
{
    if (start < end && count < MAPPING_LIMIT)
        mappings[count++] = (struct mapping){
            start, end, whole.serial,
            whole.block ? dfp_next.heap->record_remainder(whole.block, (void *)start, end - start) : 0};
}

/* Another thread may have mapped the range again since it was unmapped, so only mappings up to `serial` are
 * cut. Says whether any was. */
static bool cut(uintptr_t start, uintptr_t end, uint64_t serial)
{
    bool found = false;

    for (uint32_t i = count; i--;) {
        struct mapping whole = mappings[i];
        if (whole.start >= end || whole.end <= start || whole.serial > serial)
            continue;
        mappings[i] = mappings[--count];
        keep_part(whole, end, whole.end);
        keep_part(whole, whole.start, start); /* last, as it takes over the address */
        dfp_next.heap->end(whole.block);
        found = true;
    }
    return found;
}

static bool remove_range(const void *address, size_t bytes, uint64_t serial)
{
    int saved_errno = errno;
    bool found = false;

    if (count && lock()) {
        found = cut((uintptr_t)address, end_of(address, bytes), serial);
        unlock();
    }
    errno = saved_errno;
    return found;
}

static void add_range(const void *address, size_t bytes, void *site)
{
    int saved_errno = errno;
    struct mapping made = {(uintptr_t)address, end_of(address, bytes), ++last_serial, 0};
    struct dfp_allocation allocation = {address, made.end - made.start, DFP_HEAP_MAPPING, site, {0}};
    uint64_t drawn = dfp_passes(&dfp_countdown, allocation.bytes) ? 0 : dfp_draw(allocation.bytes);

    if (lock()) {
        cut(made.start, made.end, UINT64_MAX);
        if (count < MAPPING_LIMIT) {
            made.block = drawn ? dfp_next.heap->record(&dfp_countdown, drawn, &allocation) : 0;
            mappings[count++] = made;
        } else {
            dfp_next.heap->tell(DFP_HEAP_MAPPINGS_MISSED);
        }
        unlock();
    }
    errno = saved_errno;
}

/* ---- The calls ---- */

/* What the allocator maps is counted block by block. Stacks and reserved address space are no heap. */
static bool is_heap(size_t bytes, int protection, int flags, const void *site)
{
    return bytes >= LEAST_BYTES && dfp_next.heap && protection & PROT_WRITE && flags & MAP_ANONYMOUS &&
           !(flags & (MAP_NORESERVE | MAP_STACK | MAP_GROWSDOWN)) &&
           (uintptr_t)site - dfp_next.allocator_start >= dfp_next.allocator_bytes;
}

DFP_EXPORTED void *mmap(void *wanted, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    uint64_t serial = last_serial;
    void *address = dfp_next.mmap((uintptr_t)wanted, bytes, protection, flags, fd, offset);

    if (address != MAP_FAILED && is_heap(bytes, protection, flags, __builtin_return_address(0)))
        add_range(address, bytes, __builtin_return_address(0));
    else if (address != MAP_FAILED && flags & MAP_FIXED)
        remove_range(address, bytes, serial);
    return address;
}

DFP_EXPORTED void *mmap64(void *wanted, size_t bytes, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

DFP_EXPORTED int munmap(void *address, size_t bytes)
{
    uint64_t serial = last_serial;
    int rc = (int)(intptr_t)dfp_next.munmap((uintptr_t)address, bytes);

    if (rc == 0)
        remove_range(address, bytes, serial);
    return rc;
}

DFP_EXPORTED void *mremap(void *old, size_t old_bytes, size_t bytes, int flags, ...)
{
    uint64_t serial = last_serial;
    va_list rest;

    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);

    void *address = dfp_next.mremap((uintptr_t)old, old_bytes, bytes, flags, wanted);
    if (address != MAP_FAILED && old_bytes && remove_range(old, old_bytes, serial))
        add_range(address, bytes, __builtin_return_address(0));
    else if (address != MAP_FAILED && flags & MREMAP_FIXED)
        remove_range(address, bytes, serial);
    return address;
}
