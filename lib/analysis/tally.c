#include "analysis/tally.h"

#include "base/memory.h"

#include <string.h>

struct dfp_sum *dfp_tally_at(struct dfp_tally *tally, uint64_t a, uint64_t b)
{
    uint32_t *place = dfp_map_slot(&tally->index, a, b);

    *place = *place ? *place : dfp_push(&tally->sums, (struct dfp_sum){.a = a, .b = b}) + 1;
    return &tally->sums.items[*place - 1];
}

int64_t dfp_tally_get(const struct dfp_tally *tally, uint64_t a, uint64_t b)
{
    uint32_t place = dfp_map_get(&tally->index, a, b);
    return place ? tally->sums.items[place - 1].amount : 0;
}

static int by_amount(const void *a, const void *b)
{
    const struct dfp_sum *x = a, *y = b;
    return x->amount != y->amount ? DFP_ORDER(y->amount, x->amount)
           : x->a != y->a         ? DFP_ORDER(x->a, y->a)
                                  : DFP_ORDER(x->b, y->b);
}

void dfp_tally_rank(struct dfp_tally *tally)
{
    dfp_map_free(&tally->index);
    dfp_sort(&tally->sums, by_amount);
}

void dfp_tally_free(struct dfp_tally *tally)
{
    dfp_map_free(&tally->index);
    dfp_array_free(&tally->sums);
}

static uint32_t field_of(const void *rows, size_t place)
{
    uint32_t value;

    memcpy(&value, (const char *)rows + place, sizeof value);
    return value;
}

/* A counting sort. Counts sit two places on, so that filling moves each start into its own place. */
struct dfp_groups dfp_groups_make(const void *rows, uint32_t len, size_t size, size_t offset, uint32_t groups)
{
    struct dfp_groups made = {dfp_alloc((size_t)groups + 2, sizeof(uint32_t)),
                              dfp_alloc(len, sizeof(uint32_t))};

    for (uint32_t i = 0; i < len; i++)
        made.starts[field_of(rows, i * size + offset) + 2]++;
    for (uint32_t i = 2; i < groups + 2; i++)
        made.starts[i] += made.starts[i - 1];
    for (uint32_t i = 0; i < len; i++)
        made.members[made.starts[field_of(rows, i * size + offset) + 1]++] = i;
    return made;
}

void dfp_groups_free(struct dfp_groups *groups)
{
    free(groups->starts);
    free(groups->members);
}
