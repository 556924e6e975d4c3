/* Sampled blocks. A thread writes each birth to its ring of kind DFP_RING_HEAP, and loses the sample if that
 * is full. The birth names a slot in the process's one ring of kind DFP_RING_FREES, whose words are not a
 * queue but a table, and any thread tells of the block's end by a store there. So a free is never lost.
 *
 * A slot goes from EMPTY to HELD to a header with the time of the free in the host, and back to EMPTY in the
 * collector. The ring's head and tail count the slots that were ever taken and emptied. */
#pragma once

#include "wire/ring.h"

#define DFP_HEAP_LIBRARY "libdfprof-heap.so"

/* The argument of a DFP_RECORD_HEAP. */
enum dfp_heap_source {
    DFP_HEAP_MALLOC,
    DFP_HEAP_MAPPING,
    DFP_HEAP_POOL,
    DFP_HEAP_REMAINDER, /* what is left of a mapping; the record ends with its dfp_birth */
};

/* Follows the header. */
struct dfp_birth {
    uint64_t slot, bytes;
    union {
        uint64_t weight; /* the bytes that it stands for */
        uint64_t whole;  /* of a remainder: the slot of the block that it is left of */
    };
};

/* Follows that. Then come a bit for each line of the stack, in whole words, then the lines whose bit is set,
 * and then the Python frames as text.
 *
 * The other lines hold the same bytes as the last time that this ring carried a line to that place of a
 * dfp_stack_lines, which starts as zeros. Most of a stack does not change between two samples, and so a ring
 * holds thousands of them rather than dozens. */
enum { DFP_KEPT_REGISTERS = 8 };

struct dfp_birthplace {
    uint64_t site; /* where the allocating function returns to */
    uint64_t
        new_sites[2]; /* the same for the thread's last operator new, and nothrow new: they may be above it */
    uint64_t registers[DFP_KEPT_REGISTERS]; /* rbx, rbp, rsp, r12 to r15, rip */
    uint64_t lines;                         /* from the one that rsp is in */
};

enum { DFP_KEPT_SP = 2, DFP_LINE_WORDS = 8, DFP_LINE_BYTES = 8 * DFP_LINE_WORDS, DFP_STACK_LINES = 768 };

struct dfp_stack_lines {
    uint64_t at[1024][DFP_LINE_WORDS]; /* by address */
};

static inline uint64_t *dfp_stack_line(struct dfp_stack_lines *lines, uint64_t stack_pointer, uint64_t line)
{
    return lines->at[(stack_pointer / DFP_LINE_BYTES + line) % (sizeof lines->at / sizeof *lines->at)];
}

enum { DFP_SLOT_EMPTY, DFP_SLOT_HELD, DFP_SLOT_FREED };

/* Word 0 of the table is no slot. It says whether the program's allocations are seen. */
enum dfp_heap_sight {
    DFP_HEAP_NO_LIBRARY,
    DFP_HEAP_SEEN,
    DFP_HEAP_OTHER_MALLOC,
    DFP_HEAP_SANITIZED,
    DFP_HEAP_MAPPINGS_MISSED, /* the rest is seen */
};
