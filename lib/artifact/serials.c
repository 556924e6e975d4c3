#include "artifact/serials.h"

#include "base/memory.h"

uint32_t dfp_serials_page(struct dfp_serials *index, uint64_t first)
{
    uint32_t *number = dfp_map_slot(&index->page_numbers, first, 0);

    if (!*number)
        *number = dfp_push(&index->pages, (struct dfp_serial_page){.first = first}) + 1;
    return *number;
}

static int by_first(const void *a, const void *b)
{
    const struct dfp_serial_page *x = a, *y = b;
    return DFP_ORDER(x->first, y->first);
}

static void move_scopes(struct dfp_profile *p, uint32_t *place)
{
    dfp_each_row (scope, &p->scopes)
        scope->parent = place[scope->parent];
    dfp_each (tag, &p->tags)
        tag->scope = place[tag->scope];
    dfp_each (counter, &p->counters)
        counter->scope = place[counter->scope];
    dfp_each (visit, &p->visits)
        visit->scope = place[visit->scope];
    dfp_each (bucket, &p->buckets)
        bucket->scope = place[bucket->scope];
    dfp_each (series, &p->series)
        dfp_each (sample, &series->samples)
            sample->scope = place[sample->scope];
    dfp_each (block, &p->blocks)
        block->sample.scope = place[block->sample.scope];

    for (uint32_t i = 1; i < p->scopes.len; i++) {
        for (uint32_t to; (to = place[i]) != i;) {
            struct dfp_scope displaced = p->scopes.items[to];
            p->scopes.items[to] = p->scopes.items[i];
            p->scopes.items[i] = displaced;
            place[i] = place[to];
            place[to] = to;
        }
    }
}

void dfp_serials_order_scopes(struct dfp_serials *index, struct dfp_profile *p, dfp_u64_array *serials)
{
    uint32_t *place = dfp_alloc(p->scopes.len, sizeof *place);
    bool moved = false;

    dfp_sort(&index->pages, by_first);
    dfp_reserve(serials, p->scopes.len);
    dfp_resize(serials, 1);
    dfp_each (page, &index->pages)
        for (uint32_t i = 0; i < DFP_SERIAL_PAGE; i++)
            if (page->rows[i])
                place[page->rows[i]] = dfp_push(serials, page->first + i);
    for (uint32_t i = 1; i < p->scopes.len; i++)
        moved |= place[i] != i;
    if (moved)
        move_scopes(p, place);
    free(place);
}

void dfp_serials_free(struct dfp_serials *index)
{
    dfp_array_free(&index->pages);
    dfp_map_free(&index->page_numbers);
}
