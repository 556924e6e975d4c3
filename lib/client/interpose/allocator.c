/* malloc, new and their kin. The usual path of each is a few instructions and a jump to the next definition.
 */
#include "client/interpose/next.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#define SLOW __attribute__((noinline, cold))
#define SITE __builtin_return_address(0)

static void record(uint64_t drawn, const void *block, size_t bytes, void *site)
{
    if (drawn && block &&
        dfp_next.heap->record(
            &dfp_countdown, drawn,
            &(struct dfp_allocation){
                block, bytes, DFP_HEAP_MALLOC, site, {dfp_new_sites[0], dfp_new_sites[1]}}) &&
        dfp_next.filter != dfp_next.heap->filter())
        dfp_next.filter = dfp_next.heap->filter();
}

/* ---- Allocating ---- */

/* The draw comes first, so that an exception leaves all in order. With no sample this leaves no frame either,
 * which a sanitizer's stacks would end in. */
static SLOW void *allocate(uintptr_t a, uintptr_t b, uintptr_t c, dfp_next_function *next, size_t bytes,
                           void *site)
{
    uint64_t drawn = dfp_draw(bytes);

    if (!drawn)
        return next(a, b, c);
    void *block = next(a, b, c);
    record(drawn, block, bytes, site);
    return block;
}

#define ALLOCATE(name, bytes, ...)                                                                           \
    (dfp_passes(&dfp_countdown, bytes) ? dfp_next.name(__VA_ARGS__)                                          \
                                       : allocate(PADDED(__VA_ARGS__, 0, 0, 0), dfp_next.name, bytes, SITE))
#define PADDED(a, b, c, ...) a, b, c

DFP_EXPORTED void *malloc(size_t bytes)
{
    return ALLOCATE(malloc, bytes, bytes);
}

/* A product that overflows makes the call fail, and so is never recorded. */
DFP_EXPORTED void *calloc(size_t count, size_t bytes)
{
    return ALLOCATE(calloc, count * bytes, count, bytes);
}

DFP_EXPORTED void *memalign(size_t alignment, size_t bytes)
{
    return ALLOCATE(memalign, bytes, alignment, bytes);
}

DFP_EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    return ALLOCATE(aligned_alloc, bytes, alignment, bytes);
}

DFP_EXPORTED void *valloc(size_t bytes)
{
    return ALLOCATE(valloc, bytes, bytes);
}

DFP_EXPORTED void *pvalloc(size_t bytes)
{
    return ALLOCATE(pvalloc, bytes, bytes);
}

DFP_EXPORTED int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    uint64_t drawn = dfp_passes(&dfp_countdown, bytes) ? 0 : dfp_draw(bytes);
    int rc = (int)(intptr_t)dfp_next.posix_memalign((uintptr_t)block, alignment, bytes);

    if (drawn && rc == 0)
        record(drawn, *block, bytes, SITE);
    return rc;
}

#define X(name, stand_in)                                                                                    \
    DFP_EXPORTED void *name(size_t bytes, uintptr_t second, uintptr_t third);                                \
    void *name(size_t bytes, uintptr_t second, uintptr_t third)                                              \
    {                                                                                                        \
        dfp_new_sites[!!__builtin_strstr(#name, "nothrow")] = SITE;                                          \
        return ALLOCATE(name, bytes & dfp_next.counts##name, bytes, second, third);                          \
    }
DFP_NEW_FUNCTIONS(X)
#undef X

/* ---- Freeing ---- */

static inline bool may_be_sampled(const void *block)
{
    return __builtin_expect(
        atomic_load_explicit(&dfp_next.filter[dfp_filter_place((uintptr_t)block)], memory_order_relaxed), 0);
}

/* The block ends first, while no other thread can have its address. */
static SLOW void release(void *block, uintptr_t second, uintptr_t third, dfp_next_function *next)
{
    dfp_next.heap->end(dfp_next.heap->find(block, DFP_HEAP_MALLOC));
    next((uintptr_t)block, second, third);
}

DFP_EXPORTED void free(void *block)
{
    if (may_be_sampled(block))
        release(block, 0, 0, dfp_next.free);
    else
        dfp_next.free((uintptr_t)block);
}

#define X(name, stand_in)                                                                                    \
    DFP_EXPORTED void name(void *block, uintptr_t second, uintptr_t third);                                  \
    void name(void *block, uintptr_t second, uintptr_t third)                                                \
    {                                                                                                        \
        if (may_be_sampled(block))                                                                           \
            release(block, second, third, dfp_next.name);                                                    \
        else                                                                                                 \
            dfp_next.name((uintptr_t)block, second, third);                                                  \
    }
DFP_DELETE_FUNCTIONS(X)
#undef X

/* ---- Both ---- */

/* The old block ends only once the call has not failed. If another thread has got its address by then, that
 * thread's block has another slot, and is left alone. */
static SLOW void *reallocate(void *old, size_t bytes, int flags, dfp_next_function *next, void *site)
{
    dfp_block sampled = may_be_sampled(old) ? dfp_next.heap->find(old, DFP_HEAP_MALLOC) : 0;
    uint64_t drawn = dfp_passes(&dfp_countdown, bytes) ? 0 : dfp_draw(bytes);

    if (!sampled && !drawn)
        return next((uintptr_t)old, bytes, flags);
    void *block = next((uintptr_t)old, bytes, flags);
    if (sampled && (block || !bytes))
        dfp_next.heap->end(sampled);
    record(drawn, block, bytes, site);
    return block;
}

#define REALLOCATE(name, old, bytes, flags)                                                                  \
    (!may_be_sampled(old) && dfp_passes(&dfp_countdown, bytes)                                               \
         ? dfp_next.name((uintptr_t)(old), bytes, flags)                                                     \
         : reallocate(old, bytes, flags, dfp_next.name, SITE))

DFP_EXPORTED void *realloc(void *old, size_t bytes)
{
    return REALLOCATE(realloc, old, bytes, 0);
}

DFP_EXPORTED void *rallocx(void *old, size_t bytes, int flags);

void *rallocx(void *old, size_t bytes, int flags)
{
    return REALLOCATE(rallocx, old, bytes, flags);
}

/* By the program's own realloc, as glibc's does it. Some allocators have one that would go round us. */
DFP_EXPORTED void *reallocarray(void *old, size_t count, size_t bytes)
{
    if (!__builtin_mul_overflow(count, bytes, &bytes))
        return realloc(old, bytes);
    errno = ENOMEM;
    return NULL;
}
