/* An origin is where blocks come from, as finely as a sentence can say it: a row of the ranked tree, and a
 * short chain of callers. The chain reaches past a program's own wrappers of malloc, and does not split a
 * recursion. */
#pragma once

#include "analysis/heap/estimate.h"
#include "analysis/scopes/rollup.h"

enum { DFP_CHAIN_FUNCTIONS = 4 };

/* It is compared as bytes, and has no padding. */
struct dfp_origin {
    uint32_t row;
    uint32_t library; /* the function that the program's own code called, when that did not allocate itself */
    uint32_t functions[DFP_CHAIN_FUNCTIONS]; /* the nearest first; the program's own, if the stack has any */
    uint32_t others;                         /* how many more origins of its row have been pooled into it */
};

struct dfp_origins {
    DFP_ARRAY(struct dfp_origin) all;
    uint32_t *of_block;
};

/* Both results live in the arena. */
struct dfp_origins dfp_origins_of(struct dfp_arena *arena, const struct dfp_rollup *rollup);
/* Pools each row's minor origins into the heaviest of them, so that what is spread thin can be seen too.
 * `weights` is by origin, and is positive for those to pool. */
struct dfp_origins dfp_pool_origins(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                    const struct dfp_origins *origins, const int64_t *weights);
