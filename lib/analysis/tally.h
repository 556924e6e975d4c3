/* Two ways to gather rows: sums by a key, and the rows of each group. */
#pragma once

#include "base/array.h"
#include "base/map.h"

struct dfp_sum {
    uint64_t a, b; /* the key */
    int64_t amount, other;
};

/* A zeroed tally is empty. */
struct dfp_tally {
    DFP_ARRAY(struct dfp_sum) sums;
    uint32_t *slots; /* a hash table, at most half full: one more than a place in `sums`, or 0 */
    size_t slot_count;
};

/* The key's sum, zero when new. The pointer lasts until the next call. */
struct dfp_sum *dfp_tally_at(struct dfp_tally *tally, uint64_t a, uint64_t b);
/* The key's amount; 0 when it has none, or the tally has been ranked. */
int64_t dfp_tally_get(const struct dfp_tally *tally, uint64_t a, uint64_t b);
/* Orders the sums by amount, the largest first, then by key. Nothing may be added afterwards. */
void dfp_tally_rank(struct dfp_tally *tally);
/* The same, but drops all but the first `most`. */
void dfp_tally_keep_largest(struct dfp_tally *tally, uint32_t most);
void dfp_tally_free(struct dfp_tally *tally);

/* Group g holds members[starts[g]] up to members[starts[g + 1]]: indices of rows, in their order. */
struct dfp_groups {
    uint32_t *starts, *members;
};

/* Groups a table's rows by a uint32_t field, whose values are below `groups`. */
#define dfp_group_by(table, field, groups)                                                                   \
    dfp_groups_make((table)->items, (table)->len, sizeof *(table)->items,                                    \
                    offsetof(__typeof__(*(table)->items), field), groups)

#define dfp_each_member(member, groups, group)                                                               \
    for (const uint32_t *member = (groups)->members + (groups)->starts[group];                               \
         member < (groups)->members + (groups)->starts[(group) + 1]; member++)

struct dfp_groups dfp_groups_make(const void *rows, uint32_t len, size_t size, size_t offset,
                                  uint32_t groups);
void dfp_groups_free(struct dfp_groups *groups);
