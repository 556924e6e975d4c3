/* Run-time addresses to locations and their rules. A rule is read once for each location, and a small cache
 * in front of that spares nearly every frame the search for its mapping. */
#pragma once

#include "base/index.h"
#include "symbols/space.h"
#include "symbols/x86_calls.h"
#include "unwind/cfi.h"

struct dfp_known_location {
    struct dfp_location location;
    struct dfp_rule rules[2]; /* by in_call */
    bool call_read;
    struct dfp_call call; /* that ends just after the location */
};

/* All that a frame needs, in half a cache line. */
struct dfp_cached_rule {
    uint64_t key; /* the run-time address, doubled, plus in_call */
    uint32_t layout, location;
    struct dfp_rule rule;
};

enum { DFP_RULE_CACHE_BITS = 14 };

struct dfp_rule_cache {
    /* Direct-mapped. An entry holds for the layout that it names, and layouts are numbered from 1. */
    struct dfp_cached_rule entries[1 << DFP_RULE_CACHE_BITS];
    const struct dfp_space *space;
    uint64_t layout; /* the space's; every entry's layout has the same high half */

    DFP_ARRAY(struct dfp_known_location) locations; /* by id, from 1 */
    struct dfp_index location_ids;
    struct dfp_cfi *cfi;
};

/* `cache` must be zeroed. */
void dfp_rule_cache_init(struct dfp_rule_cache *cache, struct dfp_binaries *binaries);
void dfp_rule_cache_deinit(struct dfp_rule_cache *cache);
uint32_t dfp_rule_cache_intern(struct dfp_rule_cache *cache, struct dfp_location location);
/* The call that would return to a location. One through a PLT stub counts as indirect. */
struct dfp_call dfp_rule_cache_call(struct dfp_rule_cache *cache, uint32_t id);

/* Sets the space that later addresses are in. */
void dfp_rule_cache_use(struct dfp_rule_cache *cache, const struct dfp_space *space);
bool dfp_rule_cache_fill(struct dfp_rule_cache *cache, uint64_t pc, bool in_call,
                         struct dfp_cached_rule *entry);

/* `in_call` says that `pc` is a return address. NULL for one that is in no code. The entry lasts only until
 * the next look-up. */
static inline const struct dfp_cached_rule *dfp_rule_cache_find(struct dfp_rule_cache *cache, uint64_t pc,
                                                                bool in_call)
{
    uint64_t key = pc << 1 | in_call;
    uint32_t layout = (uint32_t)cache->layout;
    struct dfp_cached_rule *entry =
        &cache->entries[(key + layout) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - DFP_RULE_CACHE_BITS)];

    if (in_call && (int64_t)pc < 0) /* the key has no room for the top bit, and no user code is there */
        return NULL;
    if (entry->key == key && entry->layout == layout)
        return entry;
    return dfp_rule_cache_fill(cache, pc, in_call, entry) ? entry : NULL;
}
