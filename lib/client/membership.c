#include "client/membership.h"

#include "client/blocks.h"
#include "client/mailbox.h"
#include "client/own_samples.h"
#include "client/rings.h"
#include "client/timer.h"
#include "wire/discovery.h"
#include "wire/request.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { ADMIT_PATIENCE_MS = 1000, ADMIT_TRIES = 4 };

/* ---- The process ---- */

/* A program that runs as another user cannot map the mailbox until the collector lets it. The collector can
 * let in one user at a time, so another may come between. */
static struct dfp_mailbox *attach_mailbox(const struct dfp_control *control)
{
    static struct dfp_request request = {.type = DFP_REQUEST_ADMIT};
    static struct dfp_reply reply;
    struct dfp_mailbox *mailbox = dfp_shm_attach(control->mailbox, sizeof *mailbox, 0);

    for (int try = 0; !mailbox && errno == EACCES && try < ADMIT_TRIES; try++) {
        if (dfp_request_send(control->address.token, &request, &reply,
                             dfp_deadline(ADMIT_PATIENCE_MS, NULL)) < 0) {
            errno = EACCES;
            break;
        }
        mailbox = dfp_shm_attach(control->mailbox, sizeof *mailbox, 0);
    }
    return mailbox;
}

/* What a new process, or a new program, owes the collector. With perf events, no waits and no Python, that is
 * nothing. */
static void announce(bool may_start_threads)
{
    const struct dfp_control *control = dfp_member.control;

    if (!control->sees_tasks)
        dfp_thread_release(dfp_thread_hold());
    if (!control->reads_stacks && !dfp_own_samples_wanted())
        return;

    int rc = dfp_clearance();
    if (rc == 0 && control->reads_stacks) /* for Yama, which lets only ancestors read a process's memory */
        prctl(PR_SET_PTRACER, control->collector_pid, 0, 0, 0);
    if (rc == 0)
        dfp_own_samples_start();
    if (control->timer_period_ns && (rc < 0 || !may_start_threads || dfp_timer_start() < 0))
        dfp_report_obstacle(rc, DFP_OBSTACLE_NO_TIMER);
}

int dfp_join(struct dfp_address address)
{
    static uint64_t next_capture = DFP_GATE_FIRST_CAPTURE;

    dfp_part();
    const struct dfp_control *control = dfp_control_attach(address);
    struct dfp_mailbox *mailbox = control ? attach_mailbox(control) : NULL;
    if (!mailbox) {
        int rc = -errno;
        if (control)
            munmap((void *)control, sizeof *control);
        return rc;
    }

    uint64_t pid_namespace = dfp_pid_namespace();
    dfp_member.control = control;
    dfp_member.mailbox = mailbox;
    dfp_member.ticks_are_tsc = control->ticks_are_tsc;
    dfp_member.pid = getpid();
    dfp_member.nested = pid_namespace && control->pid_namespace && pid_namespace != control->pid_namespace;
    dfp_member.image = dfp_now_ns();
    dfp_member.first_serial = dfp_threads_unused_serial();
    dfp_rendezvous.capture = address;
    dfp_rings_prepare();
    dfp_rendezvous.gate = next_capture++;
    announce(true);
    dfp_blocks_start();
    return 0;
}

bool dfp_in_capture(void)
{
    if (dfp_gate() == DFP_GATE_INVITED)
        dfp_join(dfp_rendezvous.capture);
    return dfp_has_joined() && !dfp_capture_is_over(dfp_member.control);
}

void dfp_part(void)
{
    dfp_rendezvous.gate = DFP_GATE_CLOSED;
    if (!dfp_member.control)
        return;

    /* Better to leave the memory mapped than to take it from under a thread that is stuck in a marker. */
    bool unused = dfp_timer_stop() & dfp_own_samples_stop() & dfp_blocks_stop() & dfp_threads_await_idle();
    dfp_rings_drop(unused);
    if (!unused)
        return;

    /* Forgotten first, or a child that is forked meanwhile would later unmap whatever it has there. */
    const struct dfp_control *control = dfp_member.control;
    struct dfp_mailbox *mailbox = dfp_member.mailbox;
    dfp_member.control = NULL;
    dfp_member.mailbox = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    munmap((void *)control, sizeof *control);
    munmap(mailbox, sizeof *mailbox);
}

/* ---- Forks ---- */

static void become_child(bool by_handler)
{
    int saved_errno = errno;

    dfp_member_forked(by_handler);
    dfp_rings_forked(by_handler && ((dfp_self && dfp_self->busy) || dfp_blocks_depth()));
    dfp_threads_forked(by_handler);
    dfp_timer_forked();
    dfp_own_samples_forked();
    dfp_blocks_forked();
    dfp_fork_guard.mask = UINT64_MAX;
    if (dfp_has_joined() && dfp_capture_is_over(dfp_member.control))
        dfp_rendezvous.gate = DFP_GATE_CLOSED;
    else if (dfp_has_joined())
        announce(by_handler);
    errno = saved_errno;
}

/* An earlier handler may have made a marker, and so have been here already. */
static void on_fork(void)
{
    if (!dfp_member.wipes || !dfp_fork_guard.mask)
        become_child(true);
}

void dfp_notice_fork(void)
{
    if (dfp_member.wipes && !dfp_fork_guard.mask && !atomic_exchange(&dfp_fork_guard.noticed, true))
        become_child(false);
}

void dfp_membership_init(void)
{
    dfp_member_init();
    dfp_threads_init();
    pthread_atfork(dfp_threads_prepare_fork, NULL, on_fork);
}

/* ---- Threads ---- */

static struct dfp_thread_state *enter_running_capture(void)
{
    dfp_notice_fork();
    if (dfp_gate() == DFP_GATE_INVITED && dfp_try_lock()) { /* a marker does not wait for the lock */
        dfp_in_capture();
        dfp_unlock();
    }
    struct dfp_thread_state *t = dfp_has_joined() ? dfp_thread_state() : NULL;
    if (!t)
        return NULL;

    t->busy = true;
    uint64_t capture = dfp_gate() & dfp_fork_guard.mask;
    if (capture < DFP_GATE_FIRST_CAPTURE) {
        dfp_thread_release(t);
        return NULL;
    }
    if (capture != t->capture)
        dfp_thread_enter_capture(t, capture);
    return t;
}

struct dfp_thread_state *dfp_thread_hold(void)
{
    struct dfp_thread_state *t = dfp_self;

    if (dfp_thread_try_hold(t))
        return t;
    if (t && t->busy) { /* a signal handler has interrupted a marker, which keeps the memory mapped */
        if (dfp_thread_is_current(t) && t->producer.ring)
            dfp_producer_count(&t->producer, DFP_LOSS_LOST, 1);
        return NULL;
    }

    int saved_errno = errno;
    t = enter_running_capture();
    errno = saved_errno;
    return t;
}
