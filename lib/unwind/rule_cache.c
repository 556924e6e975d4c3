#include "unwind/rule_cache.h"

#include "symbols/guard.h"

void dfp_rule_cache_init(struct dfp_rule_cache *cache, struct dfp_binaries *binaries)
{
    dfp_resize(&cache->locations, 1);
    cache->cfi = dfp_cfi_open(binaries);
}

void dfp_rule_cache_deinit(struct dfp_rule_cache *cache)
{
    dfp_cfi_close(cache->cfi);
    dfp_index_free(&cache->location_ids);
    dfp_array_free(&cache->locations);
}

struct wanted_location {
    const struct dfp_rule_cache *cache;
    struct dfp_location location;
};

static bool is_at(const void *context, uint32_t id)
{
    const struct wanted_location *wanted = context;
    const struct dfp_location *known = &wanted->cache->locations.items[id].location;

    return known->binary == wanted->location.binary && known->address == wanted->location.address &&
           known->kind == wanted->location.kind;
}

uint32_t dfp_rule_cache_intern(struct dfp_rule_cache *cache, struct dfp_location location)
{
    uint64_t hash = dfp_hash_pair((uintptr_t)location.binary + location.kind, location.address);
    uint32_t id =
        dfp_index_find(&cache->location_ids, hash, is_at, &(struct wanted_location){cache, location});

    if (!id) {
        id = dfp_push(&cache->locations, (struct dfp_known_location){.location = location});
        dfp_index_add(&cache->location_ids, hash, id);
    }
    return id;
}

struct dfp_call dfp_rule_cache_call(struct dfp_rule_cache *cache, uint32_t id)
{
    struct dfp_known_location *known = &cache->locations.items[id];
    const struct dfp_image *image = &known->location.binary->for_unwinding;

    if (known->call_read)
        return known->call;
    known->call_read = true;
    dfp_guard_begin();
    if (dfp_image_intact(image))
        known->call = dfp_call_before(image, known->location.address + 1);
    if (known->call.kind == DFP_CALL_DIRECT && dfp_is_thunk(image, known->call.target))
        known->call.kind = DFP_CALL_INDIRECT;
    dfp_guard_end();
    return known->call;
}

void dfp_rule_cache_use(struct dfp_rule_cache *cache, const struct dfp_space *space)
{
    uint64_t layout = dfp_space_layout(space);

    if (layout >> 32 != cache->layout >> 32)
        memset(cache->entries, 0, sizeof cache->entries);
    cache->space = space;
    cache->layout = layout;
}

bool dfp_rule_cache_fill(struct dfp_rule_cache *cache, uint64_t pc, bool in_call,
                         struct dfp_cached_rule *entry)
{
    struct dfp_location location = dfp_space_locate(cache->space, pc - in_call);

    if (!location.binary && in_call)
        return false;
    uint32_t id = dfp_rule_cache_intern(cache, location);
    struct dfp_rule *rule = &cache->locations.items[id].rules[in_call];
    if (rule->kind == DFP_RULE_UNREAD)
        *rule = dfp_cfi_rule(cache->cfi, location, in_call);
    *entry = (struct dfp_cached_rule){pc << 1 | in_call, (uint32_t)cache->layout, id, *rule};
    if (entry->rule.flags & DFP_RULE_NOT_CALLED) {
        location.address += in_call;
        location.kind = entry->rule.kind == DFP_RULE_SIGNAL ? DFP_KIND_SIGNAL : location.kind;
        entry->location = dfp_rule_cache_intern(cache, location);
    }
    return true;
}
