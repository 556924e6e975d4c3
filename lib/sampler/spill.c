#include "sampler/spill.h"

#include "base/memory.h"
#include "sampler/x86_64.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { WORD = sizeof(uint64_t), CHAIN_AT = 4 * WORD /* after the header, id, thread and time */ };

struct entry {
    uint64_t position;
    uint32_t ring_bytes, bytes; /* of the record: in the ring, and here */
    uint64_t record[];
};

enum { LARGEST_ENTRY_BYTES = sizeof(struct entry) + DFP_LARGEST_RECORD_BYTES };

struct dfp_spill *dfp_spill_open(struct perf_event_mmap_page *page, size_t ring_bytes, size_t bytes)
{
    void *data =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (data == MAP_FAILED)
        return NULL;
    struct dfp_spill *spill = dfp_alloc(1, sizeof *spill);
    *spill = (struct dfp_spill){page, ring_bytes, data, .bytes = bytes, .is_shared = true};
    return spill;
}

void dfp_spill_close(struct dfp_spill *spill)
{
    if (spill)
        munmap(spill->data, spill->bytes);
    free(spill);
}

static void copy_bytes(const struct dfp_spill *spill, uint64_t position, size_t len, void *to)
{
    const uint8_t *ring = (const uint8_t *)spill->page + DFP_PAGE_BYTES;
    size_t at = position & (spill->ring_bytes - 1), first = DFP_MIN(len, spill->ring_bytes - at);

    memcpy(to, ring + at, first);
    memcpy((uint8_t *)to + first, ring, DFP_MIN(len - first, spill->ring_bytes));
}

static uint64_t word_at(const struct dfp_spill *spill, uint64_t position)
{
    uint64_t word;

    copy_bytes(spill, position, WORD, &word);
    return word;
}

/* A sample ends with the room for its stack, that many bytes, and how many of them are filled. The record may
 * be torn, so nothing in it decides more than how much of `to` is used. Gives its size in the ring. */
static size_t copy_record(const struct dfp_spill *spill, uint64_t position, uint64_t *to)
{
    struct perf_event_header header;

    copy_bytes(spill, position, sizeof header, &header);
    size_t size = header.size / WORD * WORD;
    uint64_t chain = DFP_MIN(word_at(spill, position + CHAIN_AT), size);
    size_t stack_at = CHAIN_AT + (chain + 3 + (size_t)__builtin_popcountll(DFP_PERF_REGISTERS)) * WORD;
    uint64_t filled = word_at(spill, position + size - WORD);

    header.size = (uint16_t)size;
    if (header.type == PERF_RECORD_SAMPLE && stack_at + WORD < size && filled &&
        filled < size - stack_at - WORD) {
        size_t room = (filled + WORD - 1) / WORD * WORD;
        copy_bytes(spill, position, stack_at + room, to);
        to[stack_at / WORD - 1] = room;
        to[(stack_at + room) / WORD] = filled;
        header.size = (uint16_t)(stack_at + room + WORD);
    } else {
        copy_bytes(spill, position, size, to);
    }
    memcpy(to, &header, sizeof header);
    return size;
}

static struct entry *entry_at(const struct dfp_spill *spill, uint64_t count)
{
    return (struct entry *)(spill->data + count % spill->bytes);
}

/* No entry wraps around the end. */
static uint64_t after_entry(const struct dfp_spill *spill, uint64_t count)
{
    count += sizeof(struct entry) + entry_at(spill, count)->bytes;
    size_t left = spill->bytes - count % spill->bytes;
    return left < LARGEST_ENTRY_BYTES ? count + left : count;
}

static uint64_t ring_tail(const struct dfp_spill *spill)
{
    return __atomic_load_n(&spill->page->data_tail, __ATOMIC_ACQUIRE);
}

void dfp_spill_release(struct dfp_spill *spill, uint64_t position, size_t ring_bytes)
{
    __sync_bool_compare_and_swap(&spill->page->data_tail, position, position + ring_bytes);
}

void dfp_spill_fill(struct dfp_spill *spill, size_t least_bytes)
{
    uint64_t position = ring_tail(spill), end = __atomic_load_n(&spill->page->data_head, __ATOMIC_ACQUIRE);

    if (end - position < least_bytes)
        return;
    for (; position < end && spill->head - spill->tail + 2 * LARGEST_ENTRY_BYTES <= spill->bytes;
         position = ring_tail(spill)) {
        struct entry *entry = entry_at(spill, spill->head);
        size_t ring_bytes = copy_record(spill, position, entry->record);
        struct perf_event_header header;
        memcpy(&header, entry->record, sizeof header);
        *entry = (struct entry){position, (uint32_t)ring_bytes, header.size};
        spill->head = after_entry(spill, spill->head);
        dfp_spill_release(spill, position, ring_bytes);
    }
}

void dfp_spill_share(struct dfp_spill *spill, bool shared)
{
    spill->is_shared = shared;
}

bool dfp_spill_is_needed(struct dfp_spill *spill, uint64_t position)
{
    if (spill->is_shared || ring_tail(spill) != position)
        return true;
    if (spill->head) {
        madvise(spill->data, spill->bytes, MADV_DONTNEED);
        spill->head = spill->tail = 0;
    }
    return false;
}

const struct perf_event_header *dfp_spill_record(struct dfp_spill *spill, uint64_t position,
                                                 uint64_t room[DFP_LARGEST_RECORD_BYTES / sizeof(uint64_t)],
                                                 size_t *ring_bytes)
{
    for (;;) {
        while (spill->tail != spill->head && entry_at(spill, spill->tail)->position < position)
            spill->tail = after_entry(spill, spill->tail);
        if (spill->tail != spill->head && entry_at(spill, spill->tail)->position == position) {
            *ring_bytes = entry_at(spill, spill->tail)->ring_bytes;
            return (const void *)entry_at(spill, spill->tail)->record;
        }
        *ring_bytes = copy_record(spill, position, room);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (ring_tail(spill) == position)
            return (const void *)room;
    }
}
