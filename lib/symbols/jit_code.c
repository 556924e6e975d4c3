#include "symbols/jit_code.h"

#include "symbols/sorted.h"

enum { MIN_BLOCK_BITS = 10, BLOCK_BITS_STEP = 4, MAX_BLOCK_BITS = 26 };

void dfp_jit_code_add(struct dfp_jit_code *code, struct dfp_jit_piece piece)
{
    unsigned bits = MIN_BLOCK_BITS;

    if (!piece.name || !piece.size || piece.size > 1 << MAX_BLOCK_BITS ||
        piece.start + piece.size < piece.start)
        return;
    while (piece.size > UINT32_C(1) << bits)
        bits += BLOCK_BITS_STEP;
    uint32_t id = dfp_push(&code->pieces, piece) + 1;
    for (uint64_t block = piece.start >> bits; block <= (piece.start + piece.size - 1) >> bits; block++) {
        uint32_t *newest = dfp_map_slot(&code->newest, block, bits);
        *newest = dfp_push(&code->links, (struct dfp_jit_link){id, *newest}) + 1;
    }
}

void dfp_jit_code_deinit(struct dfp_jit_code *code)
{
    dfp_array_free(&code->pieces);
    dfp_array_free(&code->lines);
    dfp_array_free(&code->links);
    dfp_interner_free(&code->strings);
    dfp_map_free(&code->newest);
}

struct search {
    uint64_t time_ns;
    uint32_t current; /* the newest piece that was certainly there by then */
    uint32_t next;    /* the oldest of the others */
};

static void consider(const struct dfp_jit_code *code, struct search *search, uint32_t id)
{
    if (code->pieces.items[id - 1].when.by_ns <= search->time_ns)
        search->current = id > search->current ? id : search->current;
    else if (!search->next || id < search->next)
        search->next = id;
}

/* Visits the pieces at the address that are newer than `floor`, which may rise meanwhile. */
#define each_piece(id, code, address, floor)                                                                 \
    for (unsigned bits = MIN_BLOCK_BITS; bits <= MAX_BLOCK_BITS; bits += BLOCK_BITS_STEP)                    \
        for (uint32_t id, link = dfp_map_get(&(code)->newest, (address) >> bits, bits);                      \
             link && (id = (code)->links.items[link - 1].piece) > (floor);                                   \
             link = (code)->links.items[link - 1].older)                                                     \
            if ((address) - (code)->pieces.items[id - 1].start < (code)->pieces.items[id - 1].size)

uint32_t dfp_jit_code_find(const struct dfp_jit_code *code, uint64_t address, uint64_t time_ns)
{
    struct search search = {.time_ns = time_ns};

    each_piece(id, code, address, search.current) consider(code, &search, id);
    if (!search.next)
        return search.current;

    uint32_t found = search.current ? search.current : search.next;
    const struct dfp_jit_piece *piece = &code->pieces.items[found - 1];
    uint64_t by_ns = search.current ? time_ns : piece->when.by_ns;
    each_piece(id, code, address, found) if (code->pieces.items[id - 1].when.after_ns < by_ns &&
                                             code->pieces.items[id - 1].name != piece->name) return 0;
    return found;
}

const struct dfp_jit_line *dfp_jit_code_line(const struct dfp_jit_code *code,
                                             const struct dfp_jit_piece *piece, uint64_t address)
{
    if (!piece->line_count)
        return NULL;
    DFP_ARRAY(struct dfp_jit_line) own = {code->lines.items + piece->first_line, piece->line_count, 0};
    uint32_t count = dfp_count_up_to(&own, offset, address - piece->start);
    return count ? &own.items[count - 1] : NULL;
}
