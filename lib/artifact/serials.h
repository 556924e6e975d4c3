/* Finds a scope's row by its serial. Serials mostly come in runs, so neighbours share a page, and most
 * look-ups touch no hash table. A zeroed index is empty. */
#pragma once

#include "base/array.h"
#include "base/map.h"

enum { DFP_SERIAL_PAGE = 16 };

struct dfp_serial_page {
    uint64_t first;
    uint32_t rows[DFP_SERIAL_PAGE];
};

struct dfp_serials {
    DFP_ARRAY(struct dfp_serial_page) pages;
    struct dfp_map page_numbers; /* first serial to one more than its place in pages */
    uint32_t recent;
};

/* The serial's row, 0 until set. The pointer lasts until the next call. */
uint32_t *dfp_serials_slot(struct dfp_serials *index, uint64_t serial);
/* Puts the pages in rising order. No look-up may follow. */
void dfp_serials_sort(struct dfp_serials *index);
void dfp_serials_free(struct dfp_serials *index);
