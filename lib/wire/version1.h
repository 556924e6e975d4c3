/* The wire of release 0.1, which hosts that were linked statically then still speak. Nothing here may change.
 *
 * Its rings, records, requests, replies and rendezvous structure are those of today. But all of its processes
 * share one pool of rings, which the collector makes, and whose headers are in the control block. */
#pragma once

#include "wire/rendezvous.h"
#include "wire/request.h"

#define DFP_WIRE_VERSION_1 UINT64_C(0x6466707769726502)

enum { DFP_V1_SEGMENTS = 7 };

struct dfp_v1_control {
    uint64_t version;
    struct dfp_address address;
    uint64_t pid_namespace;
    int32_t collector_pid, root_pid;
    int32_t segments[DFP_V1_SEGMENTS];
    uint32_t ring_limit;
    uint64_t timer_period_ns;
    uint32_t stack_bytes;
    uint8_t ticks_are_tsc, sees_tasks, reads_stacks;

    _Alignas(64) _Atomic uint32_t ended;
    _Atomic uint32_t doorbell;   /* a futex: 1 when a host wants its rings read */
    _Atomic uint32_t heartbeat;  /* a host gives up when it stands still */
    _Atomic uint32_t rings_used; /* no ring from here on was ever claimed */
    _Atomic uint64_t dropped_scopes, lost_markers, lost_samples;
    _Atomic uint64_t timer_failures;
    _Atomic uint32_t refused_user; /* one whose signal handler could not attach a segment, or 0 */

    struct dfp_ring rings[DFP_RINGS];
};

/* Segments grow fourfold. DFP_V1_SEGMENTS gives the end of the last. */
static inline uint32_t dfp_v1_first_ring(unsigned segment)
{
    return segment >= DFP_V1_SEGMENTS ? DFP_RINGS : ((4u << 2 * segment) - 4) / 3;
}

_Static_assert(sizeof(struct dfp_v1_control) == 4194496 && DFP_RING_BYTES == 954368 &&
                   sizeof(struct dfp_introduction) == 80 && sizeof(struct dfp_request) == 16712 &&
                   sizeof(struct dfp_reply) == 10336 && sizeof(struct dfp_rendezvous) == 48,
               "released hosts depend on these layouts");
