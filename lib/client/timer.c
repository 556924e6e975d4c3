/* Each thread gets a timer on its own CPU clock, so a blocked thread is never signalled. The handler only
 * copies registers and stack into the thread's ring. A helper thread sets the timers of the threads that the
 * collector finds; it opens no descriptor, and takes none of the program's signals. */
#include "client/timer.h"

#include "base/linux.h"
#include "client/capabilities.h"
#include "client/mailbox.h"
#include "client/own_samples.h"
#include "client/rings.h"
#include "wire/waiting.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HELPER_PATIENCE_MS = 2000 };

/* The real-time signal that glibc keeps for setuid(). It lets no program block, reset or wait for it. Any
 * other would kill a daemon that resets all its signals, and miss the workers that block them all. */
enum { TIMER_SIGNAL = 33 };

extern void __tsan_init(void) __attribute__((weak)); // NOLINT(bugprone-reserved-identifier)

static void (*glibc_handler)(int, siginfo_t *, void *);
static _Atomic uint64_t generation; /* odd while sampling */
static uint64_t period_ns;

enum helper_state { NO_HELPER, STARTING, RUNNING, FINISHED, PARKED };

/* Until the helper runs, and where there is none, the thread that starts the timer uses these. */
static struct helper {
    pthread_t thread;
    _Atomic uint32_t state; /* a futex */
    bool confined;          /* it has a seccomp filter, or may have one and can no longer find out */
    struct dfp_producer orders;
    uint32_t timer_count, prune_at;
    pid_t tids[DFP_RINGS];
    int timers[DFP_RINGS];
} helper;

static DFP_THREAD_LOCAL bool is_helper;

static pthread_key_t starter_key;
static _Atomic uint32_t starter_has_ended; /* a futex: the thread that started the latest helper has */

/* A host can put a seccomp filter on all of its threads at once, the helper among them. */
static bool is_cleared(void)
{
    int clearance = helper.confined ? -EPERM : dfp_clearance();

    helper.confined = clearance == -EPERM;
    return clearance == 0;
}

/* For calls that cannot wait for an answer. A collector that ends leaves a last verdict. Of one that is
 * killed or stands still there is only its latest answer, and its latest look at the capture's first process.
 */
static bool may_make_calls(void)
{
    const struct dfp_control *control = dfp_member.control;

    if (is_cleared() || helper.confined)
        return !helper.confined;
    if (control->ended && helper.orders.ring)
        helper.confined = !helper.orders.ring->cleared_to_end;
    else
        helper.confined = control->root_pid == dfp_member.pid && control->root_is_confined;
    return !helper.confined;
}

static struct dfp_known_threads known_threads(void)
{
    return (struct dfp_known_threads){helper.tids, helper.timer_count};
}

/* ---- The handler ---- */

static void on_signal(int signal, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    if (info->si_code != SI_TIMER) {
        if (is_helper && may_make_calls())
            dfp_match_capabilities(known_threads());
        glibc_handler(signal, info, context);
    } else {
        dfp_take_own_sample(context, 1 + (uint64_t)info->si_overrun);
    }
    errno = saved_errno;
}

/* glibc has its handler in place once a thread has been made, and that one ignores timers. Ours goes in front
 * of it for good, since a signal may still be pending after its timer is gone. */
static int install_handler(void)
{
    struct {
        void (*handler)(int, siginfo_t *, void *);
        uint64_t flags, restorer, mask;
    } action = {0}; /* the kernel's struct sigaction */

    if (syscall(SYS_rt_sigaction, TIMER_SIGNAL, NULL, &action, sizeof action.mask) < 0)
        return -errno;
    if (action.handler == on_signal)
        return 0;
    if ((uintptr_t)action.handler <= (uintptr_t)SIG_IGN || !(action.flags & SA_SIGINFO))
        return -ENOTSUP;
    glibc_handler = action.handler;
    action.handler = on_signal;
    /* Valgrind does not grow a stack for a handler that asks for the alternate one. */
    action.flags = (action.flags & ~(uint64_t)SA_ONSTACK) | SA_RESTART |
                   (dfp_valgrind(DFP_VALGRIND_IS_RUNNING, 0) ? 0 : SA_ONSTACK);
    action.mask = UINT64_MAX;
    return syscall(SYS_rt_sigaction, TIMER_SIGNAL, &action, NULL, sizeof action.mask) < 0 ? -errno : 0;
}

/* ---- Timers ---- */

/* Deletes the timers of threads that have ended, and that of `tid`, whose number has gone to a new one. */
static void prune_timers(pid_t tid)
{
    bool check_all = helper.timer_count >= helper.prune_at;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < helper.timer_count; i++) {
        if (helper.tids[i] == tid || (check_all && dfp_tgkill(dfp_member.pid, helper.tids[i], 0) < 0)) {
            syscall(SYS_timer_delete, helper.timers[i]);
        } else {
            helper.tids[kept] = helper.tids[i];
            helper.timers[kept++] = helper.timers[i];
        }
    }
    helper.timer_count = kept;
    if (check_all)
        helper.prune_at = kept + 64;
}

static int set_timer(pid_t tid)
{
    /* How the kernel numbers a thread's scheduler clock, as pthread_getcpuclockid does. */
    clockid_t clock = (clockid_t)(~(unsigned)tid << 3 | 6);
    struct sigevent event;
    struct itimerspec times = {dfp_timespec(period_ns), dfp_timespec(period_ns / 2)};
    int id = 0;

    memset(&event, 0, sizeof event); /* the kernel reads its padding too */
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = TIMER_SIGNAL;
    event._sigev_un._tid = tid;
    prune_timers(tid);
    if (helper.timer_count == DFP_RINGS)
        return -EBUSY;
    if (syscall(SYS_timer_create, clock, &event, &id) < 0)
        return -errno;
    helper.tids[helper.timer_count] = tid;
    helper.timers[helper.timer_count++] = id;
    syscall(SYS_timer_settime, id, 0, &times, NULL);
    return 0;
}

/* In a confined host they stay, with a handler that does nothing, until another capture replaces them. */
static void delete_timers(void)
{
    if (helper.timer_count && may_make_calls())
        while (helper.timer_count)
            syscall(SYS_timer_delete, helper.timers[--helper.timer_count]);
}

/* ---- The helper ---- */

/* The helper must not keep the process alive after its other threads. The collector sees to that, unless it
 * is held up. A first thread that has ended is still counted, but has no program. */
static bool is_the_last_thread(void)
{
    return starter_has_ended && may_make_calls() && dfp_count_threads() == 2 &&
           readlink("/proc/self/exe", &(char){0}, 1) < 0 && errno == ENOENT;
}

/* False when one of them is to quit. */
static bool carry_out(uint32_t from, uint32_t to)
{
    for (; from != to; from++) {
        uint64_t order = helper.orders.words[from % DFP_RING_WORDS];
        if (order == DFP_ORDER_QUIT)
            return false;
        int rc = set_timer((pid_t)order);
        if (rc < 0 && rc != -EINVAL) /* EINVAL: the thread is gone already */
            dfp_report_obstacle(0, DFP_OBSTACLE_NO_TIMER);
    }
    return true;
}

/* For as long as the collector lives, however long it stands still. A filter can come just after an answer,
 * so the helper makes no call that it can do without. */
static void obey_orders(void)
{
    struct dfp_ring *ring = helper.orders.ring;
    uint64_t next_shedding_ns = 0;

    for (uint32_t obeyed = 0, given = 0; generation % 2 && !dfp_capture_is_over(dfp_member.control);) {
        dfp_futex_wait(&ring->orders, given, obeyed == given ? DFP_SECOND : DFP_WAIT_STEP_MS * DFP_MS);
        given = ring->orders;
        if (generation % 2 == 0 || is_the_last_thread())
            return;
        bool cleared = is_cleared();
        if (helper.confined) {
            dfp_report_obstacle(-EPERM, DFP_OBSTACLE_NO_TIMER);
            return;
        }
        if (!cleared)
            continue;
        if (!carry_out(obeyed, given))
            return;
        obeyed = given;
        if (dfp_now_ns() >= next_shedding_ns)
            next_shedding_ns =
                dfp_shed_capabilities(known_threads()) ? dfp_now_ns() + DFP_SECOND / 2 : UINT64_MAX;
    }
}

static void enter_state(enum helper_state state)
{
    helper.state = state;
    dfp_futex_wake(&helper.state);
}

/* False when the helper is still in that state at the deadline. */
static bool await_end_of(enum helper_state state)
{
    struct dfp_deadline deadline = dfp_deadline(HELPER_PATIENCE_MS, NULL);

    while (helper.state == state && !dfp_deadline_passed(&deadline))
        dfp_futex_wait(&helper.state, state, DFP_WAIT_STEP_MS * DFP_MS);
    return helper.state != state;
}

static void on_starter_exit(void *unused)
{
    (void)unused;
    starter_has_ended = true;
    dfp_futex_wake(&starter_has_ended);
}

static void watch_starter(void)
{
    static bool has_key;

    has_key = has_key || pthread_key_create(&starter_key, on_starter_exit) == 0;
    starter_has_ended = !has_key || pthread_setspecific(starter_key, &starter_key) != 0;
}

/* Ending a thread takes system calls, which the filter of a host with one thread need not allow. So a
 * confined helper stays until its starter has ended, and so cannot be what keeps the process alive. The wait
 * has no limit, since the kernel resumes one that has with yet another system call. */
static void park(void)
{
    pthread_detach(pthread_self());
    enter_state(PARKED);
    while (!starter_has_ended)
        syscall(SYS_futex, &starter_has_ended, FUTEX_WAIT, false, NULL, NULL, 0);
}

static void *run_helper(void *armed_tid)
{
    struct dfp_introduction introduction = {.kind = DFP_RING_ORDERS, .armed_tid = (pid_t)(intptr_t)armed_tid};

    is_helper = true;
    pthread_setname_np(pthread_self(), "dfprof-timer");
    bool works = dfp_open_ring(&helper.orders, introduction) && install_handler() == 0 &&
                 set_timer(introduction.armed_tid) == 0;
    enter_state(RUNNING);
    if (works)
        obey_orders();
    else
        dfp_report_obstacle(0, DFP_OBSTACLE_NO_TIMER);
    delete_timers();
    is_helper = false;
    if (helper.confined || (!works && !may_make_calls()))
        park();
    else
        enter_state(FINISHED);
    return NULL;
}

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *bytes)
{
    (void)size;
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        *(size_t *)bytes += part->p_type == PT_TLS ? part->p_memsz + part->p_align : 0;
    return 0;
}

/* In a forked child glibc reuses the stacks of the parent's threads, whose data the child may still need.
 * With a size of its own, the helper gets that of the parent's helper. */
static size_t helper_stack_bytes(void)
{
    static size_t bytes;

    if (!bytes) {
        bytes = 67 * DFP_PAGE_BYTES;
        dl_iterate_phdr(add_thread_locals, &bytes);
    }
    return bytes;
}

static int start_thread(void *(*run)(void *))
{
    pthread_attr_t attributes;
    sigset_t all, mask;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, helper_stack_bytes());
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int rc = -pthread_create(&helper.thread, &attributes, run, (void *)(intptr_t)dfp_own_tid());
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_attr_destroy(&attributes);
    return rc;
}

static int start_helper(void)
{
    helper.orders.ring = NULL;
    helper.state = STARTING;
    watch_starter();
    int rc = start_thread(run_helper);
    if (rc < 0)
        helper.state = NO_HELPER;
    await_end_of(STARTING);
    return rc;
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* ThreadSanitizer ends the child of a program with several threads when it starts one, so a helper would do
 * harm both in the parent and in the child. Only the calling thread is sampled then. */
static int start_without_helper(void)
{
    if (!glibc_handler && !dfp_member.forked && start_thread(do_nothing) == 0) /* for glibc's handler */
        pthread_join(helper.thread, NULL);
    dfp_report_obstacle(0, DFP_OBSTACLE_NO_HELPER);
    int rc = install_handler();
    return rc < 0 ? rc : set_timer(dfp_own_tid());
}

int dfp_timer_start(void)
{
    if (helper.state != NO_HELPER) /* that of an earlier capture is stuck */
        return -EBUSY;
    period_ns = dfp_member.control->timer_period_ns;
    helper.confined = false;
    generation++;
    return __tsan_init ? start_without_helper() : start_helper();
}

bool dfp_timer_stop(void)
{
    generation += generation % 2;
    if (helper.state == RUNNING) {
        if (helper.orders.ring) {
            helper.orders.ring->orders++;
            dfp_futex_wake(&helper.orders.ring->orders);
        }
        await_end_of(RUNNING);
    }
    if (helper.state == FINISHED) {
        if (!pthread_equal(helper.thread, pthread_self())) /* as the last thread, it runs the exit handlers */
            pthread_join(helper.thread, NULL);
        helper.state = NO_HELPER;
    }
    if (helper.state == PARKED)
        helper.state = NO_HELPER;
    if (helper.state == NO_HELPER)
        delete_timers();
    return helper.state == NO_HELPER;
}

/* A child has neither its parent's timers nor its helper. */
void dfp_timer_forked(void)
{
    generation += generation % 2;
    helper.timer_count = 0;
    helper.state = NO_HELPER;
}
