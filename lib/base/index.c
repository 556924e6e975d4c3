#include "base/index.h"

#include "base/memory.h"

#include <stdlib.h>

static void place(struct dfp_index *index, struct dfp_index_slot slot)
{
    size_t i = slot.hash & (index->cap - 1);

    while (index->slots[i].id)
        i = (i + 1) & (index->cap - 1);
    index->slots[i] = slot;
}

static void grow(struct dfp_index *index)
{
    struct dfp_index old = *index;

    index->cap = old.cap ? old.cap * 2 : 16;
    index->slots = dfp_alloc(index->cap, sizeof *index->slots);
    for (size_t i = 0; i < old.cap; i++)
        if (old.slots[i].id)
            place(index, old.slots[i]);
    free(old.slots);
}

void dfp_index_add(struct dfp_index *index, uint64_t hash, uint32_t id)
{
    if (index->len++ * 4 >= index->cap * 3)
        grow(index);
    place(index, (struct dfp_index_slot){(uint32_t)hash, id});
}

void dfp_index_free(struct dfp_index *index)
{
    free(index->slots);
    *index = (struct dfp_index){0};
}
