#include "base/intern.h"

#include "base/memory.h"

#include <string.h>

enum { BLOCK_BYTES = 16 * 1024 };

struct wanted_bytes {
    const struct dfp_interner *table;
    const void *data;
    size_t len;
};

static bool has_bytes(const void *context, uint32_t id)
{
    const struct wanted_bytes *wanted = context;
    struct dfp_interned entry = dfp_interned(wanted->table, id);

    return entry.len == wanted->len && !memcmp(entry.text, wanted->data, entry.len);
}

static uint32_t lookup(const struct dfp_interner *table, const void *data, size_t len, uint64_t hash)
{
    return dfp_index_find(&table->index, hash, has_bytes, &(struct wanted_bytes){table, data, len});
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
    uint64_t hash = dfp_hash_bytes(data, len);
    uint32_t id = lookup(table, data, len, hash);
    if (!id) {
        id = dfp_push(&table->entries, (struct dfp_interned){store(table, data, len), (uint32_t)len}) + 1;
        dfp_index_add(&table->index, hash, id);
    }
    return id;
}

uint32_t dfp_intern_find(const struct dfp_interner *table, const void *data, size_t len)
{
    return len ? lookup(table, data, len, dfp_hash_bytes(data, len)) : 0;
}

uint32_t dfp_intern_borrowed(struct dfp_interner *table, uint32_t id, struct dfp_interned bytes)
{
    if (!id)
        return dfp_push(&table->entries, bytes) + 1;
    table->entries.items[id - 1] = bytes;
    return id;
}

void dfp_interner_free(struct dfp_interner *table)
{
    dfp_each (block, &table->blocks)
        free(*block);
    dfp_array_free(&table->blocks);
    dfp_array_free(&table->entries);
    dfp_index_free(&table->index);
    *table = (struct dfp_interner){0};
}
