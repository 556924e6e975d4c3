/* Two sorts that do less than qsort. */
#pragma once

#include "base/array.h"

struct dfp_keyed {
    uint64_t key;
    uint32_t id;
};

typedef DFP_ARRAY(struct dfp_keyed) dfp_keyed_array;

/* By rising key, in linear time. Equal keys keep their order. */
void dfp_sort_keyed(dfp_keyed_array *rows);

/* Moves the first `most` items of a total order to the front, in that order. The rest are overwritten. */
void dfp_sort_first(void *items, size_t count, size_t size, size_t most,
                    int (*compare)(const void *a, const void *b, void *context), void *context);
