#include "base/map.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

uint64_t dfp_hash_bytes(const void *data, size_t len)
{
    const char *bytes = data;
    uint64_t hash = len, word = 0;

    for (; len > sizeof word; bytes += sizeof word, len -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = dfp_hash_pair(hash, word);
    }
    if (len)
        memcpy(&word, bytes, len);
    return dfp_hash_pair(hash, word);
}

/* The key's entry, or the free one where it would go. */
static struct dfp_map_entry *probe(const struct dfp_map *map, uint64_t a, uint64_t b)
{
    for (size_t i = dfp_hash_pair(a, b);; i++) {
        struct dfp_map_entry *entry = &map->entries[i & (map->cap - 1)];
        if (!entry->used || (entry->a == a && entry->b == b))
            return entry;
    }
}

static void grow(struct dfp_map *map)
{
    struct dfp_map old = *map;

    map->cap = old.cap ? old.cap * 2 : 16;
    map->entries = dfp_alloc(map->cap, sizeof *map->entries);
    for (size_t i = 0; i < old.cap; i++)
        if (old.entries[i].used)
            *probe(map, old.entries[i].a, old.entries[i].b) = old.entries[i];
    free(old.entries);
}

uint32_t dfp_map_get(const struct dfp_map *map, uint64_t a, uint64_t b)
{
    return map->len ? probe(map, a, b)->value : 0;
}

uint32_t *dfp_map_slot(struct dfp_map *map, uint64_t a, uint64_t b)
{
    if (map->len * 4 >= map->cap * 3)
        grow(map);
    struct dfp_map_entry *entry = probe(map, a, b);
    if (!entry->used) {
        *entry = (struct dfp_map_entry){.a = a, .b = b, .used = true};
        map->len++;
    }
    return &entry->value;
}

void dfp_map_remove(struct dfp_map *map, uint64_t a, uint64_t b)
{
    struct dfp_map_entry *found = map->len ? probe(map, a, b) : NULL;
    if (!found || !found->used)
        return;

    /* Pull later entries back over the hole, so that probing needs no tombstones. */
    size_t mask = map->cap - 1, hole = (size_t)(found - map->entries);
    for (size_t i = (hole + 1) & mask; map->entries[i].used; i = (i + 1) & mask) {
        size_t home = dfp_hash_pair(map->entries[i].a, map->entries[i].b) & mask;
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            map->entries[hole] = map->entries[i];
            hole = i;
        }
    }
    map->entries[hole] = (struct dfp_map_entry){0};
    map->len--;
}

void dfp_map_free(struct dfp_map *map)
{
    free(map->entries);
    *map = (struct dfp_map){0};
}
