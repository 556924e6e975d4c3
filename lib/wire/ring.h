/* A ring of 64-bit words with one producer and one consumer, and the records in it.
 *
 * Head and tail count words for ever. A record is never split: one that starts near the end runs on into a
 * spill area, and the next starts the new lap.
 *
 * The producer writes a record and then stores the head with release; the consumer loads the head with
 * acquire, reads, and stores the tail with release; the producer loads the tail with acquire before it uses
 * those words again. A ring goes from FREE to CLAIMED to IN_USE in its host, and back to FREE only in the
 * collector, once its thread is gone. Released hosts depend on every layout here; new kinds of record may
 * only be added. */
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    DFP_RING_WORDS = 108 * 1024,
    DFP_SPILL_WORDS = 17 * 512, /* holds the largest record, a sample with 64 KB of stack */
    DFP_RING_BYTES = 8 * (DFP_RING_WORDS + DFP_SPILL_WORDS),
    DFP_RINGS = 1 << 14, /* in a capture at one time; each has a number below this */
    DFP_NAME_SLOTS = 256,
    DFP_NAME_LIMIT = 1024, /* bytes of a name, key or result */
    DFP_VALUE_LIMIT = 8192,
    DFP_DEPTH_LIMIT = 4096, /* scopes begun or entered on one thread at a time */
};

enum dfp_ring_state { DFP_RING_FREE, DFP_RING_CLAIMED, DFP_RING_IN_USE };

enum dfp_ring_kind {
    DFP_RING_MARKERS,
    DFP_RING_SAMPLES,
    DFP_RING_ORDERS, /* runs the other way: each word is a thread for the timer helper to sample */
    DFP_RING_HEAP,   /* these two are described in heap.h */
    DFP_RING_FREES,
};

/* An order to the timer helper, which would otherwise keep a process alive after its last thread. */
#define DFP_ORDER_QUIT UINT64_MAX

/* What a producer says of itself. */
struct dfp_introduction {
    uint64_t ticks;
    uint64_t image; /* differs between the programs that one process runs in turn */
    uint64_t pid_namespace;
    uint64_t forked_under; /* the scope that was current at the fork that made this thread */
    uint64_t first_serial;
    int32_t pid, tid, parent_pid;
    int32_t armed_tid; /* the thread that the timer helper has begun with */
    uint8_t kind;
    uint8_t forked; /* the process still runs its parent's program */
    char name[16];  /* the thread's, or "": always given by the first thread of a program */
};

enum dfp_loss {
    DFP_LOSS_DROPPED, /* scopes, or samples in a ring of samples */
    DFP_LOSS_LOST,
    DFP_LOSS_UNTOLD, /* lost markers of which not even the scope could be told */
    DFP_LOSS_INVALID,
    DFP_LOSS_CUT,
    DFP_LOSS_COUNT
};

struct dfp_ring {
    _Atomic uint32_t state;
    _Atomic uint32_t orders; /* a futex: how many orders were ever written */
    uint64_t unused_handle;  /* left by the collector for the next producer: the ring's number and a serial */
    struct dfp_introduction producer;
    _Alignas(64) _Atomic uint64_t head;
    _Atomic uint64_t losses[DFP_LOSS_COUNT];
    _Atomic uint64_t sums; /* see sums.h; hosts that make none have padding here */
    _Alignas(64) _Atomic uint64_t tail;
    /* In a ring of orders: the collector's answer, left as it ends, to the helper's last DFP_ASK_CLEARANCE.
     */
    _Atomic uint32_t cleared_to_end;
};

/* A scope's handle holds its flags, the ring that began it, and its number among that ring's scopes. */
#define DFP_HANDLE_DEAD (UINT64_C(1) << 63)
#define DFP_HANDLE_DETACHED (UINT64_C(1) << 62)
enum { DFP_SERIAL_BITS = 48 };

static inline uint32_t dfp_handle_ring(uint64_t handle)
{
    return (uint32_t)((handle & ~(DFP_HANDLE_DEAD | DFP_HANDLE_DETACHED)) >> DFP_SERIAL_BITS);
}

static inline uint64_t dfp_handle_serial(uint64_t handle)
{
    return handle & ((UINT64_C(1) << DFP_SERIAL_BITS) - 1);
}

/* A record's first word holds its type (4 bits), a small argument (8) and the low bits of its time (52). Text
 * is a word with its length, then its bytes. Every begin takes the ring's next serial. */
enum dfp_record {
    DFP_RECORD_HEAP,      /* see heap.h */
    DFP_RECORD_NAME,      /* slot; call site, text */
    DFP_RECORD_PHASE,     /* slot of the name */
    DFP_RECORD_OPERATION, /* slot */
    DFP_RECORD_BEGIN,     /* slot; parent, flags (with the output that it is the operation of, from bit 32) */
    DFP_RECORD_END_RECENT, /* how many begins ago, less one */
    DFP_RECORD_END,        /* -; handle */
    DFP_RECORD_ENTER,      /* -; handle */
    DFP_RECORD_LEAVE,      /* -; handle */
    DFP_RECORD_LOST,       /* -; handle of a scope that lost a marker */
    DFP_RECORD_TAG,        /* -; handle, key, value */
    DFP_RECORD_ADD,        /* -; handle, amount, counter */
    DFP_RECORD_RESULT,     /* -; handle, text */
    DFP_RECORD_EXIT,       /* 0 when the thread is ending; for other arguments, see sums.h */
    DFP_RECORD_SAMPLE,     /* -; weight, DFP_SAMPLE_REGISTERS in DWARF's order, stack bytes as text */
    DFP_RECORD_PYTHON,     /* 0; a sample, its frames as text (python.h), and the nanoseconds that taking it
                            * lasted from     the record's time. Or DFP_PYTHON_READY, and no more. */
};

/* A process says so when it can be sent the signal. That one is ignored by default, so it does no harm to a
 * program that resets it, or to the next after an exec; and the kernel never runs out of room to queue it. */
enum { DFP_PYTHON_READY = 1 };
/* A thread that finds sampling too dear passes over some signals, but no more than this in a row. */
enum { DFP_SKIP_LIMIT = 5 };
#define DFP_PYTHON_SIGNAL SIGURG

enum { DFP_TICKS_SHIFT = 12, DFP_SAMPLE_REGISTERS = 17 };

static inline uint64_t dfp_record_header(enum dfp_record type, uint64_t argument, uint64_t ticks)
{
    return ticks << DFP_TICKS_SHIFT | argument << 4 | type;
}

static inline uint32_t dfp_text_words(size_t len)
{
    return 1 + (uint32_t)((len + 7) / 8);
}

static inline uint64_t *dfp_put_text(uint64_t *words, const char *text, size_t len)
{
    words[0] = len;
    memcpy(words + 1, text, len);
    return words + dfp_text_words(len);
}

/* Either end's private place in a ring. */
struct dfp_ring_place {
    uint64_t count; /* head or tail */
    uint32_t at;    /* count % DFP_RING_WORDS */
};

static inline void dfp_ring_advance(struct dfp_ring_place *place, uint32_t words)
{
    bool laps = place->at + words >= DFP_RING_WORDS;

    place->count += laps ? DFP_RING_WORDS - place->at : words;
    place->at = laps ? 0 : place->at + words;
}

struct dfp_producer {
    struct dfp_ring *ring;
    uint64_t *words;
    struct dfp_ring_place place;
};

/* Hands a claimed ring, whose introduction is filled in, to the collector. */
static inline void dfp_producer_start(struct dfp_producer *producer, struct dfp_ring *ring, uint64_t *words)
{
    *producer = (struct dfp_producer){.ring = ring, .words = words};
    atomic_store_explicit(&ring->state, DFP_RING_IN_USE, memory_order_release);
}

/* Pairs with the consumer's release of the tail, after which it reads those words no more. */
static inline uint32_t dfp_producer_room(const struct dfp_producer *producer)
{
    uint64_t used = producer->place.count - atomic_load_explicit(&producer->ring->tail, memory_order_acquire);
    return used < DFP_RING_WORDS ? DFP_RING_WORDS - (uint32_t)used : 0;
}

static inline uint64_t *dfp_producer_next(const struct dfp_producer *producer)
{
    return producer->words + producer->place.at;
}

static inline void dfp_producer_publish(struct dfp_producer *producer, uint32_t words)
{
    dfp_ring_advance(&producer->place, words);
    atomic_store_explicit(&producer->ring->head, producer->place.count, memory_order_release);
}

static inline void dfp_producer_count(struct dfp_producer *producer, enum dfp_loss loss, uint64_t count)
{
    atomic_fetch_add_explicit(&producer->ring->losses[loss], count, memory_order_relaxed);
}
