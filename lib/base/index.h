/* A hash index over rows that the caller keeps, and numbers from 1. It holds no keys, so it takes a third of
 * a map's memory. A zeroed index is empty. */
#pragma once

#include "base/map.h"

struct dfp_index_slot {
    uint32_t hash, id;
};

struct dfp_index {
    struct dfp_index_slot *slots;
    size_t len, cap;
};

typedef bool dfp_row_matches(const void *wanted, uint32_t id);

/* The id of the row with this hash that matches, or 0. */
static inline uint32_t dfp_index_find(const struct dfp_index *index, uint64_t hash, dfp_row_matches *matches,
                                      const void *wanted)
{
    for (size_t i = (uint32_t)hash; index->len; i++) {
        struct dfp_index_slot slot = index->slots[i & (index->cap - 1)];
        if (!slot.id || (slot.hash == (uint32_t)hash && matches(wanted, slot.id)))
            return slot.id;
    }
    return 0;
}

/* For a row that dfp_index_find does not find. */
void dfp_index_add(struct dfp_index *index, uint64_t hash, uint32_t id);
void dfp_index_free(struct dfp_index *index);
