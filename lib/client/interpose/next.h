/* libdfprof-heap.so alone has this folder. It defines the allocating functions, and each goes on to the
 * definition that the program would have had without it. */
#pragma once

#include "client/heap.h"

#define DFP_EXPORTED __attribute__((visibility("default")))

/* Every one of these functions takes at most six words and gives at most one. */
typedef void *dfp_next_function(uintptr_t, ...);

/* clang-format off */
/* Every C library has these. */
#define DFP_C_FUNCTIONS(X)                                                                                   \
    X(malloc) X(free) X(calloc) X(realloc) X(memalign) X(aligned_alloc) X(posix_memalign) X(valloc)          \
    X(pvalloc) X(mmap) X(munmap) X(mremap)

/* operator new and new[]: plain, nothrow, aligned, and both. Each with its stand-in, for a program that has
 * none. */
#define DFP_NEW_FUNCTIONS(X)                                                                                 \
    X(_Znwm, plain_new) X(_ZnwmRKSt9nothrow_t, quiet_new)                                                    \
    X(_ZnwmSt11align_val_t, aligned_new) X(_ZnwmSt11align_val_tRKSt9nothrow_t, quiet_aligned_new)            \
    X(_Znam, as_new) X(_ZnamRKSt9nothrow_t, quiet_new)                                                       \
    X(_ZnamSt11align_val_t, as_aligned_new) X(_ZnamSt11align_val_tRKSt9nothrow_t, quiet_aligned_new)

/* operator delete and delete[]: the same, sized, and sized and aligned. Then the other ways to free what
 * malloc gave: C23's and jemalloc's. */
#define DFP_DELETE_FUNCTIONS(X)                                                                              \
    X(_ZdlPv, as_free) X(_ZdlPvRKSt9nothrow_t, as_delete) X(_ZdlPvm, as_delete)                              \
    X(_ZdlPvSt11align_val_t, as_free) X(_ZdlPvSt11align_val_tRKSt9nothrow_t, as_free)                        \
    X(_ZdlPvmSt11align_val_t, as_free)                                                                       \
    X(_ZdaPv, as_delete) X(_ZdaPvRKSt9nothrow_t, as_delete) X(_ZdaPvm, as_delete)                            \
    X(_ZdaPvSt11align_val_t, as_free) X(_ZdaPvSt11align_val_tRKSt9nothrow_t, as_free)                        \
    X(_ZdaPvmSt11align_val_t, as_free)                                                                       \
    X(free_sized, as_free) X(free_aligned_sized, as_free) X(dallocx, as_free) X(sdallocx, as_free)
/* clang-format on */

#define DFP_LATER_FUNCTIONS(X) DFP_NEW_FUNCTIONS(X) DFP_DELETE_FUNCTIONS(X) X(rallocx, as_realloc)

struct dfp_next {
    const _Atomic uint8_t *filter; /* never NULL */
#define X(name, ...) dfp_next_function *name;
    DFP_C_FUNCTIONS(X)
    DFP_LATER_FUNCTIONS(X) /* each can be called at any time */
#undef X
    /* All ones for a form of new that does not call malloc, and so must be counted itself; else 0. */
#define X(name, ...) size_t counts##name;
    DFP_NEW_FUNCTIONS(X)
#undef X
    const struct dfp_heap_entries *heap; /* NULL until the constructor has run, or if nothing is sampled */
    uintptr_t allocator_start, allocator_bytes; /* of the library that has the next malloc */
};

extern struct dfp_next dfp_next DFP_HIDDEN;
extern DFP_THREAD_LOCAL struct dfp_countdown dfp_countdown DFP_HIDDEN;
extern DFP_THREAD_LOCAL void *dfp_new_sites[2] DFP_HIDDEN; /* as in dfp_birthplace */

/* For an allocation that did not pass; as in dfp_heap_entries. */
static inline uint64_t dfp_draw(size_t bytes)
{
    return dfp_next.heap ? dfp_next.heap->draw(&dfp_countdown, bytes) : 0;
}
