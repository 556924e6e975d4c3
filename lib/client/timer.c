/* Each thread gets a timer on its own CPU clock, so a blocked thread is never signalled. The handler only
 * copies registers and stack into the thread's ring. A helper thread sets the timers of the threads that the
 * collector finds; it opens no descriptor, and takes none of the program's signals. */
#include "client/client.h"

#include <errno.h>
#include <link.h>
#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, SAMPLE_HEAD_WORDS = 2 + DFP_SAMPLE_REGISTERS + 1, SILENT_SECONDS_LIMIT = 30 };

/* The real-time signal that glibc keeps for setuid(). It lets no program block, reset or wait for it. Any
 * other would kill a daemon that resets all its signals, and miss the workers that block them all. */
enum { TIMER_SIGNAL = 33 };

static void (*glibc_handler)(int, siginfo_t *, void *);
static _Atomic uint64_t generation; /* odd while sampling */
static _Atomic uint32_t handlers_running;
static uint64_t period_ns;
static uint32_t stack_bytes;

static struct helper {
    pthread_t thread;
    bool exists;
    _Atomic uint32_t ready; /* a futex */
    struct dfp_producer orders;
    uint32_t timer_count, prune_at;
    struct thread_timer {
        pid_t tid;
        int id;
    } timers[DFP_RINGS];
} helper;

static DFP_THREAD_LOCAL struct {
    uint64_t generation;
    struct dfp_producer producer;
    bool is_helper;
} own;

/* ---- The helper's privileges ---- */

/* glibc repeats setuid() and its kin in every thread, and aborts if the results differ. A program that thinks
 * it has one thread keeps or drops capabilities there alone, so the helper must follow. */
static void follow_capabilities(void)
{
    struct __user_cap_header_struct self = {_LINUX_CAPABILITY_VERSION_3, 0}, thread = self;
    struct __user_cap_data_struct ours[_LINUX_CAPABILITY_U32S_3], theirs[_LINUX_CAPABILITY_U32S_3];
    unsigned alive = 0;

    if (syscall(SYS_capget, &self, ours) < 0 || !(ours[0].permitted | ours[1].permitted))
        return;
    for (uint32_t i = 0; i < helper.timer_count && alive < 2; i++) {
        thread.pid = helper.timers[i].tid;
        alive += tgkill(getpid(), thread.pid, 0) == 0 && syscall(SYS_capget, &thread, theirs) == 0;
    }
    if (alive && memcmp(ours, theirs, sizeof ours) != 0)
        syscall(SYS_capset, &self, theirs);
    prctl(PR_SET_KEEPCAPS, alive == 1, 0, 0, 0); /* its own setting cannot be read; a later look drops them */
}

/* ---- The handler ---- */

/* Some sandboxes refuse process_vm_readv. rt_sigprocmask reads its set before it checks `how`, so it tells
 * whether a page can be read. */
static size_t copy_readable_pages(char *to, uintptr_t from, size_t len)
{
    uintptr_t end = from & -(uintptr_t)PAGE_BYTES;

    while (end < from + len && syscall(SYS_rt_sigprocmask, -1, end, NULL, sizeof(uint64_t)) < 0 &&
           errno == EINVAL)
        end += PAGE_BYTES;
    size_t copied = end <= from ? 0 : end - from < len ? end - from : len, left = copied;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(left) : : "memory"); /* unseen by sanitizers */
    return copied;
}

static size_t copy_stack(void *to, uintptr_t from)
{
    uintptr_t thread_block = (uintptr_t)pthread_self(); /* glibc puts it at the top of a thread's stack */
    size_t len = thread_block > from && thread_block - from < stack_bytes ? thread_block - from : stack_bytes;
    struct iovec local = {to, len}, remote = {(void *)from, len};
    long copied = syscall(SYS_process_vm_readv, getpid(), &local, 1, &remote, 1, 0);

    return copied >= 0 ? (size_t)copied : errno == EFAULT ? 0 : copy_readable_pages(to, from, len);
}

static void write_sample(const greg_t *registers, uint64_t periods)
{
    static const uint8_t dwarf_order[DFP_SAMPLE_REGISTERS] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    struct dfp_control *control = dfp_member.shared.control;

    if (own.generation != generation) {
        int rc = dfp_open_ring(&own.producer, (struct dfp_introduction){.kind = DFP_RING_SAMPLES});
        if (rc == -EACCES) /* a handler cannot wait to be admitted */
            control->refused_user = geteuid();
        if (rc < 0) {
            control->lost_samples += periods;
            return;
        }
        own.generation = generation;
    }
    uint32_t room = dfp_producer_room(&own.producer);
    if (room < DFP_RING_WORDS * 3 / 4)
        dfp_shared_ring_doorbell(control);
    if (room < SAMPLE_HEAD_WORDS + dfp_text_words(stack_bytes)) {
        dfp_producer_count(&own.producer, DFP_LOSS_DROPPED, periods);
        return;
    }

    uint64_t *words = dfp_producer_next(&own.producer);
    size_t copied = copy_stack(words + SAMPLE_HEAD_WORDS, (uintptr_t)registers[REG_RSP]);
    words[0] = dfp_record_header(DFP_RECORD_SAMPLE, 0, dfp_ticks());
    words[1] = periods;
    for (size_t i = 0; i < DFP_SAMPLE_REGISTERS; i++)
        words[2 + i] = (uint64_t)registers[dwarf_order[i]];
    words[SAMPLE_HEAD_WORDS - 1] = copied;
    dfp_producer_publish(&own.producer, SAMPLE_HEAD_WORDS - 1 + dfp_text_words(copied));
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    if (info->si_code != SI_TIMER) {
        if (own.is_helper)
            follow_capabilities();
        glibc_handler(signal, info, context);
    } else {
        handlers_running++;
        if (generation % 2)
            write_sample(((ucontext_t *)context)->uc_mcontext.gregs, 1 + (uint64_t)info->si_overrun);
        handlers_running--;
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
    } action; /* the kernel's struct sigaction */

    if (syscall(SYS_rt_sigaction, TIMER_SIGNAL, NULL, &action, sizeof action.mask) < 0)
        return -errno;
    if (action.handler == on_signal)
        return 0;
    if ((uintptr_t)action.handler <= (uintptr_t)SIG_IGN || !(action.flags & SA_SIGINFO))
        return -ENOTSUP;
    glibc_handler = action.handler;
    action.handler = on_signal;
    action.flags |= SA_RESTART | SA_ONSTACK;
    action.mask = UINT64_MAX;
    return syscall(SYS_rt_sigaction, TIMER_SIGNAL, &action, NULL, sizeof action.mask) < 0 ? -errno : 0;
}

/* ---- Timers ---- */

/* Deletes the timers of threads that have ended, and that of `tid`, whose number has gone to a new one. */
static void prune_timers(pid_t tid)
{
    bool check_all = helper.timer_count >= helper.prune_at;
    uint32_t kept = 0;

    for (struct thread_timer *timer = helper.timers; timer < helper.timers + helper.timer_count; timer++) {
        if (timer->tid == tid || (check_all && tgkill(getpid(), timer->tid, 0) < 0))
            syscall(SYS_timer_delete, timer->id);
        else
            helper.timers[kept++] = *timer;
    }
    helper.timer_count = kept;
    if (check_all)
        helper.prune_at = kept + 64;
}

static int set_timer(pid_t tid)
{
    /* How the kernel numbers a thread's scheduler clock, as pthread_getcpuclockid does. */
    clockid_t clock = (clockid_t)(~(unsigned)tid << 3 | 6);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL};
    struct itimerspec times = {dfp_timespec(period_ns), dfp_timespec(period_ns / 2)};
    int id;

    event._sigev_un._tid = tid;
    prune_timers(tid);
    if (helper.timer_count == DFP_RINGS)
        return -EBUSY;
    if (syscall(SYS_timer_create, clock, &event, &id) < 0)
        return -errno;
    helper.timers[helper.timer_count++] = (struct thread_timer){tid, id};
    syscall(SYS_timer_settime, id, 0, &times, NULL);
    return 0;
}

static void delete_timers(void)
{
    while (helper.timer_count)
        syscall(SYS_timer_delete, helper.timers[--helper.timer_count].id);
}

/* ---- The helper ---- */

static void obey_orders(void)
{
    struct dfp_control *control = dfp_member.shared.control;
    struct dfp_ring *ring = helper.orders.ring;
    uint32_t obeyed = 0, beat = 0;

    for (unsigned silent_seconds = 0; silent_seconds < SILENT_SECONDS_LIMIT;) {
        uint32_t given = ring->orders;
        if (generation % 2 == 0 || control->ended)
            return;
        for (; obeyed != given; obeyed++) {
            uint64_t order = helper.orders.words[obeyed % DFP_RING_WORDS];
            if (order == DFP_ORDER_QUIT)
                return;
            int rc = set_timer((pid_t)order);
            if (rc < 0 && rc != -EINVAL) /* EINVAL: the thread is gone already */
                control->timer_failures++;
        }
        uint64_t before_ns = dfp_now_ns();
        dfp_futex_wait(&ring->orders, given, DFP_SECOND);
        follow_capabilities();
        /* Orders and setuid() end a wait early. Waits are counted, since the whole host may have been
         * stopped. */
        bool took_a_second = dfp_now_ns() - before_ns >= DFP_SECOND;
        silent_seconds = control->heartbeat == beat ? silent_seconds + took_a_second : 0;
        beat = control->heartbeat;
    }
}

static void *run_helper(void *armed_tid)
{
    struct dfp_introduction introduction = {.kind = DFP_RING_ORDERS, .armed_tid = (pid_t)(intptr_t)armed_tid};

    own.is_helper = true;
    pthread_setname_np(pthread_self(), "dfprof-timer");
    bool works = dfp_open_ring(&helper.orders, introduction) >= 0 && install_handler() == 0 &&
                 set_timer(introduction.armed_tid) == 0;
    helper.ready = true;
    dfp_futex_wake(&helper.ready);
    if (works)
        obey_orders();
    else
        dfp_member.shared.control->timer_failures++;
    delete_timers();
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
        bytes = 67 * PAGE_BYTES;
        dl_iterate_phdr(add_thread_locals, &bytes);
    }
    return bytes;
}

int dfp_timer_start(void)
{
    const struct dfp_control *control = dfp_member.shared.control;
    pthread_attr_t attributes;
    sigset_t all, mask;

    period_ns = control->timer_period_ns;
    stack_bytes = control->stack_bytes < 65536 ? control->stack_bytes : 65536;
    generation++;
    helper.ready = false;
    helper.orders.ring = NULL;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, helper_stack_bytes());
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int rc = -pthread_create(&helper.thread, &attributes, run_helper, (void *)(intptr_t)gettid());
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_attr_destroy(&attributes);
    helper.exists = rc == 0;
    while (helper.exists && !helper.ready)
        dfp_futex_wait(&helper.ready, false, DFP_SECOND);
    return rc;
}

bool dfp_timer_stop(void)
{
    generation += generation % 2;
    if (helper.exists && !pthread_equal(helper.thread, pthread_self())) {
        if (helper.orders.ring) {
            helper.orders.ring->orders++;
            dfp_futex_wake(&helper.orders.ring->orders);
        }
        pthread_join(helper.thread, NULL);
    }
    helper.exists = false;
    for (int tries = 0; handlers_running && tries < 500; tries++)
        usleep(1000);
    return !handlers_running;
}

/* A child has neither its parent's timers nor its helper. */
void dfp_timer_forked(void)
{
    generation += generation % 2;
    handlers_running = helper.timer_count = 0;
    helper.exists = false;
}
