#include "sampler/lanes.h"

#include "base/clock.h"
#include "base/memory.h"
#include "dfprof.h"

#include <sys/mman.h>

enum { TAIL_EVERY_WORDS = 4096, KEPT_WORDS = 2048, PREFETCH_WORDS = 64 };

/* No honest tally moves this far between two rounds. */
#define TALLY_STEP_LIMIT (UINT64_C(1) << 40)

_Static_assert((int)DFP_SAMPLE_REGISTERS == (int)DFP_REGISTER_COUNT,
               "a timer's sample has all the registers");

/* The words that one record may take. Failure sticks. */
struct record {
    const volatile uint64_t *words;
    uint32_t used, limit;
    bool bad;
};

static inline uint64_t take_word(struct record *record)
{
    record->bad |= record->used >= record->limit;
    return record->bad ? 0 : record->words[record->used++];
}

static const void *take_bytes(struct record *record, size_t limit, size_t *len)
{
    *len = take_word(record);
    record->bad |= *len > limit || (*len + 7) / 8 > record->limit - record->used;
    *len = record->bad ? 0 : *len;
    const void *bytes = (const void *)(record->words + record->used);
    record->used += dfp_text_words(*len) - 1;
    return bytes;
}

static const char *take_text(struct record *record, char *copy, size_t limit)
{
    size_t len;
    const void *bytes = take_bytes(record, limit, &len);

    memcpy(copy, bytes, len);
    copy[len] = '\0';
    return copy;
}

static void decode_sample(struct record *record, struct dfp_event *event, struct dfp_snapshot *snapshot)
{
    event->sample = (__typeof__(event->sample)){.user = snapshot, .weight = take_word(record)};
    *snapshot = (struct dfp_snapshot){.known = (1u << DFP_REGISTER_COUNT) - 1};
    for (int i = 0; i < DFP_REGISTER_COUNT; i++)
        snapshot->registers[i] = take_word(record);
    snapshot->stack = take_bytes(record, 65536, &snapshot->stack_bytes);
    record->bad |= !event->sample.weight || event->sample.weight > UINT32_MAX / 2;
}

static inline void decode_begin(struct dfp_lane *lane, enum dfp_record type, struct record *record,
                                struct dfp_event *event)
{
    event->marker.number = type == DFP_RECORD_BEGIN ? take_word(record) : 0;
    uint64_t flags = type == DFP_RECORD_BEGIN ? take_word(record) : 0;
    event->marker.flags = (uint32_t)flags;
    event->marker.output = (uint32_t)(flags >> 32);
    event->marker.under_current = type == DFP_RECORD_PHASE;
    event->marker.scope = lane->next_scope++ | (flags & DF_SCOPE_DETACHED ? DFP_HANDLE_DETACHED : 0);
}

static inline void decode(struct dfp_lane *lane, uint64_t header, struct record *record,
                          struct dfp_event *event, struct dfp_snapshot *snapshot)
{
    static const uint8_t event_types[16] = {
        [DFP_RECORD_NAME] = DFP_EVENT_NAME,        [DFP_RECORD_PHASE] = DFP_EVENT_BEGIN,
        [DFP_RECORD_OPERATION] = DFP_EVENT_BEGIN,  [DFP_RECORD_BEGIN] = DFP_EVENT_BEGIN,
        [DFP_RECORD_END_RECENT] = DFP_EVENT_END,   [DFP_RECORD_END] = DFP_EVENT_END,
        [DFP_RECORD_ENTER] = DFP_EVENT_ENTER,      [DFP_RECORD_LEAVE] = DFP_EVENT_LEAVE,
        [DFP_RECORD_LOST] = DFP_EVENT_LOST_MARKER, [DFP_RECORD_TAG] = DFP_EVENT_TAG,
        [DFP_RECORD_ADD] = DFP_EVENT_ADD,          [DFP_RECORD_RESULT] = DFP_EVENT_RESULT,
        [DFP_RECORD_EXIT] = DFP_EVENT_GOODBYE,     [DFP_RECORD_SAMPLE] = DFP_EVENT_SAMPLE};
    enum dfp_record type = header & 15;

    event->type = event_types[type];
    event->marker.slot = (uint8_t)(header >> 4);
    record->bad |= (type == DFP_RECORD_SAMPLE) != (lane->producer.kind == DFP_RING_SAMPLES);
    switch (type) {
    case DFP_RECORD_PHASE:
    case DFP_RECORD_OPERATION:
    case DFP_RECORD_BEGIN:
        decode_begin(lane, type, record, event);
        break;
    case DFP_RECORD_END_RECENT:
        event->marker.scope = lane->next_scope - 1 - event->marker.slot;
        break;
    case DFP_RECORD_END:
    case DFP_RECORD_ENTER:
    case DFP_RECORD_LEAVE:
    case DFP_RECORD_LOST:
        event->marker.scope = take_word(record);
        break;
    case DFP_RECORD_NAME:
    case DFP_RECORD_TAG:
    case DFP_RECORD_ADD:
    case DFP_RECORD_RESULT:
        event->marker.scope = type == DFP_RECORD_NAME ? 0 : take_word(record);
        event->marker.number = type == DFP_RECORD_NAME || type == DFP_RECORD_ADD ? take_word(record) : 0;
        event->marker.key = take_text(record, lane->set->key, DFP_NAME_LIMIT);
        event->marker.value =
            type == DFP_RECORD_TAG ? take_text(record, lane->set->value, DFP_VALUE_LIMIT) : "";
        break;
    case DFP_RECORD_EXIT:
        break;
    case DFP_RECORD_SAMPLE:
        decode_sample(record, event, snapshot);
        break;
    default:
        record->bad = true;
    }
}

static void deliver(struct dfp_lane *lane, enum dfp_event_type type, uint64_t time_ns)
{
    struct dfp_event event = {.type = type, .time_ns = time_ns, .lane = lane, .hello = &lane->producer};
    lane->set->sink.take(lane->set->sink.context, &event);
}

/* A time that has not come yet would hold the lane up for good. */
static bool is_in_the_future(const struct dfp_lane *lane, uint64_t time_ns)
{
    return time_ns > lane->set->ticks.now.ns + DFP_SECOND && time_ns > dfp_now_ns() + DFP_SECOND;
}

static uint64_t drain_records(struct dfp_lane *lane, uint64_t until_ns)
{
    const struct dfp_lanes *set = lane->set;
    uint64_t head = atomic_load_explicit(&lane->ring->head, memory_order_acquire), freed = lane->place.count;
    struct dfp_event event = {.lane = lane};
    struct dfp_snapshot snapshot;

    lane->damaged = head - lane->place.count > DFP_RING_WORDS;
    while (lane->place.count < head && !lane->damaged && !lane->closed) {
        uint32_t to_lap_end = DFP_RING_WORDS - lane->place.at, waiting = (uint32_t)(head - lane->place.count);
        struct record record = {.words = lane->words + lane->place.at,
                                .limit = waiting < to_lap_end ? waiting : to_lap_end + DFP_SPILL_WORDS};
        uint64_t header = take_word(&record);
        if (waiting > 2 * PREFETCH_WORDS) /* but not the line that the producer is at */
            __builtin_prefetch(lane->words + lane->place.at + PREFETCH_WORDS);
        event.time_ns = dfp_ticks_ns(&set->ticks, header >> DFP_TICKS_SHIFT);
        if (event.time_ns > until_ns && !is_in_the_future(lane, event.time_ns))
            return event.time_ns;
        decode(lane, header, &record, &event, &snapshot);
        if ((lane->damaged = record.bad || event.time_ns > until_ns))
            break;
        set->sink.take(set->sink.context, &event);
        dfp_ring_advance(&lane->place, record.used);
        if (lane->place.count - freed >= TAIL_EVERY_WORDS)
            atomic_store_explicit(&lane->ring->tail, freed = lane->place.count, memory_order_release);
    }
    if (lane->damaged)
        deliver(lane, DFP_EVENT_DAMAGE, DFP_MIN(event.time_ns, set->ticks.now.ns));
    return DFP_NEVER;
}

static uint64_t drain(struct dfp_feed *feed, uint64_t until_ns)
{
    struct dfp_lane *lane = (struct dfp_lane *)feed;

    if (!lane->greeted) {
        uint64_t time_ns = dfp_ticks_ns(&lane->set->ticks, lane->producer.ticks);
        time_ns = is_in_the_future(lane, time_ns) ? lane->set->ticks.now.ns : time_ns;
        if (time_ns > until_ns)
            return time_ns;
        lane->greeted = true;
        deliver(lane, DFP_EVENT_HELLO, time_ns);
    }
    if (lane->closed || lane->damaged || lane->producer.kind == DFP_RING_ORDERS)
        return DFP_NEVER;

    uint64_t before = lane->place.count, next_ns = drain_records(lane, until_ns);
    if (lane->place.count != before)
        atomic_store_explicit(&lane->ring->tail, lane->place.count, memory_order_release);
    return next_ns;
}

static struct dfp_lane *open_lane(struct dfp_lanes *lanes, uint32_t index)
{
    struct dfp_lane *lane = dfp_alloc(1, sizeof *lane);
    struct dfp_ring *ring = &lanes->pool->shared.control->rings[index];

    *lane = (struct dfp_lane){
        .feed.drain = drain, .producer = ring->producer, .set = lanes, .ring = ring, .index = index};
    lane->words = dfp_shared_words(&lanes->pool->shared, index);
    lane->producer.name[sizeof lane->producer.name - 1] = '\0';
    lane->next_scope = (uint64_t)index << DFP_SERIAL_BITS | dfp_handle_serial(lane->producer.first_serial);
    return lane;
}

static void read_tallies(struct dfp_lanes *lanes, struct dfp_lane *lane)
{
    for (int i = 0; i < DFP_TALLY_COUNT; i++) {
        uint64_t step =
            atomic_load_explicit(&lane->ring->tallies[i], memory_order_relaxed) - lane->tallies[i];
        lane->tallies[i] += step;
        if (step < TALLY_STEP_LIMIT)
            *(lane->producer.kind == DFP_RING_MARKERS ? &lanes->tallies[i] : &lanes->lost_samples) += step;
    }
}

static void free_lane(struct dfp_lane *lane)
{
    struct dfp_ring *ring = lane->ring;

    if (lane->place.count > KEPT_WORDS)
        madvise(lane->words, DFP_RING_STRIDE * sizeof *lane->words, MADV_REMOVE);
    ring->unused_serial = dfp_handle_serial(lane->next_scope);
    ring->head = 0;
    ring->tail = 0;
    ring->orders = 0;
    for (int i = 0; i < DFP_TALLY_COUNT; i++)
        ring->tallies[i] = 0;
    atomic_store_explicit(&ring->state, DFP_RING_FREE, memory_order_release);
    free(lane);
}

void dfp_lanes_gather(struct dfp_lanes *lanes, struct dfp_order *order)
{
    struct dfp_control *control = lanes->pool->shared.control;
    uint32_t used = control->rings_used;

    used = DFP_MIN(used, lanes->pool->ring_limit);
    if (used > lanes->by_ring.len)
        dfp_resize(&lanes->by_ring, used);
    for (uint32_t i = 0; i < lanes->by_ring.len; i++) {
        struct dfp_lane **lane = &lanes->by_ring.items[i];
        if (!*lane && atomic_load_explicit(&control->rings[i].state, memory_order_acquire) == DFP_RING_IN_USE)
            *lane = open_lane(lanes, i);
        if (!*lane)
            continue;
        read_tallies(lanes, *lane);
        if ((*lane)->closed) {
            free_lane(*lane);
            *lane = NULL;
        } else {
            dfp_order_add(order, &(*lane)->feed);
        }
    }
}

void dfp_lanes_deinit(struct dfp_lanes *lanes)
{
    dfp_each (lane, &lanes->by_ring)
        free(*lane);
    dfp_array_free(&lanes->by_ring);
}

void dfp_lane_order(struct dfp_lane *lane, uint64_t order)
{
    lane->words[lane->orders++ % DFP_RING_WORDS] = order;
    lane->ring->orders = lane->orders;
    dfp_futex_wake(&lane->ring->orders);
}
