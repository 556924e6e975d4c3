#include "client/member.h"

#include "base/linux.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

struct dfp_member dfp_member;
struct dfp_fork_guard dfp_fork_guard;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state, holder_errno;
static DFP_THREAD_LOCAL bool is_holder;
static DFP_THREAD_LOCAL pid_t tid_unknown_to_glibc;

void dfp_member_init(void)
{
    /* Valgrind would not know that a child lacks the rings, and would search them for leaks. */
    dfp_member.wipes = !dfp_valgrind(DFP_VALGRIND_IS_RUNNING, 0) &&
                       madvise(&dfp_fork_guard, sizeof dfp_fork_guard, MADV_WIPEONFORK) == 0;
    dfp_fork_guard.mask = UINT64_MAX;
}

/* The kernel makes the number of a thread's CPU clock from its id, and glibc has that at hand. */
pid_t dfp_own_tid(void)
{
    clockid_t clock = 0;

    if (tid_unknown_to_glibc)
        return tid_unknown_to_glibc;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(clock >> 3);
}

void dfp_member_forked(bool by_handler)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    tid_unknown_to_glibc = by_handler ? 0 : dfp_gettid();
    dfp_member.pid = by_handler ? dfp_own_tid() : getpid();
    dfp_member.nested |= dfp_member.pid == 1;
    dfp_member.forked = true;
    dfp_member.forks++;
    dfp_member.image = dfp_now_ns();
}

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

bool dfp_try_lock(void)
{
    bool locked = pthread_mutex_trylock(&lock) == 0;

    if (locked)
        hold(errno);
    return locked;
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
