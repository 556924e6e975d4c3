#include "artifact/serials.h"

uint32_t *dfp_serials_slot(struct dfp_serials *index, uint64_t serial)
{
    uint64_t first = serial - serial % DFP_SERIAL_PAGE;

    if (!index->pages.len || index->pages.items[index->recent].first != first) {
        uint32_t *number = dfp_map_slot(&index->page_numbers, first, 0);
        if (!*number)
            *number = dfp_push(&index->pages, (struct dfp_serial_page){.first = first}) + 1;
        index->recent = *number - 1;
    }
    return &index->pages.items[index->recent].rows[serial - first];
}

static int by_first(const void *a, const void *b)
{
    const struct dfp_serial_page *x = a, *y = b;
    return DFP_ORDER(x->first, y->first);
}

void dfp_serials_sort(struct dfp_serials *index)
{
    dfp_sort(&index->pages, by_first);
}

void dfp_serials_free(struct dfp_serials *index)
{
    dfp_array_free(&index->pages);
    dfp_map_free(&index->page_numbers);
}
