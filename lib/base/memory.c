#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_BLOCK_BYTES = 32 << 20, HEAP_STEP_BYTES = 8 << 20 };

static char *advised_heap_end; /* NULL until dfp_expect_large_tables */

void (*dfp_before_out_of_memory)(void);

void dfp_out_of_memory(void)
{
    if (dfp_before_out_of_memory)
        dfp_before_out_of_memory();
    fputs("dfprof: out of memory; raise the memory limit, or use a smaller input\n", stderr);
    _exit(2);
}

static void advise_heap(void)
{
    char *end = sbrk(0), *start = advised_heap_end - (uintptr_t)advised_heap_end % (size_t)getpagesize();

    if (end > advised_heap_end)
        madvise(start, (size_t)(end - start), MADV_HUGEPAGE);
    advised_heap_end = end;
}

void dfp_expect_large_tables(void)
{
    mallopt(M_MMAP_THRESHOLD, HUGE_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_BLOCK_BYTES);
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    advised_heap_end = advised_heap_end ? advised_heap_end : sbrk(0);
}

/* Very large tables are read at random, which huge pages make a fifth faster. The advice covers the block's
 * whole mapping, since realloc could not move one that had been split. */
static void *prepared(void *memory, size_t size)
{
    if (!memory)
        dfp_out_of_memory();
    if (size >= HUGE_BLOCK_BYTES) {
        size_t offset = (uintptr_t)memory % (size_t)getpagesize();
        madvise((char *)memory - offset, offset + malloc_usable_size(memory), MADV_HUGEPAGE);
    } else if (advised_heap_end) {
        advise_heap();
    }
    return memory;
}

void *dfp_alloc(size_t count, size_t size)
{
    return prepared(calloc(count ? count : 1, size ? size : 1), count * size);
}

void *dfp_realloc(void *memory, size_t count, size_t size)
{
    return prepared(reallocarray(memory, count ? count : 1, size ? size : 1), count * size);
}

char *dfp_format(const char *format, ...)
{
    char *text;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        dfp_out_of_memory();
    return text;
}
