/* The layouts are those of perf_event_open(2). */
#include "sampler/perf_ring.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "sampler/x86_64.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { IDENTITY_BYTES = 24, SMALL_RECORD_BYTES = 128, LARGEST_HIT_BYTES = 4352 };

/* A record that wraps is put together here. Only the collector's main thread reads rings. */
static uint64_t whole_record[DFP_LARGEST_RECORD_BYTES / sizeof(uint64_t)];

static void read_chain(struct dfp_cursor *in, struct dfp_event *event, struct dfp_snapshot *user)
{
    uint64_t count = dfp_cursor_u64(in);
    const uint64_t *chain =
        (const uint64_t *)dfp_cursor_bytes(in, DFP_MIN(count, UINT16_MAX) * sizeof *chain);

    for (size_t at = 0, past; chain && at < count; at = past) {
        for (past = at + 1; past < count && chain[past] < PERF_CONTEXT_MAX;)
            past++;
        if (chain[at] == PERF_CONTEXT_KERNEL) {
            event->sample.kernel_chain = chain + at + 1;
            event->sample.kernel_chain_len = past - at - 1;
        } else if (chain[at] == PERF_CONTEXT_USER) {
            user->chain = chain + at + 1;
            user->chain_len = past - at - 1;
            event->sample.user_address = user->chain_len ? user->chain[0] : 0;
        }
    }
}

static bool read_user_state(struct dfp_cursor *in, uint64_t registers, struct dfp_snapshot *user)
{
    uint64_t abi = dfp_cursor_u64(in);

    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return false;
    for (uint64_t left = registers; left; left &= left - 1)
        user->registers[dfp_perf_register(__builtin_ctzll(left))] = dfp_cursor_u64(in);
    uint64_t room = dfp_cursor_u64(in);
    user->stack = dfp_cursor_bytes(in, room);
    uint64_t filled = room ? dfp_cursor_u64(in) : 0;

    /* A 32-bit program gets its leaf and no more. */
    bool native = abi == PERF_SAMPLE_REGS_ABI_64;
    user->known =
        native && registers == DFP_PERF_REGISTERS ? (1u << DFP_REGISTER_COUNT) - 1 : DFP_LEAF_REGISTERS;
    user->stack_bytes = native ? DFP_MIN(filled, room) : 0;
    user->chain_len = native ? user->chain_len : 0;
    return true;
}

static void read_sample(const struct dfp_perf_ring *ring, uint16_t misc, struct dfp_cursor *in,
                        struct dfp_event *event, struct dfp_snapshot *user)
{
    dfp_cursor_bytes(in, IDENTITY_BYTES);
    event->sample.weight = 1;
    event->sample.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    if (ring->fields & PERF_SAMPLE_CALLCHAIN)
        read_chain(in, event, user);
    if (ring->fields & PERF_SAMPLE_RAW) {
        event->sample.raw_bytes = dfp_cursor_u32(in);
        event->sample.raw = dfp_cursor_bytes(in, event->sample.raw_bytes);
    }
    if (ring->fields & PERF_SAMPLE_REGS_USER && read_user_state(in, ring->registers, user))
        event->sample.user = user;
}

static void read_mapping(uint16_t misc, struct dfp_cursor *in, struct dfp_mapping *mapping)
{
    mapping->pid = (pid_t)dfp_cursor_u32(in);
    dfp_cursor_bytes(in, sizeof(uint32_t)); /* the thread */
    mapping->start = dfp_cursor_u64(in);
    mapping->len = dfp_cursor_u64(in);
    mapping->file_offset = dfp_cursor_u64(in);
    struct dfp_cursor identity = dfp_cursor_slice(in, 24);
    if (misc & DFP_PERF_MISC_BUILD_ID && !identity.bad) {
        mapping->build_id_len = (uint8_t)DFP_MIN(identity.data[0], sizeof mapping->build_id);
        memcpy(mapping->build_id, identity.data + 4, mapping->build_id_len);
    } else {
        uint32_t major = dfp_cursor_u32(&identity), minor = dfp_cursor_u32(&identity);
        mapping->device = makedev(major, minor);
        mapping->inode = dfp_cursor_u64(&identity);
    }
    dfp_cursor_u64(in); /* protection and flags */
    mapping->path = dfp_cursor_text(in);
}

static void read_task(struct dfp_cursor *in, struct dfp_event *event)
{
    event->pid = (pid_t)dfp_cursor_u32(in);
    event->parent.pid = (pid_t)dfp_cursor_u32(in);
    event->tid = (pid_t)dfp_cursor_u32(in);
    event->parent.tid = (pid_t)dfp_cursor_u32(in);
}

static bool is_double(struct dfp_perf_families *families, pid_t tid, uint64_t event_id)
{
    uint32_t head = dfp_map_get(&families->by_event_id, event_id, 0);
    if (!head)
        return false;

    uint32_t *counted = dfp_map_slot(&families->by_thread, (uint64_t)tid, 0);
    *counted = *counted ? *counted : head;
    if (*counted != head && *counted == (uint32_t)tid)
        *dfp_map_slot(&families->doubled, *counted, 0) = 1;
    return *counted != head;
}

static void deliver(struct dfp_perf_ring *ring, const struct perf_event_header *header, uint64_t time_ns)
{
    struct dfp_cursor in = {.data = (const uint8_t *)header, .len = header->size, .pos = sizeof *header};
    bool is_sample = header->type == PERF_RECORD_SAMPLE;
    /* A sample starts with id, pid and tid, time. Other records end with pid and tid, time, id. */
    const uint64_t *words = (const uint64_t *)header, *end = words + header->size / sizeof *words;
    uint64_t event_id = is_sample ? words[1] : end[-1], task = is_sample ? words[2] : end[-3];
    struct dfp_event event = {
        .time_ns = time_ns, .pid = (pid_t)task, .tid = (pid_t)(task >> 32), .channel = ring->channel};
    struct dfp_snapshot user; /* clearing these two would be most of the work for a switch */
    struct dfp_mapping mapping;

    /* A wake-up bears the waker's number, and does no harm twice. */
    if (header->type != PERF_RECORD_LOST && ring->channel != DFP_CHANNEL_WAKEUPS &&
        is_double(ring->families, event.tid, event_id))
        return;
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        event.type = DFP_EVENT_SAMPLE;
        event.sample.event_id = event_id;
        event.sample.cpu = ring->cpu;
        user = (struct dfp_snapshot){0};
        read_sample(ring, header->misc, &in, &event, &user);
        break;
    case PERF_RECORD_MMAP2:
        event.type = DFP_EVENT_MAP;
        event.mapping = &mapping;
        mapping = (struct dfp_mapping){0};
        read_mapping(header->misc, &in, &mapping);
        break;
    case PERF_RECORD_FORK:
        event.type = DFP_EVENT_FORK;
        read_task(&in, &event);
        break;
    case PERF_RECORD_EXIT:
        event.type = DFP_EVENT_EXIT;
        read_task(&in, &event);
        dfp_map_remove(&ring->families->by_thread, (uint64_t)event.tid, 0);
        break;
    case PERF_RECORD_COMM:
        event.type = header->misc & PERF_RECORD_MISC_COMM_EXEC ? DFP_EVENT_EXEC : DFP_EVENT_RENAME;
        event.pid = (pid_t)dfp_cursor_u32(&in);
        event.tid = (pid_t)dfp_cursor_u32(&in);
        event.name = dfp_cursor_text(&in);
        break;
    case PERF_RECORD_LOST:
        event.type = DFP_EVENT_GAP;
        dfp_cursor_u64(&in);
        event.gap.since_ns = ring->last_ns;
        ring->lost += dfp_cursor_u64(&in);
        if (ring->gap_told)
            return;
        break;
    case PERF_RECORD_THROTTLE:
        event.type = DFP_EVENT_THROTTLE;
        break;
    case PERF_RECORD_SWITCH:
        event.type = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? DFP_EVENT_SWITCH_OUT : DFP_EVENT_SWITCH_IN;
        event.switched.cpu = ring->cpu;
        event.switched.preempted = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        break;
    default:
        return;
    }
    if (!in.bad)
        ring->sink.take(ring->sink.context, &event);
}

/* The record at the tail, in one piece, and its size in the ring. */
static const struct perf_event_header *next_record(struct dfp_perf_ring *ring, size_t *size)
{
    const uint8_t *data = (const uint8_t *)ring->page + DFP_PAGE_BYTES;
    size_t at = ring->tail & (ring->bytes - 1);
    const struct perf_event_header *header = (const void *)(data + at);

    if (ring->spill && dfp_spill_is_needed(ring->spill, ring->tail))
        return dfp_spill_record(ring->spill, ring->tail, whole_record, size);
    *size = header->size;
    if (at + *size <= ring->bytes)
        return header;
    memcpy(whole_record, data + at, ring->bytes - at);
    memcpy((uint8_t *)whole_record + ring->bytes - at, data, at + *size - ring->bytes);
    return (const void *)whole_record;
}

static uint64_t drain_records(struct dfp_perf_ring *ring, uint64_t until_ns)
{
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);

    ring->filled |= head - ring->tail > ring->bytes - SMALL_RECORD_BYTES;
    while (ring->tail != head) {
        size_t size;
        const struct perf_event_header *header = next_record(ring, &size);
        size_t time_at = header->type == PERF_RECORD_SAMPLE ? 24 : header->size - 16u;
        uint64_t time_ns = ((const uint64_t *)header)[time_at / 8] + (uint64_t)ring->clock_offset_ns;
        if (head - ring->tail > ring->bytes - DFP_MAX(size, SMALL_RECORD_BYTES))
            ring->full_ns = dfp_now_ns();
        if (time_ns > until_ns && !(header->type == PERF_RECORD_LOST && ring->channel == DFP_CHANNEL_PROBES))
            return time_ns;
        deliver(ring, header, time_ns);
        ring->last_ns = time_ns;
        ring->full_ns = time_ns > ring->full_ns ? 0 : ring->full_ns;
        ring->gap_told = false;
        if (ring->spill)
            dfp_spill_release(ring->spill, ring->tail, size);
        else
            __atomic_store_n(&ring->page->data_tail, ring->tail + size, __ATOMIC_RELEASE);
        ring->tail += size;
    }
    return DFP_NEVER;
}

/* A thread whose hit was lost may have its next one on another CPU, and the two must not be paired. So a gap
 * in a ring of hits is told straight after the last hit before it: from the kernel's record of it, ahead of
 * its time, or without one if the ring has run empty after being full. The head is read again after the tail
 * has moved, so that no moment of fullness is missed. */
static uint64_t drain(struct dfp_feed *feed, uint64_t until_ns)
{
    struct dfp_perf_ring *ring = (struct dfp_perf_ring *)feed;
    uint64_t tail_before = ring->tail, next_ns = drain_records(ring, until_ns);

    if (ring->channel != DFP_CHANNEL_PROBES)
        return next_ns;
    if (__atomic_load_n(&ring->page->data_head, __ATOMIC_SEQ_CST) - tail_before >
        ring->bytes - LARGEST_HIT_BYTES)
        ring->full_ns = dfp_now_ns();
    if (next_ns == DFP_NEVER && ring->full_ns && !ring->gap_told)
        dfp_perf_ring_tell_gap(ring);
    return next_ns;
}

void dfp_perf_ring_tell_gap(struct dfp_perf_ring *ring)
{
    struct dfp_event event = {.type = DFP_EVENT_GAP,
                              .time_ns = ring->full_ns,
                              .channel = ring->channel,
                              .gap.since_ns = ring->last_ns};

    ring->gap_told = true;
    ring->sink.take(ring->sink.context, &event);
}

int dfp_perf_ring_map(struct dfp_perf_ring *ring)
{
    void *memory = mmap(NULL, DFP_PAGE_BYTES + ring->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);

    if (memory == MAP_FAILED)
        return -errno;
    ring->page = memory;
    ring->feed.drain = drain;
    ring->last_ns = dfp_now_ns();
    return 0;
}

void dfp_perf_ring_close(struct dfp_perf_ring *ring)
{
    dfp_spill_close(ring->spill);
    if (ring->page)
        munmap(ring->page, DFP_PAGE_BYTES + ring->bytes);
    close(ring->fd);
}
