/* What happened in a captured process, whether the kernel or the client told it. */
#pragma once

#include "unwind/unwind.h"
#include "wire/heap.h"
#include "wire/sums.h"

enum dfp_event_type {
    /* From the kernel, or for samples also from a timer. */
    DFP_EVENT_SAMPLE,
    DFP_EVENT_MAP,
    DFP_EVENT_FORK, /* a new thread or process */
    DFP_EVENT_EXEC,
    DFP_EVENT_RENAME,
    DFP_EVENT_EXIT,
    DFP_EVENT_GAP, /* a ring was full */
    DFP_EVENT_THROTTLE,
    DFP_EVENT_SWITCH_IN,
    DFP_EVENT_SWITCH_OUT,

    /* From a consumer. Nothing in these can be trusted, but their text is ours and ends with a NUL. */
    DFP_EVENT_HELLO,
    DFP_EVENT_NAME,
    DFP_EVENT_BEGIN,
    DFP_EVENT_END,
    DFP_EVENT_ENTER,
    DFP_EVENT_LEAVE,
    DFP_EVENT_TAG,
    DFP_EVENT_ADD,
    DFP_EVENT_RESULT,
    DFP_EVENT_LOST_MARKER,
    DFP_EVENT_SUMS,
    DFP_EVENT_PYTHON_READY,
    DFP_EVENT_BIRTH, /* of a block */
    DFP_EVENT_GOODBYE,
    DFP_EVENT_DAMAGE, /* the consumer is read no further */
};

enum { DFP_COUNTER_LIMIT = 12 };

/* The kinds of perf events; each has its own rings, so that one cannot crowd out another. A capture can do
 * without those from DFP_CHANNEL_SWITCHES on. */
enum dfp_channel {
    DFP_CHANNEL_TASKS,
    DFP_CHANNEL_SAMPLES,
    DFP_CHANNEL_PROBES, /* hits of breakpoints or uprobes */
    DFP_CHANNEL_SWITCHES,
    DFP_CHANNEL_SWITCH_STACKS, /* a sample just before each switch out */
    DFP_CHANNEL_WAKEUPS,       /* a sample in the waker, which may be any thread on the machine */
    DFP_CHANNEL_BLOCK_IO,
    DFP_CHANNEL_COUNTERS, /* the first of them */
    DFP_CHANNEL_COUNT = DFP_CHANNEL_COUNTERS + DFP_COUNTER_LIMIT
};

/* A stretch of sums comes in this order. The first three steps all have the time of its start. */
enum dfp_sum_step { DFP_SUMS_START, DFP_SUMS_ENTRY, DFP_SUMS_COMPLETE, DFP_SUMS_INTERVAL, DFP_SUMS_END };

struct dfp_consumer;

struct dfp_event {
    enum dfp_event_type type;
    uint64_t time_ns;              /* CLOCK_MONOTONIC */
    struct dfp_consumer *consumer; /* NULL for the kernel's events, which have the next three */
    pid_t pid, tid;
    enum dfp_channel channel;
    union {
        struct {
            const struct dfp_snapshot *user; /* NULL when there were no user registers */
            const uint64_t *kernel_chain;    /* leaf first */
            size_t kernel_chain_len;
            bool in_kernel;
            uint64_t weight;
            uint64_t user_address; /* of the instruction; 0 when unknown */
            const uint8_t *raw;    /* a tracepoint's fields */
            size_t raw_bytes;
            const uint8_t
                *frames; /* as in wire/python.h; NULL unless a Python program took the sample itself */
            size_t frames_bytes;
            uint64_t handler_ns; /* how long it then took over that */
            uint64_t event_id;
            int cpu;
        } sample;
        struct {
            int cpu;
            bool preempted; /* it leaves the CPU while it could still run */
        } switched;
        struct {
            struct dfp_birth birth;
            enum dfp_heap_source source; /* a remainder has none of the rest */
            const struct dfp_snapshot *user;
            uint64_t site, new_sites[2];
            const uint8_t *frames;
            size_t frames_bytes;
        } block;
        const struct dfp_mapping *mapping;
        struct {
            pid_t pid, tid;
        } parent;
        const char *name;
        struct {
            uint64_t since_ns;
        } gap;
        const struct dfp_introduction *hello;
        struct {
            uint64_t scope;
            uint64_t number; /* a begin's parent, a name's call site, or an amount */
            const char *key, *value;
            uint32_t slot, flags;
            uint32_t output; /* that a begin is the operation of, or 0 */
            bool under_current;
        } marker;
        struct {
            enum dfp_sum_step step;
            enum dfp_sum_record record;
            uint32_t place;
            uint64_t ticks, site, end_ns;
            const char *text;
            struct dfp_sum_cell cell; /* other records have only its key */
            const struct dfp_sum_header *header;
            const struct dfp_sum_commit *last; /* its depth has been checked */
        } sums;
    };
};

struct dfp_sink {
    void (*take)(void *context, const struct dfp_event *event);
    void *context;
};
