#include "analysis/tally.h"

#include "base/memory.h"
#include "base/sort.h"

#include <string.h>

enum { FIRST_SLOTS = 64, SMALL_SLOTS = 1 << 16 };

/* The key's slot, or the free one where it would go. */
static inline uint32_t *slot_of(const struct dfp_tally *tally, uint64_t a, uint64_t b)
{
    for (size_t i = dfp_hash_pair(a, b);; i++) {
        uint32_t *slot = &tally->slots[i & (tally->slot_count - 1)];
        if (!*slot || (tally->sums.items[*slot - 1].a == a && tally->sums.items[*slot - 1].b == b))
            return slot;
    }
}

/* Most tallies are small and short-lived, so they grow in few steps. */
static void grow(struct dfp_tally *tally)
{
    size_t count = tally->slot_count;

    tally->slot_count = !count ? FIRST_SLOTS : count * (count < SMALL_SLOTS ? 8 : 2);
    free(tally->slots);
    tally->slots = dfp_alloc(tally->slot_count, sizeof *tally->slots);
    dfp_reserve(&tally->sums, tally->slot_count / 2);
    for (uint32_t i = 0; i < tally->sums.len; i++)
        *slot_of(tally, tally->sums.items[i].a, tally->sums.items[i].b) = i + 1;
}

struct dfp_sum *dfp_tally_at(struct dfp_tally *tally, uint64_t a, uint64_t b)
{
    while (tally->sums.len >= tally->slot_count / 2)
        grow(tally);
    uint32_t *slot = slot_of(tally, a, b);

    *slot = *slot ? *slot : dfp_push(&tally->sums, (struct dfp_sum){.a = a, .b = b}) + 1;
    return &tally->sums.items[*slot - 1];
}

int64_t dfp_tally_get(const struct dfp_tally *tally, uint64_t a, uint64_t b)
{
    uint32_t place = tally->slots ? *slot_of(tally, a, b) : 0;
    return place ? tally->sums.items[place - 1].amount : 0;
}

static int by_amount(const void *a, const void *b, void *unused)
{
    const struct dfp_sum *x = a, *y = b;

    (void)unused;
    return x->amount != y->amount ? DFP_ORDER(y->amount, x->amount)
           : x->a != y->a         ? DFP_ORDER(x->a, y->a)
                                  : DFP_ORDER(x->b, y->b);
}

void dfp_tally_keep_largest(struct dfp_tally *tally, uint32_t most)
{
    free(tally->slots);
    dfp_sort_first(tally->sums.items, tally->sums.len, sizeof *tally->sums.items, most, by_amount, NULL);
    tally->sums.len = DFP_MIN(tally->sums.len, most);
    *tally = (struct dfp_tally){.sums = tally->sums};
}

void dfp_tally_rank(struct dfp_tally *tally)
{
    dfp_tally_keep_largest(tally, UINT32_MAX);
}

void dfp_tally_free(struct dfp_tally *tally)
{
    free(tally->slots);
    free(tally->sums.items);
    *tally = (struct dfp_tally){0};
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
