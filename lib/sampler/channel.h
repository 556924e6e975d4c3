/* The perf events of one kind, and the rings that they write to. Only perf.c and thread_rings.c use this. */
#pragma once

#include "sampler/budget.h"
#include "sampler/perf_plan.h"
#include "sampler/perf_ring.h"
#include "sampler/relay.h"

struct dfp_opened_event {
    int fd;
    pid_t tid;
};

struct dfp_perf_channel {
    enum dfp_channel kind;
    bool wanted, per_thread;
    bool machine_wide; /* it has one event on each CPU, for every thread there is */
    int refusal;
    struct perf_event_attr attr;
    size_t ring_bytes;      /* as wanted; for thread rings, of the next one */
    uint32_t wake_at_bytes; /* 0 for a share of the ring */
    DFP_ARRAY(struct dfp_perf_ring *) rings;
    DFP_ARRAY(struct dfp_opened_event) events; /* a thread's are side by side, in the order of the rings */
    uint32_t events_noted;                     /* in the families */
    int anchor;                                /* a descriptor plus one */
    uint64_t retired_lost;
    struct dfp_relay *relay; /* NULL until it is first needed */
};

/* Fills in the events that the plan asks for, for a capture that expects so many CPUs. */
void dfp_channels_plan(struct dfp_perf_channel channels[DFP_CHANNEL_COUNT], const struct dfp_perf_plan *plan,
                       uint32_t cpu_count);

/* Turns a channel of tasks or samples that has no rings into one with a ring for each thread. */
void dfp_channel_plan_for_threads(struct dfp_perf_channel *channel, const struct dfp_perf_plan *plan);

/* Opens an event and maps its ring, of which the caller has set all but the descriptor and what the channel
 * knows. -ENOBUFS when it is the mapping that fails. */
int dfp_channel_add_ring(struct dfp_perf_channel *channel, struct dfp_perf_ring ring,
                         struct perf_event_attr attr, pid_t tid, int epoll);
/* Opens an event of a thread that writes to one of the rings; a descriptor or -errno. `trigger` is NULL but
 * for a probe. */
int dfp_ring_open_event(const struct dfp_perf_ring *ring, struct perf_event_attr attr,
                        const struct dfp_perf_trigger *trigger, pid_t tid);
/* Has a relay (relay.h) watch the rings of samples on CPUs, or lets it sleep. */
void dfp_channel_use_relay(struct dfp_perf_channel *channel, bool needed);
/* Closes the events from this place on. */
void dfp_channel_close_events(struct dfp_perf_channel *channel, uint32_t from);
void dfp_channel_close_rings(struct dfp_perf_channel *channel);
void dfp_channel_close(struct dfp_perf_channel *channel);
