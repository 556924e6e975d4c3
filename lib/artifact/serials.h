/* Finds a scope's row by its serial. Serials mostly come in runs, so neighbours share a page, and most
 * look-ups touch no hash table. A zeroed index is empty. */
#pragma once

#include "profile/profile.h"

enum { DFP_SERIAL_PAGE = 16, DFP_RECENT_SERIAL_PAGES = 1024 };

struct dfp_serial_page {
    uint64_t first;
    uint32_t rows[DFP_SERIAL_PAGE];
};

struct dfp_serials {
    DFP_ARRAY(struct dfp_serial_page) pages;
    struct dfp_map page_numbers; /* first serial to one more than its place in pages */
    uint32_t
        recent[DFP_RECENT_SERIAL_PAGES]; /* the same, by the low bits; each thread is in a page of its own */
};

/* One more than the page's place. A new page is added. */
uint32_t dfp_serials_page(struct dfp_serials *index, uint64_t first);

/* The serial's row, 0 until set. The pointer lasts until the next call. */
static inline uint32_t *dfp_serials_slot(struct dfp_serials *index, uint64_t serial)
{
    uint64_t first = serial - serial % DFP_SERIAL_PAGE;
    uint32_t *recent = &index->recent[serial / DFP_SERIAL_PAGE % DFP_RECENT_SERIAL_PAGES];

    if (!*recent || index->pages.items[*recent - 1].first != first)
        *recent = dfp_serials_page(index, first);
    return &index->pages.items[*recent - 1].rows[serial - first];
}

/* Renumbers the scopes, which were kept as they came, in the order of their serials; that puts parents first.
 * Lists the serials by scope. No look-up may follow. */
void dfp_serials_order_scopes(struct dfp_serials *index, struct dfp_profile *profile, dfp_u64_array *serials);
void dfp_serials_free(struct dfp_serials *index);
