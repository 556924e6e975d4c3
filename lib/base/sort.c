#include "base/sort.h"

#include "base/memory.h"

#include <string.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW_ROWS = 48 };

static void insertion_sort(struct dfp_keyed *rows, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        struct dfp_keyed row = rows[i];
        uint32_t at = i;
        for (; at && rows[at - 1].key > row.key; at--)
            rows[at] = rows[at - 1];
        rows[at] = row;
    }
}

static void sort_by_digit(struct dfp_keyed *to, const struct dfp_keyed *from, uint32_t count, int shift)
{
    uint32_t next[DIGITS + 1] = {0};

    for (uint32_t i = 0; i < count; i++)
        next[(from[i].key >> shift) % DIGITS + 1]++;
    for (uint32_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (uint32_t i = 0; i < count; i++)
        to[next[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void dfp_sort_keyed(dfp_keyed_array *rows)
{
    uint64_t varying = 0;

    if (rows->len <= FEW_ROWS) {
        insertion_sort(rows->items, rows->len);
        return;
    }
    dfp_each (row, rows)
        varying |= row->key ^ rows->items[0].key;
    struct dfp_keyed *spare = dfp_realloc(NULL, rows->len, sizeof *spare);
    rows->cap = rows->len;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!((varying >> shift) % DIGITS))
            continue;
        struct dfp_keyed *from = rows->items;
        sort_by_digit(spare, from, rows->len, shift);
        rows->items = spare;
        spare = from;
    }
    free(spare);
}

/* An item that comes before the last of those chosen so far waits behind them, until as many have gathered.
 */
void dfp_sort_first(void *items, size_t count, size_t size, size_t most,
                    int (*compare)(const void *a, const void *b, void *context), void *context)
{
    char *bytes = items;
    size_t held = DFP_MIN(most, count);

    if (!held)
        return;
    qsort_r(items, held, size, compare, context);
    for (size_t i = held; i < count; i++) {
        if (compare(bytes + i * size, bytes + (most - 1) * size, context) < 0)
            memmove(bytes + held++ * size, bytes + i * size, size);
        if (held == 2 * most || i + 1 == count) {
            qsort_r(items, held, size, compare, context);
            held = most;
        }
    }
}
