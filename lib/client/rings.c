#include "client/rings.h"

#include "client/mailbox.h"
#include "wire/discovery.h"
#include "wire/waiting.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

enum { SEGMENT_LIMIT = 128, CREATION_TRIES = 16 };

#define RETRY_AFTER_NS DFP_SECOND

/* Only the thread that holds `growing` writes here. A segment is filled in before `count` covers it. */
static struct {
    struct segment {
        struct dfp_segment *memory;
        uint32_t ring_count;
    } segments[SEGMENT_LIMIT];
    _Atomic uint32_t count;
    _Atomic uint32_t growing; /* a futex */
    uint32_t ring_count;
    uint64_t retry_ns;            /* after a failure */
    struct dfp_introduction self; /* what takes a system call to learn */
} own;

static DFP_THREAD_LOCAL bool is_growing;
static DFP_THREAD_LOCAL uint64_t confined_in; /* the token of the capture that has refused to clear it */

/* ---- Growing ---- */

/* A host that locks its memory pays for every ring, used or not. So the steps stay small. */
static uint32_t next_ring_count(void)
{
    uint32_t have = own.ring_count;
    uint32_t first = dfp_member.control->heap_distance ? 4 : 2; /* what one thread can use */

    return have < first ? first : have < 8 ? have : have < 64 ? 8 : have / 8;
}

/* The machine has a limited number of segments, of which the last quarter is left to other programs. */
static bool may_take_a_segment(void)
{
    struct shm_info use = {0};
    struct shminfo limits = {0};

    return shmctl(0, SHM_INFO, (struct shmid_ds *)&use) < 0 ||
           shmctl(0, IPC_INFO, (struct shmid_ds *)&limits) < 0 ||
           (unsigned long)use.used_ids < limits.shmmni - limits.shmmni / 4;
}

/* The collector read its clock between our two readings, so only a different time namespace can put it
 * outside them. */
static void learn_identity(uint64_t asked_ns, uint64_t collector_ns)
{
    uint64_t now_ns = dfp_now_ns();

    dfp_member.clock_offset =
        collector_ns >= asked_ns && collector_ns <= now_ns ? 0 : collector_ns - (asked_ns + now_ns) / 2;
    own.self = (struct dfp_introduction){
        .pid_namespace = dfp_pid_namespace(), .tid = dfp_own_tid(), .parent_pid = getppid()};
    prctl(PR_GET_NAME, own.self.name);
}

/* Another thread may fork before the advice is given. Such a segment is left, empty, to the child. */
static struct dfp_segment *create_unshared(size_t bytes, int *id)
{
    for (int try = 0; try < CREATION_TRIES; try++) {
        struct dfp_segment *memory = dfp_shm_create(bytes, 0600, id);
        struct shmid_ds status;
        if (!memory || !dfp_member.wipes)
            return memory;
        madvise(memory, bytes, MADV_DONTFORK);
        if (shmctl(*id, IPC_STAT, &status) < 0 || status.shm_nattch == 1)
            return memory;
        munmap(memory, bytes);
    }
    return NULL;
}

static int add_segment(uint32_t ring_count)
{
    size_t bytes = dfp_segment_bytes(ring_count);
    int id;
    struct dfp_segment *memory = create_unshared(bytes, &id);

    if (!memory)
        return -ENOMEM;
    memory->token = dfp_rendezvous.capture.token;
    memory->ring_count = ring_count;

    uint64_t asked_ns = dfp_now_ns(), collector_ns;
    int rc = dfp_ask_briefly(DFP_ASK_ADOPTION, id, &collector_ns);
    if (rc < 0) {
        munmap(memory, bytes);
        return rc;
    }
    if (!own.count)
        learn_identity(asked_ns, collector_ns);
    own.segments[own.count] = (struct segment){memory, ring_count};
    own.ring_count += ring_count;
    own.count++;
    return 0;
}

static int grow(void)
{
    if (dfp_capture_is_over(dfp_member.control) || own.count == SEGMENT_LIMIT || dfp_now_ns() < own.retry_ns)
        return -ENOMEM;

    int rc = dfp_clearance();
    confined_in = rc == -EPERM ? dfp_rendezvous.capture.token : 0;
    if (rc < 0)
        return rc;
    rc = -ENOMEM;
    for (uint32_t count = next_ring_count(); count && rc == -ENOMEM && may_take_a_segment(); count /= 2)
        rc = add_segment(count);
    if (rc == -ENOMEM)
        own.retry_ns = dfp_now_ns() + RETRY_AFTER_NS;
    return rc;
}

/* 0 when there may be more segments than `known`. One thread grows while the others wait for it. */
static int await_growth(uint32_t known)
{
    bool is_confined = confined_in == dfp_rendezvous.capture.token;

    if (is_confined || is_growing) /* the second in a signal handler */
        return is_confined ? -EPERM : -EAGAIN;

    struct dfp_deadline deadline = dfp_deadline(4 * DFP_BRIEF_PATIENCE_MS, NULL);
    int rc = 0;
    is_growing = true;
    while (rc == 0 && own.count == known) {
        if (atomic_exchange(&own.growing, true)) {
            dfp_futex_wait(&own.growing, true, DFP_WAIT_STEP_MS * DFP_MS);
            rc = dfp_deadline_passed(&deadline) ? -ETIMEDOUT : 0;
        } else {
            rc = own.count == known ? grow() : 0;
            own.growing = false;
            dfp_futex_wake(&own.growing);
        }
    }
    is_growing = false;
    return rc;
}

void dfp_rings_prepare(void)
{
    await_growth(0);
}

/* ---- Claiming ---- */

static struct dfp_ring *claim(uint32_t segment_count, uint64_t **words)
{
    for (const struct segment *segment = own.segments; segment < own.segments + segment_count; segment++) {
        for (uint32_t i = 0; i < segment->ring_count; i++) {
            struct dfp_ring *ring = &segment->memory->rings[i];
            uint32_t state = DFP_RING_FREE;
            if (atomic_load_explicit(&ring->state, memory_order_relaxed) == state &&
                atomic_compare_exchange_strong(&ring->state, &state, DFP_RING_CLAIMED)) {
                *words = dfp_segment_words(segment->memory, segment->ring_count, i);
                return ring;
            }
        }
    }
    return NULL;
}

static void introduce(struct dfp_ring *ring, struct dfp_introduction introduction)
{
    uint64_t serial = dfp_handle_serial(ring->unused_handle);

    introduction.first_serial = serial > dfp_member.first_serial ? serial : dfp_member.first_serial;
    introduction.image = dfp_member.image;
    introduction.forked = dfp_member.forked;
    introduction.pid = dfp_member.pid;
    introduction.tid = dfp_own_tid();
    introduction.pid_namespace = own.self.pid_namespace;
    introduction.parent_pid = own.self.parent_pid;
    if (introduction.tid == own.self.tid)
        memcpy(introduction.name, own.self.name, sizeof introduction.name);
    introduction.ticks = dfp_ordered_ticks();
    ring->producer = introduction;
}

uint64_t dfp_open_ring(struct dfp_producer *producer, struct dfp_introduction introduction)
{
    struct dfp_ring *ring;
    uint64_t *words;

    for (uint32_t known; !(ring = claim(known = own.count, &words));) {
        int rc = await_growth(known);
        if (rc < 0) {
            dfp_report_obstacle(rc, rc == -EAGAIN ? 0 : DFP_OBSTACLE_NO_MEMORY);
            return 0;
        }
        if (known) /* the rings of threads that have ended may be waiting to be freed */
            dfp_ring_doorbell(dfp_member.mailbox);
    }
    introduce(ring, introduction);
    uint64_t first_handle =
        (uint64_t)dfp_handle_ring(ring->unused_handle) << DFP_SERIAL_BITS | ring->producer.first_serial;
    dfp_producer_start(producer, ring, words);
    if (!dfp_member.control->sees_tasks) /* the collector must read /proc while the thread is still there */
        dfp_ring_doorbell(dfp_member.mailbox);
    return first_handle;
}

/* ---- Leaving ---- */

void dfp_rings_drop(bool unmap)
{
    for (uint32_t i = 0; unmap && i < own.count; i++)
        munmap(own.segments[i].memory, dfp_segment_bytes(own.segments[i].ring_count));
    own.count = own.growing = own.ring_count = 0;
    own.retry_ns = 0;
}

void dfp_rings_forked(bool inside_marker)
{
    for (uint32_t i = 0; inside_marker && i < own.count; i++)
        (void)mmap(own.segments[i].memory, dfp_segment_bytes(own.segments[i].ring_count),
                   PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    dfp_rings_drop(!inside_marker && !dfp_member.wipes);
}
