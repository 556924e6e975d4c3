/* The memory that hosts share with their collector. There are three kinds:
 *
 *   the control block   one for the capture; only the collector can write to it
 *   the mailbox         one for the capture; every host writes to it, so it holds nothing that a host
 * recorded segments of rings   made by one process for its own threads, and mapped by no other but the
 * collector
 *
 * It is System V memory because that needs no descriptor in the host, no file system, and no room under
 * `ulimit -f`. Each is marked for removal as it is made, so none outlives its users. */
#pragma once

#include "wire/ring.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/types.h>

/* Changes with every change of layout or protocol in this folder that an earlier client would notice. The
 * collector goes on speaking every released version: see version1.h. */
#define DFP_WIRE_VERSION UINT64_C(0x6466707769726503)

struct dfp_address {
    uint64_t token;  /* random; it also names the collector's socket */
    int32_t segment; /* the control block */
    int32_t rank;    /* the MPI rank that the capture belongs to, or -1 */
};

/* ---- Questions ----
 *
 * A thread may have installed a seccomp filter that kills it for an unexpected system call, and it cannot
 * find out without making one. So it asks the collector, which reads /proc. Asking takes only futex(2). */

enum dfp_question_type {
    DFP_ASK_CLEARANCE, /* may this thread make other system calls? 0 or -EPERM */
    DFP_ASK_ADOPTION,  /* of the segment whose id is the argument */
    DFP_ASK_CLOSE,     /* as DFP_REQUEST_CLOSE of the argument, from a host that cannot use the socket */
    DFP_ASK_LEAVE,     /* as DFP_REQUEST_LEAVE */
};

struct dfp_question {
    uint16_t type;
    uint16_t nested; /* the numbers below are those of an inner pid namespace */
    int32_t pid, tid, argument;
};

/* A question and its answer are in slot `ticket % DFP_QUESTION_SLOTS`. In both, the ticket is stored last
 * with release, and loaded first with acquire. A slot is never claimed or freed, so an asker that dies leaks
 * none; one whose slot is overwritten gets no answer. */
enum { DFP_QUESTION_SLOTS = 512 };

struct dfp_posted_question {
    _Atomic uint32_t ticket;
    struct dfp_question question;
};

struct dfp_answer {
    _Atomic uint32_t ticket;      /* a futex */
    struct dfp_question question; /* as it was understood, since any host can change a posted one */
    int32_t code;                 /* 0 or -errno */
    uint64_t time_ns;             /* by the collector's clock */
};

/* ---- The control block and the mailbox ---- */

enum { DFP_VARIABLE_BYTES = 96 };

struct dfp_control {
    uint64_t version;
    struct dfp_address address;
    int32_t mailbox;
    int32_t collector_pid, root_pid;
    uint32_t stack_bytes;
    uint64_t pid_namespace;            /* the collector's; 0 when unknown */
    uint64_t timer_period_ns;          /* not 0 when hosts are to sample themselves */
    uint64_t heap_distance;            /* the mean, in bytes, between samples of the heap; 0 for none */
    uint8_t ticks_are_tsc;             /* else they are the collector's CLOCK_MONOTONIC nanoseconds */
    uint8_t sees_tasks;                /* the kernel tells the collector of forks, execs and exits */
    uint8_t reads_stacks;              /* the collector reads the stacks of blocked threads */
    uint8_t python_frames;             /* hosts that run Python are to copy its frames */
    uint8_t heap_python_frames;        /* the same with each block, which takes no signal */
    char variable[DFP_VARIABLE_BYTES]; /* for the environment of programs that are started in the capture */
    uint8_t keeps_detail; /* hosts must not sum their scopes, since probes put others among them */

    _Alignas(64) _Atomic uint32_t ended;
    _Atomic uint32_t root_is_confined;      /* when the collector last looked */
    pthread_mutex_t alive;                  /* robust, and held by the collector: see dfp_collector_died */
    _Alignas(64) _Atomic uint32_t progress; /* moves while the collector gets on with its work */

    _Alignas(64) struct dfp_answer answers[DFP_QUESTION_SLOTS];
};

/* Why a thread has no ring or no timer; the collector turns each into a notice. */
enum dfp_obstacle {
    DFP_OBSTACLE_SECCOMP = 1 << 0,
    DFP_OBSTACLE_NO_ANSWER = 1 << 1,
    DFP_OBSTACLE_NO_MEMORY = 1 << 2,
    DFP_OBSTACLE_NO_TIMER = 1 << 3,
    DFP_OBSTACLE_NO_HELPER = 1 << 4,
};

struct dfp_mailbox {
    _Atomic uint32_t calls;      /* a futex, which moves with each question and each ring of the doorbell */
    _Atomic uint32_t doorbell;   /* 1 when a host wants its rings read */
    _Atomic uint32_t unanswered; /* 1 from a question's time-out until the collector is back: nobody waits */
    _Atomic uint32_t last_ticket;
    _Atomic uint32_t obstacles;
    _Atomic uint64_t dropped_scopes, lost_markers, lost_samples; /* by threads that had no ring */
    _Atomic uint64_t lost_heap_samples;                          /* by any thread */

    _Alignas(64) struct dfp_posted_question questions[DFP_QUESTION_SLOTS];
};

/* The kernel marks a robust mutex when its holder dies, so this takes no system call. */
static inline bool dfp_collector_died(const struct dfp_control *control)
{
    return __atomic_load_n(&control->alive.__data.__lock, __ATOMIC_ACQUIRE) & FUTEX_OWNER_DIED;
}

static inline bool dfp_capture_is_over(const struct dfp_control *control)
{
    return control->ended || dfp_collector_died(control);
}

void dfp_ring_doorbell(struct dfp_mailbox *mailbox);

/* Maps a capture's control block. NULL with errno set: ESRCH when that capture is over. */
const struct dfp_control *dfp_control_attach(struct dfp_address address);

/* ---- Segments of rings ---- */

enum { DFP_SEGMENT_RING_LIMIT = 2048 };

/* The rings' words follow, from the next page on. */
struct dfp_segment {
    uint64_t token; /* the capture's: it proves that the segment was made to be adopted */
    uint32_t ring_count;
    struct dfp_ring rings[];
};

size_t dfp_segment_bytes(uint32_t ring_count);
uint64_t *dfp_segment_words(struct dfp_segment *segment, uint32_t ring_count, uint32_t ring);

/* ---- System V memory. These give NULL with errno set, and munmap(2) undoes them. ---- */

void *dfp_shm_create(size_t bytes, mode_t mode, int *id);
/* It must have this size and be marked for removal, since its id may by now be another program's. */
void *dfp_shm_attach(int id, size_t bytes, int flags);
