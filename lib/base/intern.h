/* Gives each distinct byte string a dense id. Id 0 is the empty string. A zeroed table is ready to use.
 * The bytes never move, and a NUL follows them. */
#pragma once

#include "base/array.h"
#include "base/index.h"

struct dfp_interned {
    const char *text;
    uint32_t len;
};

struct dfp_interner {
    DFP_ARRAY(struct dfp_interned) entries; /* by id - 1 */
    struct dfp_index index;
    DFP_ARRAY(char *) blocks;
    char *room;
    size_t room_left;
};

uint32_t dfp_intern(struct dfp_interner *table, const void *data, size_t len);
/* 0 when the bytes are not in the table. */
uint32_t dfp_intern_find(const struct dfp_interner *table, const void *data, size_t len);
/* An id for bytes that stay the caller's, and that no search finds. `id` is 0, or such an id to use again. */
uint32_t dfp_intern_borrowed(struct dfp_interner *table, uint32_t id, struct dfp_interned bytes);
void dfp_interner_free(struct dfp_interner *table);

static inline struct dfp_interned dfp_interned(const struct dfp_interner *table, uint32_t id)
{
    return id ? table->entries.items[id - 1] : (struct dfp_interned){"", 0};
}
