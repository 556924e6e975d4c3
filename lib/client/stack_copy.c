#include "client/stack_copy.h"

#include "client/mailbox.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define CLEARED_FOR_NS (100 * DFP_MS)
#define START_UP_NS (3 * DFP_SECOND)

enum { NEAR_BYTES = 256 * 1024, LEAST_STACK_BYTES = 12 * 1024 };

/* The kernel reads a futex before it waits on it. This wait is for no time, on a value that is hardly there.
 */
bool dfp_page_is_readable(uintptr_t page)
{
    dfp_valgrind(DFP_VALGRIND_MUTE_ERRORS, 1); /* it takes that for a read of what may be uninitialised */
    long rc = syscall(SYS_futex, page, FUTEX_WAIT_PRIVATE, 0x5d1f9a3b, &(struct timespec){0}, NULL, 0);
    dfp_valgrind(DFP_VALGRIND_MUTE_ERRORS, -1);
    return rc == 0 || errno == EAGAIN || errno == ETIMEDOUT;
}

static size_t copy_readable_pages(void *to, uintptr_t from, size_t len)
{
    uintptr_t end = (from | (DFP_PAGE_BYTES - 1)) + 1;

    if (!dfp_page_is_readable(end - DFP_PAGE_BYTES))
        return 0;
    while (end < from + len && dfp_page_is_readable(end))
        end += DFP_PAGE_BYTES;
    len = end - from < len ? end - from : len;
    dfp_copy_unchecked(to, from, len);
    return len;
}

/* Asking before every sample costs the thread a wait each time. That is paid only while the process is new,
 * which is when programs confine themselves. */
static bool was_cleared_lately(void)
{
    static DFP_THREAD_LOCAL uint64_t until_ns;
    static DFP_THREAD_LOCAL bool cleared;

    if (dfp_now_ns() >= until_ns) {
        cleared = dfp_clearance() == 0;
        uint64_t now_ns = dfp_now_ns();
        until_ns = cleared && now_ns < dfp_member.image + START_UP_NS ? 0 : now_ns + CLEARED_FOR_NS;
    }
    return cleared;
}

/* Above a fiber's stack may lie memory that another thread unmaps at this moment, so where it is allowed the
 * kernel copies any stack that is not plainly the thread's own. */
size_t dfp_copy_stack(void *to, uintptr_t stack_pointer, size_t most_bytes)
{
    uintptr_t to_thread_block = (uintptr_t)pthread_self() - stack_pointer; /* which tops a thread's stack */
    uintptr_t to_first_stack_top =
        getauxval(AT_RANDOM) - stack_pointer; /* the kernel puts those bytes there */
    size_t len = to_thread_block < most_bytes ? to_thread_block : most_bytes;

    if (to_thread_block >= NEAR_BYTES && to_first_stack_top >= NEAR_BYTES && was_cleared_lately()) {
        struct iovec local = {to, len}, remote = {(void *)stack_pointer, len};
        long copied = syscall(SYS_process_vm_readv, dfp_own_tid(), &local, 1, &remote, 1, 0);
        if (copied >= 0 || errno == EFAULT)
            return copied < 0 ? 0 : (size_t)copied;
    }
    return copy_readable_pages(to, stack_pointer, len);
}

/* Nothing else is mapped near the top of the first stack. Under a thread's block, only the least size of a
 * stack is sure to be its own. There, pages that were readable once are taken to stay so. */
size_t dfp_own_stack_bytes(uintptr_t stack_pointer, size_t most_bytes)
{
    static DFP_THREAD_LOCAL uintptr_t top, sure_bytes, readable_from;

    if (!top) {
        bool is_first = getauxval(AT_RANDOM) - stack_pointer < NEAR_BYTES;
        top = is_first ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();
        sure_bytes = is_first ? NEAR_BYTES : dfp_own_tid() == dfp_member.pid ? 0 : LEAST_STACK_BYTES;
        readable_from = top & -(uintptr_t)DFP_PAGE_BYTES;
    }
    if (top - stack_pointer >= sure_bytes || dfp_valgrind(DFP_VALGRIND_IS_RUNNING, 0))
        return 0;
    for (; stack_pointer < readable_from; readable_from -= DFP_PAGE_BYTES)
        if (!dfp_page_is_readable(readable_from - DFP_PAGE_BYTES))
            return 0;
    return top - stack_pointer < most_bytes ? top - stack_pointer : most_bytes;
}
