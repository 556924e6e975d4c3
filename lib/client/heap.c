#include "client/heap.h"

#include "client/membership.h"
#include "client/python.h"
#include "client/rings.h"
#include "client/stack_copy.h"
#include "client/sums.h"

#include <errno.h>
#include <sys/mman.h>

enum { IDLE_BYTES = 16 * 1024, SPARSEST_SHIFT = 4 };

/* What a ring's consumer has of the stack. These are never unmapped. Each stays with its ring for the
 * capture, whichever thread has that, and so there are never more of them than rings. */
struct sent_stack {
    struct dfp_stack_lines lines;
    _Atomic uint64_t user; /* the generation, and the ring's number */
    struct sent_stack *next;
};

static struct sent_stack *_Atomic sent_stacks;

static DFP_THREAD_LOCAL struct {
    uint64_t generation;
    struct dfp_producer producer;
    struct sent_stack *sent;
} own;

/* ---- Drawing ---- */

/* Threads start with equal countdowns, and so do the children of one parent. */
static uint64_t next_random(struct dfp_countdown *countdown)
{
    countdown->random += 0x9e3779b97f4a7c15u;
    if (countdown->random == 0x9e3779b97f4a7c15u)
        countdown->random *= dfp_now_ns() ^ (uintptr_t)countdown;

    uint64_t bits = countdown->random ^ dfp_member.image << 20;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

static uint64_t random_below(struct dfp_countdown *countdown, uint64_t limit)
{
    return (uint64_t)((unsigned __int128)next_random(countdown) * limit >> 64);
}

/* From the last point, or from the start of a window, to the point in the next. */
static uint64_t next_gap(struct dfp_countdown *countdown)
{
    uint64_t offset = 1 + random_below(countdown, countdown->distance), gap = countdown->after_point + offset;

    countdown->after_point = countdown->distance - offset;
    return gap;
}

static void accept_invitation(void)
{
    if (dfp_gate() == DFP_GATE_INVITED && dfp_try_lock()) {
        dfp_in_capture();
        dfp_unlock();
    }
}

static uint64_t draw(struct dfp_countdown *countdown, size_t bytes)
{
    uint64_t distance = dfp_heap_distance, to_point = countdown->left + countdown->further, weight = 0;

    if (!distance) {
        countdown->left = IDLE_BYTES;
        countdown->distance = 0;
        accept_invitation();
        return 0;
    }
    if (countdown->distance != distance) {
        countdown->distance = distance;
        countdown->after_point = 0;
        to_point = next_gap(countdown);
    }
    if (bytes < distance) {
        for (; to_point <= bytes; to_point += next_gap(countdown))
            weight += distance;
        to_point -= bytes;
    }
    countdown->left = to_point < distance ? to_point : distance;
    countdown->further = to_point - countdown->left;
    return bytes < distance ? weight : bytes;
}

/* ---- Writing ---- */

static struct sent_stack *take_sent_stack(uint64_t generation, uint32_t ring)
{
    uint64_t user = generation * DFP_RINGS + ring;
    struct sent_stack *sent;

    for (sent = sent_stacks; sent && sent->user != user;)
        sent = sent->next;
    for (struct sent_stack *old = sent_stacks; old && !sent; old = old->next) {
        uint64_t its = old->user;
        if (its / DFP_RINGS != generation && atomic_compare_exchange_strong(&old->user, &its, user))
            sent = old;
    }
    if (sent)
        return memset(sent, 0, sizeof sent->lines);

    sent =
        mmap(NULL, sizeof *sent, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (sent == MAP_FAILED)
        return NULL;
    sent->user = user;
    sent->next = sent_stacks;
    while (!atomic_compare_exchange_weak(&sent_stacks, &sent->next, sent))
        continue;
    return sent;
}

/* The words that this thread may write. */
static uint32_t find_room(uint64_t generation)
{
    if (own.generation != generation) {
        uint64_t handle = dfp_open_ring(&own.producer, (struct dfp_introduction){.kind = DFP_RING_HEAP});
        if (!handle)
            return 0;
        own.generation = generation;
        own.sent = take_sent_stack(generation, dfp_handle_ring(handle));
    }
    uint32_t room = own.sent ? dfp_producer_room(&own.producer) : 0;
    if (room < DFP_RING_WORDS / 8 * 7)
        dfp_ring_doorbell(dfp_member.mailbox);
    return room;
}

static uint64_t *put_birth(enum dfp_heap_source source, struct dfp_birth birth)
{
    uint64_t *words = dfp_producer_next(&own.producer);

    dfp_sums_tell_interval();
    words[0] = dfp_record_header(DFP_RECORD_HEAP, source, dfp_ordered_ticks());
    memcpy(words + 1, &birth, sizeof birth);
    return words + 1 + sizeof birth / sizeof *words;
}

/* Before the rivals end, since one of them may be the whole that a remainder names. */
static void publish(const uint64_t *past, dfp_block block)
{
    dfp_producer_publish(&own.producer, (uint32_t)(past - dfp_producer_next(&own.producer)));
    dfp_block_end_rivals(block);
}

/* A stack that may end at any page is first copied to where its lines would go if all had changed. */
static uint64_t *put_stack(struct dfp_birthplace *place)
{
    uintptr_t stack_pointer = place->registers[DFP_KEPT_SP],
              from = stack_pointer & -(uintptr_t)DFP_LINE_BYTES;
    size_t most = dfp_member.control->stack_bytes;
    uint64_t *changed = (uint64_t *)(place + 1), *copy = changed + DFP_STACK_LINES / 64;

    most = most < DFP_STACK_LINES * DFP_LINE_BYTES ? most : DFP_STACK_LINES * DFP_LINE_BYTES;
    size_t bytes = dfp_own_stack_bytes(from, most);
    uintptr_t lines = bytes ? from : (uintptr_t)copy;
    place->lines = (bytes ? bytes : dfp_copy_stack(copy, from, most)) / DFP_LINE_BYTES;

    uint64_t *words = changed + (place->lines + 63) / 64;
    for (uint64_t first = 0; first < place->lines; first += 64) {
        uint64_t bits = 0;
        for (uint64_t i = first; i < first + 64 && i < place->lines; i++) {
            if (dfp_update_line(dfp_stack_line(&own.sent->lines, from, i), lines + i * DFP_LINE_BYTES,
                                words)) {
                bits |= UINT64_C(1) << i % 64;
                words += DFP_LINE_WORDS;
            }
        }
        changed[first / 64] = bits;
    }
    return words;
}

/* The registers are those of this frame, which stays as it is while the stack is read. */
static __attribute__((noinline)) uint64_t *put_birthplace(uint64_t *words, const struct dfp_allocation *made)
{
    struct dfp_birthplace *place = (struct dfp_birthplace *)words;
    const uint64_t *limit = dfp_producer_next(&own.producer) + DFP_SPILL_WORDS - 1;

    place->site = (uintptr_t)made->site;
    memcpy(place->new_sites, made->new_sites, sizeof place->new_sites);
    dfp_keep_registers(place->registers);
    words = put_stack(place);
    *words = dfp_member.control->heap_python_frames && dfp_has_python()
                 ? dfp_copy_python_frames((uint8_t *)(words + 1), (size_t)(limit - words) * sizeof *words)
                 : 0;
    return words + dfp_text_words(*words);
}

/* ---- Recording ---- */

/* While the ring or the table is more than half full, light samples are kept only by chance, so that few are
 * lost. One that is kept weighs as much more as its chance was less. Gives the weight, or 0. */
static uint64_t thin_out(struct dfp_countdown *countdown, uint64_t weight, uint32_t room)
{
    unsigned tenths = (DFP_RING_WORDS - room) * 10 / DFP_RING_WORDS, of_table = dfp_blocks_tenths();

    tenths = of_table > tenths ? of_table : tenths;
    unsigned shift = tenths < 5 ? 0 : tenths - 4 < SPARSEST_SHIFT ? tenths - 4 : SPARSEST_SHIFT;
    uint64_t least = countdown->distance << shift;
    return weight >= least ? weight : random_below(countdown, least) < weight ? least : 0;
}

/* The room in this thread's ring. A signal handler that has interrupted a sample has none. */
static uint32_t begin_writing(uint64_t generation)
{
    if (!dfp_capture_is_over(dfp_member.control))
        return dfp_blocks_depth() == 1 ? find_room(generation) : 0;
    dfp_heap_distance = 0;
    return 0;
}

static dfp_block write_sample(struct dfp_countdown *countdown, uint64_t drawn,
                              const struct dfp_allocation *made, uint32_t room)
{
    bool fits = room >= DFP_SPILL_WORDS;
    uint64_t weight = fits ? thin_out(countdown, drawn, room) : 0;
    dfp_block block = weight ? dfp_block_add(made->address, made->source) : 0;

    if (block) {
        struct dfp_birth birth = {dfp_block_slot(block), made->bytes, {weight}};
        publish(put_birthplace(put_birth(made->source, birth), made), block);
    } else if (weight || !fits) {
        dfp_member.mailbox->lost_heap_samples++;
    }
    return block;
}

static dfp_block record(struct dfp_countdown *countdown, uint64_t drawn, const struct dfp_allocation *made)
{
    int saved_errno = errno;

    dfp_notice_fork();
    uint64_t generation = dfp_blocks_enter();
    dfp_block block = generation ? write_sample(countdown, drawn, made, begin_writing(generation)) : 0;
    dfp_blocks_leave();
    errno = saved_errno;
    return block;
}

static dfp_block record_remainder(dfp_block whole, const void *address, size_t bytes)
{
    int saved_errno = errno;
    uint64_t generation = dfp_blocks_enter();
    dfp_block block = 0;

    if (generation && dfp_block_is_held(whole)) {
        block = begin_writing(generation) >= DFP_SPILL_WORDS ? dfp_block_add(address, DFP_HEAP_MAPPING) : 0;
        struct dfp_birth birth = {dfp_block_slot(block), bytes, .whole = dfp_block_slot(whole)};
        if (block)
            publish(put_birth(DFP_HEAP_REMAINDER, birth), block);
        else
            dfp_member.mailbox->lost_heap_samples++;
    }
    dfp_blocks_leave();
    errno = saved_errno;
    return block;
}

const struct dfp_heap_entries dfp_heap_entries = {sizeof dfp_heap_entries, draw,           record,
                                                  record_remainder,        dfp_block_find, dfp_block_end,
                                                  dfp_blocks_filter,       dfp_blocks_tell};
