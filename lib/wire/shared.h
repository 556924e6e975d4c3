/* The memory that hosts share with their collector: a control block, and a pool of rings.
 *
 * It is System V memory because that needs no descriptor in the host, no file system, and no room under
 * `ulimit -f`. The collector marks each segment for removal as it makes it, so none outlives its users. */
#pragma once

#include "wire/ring.h"

#include <sys/types.h>

/* Changes with every change of layout or protocol in this folder. */
#define DFP_WIRE_VERSION UINT64_C(0x6466707769726502)

/* Names the capture for programs that are started inside it. */
#define DFP_CAPTURE_VARIABLE "DFPROF_CAPTURE"

/* Segments grow fourfold, so that a host maps room in proportion to the threads in use. */
enum { DFP_SEGMENTS = 7, DFP_RINGS = 1 << 14 };

struct dfp_address {
    uint64_t token; /* random; it also names the collector's socket */
    int32_t segment;
    int32_t rank; /* the MPI rank that the capture belongs to, or -1 */
};

struct dfp_control {
    uint64_t version;
    struct dfp_address address;
    uint64_t pid_namespace; /* the collector's; 0 when unknown */
    int32_t collector_pid, root_pid;
    int32_t segments[DFP_SEGMENTS];
    uint32_t ring_limit;
    uint64_t timer_period_ns; /* not 0 when hosts are to sample themselves */
    uint32_t stack_bytes;
    uint8_t ticks_are_tsc; /* else they are CLOCK_MONOTONIC nanoseconds */
    uint8_t sees_tasks;    /* the kernel tells the collector of forks, execs and exits */
    uint8_t reads_stacks;  /* the collector reads the stacks of blocked threads */

    _Alignas(64) _Atomic uint32_t ended;
    _Atomic uint32_t doorbell;   /* a futex: 1 when a host wants its rings read */
    _Atomic uint32_t heartbeat;  /* moves while the collector is at work */
    _Atomic uint32_t rings_used; /* no ring from here on was ever claimed */
    _Atomic uint64_t dropped_scopes, lost_markers, lost_samples; /* by threads that had no ring */
    _Atomic uint64_t timer_failures;
    _Atomic uint32_t refused_user; /* one whose signal handler could not attach a segment, or 0 */

    struct dfp_ring rings[DFP_RINGS];
};

/* One process's view. */
struct dfp_shared {
    struct dfp_control *control;
    uint64_t *_Atomic segments[DFP_SEGMENTS];
};

/* The first ring of a segment; DFP_RINGS for DFP_SEGMENTS. */
uint32_t dfp_segment_first_ring(unsigned segment);

/* 0, or -errno: -ESRCH when that capture is over. */
int dfp_shared_attach(struct dfp_shared *shared, struct dfp_address address);
void dfp_shared_detach(struct dfp_shared *shared);
/* Finds the capture that this process or its nearest ancestor is the root of. */
bool dfp_shared_discover(struct dfp_address *address);

/* A ring's words, attached on first use; NULL with errno set. Safe in a signal handler, like the next two. */
uint64_t *dfp_shared_words(struct dfp_shared *shared, uint32_t ring);
/* Claims a free ring and gives its index, or -errno. The caller fills it in and calls dfp_producer_start. */
int dfp_shared_claim(struct dfp_shared *shared);
void dfp_shared_ring_doorbell(struct dfp_control *control);

void dfp_futex_wait(_Atomic uint32_t *word, uint32_t while_equal_to, uint64_t at_most_ns);
void dfp_futex_wake(_Atomic uint32_t *word);

/* The identity of this process's pid namespace; 0 when unknown. */
uint64_t dfp_pid_namespace(void);
/* This process's MPI rank, by its launcher's variables; -1 when it has none. */
int32_t dfp_mpi_rank(void);

enum { DFP_ADDRESS_TEXT_BYTES = 64 };
/* As DFP_CAPTURE_VARIABLE=VALUE. */
void dfp_address_print(char text[DFP_ADDRESS_TEXT_BYTES], struct dfp_address address);
bool dfp_address_parse(const char *value, struct dfp_address *address);
