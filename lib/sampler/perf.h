/* The perf events of one capture, and their rings. */
#pragma once

#include "sampler/access.h"
#include "sampler/order.h"

/* The event of a channel that a capture can do without. */
struct dfp_perf_extra {
    bool wanted;
    uint32_t type;
    uint64_t config, period; /* a sample for each `period` events */
};

#define DFP_PERF_SWITCHES ((struct dfp_perf_extra){true, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0})

struct dfp_perf_plan {
    pid_t pid;
    bool from_exec;     /* only the programs that it or its children will run are captured */
    bool only_children; /* it will run none itself */
    bool thread_rings;  /* samples go to a ring for each thread, not for each CPU */
    uint64_t period_ns;
    uint32_t stack_bytes;
    struct dfp_perf_extra extras[DFP_CHANNEL_COUNT];
    struct dfp_perf_access access;
    struct dfp_sink sink;
    int epoll;        /* is given each ring, with no data */
    const char *cpus; /* a list such as "0,2-3"; NULL for those that are online */
};

struct dfp_perf;

/* Tasks and mappings are reported from here on; nothing else is until dfp_perf_enable. */
int dfp_perf_open(const struct dfp_perf_plan *plan, struct dfp_perf **perf, struct dfp_error *err);
void dfp_perf_enable(struct dfp_perf *perf);
void dfp_perf_close(struct dfp_perf *perf);

/* 0 for a channel that is open, or the -errno that it was refused with. */
int dfp_perf_refusal(const struct dfp_perf *perf, enum dfp_channel channel);
void dfp_perf_pause(struct dfp_perf *perf, enum dfp_channel channel, bool paused);
/* Whether one of its rings was full, since this was last asked. */
bool dfp_perf_has_filled(struct dfp_perf *perf, enum dfp_channel channel);
/* Tells of the gaps that no later record has told of. */
void dfp_perf_tell_gaps(struct dfp_perf *perf);

/* Enters every ring for the next run. */
void dfp_perf_gather(struct dfp_perf *perf, struct dfp_order *order);

/* With thread rings these start and stop sampling a thread. Otherwise they do nothing. */
int dfp_perf_follow(struct dfp_perf *perf, pid_t tid, struct dfp_error *err);
void dfp_perf_unfollow(struct dfp_perf *perf, pid_t tid);

struct dfp_perf_totals {
    uint64_t count;      /* for DFP_CHANNEL_TASKS, all CPU time in nanoseconds */
    uint64_t counted_ns; /* the CPU time in which it counted: less than all, when counters take turns */
    uint64_t lost;
};

struct dfp_perf_totals dfp_perf_totals(const struct dfp_perf *perf, enum dfp_channel channel);
size_t dfp_perf_ring_bytes(const struct dfp_perf *perf, enum dfp_channel channel);
