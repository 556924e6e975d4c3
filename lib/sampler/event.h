/* What happened in a captured process, whether the kernel or the client told it. */
#pragma once

#include "unwind/unwind.h"
#include "wire/ring.h"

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

    /* From a lane. Nothing in these can be trusted, but their text is ours and ends with a NUL. */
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
    DFP_EVENT_GOODBYE,
    DFP_EVENT_DAMAGE, /* the lane is read no further */
};

/* The kinds of perf events; each has its own rings, so that one cannot crowd out another. */
enum dfp_channel { DFP_CHANNEL_TASKS, DFP_CHANNEL_SAMPLES, DFP_CHANNEL_COUNT };

struct dfp_lane;

struct dfp_event {
    enum dfp_event_type type;
    uint64_t time_ns;      /* CLOCK_MONOTONIC */
    struct dfp_lane *lane; /* NULL for the kernel's events, which have the next three */
    pid_t pid, tid;
    enum dfp_channel channel;
    union {
        struct {
            const struct dfp_snapshot *user; /* NULL when there were no user registers */
            const uint64_t *kernel_chain;    /* leaf first */
            size_t kernel_chain_len;
            bool in_kernel;
            uint64_t weight;
        } sample;
        const struct dfp_mapping *mapping;
        struct {
            pid_t pid, tid;
        } parent;
        const char *name;
        struct {
            uint64_t since_ns, records;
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
    };
};

struct dfp_sink {
    void (*take)(void *context, const struct dfp_event *event);
    void *context;
};
