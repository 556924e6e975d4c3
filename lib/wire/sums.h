/* Sums: how a thread whose ring is nearly full goes on counting its scopes.
 *
 * For a *stretch* of time it writes no begins or ends. It adds each finished scope to a cell instead, by path
 * and duration. Cells are records in the ring, which the thread goes on changing after it has published them,
 * so they need no memory of their own and outlast the thread.
 *
 * Anyone may close a stretch, by setting a bit in the ring's `sums` word. The collector does so when it comes
 * to the stretch's first record, and the thread does before any marker that cannot be summed. Scopes that are
 * open then become ordinary ones.
 *
 * Each marker first describes its effect in a commit, then counts the word up by compare-and-swap, and only
 * then makes the changes. So a closed stretch holds each marker wholly or not at all, even if its thread has
 * died in one, and nobody waits for anybody. */
#pragma once

#include "wire/ring.h"

/* The argument of a DFP_RECORD_EXIT; 0 is the thread's exit. One record refers to another by the place in the
 * ring of its second word, and 0 means none. */
enum dfp_sum_record {
    DFP_SUM_OPEN = 1, /* struct dfp_sum_header */
    DFP_SUM_TEXT,     /* a hash, call site, text with its NUL */
    DFP_SUM_PATH,     /* key: parent path, name, whether it is an operation */
    DFP_SUM_CELL,     /* struct dfp_sum_cell; key: path, outcome, bucket */
    DFP_SUM_COUNTER,  /* struct dfp_sum_cell; key: path or 0, name, place on the thread's stack */
    /* A sample or a wait holds the thread up, so the long intervals between markers are the ones that matter
     * to attribution. These two records enclose each. */
    DFP_SUM_INSIDE, /* key: the current path or 0, its depth */
    DFP_SUM_UNSEEN,
};

enum {
    DFP_SUM_DEPTH_LIMIT = 32,
    DFP_SUM_CLOSED = 1, /* in the ring's word, whose other bits count commits */
    DFP_SUM_KEY_BITS = 20,
    /* An outcome is twice the place of a result's text, and this bit. */
    DFP_OUTCOME_LOST_MARKER = 1,
};

struct dfp_sum_cell {
    uint64_t key, count;
    union {
        struct {
            uint64_t total, own, min, max; /* in ticks */
        };
        struct {
            int64_t amount;
            uint64_t scope; /* for a counter with no path */
        };
    };
};

/* A scope that was begun in the stretch, and is open. */
struct dfp_sum_frame {
    uint64_t scope, start;
    uint64_t covered; /* ticks, by its finished children */
    uint32_t path;
    uint32_t outcome : 31, has_counter : 1;
};

/* How things stand after a marker. It overrides the cell and the frame that it names. */
struct dfp_sum_commit {
    uint64_t ticks, head, next_scope;
    uint64_t covered; /* of frames[depth] */
    uint32_t depth, cell;
    struct dfp_sum_cell value;
};

struct dfp_sum_header {
    _Atomic uint64_t closed_as;    /* the ring's word, copied here before the next stretch takes that over */
    uint64_t has_untold_intervals; /* long ones, in which the thread may have waited */
    struct dfp_sum_commit commits[2];                     /* used in turn */
    struct dfp_sum_frame frames[DFP_SUM_DEPTH_LIMIT + 1]; /* frames[0] is what was current before */
};

enum {
    DFP_SUM_HEADER_WORDS = sizeof(struct dfp_sum_header) / 8,
    DFP_SUM_CELL_WORDS = sizeof(struct dfp_sum_cell) / 8,
};

_Static_assert(2 * (DFP_RING_WORDS + 1) < 1 << DFP_SUM_KEY_BITS, "a part of a key holds any outcome");

static inline unsigned dfp_sum_turn(uint64_t word)
{
    return word >> 1 & 1;
}

static inline uint64_t dfp_sum_key(enum dfp_sum_record record, uint64_t first, uint64_t second,
                                   uint64_t third)
{
    return first | second << DFP_SUM_KEY_BITS | third << 2 * DFP_SUM_KEY_BITS |
           (uint64_t)record << 3 * DFP_SUM_KEY_BITS;
}

/* From 0. */
static inline uint32_t dfp_sum_key_part(uint64_t key, unsigned part)
{
    return key >> part * DFP_SUM_KEY_BITS & ((1 << DFP_SUM_KEY_BITS) - 1);
}

/* Durations that agree in their top six bits share a bucket, so they are within about 3 %. */
static inline uint32_t dfp_duration_bucket(uint64_t duration)
{
    unsigned shift = 58 - (unsigned)__builtin_clzll(duration | 32);

    return (uint32_t)(shift * 32 + (duration >> shift));
}
