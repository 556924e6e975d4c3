/* The pieces of code that a runtime has generated, over time: an address holds one function after another. */
#pragma once

#include "base/intern.h"
#include "symbols/jit_files.h"

/* The instructions from here to the next row are those of a line. */
struct dfp_jit_line {
    uint32_t offset, line;
    uint32_t file; /* in the table's strings */
};

struct dfp_jit_piece {
    uint64_t start;
    uint32_t size;
    uint32_t name;                   /* in the table's strings */
    uint32_t first_line, line_count; /* in the table's lines, by offset */
    struct dfp_interval when;        /* it came to be at this address */
};

struct dfp_jit_link {
    uint32_t piece, older;
};

/* A zeroed table is empty. */
struct dfp_jit_code {
    DFP_ARRAY(struct dfp_jit_piece) pieces; /* by id - 1, oldest first */
    DFP_ARRAY(struct dfp_jit_line) lines;
    struct dfp_interner strings;

    /* Addresses are cut into blocks of several sizes. A piece is listed, newest first, under the one or two
     * blocks that it touches, of the smallest size that it fits in. */
    struct dfp_map newest;                /* (block, bits) to a link */
    DFP_ARRAY(struct dfp_jit_link) links; /* by id - 1 */
};

/* One with no name or no size, or over 64 MB, is ignored. */
void dfp_jit_code_add(struct dfp_jit_code *code, struct dfp_jit_piece piece);
void dfp_jit_code_deinit(struct dfp_jit_code *code);

#define DFP_JIT_CONTESTED UINT32_MAX

/* The id of the piece that held an address at a time; 0 when there is none; DFP_JIT_CONTESTED when two of
 * different names may have. Runtimes list some code late, so a time before all pieces counts for the first of
 * them. */
uint32_t dfp_jit_code_find(const struct dfp_jit_code *code, uint64_t address, uint64_t time_ns);
/* NULL when the piece has no line for the address. */
const struct dfp_jit_line *dfp_jit_code_line(const struct dfp_jit_code *code,
                                             const struct dfp_jit_piece *piece, uint64_t address);
