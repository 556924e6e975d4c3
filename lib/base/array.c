#include "base/array.h"

#include "base/memory.h"

#include <string.h>

void *dfp_array_grow(void *items, uint32_t *cap, size_t wanted, size_t item_size)
{
    if (wanted > UINT32_MAX)
        dfp_out_of_memory();
    size_t doubled = DFP_MIN((size_t)*cap * 2 + 8, UINT32_MAX);
    *cap = (uint32_t)DFP_MAX(wanted, doubled);
    return dfp_realloc(items, *cap, item_size);
}

void *dfp_array_resize(void *items, uint32_t *len, uint32_t *cap, size_t wanted, size_t item_size)
{
    if (wanted > *cap || !items)
        items = dfp_array_grow(items, cap, wanted, item_size);
    if (wanted > *len)
        memset((char *)items + *len * item_size, 0, (wanted - *len) * item_size);
    *len = (uint32_t)wanted;
    return items;
}
