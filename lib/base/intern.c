#include "base/intern.h"

#include "base/memory.h"

#include <string.h>

enum { BLOCK_BYTES = 16 * 1024 };

/* Strings with equal hashes take the keys (hash, 0), (hash, 1), ...; *rank ends at the match or the gap. */
static uint32_t lookup(const struct dfp_interner *table, const void *data, size_t len, uint64_t hash,
                       uint64_t *rank)
{
    for (*rank = 0;; ++*rank) {
        uint32_t id = dfp_map_get(&table->index, hash, *rank);
        struct dfp_interned entry = dfp_interned(table, id);
        if (!id || (entry.len == len && !memcmp(entry.text, data, len)))
            return id;
    }
}

static const char *store(struct dfp_interner *table, const void *data, size_t len)
{
    if (table->room_left <= len) {
        table->room_left = DFP_MAX(len + 1, BLOCK_BYTES);
        table->room = dfp_alloc(table->room_left, 1);
        dfp_push(&table->blocks, table->room);
    }
    char *copy = memcpy(table->room, data, len);
    table->room += len + 1;
    table->room_left -= len + 1;
    return copy;
}

uint32_t dfp_intern(struct dfp_interner *table, const void *data, size_t len)
{
    if (!len)
        return 0;
    uint64_t hash = dfp_hash_bytes(data, len), rank;
    uint32_t id = lookup(table, data, len, hash, &rank);
    if (!id) {
        id = dfp_push(&table->entries, (struct dfp_interned){store(table, data, len), (uint32_t)len}) + 1;
        *dfp_map_slot(&table->index, hash, rank) = id;
    }
    return id;
}

uint32_t dfp_intern_find(const struct dfp_interner *table, const void *data, size_t len)
{
    uint64_t rank;
    return len ? lookup(table, data, len, dfp_hash_bytes(data, len), &rank) : 0;
}

void dfp_interner_free(struct dfp_interner *table)
{
    dfp_each (block, &table->blocks)
        free(*block);
    dfp_array_free(&table->blocks);
    dfp_array_free(&table->entries);
    dfp_map_free(&table->index);
    *table = (struct dfp_interner){0};
}
