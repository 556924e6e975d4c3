#include "client/client.h"

#include "client/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { ADMIT_PATIENCE_MS = 1000 };

struct dfp_membership dfp_member;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state, holder_errno;
static DFP_THREAD_LOCAL bool is_holder;

static void hold(int saved_errno)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &holder_cancel_state);
    holder_errno = saved_errno;
    is_holder = true;
}

void dfp_lock(void)
{
    pthread_mutex_lock(&lock);
    hold(errno);
}

void dfp_unlock(void)
{
    int cancel_state = holder_cancel_state;

    errno = holder_errno;
    is_holder = false;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}

bool dfp_holds_lock(void)
{
    return is_holder;
}

/* A process that has changed its user cannot attach more of the memory until the collector lets it. */
static bool ask_admission(uint64_t token)
{
    static struct dfp_request request = {.type = DFP_REQUEST_ADMIT};
    static struct dfp_reply reply;
    static _Atomic bool asking;
    int cancel_state;

    if (atomic_exchange(&asking, true))
        return false;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool admitted = dfp_request_send(token, &request, &reply, NULL, ADMIT_PATIENCE_MS) == 0;
    pthread_setcancelstate(cancel_state, NULL);
    asking = false;
    return admitted;
}

int dfp_open_ring(struct dfp_producer *producer, struct dfp_introduction introduction)
{
    struct dfp_shared *shared = &dfp_member.shared;
    int index = dfp_shared_claim(shared);

    if (index == -EACCES && introduction.kind != DFP_RING_SAMPLES &&
        ask_admission(dfp_rendezvous.capture.token))
        index = dfp_shared_claim(shared);
    if (index < 0)
        return index;

    struct dfp_ring *ring = &shared->control->rings[index];
    introduction.first_serial = dfp_handle_serial(
        ring->unused_serial > dfp_member.first_serial ? ring->unused_serial : dfp_member.first_serial);
    introduction.image = dfp_member.image;
    introduction.forked = dfp_member.forked;
    introduction.pid_namespace = dfp_pid_namespace();
    introduction.pid = getpid();
    introduction.tid = gettid();
    introduction.parent_pid = getppid();
    prctl(PR_GET_NAME, introduction.name);
    introduction.ticks = dfp_ordered_ticks();
    ring->producer = introduction;
    dfp_producer_start(producer, ring, dfp_shared_words(shared, (uint32_t)index));
    /* The collector must read /proc while the process is still there. */
    if (!shared->control->sees_tasks)
        dfp_shared_ring_doorbell(shared->control);
    return index;
}

static void announce(void)
{
    const struct dfp_control *control = dfp_member.shared.control;

    if (control->reads_stacks) /* for Yama, which lets only ancestors read a process's memory */
        prctl(PR_SET_PTRACER, control->collector_pid, 0, 0, 0);
    if (!control->sees_tasks)
        dfp_thread_release(dfp_thread_hold());
    if (control->timer_period_ns && dfp_timer_start() < 0)
        dfp_member.shared.control->timer_failures++;
}

int dfp_join(struct dfp_address address)
{
    static uint64_t next_capture = DFP_GATE_FIRST_CAPTURE;

    dfp_part();
    int rc = dfp_shared_attach(&dfp_member.shared, address);
    if (rc == -EACCES && ask_admission(address.token))
        rc = dfp_shared_attach(&dfp_member.shared, address);
    if (rc < 0)
        return rc;
    dfp_member.ticks_are_tsc = dfp_member.shared.control->ticks_are_tsc;
    dfp_member.image = dfp_now_ns();
    dfp_member.first_serial = dfp_threads_unused_serial();
    dfp_rendezvous.capture = address;
    dfp_rendezvous.gate = next_capture++;
    announce();
    return 0;
}

bool dfp_in_capture(void)
{
    if (dfp_gate() == DFP_GATE_INVITED)
        dfp_join(dfp_rendezvous.capture);
    return dfp_gate() >= DFP_GATE_FIRST_CAPTURE && !dfp_member.shared.control->ended;
}

void dfp_part(void)
{
    dfp_rendezvous.gate = DFP_GATE_CLOSED;
    if (!dfp_member.shared.control)
        return;
    bool unused = dfp_timer_stop();
    /* Better to leave the memory mapped than to take it from under a thread that is stuck in a marker. */
    if (dfp_threads_await_idle() && unused)
        dfp_shared_detach(&dfp_member.shared);
}

void dfp_accept_invitation(void)
{
    if (pthread_mutex_trylock(&lock) == 0) {
        hold(errno);
        dfp_in_capture();
        dfp_unlock();
    }
}

void dfp_membership_forked(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    dfp_member.forked = true;
    dfp_member.image = dfp_now_ns();
    dfp_threads_forked();
    dfp_timer_forked();
    if (dfp_gate() >= DFP_GATE_FIRST_CAPTURE && !dfp_member.shared.control->ended)
        announce();
    else if (dfp_gate() >= DFP_GATE_FIRST_CAPTURE)
        dfp_rendezvous.gate = DFP_GATE_CLOSED;
}
