#include "sampler/shared/consumers.h"

#include "base/clock.h"
#include "base/memory.h"
#include "dfprof.h"

#include <sys/mman.h>

enum { TAIL_EVERY_WORDS = 4096, KEPT_WORDS = 2048, PREFETCH_WORDS = 64 };

/* No honest count moves this far between two rounds. */
#define LOSS_STEP_LIMIT (UINT64_C(1) << 40)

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

static void decode_python(struct record *record, struct dfp_event *event, struct dfp_snapshot *snapshot)
{
    if (event->marker.slot == DFP_PYTHON_READY) {
        event->type = DFP_EVENT_PYTHON_READY;
        return;
    }
    decode_sample(record, event, snapshot);
    event->sample.frames =
        take_bytes(record, DFP_SPILL_WORDS * sizeof(uint64_t), &event->sample.frames_bytes);
    event->sample.handler_ns = take_word(record);
}

static void decode_stack(struct dfp_consumer *consumer, struct record *record, struct dfp_snapshot *snapshot)
{
    uint64_t stack_pointer = snapshot->registers[DFP_SP], count = take_word(record);
    uint64_t changed[DFP_STACK_LINES / 64] = {0};

    record->bad |= count > DFP_STACK_LINES;
    count = record->bad ? 0 : count;
    for (uint64_t i = 0; i < (count + 63) / 64; i++)
        changed[i] = take_word(record);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t *line = dfp_stack_line(consumer->lines, stack_pointer, i);
        for (int word = 0; changed[i / 64] >> i % 64 & 1 && word < DFP_LINE_WORDS; word++)
            line[word] = take_word(record);
        memcpy(consumer->set->stack + i * DFP_LINE_BYTES, line, DFP_LINE_BYTES);
    }
    snapshot->stack = consumer->set->stack + stack_pointer % DFP_LINE_BYTES;
    snapshot->stack_bytes = count ? count * DFP_LINE_BYTES - stack_pointer % DFP_LINE_BYTES : 0;
}

static __attribute__((noinline)) void decode_birth(struct dfp_consumer *consumer, struct record *record,
                                                   struct dfp_event *event, struct dfp_snapshot *snapshot)
{
    static const uint8_t kept[DFP_KEPT_REGISTERS] = {DFP_RBX, DFP_RBP, DFP_RSP, DFP_R12,
                                                     DFP_R13, DFP_R14, DFP_R15, DFP_RIP};
    enum dfp_heap_source source = event->marker.slot;

    event->block = (__typeof__(event->block)){.source = source, .user = snapshot};
    event->block.birth.slot = take_word(record);
    event->block.birth.bytes = take_word(record);
    event->block.birth.weight = take_word(record);
    record->bad |= source > DFP_HEAP_REMAINDER;
    if (record->bad || source == DFP_HEAP_REMAINDER)
        return;
    event->block.site = take_word(record);
    event->block.new_sites[0] = take_word(record);
    event->block.new_sites[1] = take_word(record);
    *snapshot = (struct dfp_snapshot){0};
    for (int i = 0; i < DFP_KEPT_REGISTERS; i++) {
        snapshot->registers[kept[i]] = take_word(record);
        snapshot->known |= 1u << kept[i];
    }
    decode_stack(consumer, record, snapshot);
    event->block.frames = take_bytes(record, DFP_SPILL_WORDS * sizeof(uint64_t), &event->block.frames_bytes);
}

static void decode_sums(struct dfp_consumer *consumer, uint64_t header, struct record *record,
                        struct dfp_event *event)
{
    static const uint8_t words[] = {[DFP_SUM_TEXT] = 1,
                                    [DFP_SUM_PATH] = 1,
                                    [DFP_SUM_CELL] = DFP_SUM_CELL_WORDS,
                                    [DFP_SUM_COUNTER] = DFP_SUM_CELL_WORDS,
                                    [DFP_SUM_INSIDE] = 1,
                                    [DFP_SUM_UNSEEN] = 0};
    enum dfp_sum_record kind = (uint8_t)(header >> 4);
    uint64_t cell[DFP_SUM_CELL_WORDS] = {0};

    event->type = DFP_EVENT_SUMS;
    event->sums = (__typeof__(event->sums)){.step = kind == DFP_SUM_OPEN    ? DFP_SUMS_START
                                                    : kind < DFP_SUM_INSIDE ? DFP_SUMS_ENTRY
                                                                            : DFP_SUMS_INTERVAL,
                                            .record = kind,
                                            .place = (uint32_t)(record->words + 1 - consumer->words),
                                            .ticks = header >> DFP_TICKS_SHIFT};
    record->used += kind == DFP_SUM_OPEN ? DFP_SUM_HEADER_WORDS : 0;
    record->bad |= kind >= DFP_COUNT(words) || record->used > record->limit ||
                   consumer->producer.kind != DFP_RING_MARKERS;
    for (size_t i = 0; !record->bad && i < words[kind]; i++)
        cell[i] = take_word(record);
    memcpy(&event->sums.cell, cell, sizeof cell);
    if (kind == DFP_SUM_TEXT) {
        event->sums.site = take_word(record);
        event->sums.text = take_text(record, consumer->set->key, DFP_NAME_LIMIT);
    }
}

static inline void decode_begin(struct dfp_consumer *consumer, enum dfp_record type, struct record *record,
                                struct dfp_event *event)
{
    event->marker.number = type == DFP_RECORD_BEGIN ? take_word(record) : 0;
    uint64_t flags = type == DFP_RECORD_BEGIN ? take_word(record) : 0;
    event->marker.flags = (uint32_t)flags;
    event->marker.output = (uint32_t)(flags >> 32);
    event->marker.under_current = type == DFP_RECORD_PHASE;
    event->marker.scope = consumer->next_scope++ | (flags & DF_SCOPE_DETACHED ? DFP_HANDLE_DETACHED : 0);
}

static inline __attribute__((always_inline)) void decode(struct dfp_consumer *consumer, uint64_t header,
                                                         struct record *record, struct dfp_event *event,
                                                         struct dfp_snapshot *snapshot)
{
    static const uint8_t event_types[16] = {
        [DFP_RECORD_NAME] = DFP_EVENT_NAME,        [DFP_RECORD_PHASE] = DFP_EVENT_BEGIN,
        [DFP_RECORD_OPERATION] = DFP_EVENT_BEGIN,  [DFP_RECORD_BEGIN] = DFP_EVENT_BEGIN,
        [DFP_RECORD_END_RECENT] = DFP_EVENT_END,   [DFP_RECORD_END] = DFP_EVENT_END,
        [DFP_RECORD_ENTER] = DFP_EVENT_ENTER,      [DFP_RECORD_LEAVE] = DFP_EVENT_LEAVE,
        [DFP_RECORD_LOST] = DFP_EVENT_LOST_MARKER, [DFP_RECORD_TAG] = DFP_EVENT_TAG,
        [DFP_RECORD_ADD] = DFP_EVENT_ADD,          [DFP_RECORD_RESULT] = DFP_EVENT_RESULT,
        [DFP_RECORD_EXIT] = DFP_EVENT_GOODBYE,     [DFP_RECORD_SAMPLE] = DFP_EVENT_SAMPLE,
        [DFP_RECORD_PYTHON] = DFP_EVENT_SAMPLE,    [DFP_RECORD_HEAP] = DFP_EVENT_BIRTH};
    enum dfp_record type = header & 15;

    event->type = event_types[type];
    event->marker.slot = (uint8_t)(header >> 4);
    record->bad |= consumer->producer.kind != (type == DFP_RECORD_HEAP     ? DFP_RING_HEAP
                                               : type >= DFP_RECORD_SAMPLE ? DFP_RING_SAMPLES
                                                                           : DFP_RING_MARKERS);
    switch (type) {
    case DFP_RECORD_PHASE:
    case DFP_RECORD_OPERATION:
    case DFP_RECORD_BEGIN:
        decode_begin(consumer, type, record, event);
        break;
    case DFP_RECORD_END_RECENT:
        event->marker.scope = consumer->next_scope - 1 - event->marker.slot;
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
        event->marker.key = take_text(record, consumer->set->key, DFP_NAME_LIMIT);
        event->marker.value =
            type == DFP_RECORD_TAG ? take_text(record, consumer->set->value, DFP_VALUE_LIMIT) : "";
        break;
    case DFP_RECORD_EXIT:
        if (event->marker.slot)
            decode_sums(consumer, header, record, event);
        break;
    case DFP_RECORD_SAMPLE:
        decode_sample(record, event, snapshot);
        break;
    case DFP_RECORD_PYTHON:
        decode_python(record, event, snapshot);
        break;
    case DFP_RECORD_HEAP:
        decode_birth(consumer, record, event, snapshot);
    }
}

static void deliver(struct dfp_consumer *consumer, enum dfp_event_type type, uint64_t time_ns)
{
    struct dfp_event event = {
        .type = type, .time_ns = time_ns, .consumer = consumer, .hello = &consumer->producer};
    consumer->set->sink.take(consumer->set->sink.context, &event);
}

/* A time that has not come yet would hold the consumer up for good. */
static bool is_in_the_future(const struct dfp_consumer *consumer, uint64_t time_ns)
{
    return time_ns > consumer->set->ticks.now.ns + DFP_SECOND && time_ns > dfp_now_ns() + DFP_SECOND;
}

static inline struct record record_at(const struct dfp_consumer *consumer, struct dfp_ring_place place,
                                      uint64_t head)
{
    uint32_t to_lap_end = DFP_RING_WORDS - place.at, waiting = (uint32_t)(head - place.count);

    return (struct record){.words = consumer->words + place.at,
                           .limit = waiting < to_lap_end ? waiting : to_lap_end + DFP_SPILL_WORDS};
}

/* ---- Stretches of sums ---- */

/* Gives the commit that stands. Should the thread have gone on to its next stretch, that one is closed too,
 * which does no harm. */
static const struct dfp_sum_commit *close_stretch(struct dfp_consumer *consumer, uint32_t place,
                                                  struct dfp_sum_header *copy)
{
    struct dfp_sum_header *shared = (struct dfp_sum_header *)(consumer->words + place);
    uint64_t word = shared->closed_as ? 0 : atomic_fetch_or(&consumer->ring->sums, DFP_SUM_CLOSED),
             closed_as = shared->closed_as;

    memcpy(copy, shared, sizeof *copy);
    atomic_signal_fence(memory_order_seq_cst); /* only the copy is read from here on */
    return &copy->commits[dfp_sum_turn(closed_as ? closed_as : word)];
}

/* Delivers the stretch's start and all of its entries, which lie ahead among its other records. False when
 * it is damaged. */
static bool open_stretch(struct dfp_consumer *consumer, struct dfp_event event)
{
    const struct dfp_sink sink = consumer->set->sink;
    struct dfp_sum_header header;
    const struct dfp_sum_commit *last = close_stretch(consumer, event.sums.place, &header);
    uint64_t head = DFP_MAX(last->head, consumer->place.count),
             end_ns = dfp_ticks_ns(&consumer->set->ticks, last->ticks);
    struct dfp_snapshot snapshot;

    if (consumer->stretch_head || last->depth > DFP_SUM_DEPTH_LIMIT || head > consumer->ring->head ||
        head - consumer->place.count > DFP_RING_WORDS || is_in_the_future(consumer, end_ns))
        return false;
    event.sums.header = &header;
    event.sums.last = last;
    event.sums.end_ns = end_ns;
    sink.take(sink.context, &event);
    for (struct dfp_ring_place place = consumer->place; place.count < head;) {
        struct record record = record_at(consumer, place, head);
        decode(consumer, take_word(&record), &record, &event, &snapshot);
        if (record.bad)
            return false;
        if (event.type == DFP_EVENT_SUMS && event.sums.step == DFP_SUMS_ENTRY) {
            event.sums.cell = event.sums.place == last->cell ? last->value : event.sums.cell;
            sink.take(sink.context, &event);
        }
        dfp_ring_advance(&place, record.used);
    }
    event.type = DFP_EVENT_SUMS;
    event.sums.step = DFP_SUMS_COMPLETE;
    sink.take(sink.context, &event);
    consumer->next_scope += dfp_handle_serial(last->next_scope) - dfp_handle_serial(consumer->next_scope);
    consumer->stretch_head = head;
    consumer->stretch_end_ns = DFP_MAX(end_ns, event.time_ns);
    return true;
}

/* Gives the time of what comes next, as far as that is known. */
static uint64_t end_stretch(struct dfp_consumer *consumer, uint64_t until_ns)
{
    struct dfp_event event = {.type = DFP_EVENT_SUMS,
                              .time_ns = consumer->stretch_end_ns,
                              .consumer = consumer,
                              .sums.step = DFP_SUMS_END};

    if (event.time_ns <= until_ns) {
        consumer->stretch_head = 0;
        consumer->set->sink.take(consumer->set->sink.context, &event);
    }
    return event.time_ns;
}

/* ---- Draining ---- */

/* Most records are the one-word begins and ends. This delivers a run of them, short of the lap's end, with
 * none of the checks that longer records need. */
static void drain_short_records(struct dfp_consumer *consumer, uint64_t head, uint64_t until_ns)
{
    const struct dfp_consumers *set = consumer->set;
    const volatile uint64_t *first = consumer->words + consumer->place.at, *word = first;
    const volatile uint64_t *past = first + DFP_MIN(DFP_MIN(head - consumer->place.count, TAIL_EVERY_WORDS),
                                                    DFP_RING_WORDS - 1 - consumer->place.at);
    struct dfp_event event = {.consumer = consumer};

    for (; word < past && !consumer->closed; word++) {
        uint64_t header = *word, type = header & 15;
        if (type != DFP_RECORD_PHASE && type != DFP_RECORD_OPERATION && type != DFP_RECORD_END_RECENT)
            break;
        if ((event.time_ns = dfp_ticks_ns(&set->ticks, header >> DFP_TICKS_SHIFT)) > until_ns)
            break;
        event.marker.slot = (uint8_t)(header >> 4);
        if (type == DFP_RECORD_END_RECENT) {
            event.type = DFP_EVENT_END;
            event.marker.scope = consumer->next_scope - 1 - event.marker.slot;
        } else {
            event.type = DFP_EVENT_BEGIN;
            event.marker.scope = consumer->next_scope++;
            event.marker.under_current = type == DFP_RECORD_PHASE;
        }
        set->sink.take(set->sink.context, &event);
    }
    dfp_ring_advance(&consumer->place, (uint32_t)(word - first));
}

static uint64_t drain_records(struct dfp_consumer *consumer, uint64_t until_ns)
{
    const struct dfp_consumers *set = consumer->set;
    uint64_t head = atomic_load_explicit(&consumer->ring->head, memory_order_acquire),
             freed = consumer->place.count;
    struct dfp_event event = {.consumer = consumer};
    struct dfp_snapshot snapshot;

    consumer->damaged = head - consumer->place.count > DFP_RING_WORDS;
    head = consumer->stretch_head ? consumer->stretch_head : head;
    while (consumer->place.count < head && !consumer->damaged && !consumer->closed) {
        struct record record = record_at(consumer, consumer->place, head);
        uint64_t header = take_word(&record);
        if (record.limit > 2 * PREFETCH_WORDS) /* but not the line that the producer is at */
            __builtin_prefetch(consumer->words + consumer->place.at + PREFETCH_WORDS);
        event.time_ns = dfp_ticks_ns(&set->ticks, header >> DFP_TICKS_SHIFT);
        if (event.time_ns > until_ns && !is_in_the_future(consumer, event.time_ns))
            return event.time_ns;
        decode(consumer, header, &record, &event, &snapshot);
        if ((consumer->damaged = record.bad || event.time_ns > until_ns))
            break;
        if (event.type != DFP_EVENT_SUMS || event.sums.step == DFP_SUMS_INTERVAL)
            set->sink.take(set->sink.context, &event);
        dfp_ring_advance(&consumer->place, record.used);
        if (event.type == DFP_EVENT_SUMS && event.sums.step == DFP_SUMS_START) {
            consumer->damaged = !open_stretch(consumer, event);
            head = consumer->stretch_head;
        }
        if (event.type == DFP_EVENT_END && consumer->place.count < head)
            drain_short_records(consumer, head, until_ns);
        if (consumer->place.count - freed >= TAIL_EVERY_WORDS)
            atomic_store_explicit(&consumer->ring->tail, freed = consumer->place.count, memory_order_release);
    }
    if (consumer->damaged)
        deliver(consumer, DFP_EVENT_DAMAGE, DFP_MIN(event.time_ns, set->ticks.now.ns));
    return consumer->stretch_head && !consumer->damaged && !consumer->closed ? end_stretch(consumer, until_ns)
                                                                             : DFP_NEVER;
}

static uint64_t drain(struct dfp_feed *feed, uint64_t until_ns)
{
    struct dfp_consumer *consumer = (struct dfp_consumer *)feed;

    if (!consumer->introduced) {
        uint64_t time_ns = dfp_ticks_ns(&consumer->set->ticks, consumer->producer.ticks);
        time_ns = is_in_the_future(consumer, time_ns) ? consumer->set->ticks.now.ns : time_ns;
        if (time_ns > until_ns)
            return time_ns;
        consumer->introduced = true;
        deliver(consumer, DFP_EVENT_HELLO, time_ns);
    }
    if (consumer->closed || consumer->damaged || consumer->producer.kind == DFP_RING_ORDERS ||
        consumer->producer.kind == DFP_RING_FREES)
        return DFP_NEVER;

    uint64_t before = consumer->place.count, next_ns = drain_records(consumer, until_ns);
    if (consumer->place.count != before)
        atomic_store_explicit(&consumer->ring->tail, consumer->place.count, memory_order_release);
    return next_ns;
}

static void open_consumer(struct dfp_consumers *consumers, struct dfp_ring_slot *slot)
{
    struct dfp_consumer *consumer = dfp_alloc(1, sizeof *consumer);

    *consumer = (struct dfp_consumer){.feed.drain = drain,
                                      .producer = slot->ring->producer,
                                      .set = consumers,
                                      .ring = slot->ring,
                                      .words = slot->words};
    consumer->producer.name[sizeof consumer->producer.name - 1] = '\0';
    if (consumer->producer.kind == DFP_RING_HEAP)
        consumer->lines = dfp_alloc(1, sizeof *consumer->lines);
    consumer->next_scope =
        (uint64_t)slot->number << DFP_SERIAL_BITS | dfp_handle_serial(consumer->producer.first_serial);
    consumers->by_ring[slot->number] = slot->consumer = consumer;
}

static void read_losses(struct dfp_consumers *consumers, struct dfp_consumer *consumer)
{
    for (int i = 0; i < DFP_LOSS_COUNT; i++) {
        uint64_t step =
            atomic_load_explicit(&consumer->ring->losses[i], memory_order_relaxed) - consumer->losses[i];
        consumer->losses[i] += step;
        if (step < LOSS_STEP_LIMIT)
            *(consumer->producer.kind == DFP_RING_MARKERS ? &consumers->losses[i]
                                                          : &consumers->lost_samples) += step;
    }
}

static void free_consumer(struct dfp_consumers *consumers, struct dfp_ring_slot *slot)
{
    struct dfp_consumer *consumer = slot->consumer;
    struct dfp_ring *ring = slot->ring;

    if (consumer->place.count > KEPT_WORDS || consumer->producer.kind > DFP_RING_ORDERS)
        madvise(slot->words, DFP_RING_BYTES, MADV_REMOVE);
    slot->unused_serial = dfp_handle_serial(consumer->next_scope);
    ring->unused_handle = (slot->is_v1 ? 0 : (uint64_t)slot->number << DFP_SERIAL_BITS) | slot->unused_serial;
    ring->head = 0;
    ring->tail = 0;
    ring->orders = 0;
    for (int i = 0; i < DFP_LOSS_COUNT; i++)
        ring->losses[i] = 0;
    atomic_store_explicit(&ring->state, DFP_RING_FREE, memory_order_release);
    consumers->by_ring[slot->number] = slot->consumer = NULL;
    free(consumer->lines);
    free(consumer);
}

void dfp_consumers_gather(struct dfp_consumers *consumers, struct dfp_order *order)
{
    dfp_pool_refresh(consumers->pool);
    dfp_each (each, &consumers->pool->slots) {
        struct dfp_ring_slot *slot = *each;
        if (!slot->consumer &&
            atomic_load_explicit(&slot->ring->state, memory_order_acquire) == DFP_RING_IN_USE)
            open_consumer(consumers, slot);
        if (!slot->consumer)
            continue;
        read_losses(consumers, slot->consumer);
        if (slot->consumer->closed)
            free_consumer(consumers, slot);
        else
            dfp_order_add(order, &slot->consumer->feed);
    }
}

void dfp_consumers_init(struct dfp_consumers *consumers, struct dfp_pool *pool, struct dfp_sink sink)
{
    *consumers = (struct dfp_consumers){
        .pool = pool, .sink = sink, .by_ring = dfp_alloc(DFP_RINGS, sizeof(struct dfp_consumer *))};
    dfp_ticks_init(&consumers->ticks);
}

void dfp_consumers_deinit(struct dfp_consumers *consumers)
{
    dfp_each (slot, &consumers->pool->slots) {
        free((*slot)->consumer ? (*slot)->consumer->lines : NULL);
        free((*slot)->consumer);
    }
    free(consumers->by_ring);
}

void dfp_consumer_order(struct dfp_consumer *consumer, uint64_t order)
{
    consumer->words[consumer->orders++ % DFP_RING_WORDS] = order;
    consumer->ring->orders = consumer->orders;
    dfp_futex_wake(&consumer->ring->orders);
}
