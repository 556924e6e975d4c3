#include "client/blocks.h"

#include "client/mailbox.h"
#include "client/rings.h"
#include "wire/waiting.h"

#include <errno.h>
#include <sys/mman.h>

enum { SLOT_BITS = 17, PLACE_BITS = 18, WINDOW = 16, SATURATED = UINT8_MAX, USER_PATIENCE_MS = 2000 };

/* Near to full, the search for an empty slot would be long. */
enum { SLOT_LIMIT = DFP_RING_WORDS / 16 * 15 };

_Static_assert(DFP_RING_WORDS <= 1 << SLOT_BITS, "a block holds its slot");

/* Mapped when it is first needed, and then for good, since any free may look at it. */
static struct table {
    _Atomic uint8_t filter[DFP_FILTER_BYTES];
    _Atomic dfp_block blocks[(1 << PLACE_BITS) + WINDOW]; /* each within WINDOW of its key's place */
} * _Atomic table;

enum { SHUT, OPENING, OPEN };

static struct dfp_producer frees;
static _Atomic uint32_t frees_state, next_slot, users;
static _Atomic uint64_t generation; /* odd while sampling */
static _Atomic enum dfp_heap_sight sight;
static DFP_THREAD_LOCAL uint32_t depth;

_Atomic uint64_t dfp_heap_distance;

uint64_t dfp_blocks_enter(void)
{
    depth++;
    users++; /* before the look at the generation, as dfp_blocks_stop expects */
    uint64_t now = generation;
    return now % 2 && dfp_fork_guard.mask ? now : 0;
}

void dfp_blocks_leave(void)
{
    users--;
    depth--;
}

uint32_t dfp_blocks_depth(void)
{
    return depth;
}

/* ---- Slots ---- */

static _Atomic uint64_t *slot_word(uint32_t slot)
{
    return (_Atomic uint64_t *)frees.words + slot;
}

static bool map_table(void)
{
    void *memory = table ? table
                         : mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (memory != MAP_FAILED)
        table = memory;
    return table;
}

static bool open_frees(void)
{
    struct dfp_deadline deadline = dfp_deadline(DFP_BRIEF_PATIENCE_MS, NULL);
    uint32_t state = SHUT;

    if (atomic_compare_exchange_strong(&frees_state, &state, OPENING)) {
        bool opened = map_table() && dfp_open_ring(&frees, (struct dfp_introduction){.kind = DFP_RING_FREES});
        if (opened)
            *slot_word(0) = sight;
        frees_state = opened ? OPEN : SHUT;
        dfp_futex_wake(&frees_state);
    }
    while (frees_state == OPENING && !dfp_deadline_passed(&deadline))
        dfp_futex_wait(&frees_state, OPENING, DFP_WAIT_STEP_MS * DFP_MS);
    return frees_state == OPEN;
}

static uint64_t slots_taken(void)
{
    uint64_t emptied = frees.ring->tail;
    return frees.ring->head - emptied;
}

unsigned dfp_blocks_tenths(void)
{
    return frees_state == OPEN ? (unsigned)(slots_taken() * 10 / SLOT_LIMIT) : 0;
}

static uint32_t take_slot(void)
{
    for (uint32_t tries = 0; tries < DFP_RING_WORDS && slots_taken() < SLOT_LIMIT; tries++) {
        uint32_t slot = 1 + next_slot++ % (DFP_RING_WORDS - 1);
        uint64_t empty = DFP_SLOT_EMPTY;
        if (atomic_compare_exchange_strong(slot_word(slot), &empty, DFP_SLOT_HELD)) {
            frees.ring->head++;
            return slot;
        }
    }
    return 0;
}

uint32_t dfp_block_slot(dfp_block block)
{
    return block & ((1 << SLOT_BITS) - 1);
}

/* ---- The table ---- */

/* A pool's first block may have the address of the one that it is cut from, so each source has its own keys.
 * That of a block from malloc is its address. */
static uint64_t key_of(const void *address, enum dfp_heap_source source)
{
    uint64_t key = (uintptr_t)address ^ source * UINT64_C(0x2d5b9e3779b9);

    return (key ^ ((uintptr_t)address >> (64 - SLOT_BITS)) << 30) & UINT64_MAX >> SLOT_BITS;
}

#define each_place(place, key)                                                                               \
    for (_Atomic dfp_block *place = table->blocks + ((key)*0x9e3779b97f4a7c15u >> (64 - PLACE_BITS)),        \
                           *end_ = place + WINDOW;                                                           \
         place < end_; place++)

/* A count that has saturated stays so. */
static void count_in_filter(uint64_t key, int step)
{
    _Atomic uint8_t *place = &table->filter[dfp_filter_place(key)];

    for (uint8_t count = *place;
         count != SATURATED && !atomic_compare_exchange_weak(place, &count, (uint8_t)(count + step));)
        continue;
}

dfp_block dfp_block_add(const void *address, enum dfp_heap_source source)
{
    uint64_t key = key_of(address, source);
    uint32_t slot = frees_state == OPEN || open_frees() ? take_slot() : 0;

    if (!slot)
        return 0;
    each_place(place, key)
    {
        dfp_block none = 0;
        if (atomic_compare_exchange_strong(place, &none, key << SLOT_BITS | slot)) {
            count_in_filter(key, 1);
            return key << SLOT_BITS | slot;
        }
    }
    frees.ring->head--;
    *slot_word(slot) = DFP_SLOT_EMPTY;
    return 0;
}

static dfp_block find(uint64_t key, dfp_block other_than)
{
    if (!table || !atomic_load_explicit(&table->filter[dfp_filter_place(key)], memory_order_relaxed))
        return 0;
    each_place(place, key)
    {
        dfp_block block = atomic_load_explicit(place, memory_order_relaxed);
        if (block >> SLOT_BITS == key && block && block != other_than)
            return block;
    }
    return 0;
}

dfp_block dfp_block_find(const void *address, enum dfp_heap_source source)
{
    return find(key_of(address, source), 0);
}

bool dfp_block_is_held(dfp_block block)
{
    return block && find(block >> SLOT_BITS, 0) == block;
}

void dfp_block_end(dfp_block block)
{
    if (!block)
        return;
    if (dfp_blocks_enter()) {
        each_place(place, block >> SLOT_BITS)
        {
            dfp_block expected = block;
            if (*place == block && atomic_compare_exchange_strong(place, &expected, 0)) {
                count_in_filter(block >> SLOT_BITS, -1);
                atomic_store_explicit(slot_word(dfp_block_slot(block)),
                                      dfp_ordered_ticks() << DFP_TICKS_SHIFT | DFP_SLOT_FREED,
                                      memory_order_release);
                break;
            }
        }
    }
    dfp_blocks_leave();
}

void dfp_block_end_rivals(dfp_block block)
{
    dfp_block_end(find(block >> SLOT_BITS, block));
}

const _Atomic uint8_t *dfp_blocks_filter(void)
{
    return table ? table->filter : NULL;
}

/* ---- Starting and stopping ---- */

static void empty(void)
{
    if (table && frees_state != SHUT && madvise(table, sizeof *table, MADV_DONTNEED) < 0)
        memset(table, 0, sizeof *table); /* it is locked in memory */
    frees_state = SHUT;
    next_slot = 0;
}

void dfp_blocks_start(void)
{
    if (!dfp_member.control->heap_distance)
        return;
    empty();
    open_frees();
    generation++;
    dfp_heap_distance = dfp_member.control->heap_distance;
}

void dfp_blocks_tell(enum dfp_heap_sight told)
{
    sight = told;
    if (dfp_blocks_enter() && frees_state == OPEN)
        *slot_word(0) = told;
    dfp_blocks_leave();
}

bool dfp_blocks_stop(void)
{
    struct dfp_deadline deadline = dfp_deadline(USER_PATIENCE_MS, NULL);

    dfp_heap_distance = 0;
    generation += generation % 2;
    while (users && !dfp_deadline_passed(&deadline))
        dfp_pause(50 * DFP_US);
    if (!users)
        empty();
    return !users;
}

/* The blocks that a child inherits stay its parent's. It gets its rings with its first sample, as most
 * children exec before that. */
void dfp_blocks_forked(void)
{
    users = depth;
    generation += 2;
    empty();
}
