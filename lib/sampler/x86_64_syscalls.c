#include "sampler/syscalls.h"

#include "base/memory.h"

#include <string.h>
#include <sys/syscall.h>

const char *const dfp_wait_kind_names[DFP_WAIT_KIND_COUNT] = {"other",   "lock",  "sleep", "file",
                                                              "network", "child", "pipe",  "poll"};

#define CALL(name, kind) [SYS_##name] = {#name, DFP_WAIT_##kind}
#define ONFD(name, kind) [SYS_##name] = {#name, DFP_WAIT_##kind, true}

/* clang-format off */
static const struct dfp_syscall calls[] = {
    CALL(futex, LOCK), ONFD(flock, LOCK), ONFD(fcntl, LOCK), CALL(semop, LOCK), CALL(semtimedop, LOCK),
    CALL(nanosleep, SLEEP), CALL(clock_nanosleep, SLEEP), CALL(pause, SLEEP), CALL(rt_sigsuspend, SLEEP),
    CALL(rt_sigtimedwait, SLEEP), CALL(sched_yield, SLEEP),
    CALL(open, FILE), CALL(openat, FILE), CALL(creat, FILE), ONFD(fsync, FILE), ONFD(fdatasync, FILE),
    CALL(sync, FILE), ONFD(syncfs, FILE), ONFD(sync_file_range, FILE), CALL(msync, FILE), CALL(stat, FILE),
    ONFD(fstat, FILE), CALL(lstat, FILE), CALL(newfstatat, FILE), CALL(statx, FILE), CALL(statfs, FILE),
    ONFD(fstatfs, FILE), CALL(access, FILE), CALL(faccessat, FILE), ONFD(getdents, FILE),
    ONFD(getdents64, FILE), CALL(readlink, FILE), CALL(readlinkat, FILE), CALL(rename, FILE),
    CALL(renameat, FILE), CALL(renameat2, FILE), CALL(unlink, FILE), CALL(unlinkat, FILE), CALL(link, FILE),
    CALL(linkat, FILE), CALL(symlink, FILE), CALL(symlinkat, FILE), CALL(mkdir, FILE), CALL(mkdirat, FILE),
    CALL(rmdir, FILE), CALL(truncate, FILE), ONFD(ftruncate, FILE), ONFD(fallocate, FILE), CALL(chmod, FILE),
    ONFD(fchmod, FILE), CALL(fchmodat, FILE), CALL(chown, FILE), ONFD(fchown, FILE), CALL(fchownat, FILE),
    CALL(utimensat, FILE), CALL(getxattr, FILE), CALL(lgetxattr, FILE), ONFD(fgetxattr, FILE),
    CALL(setxattr, FILE), ONFD(fsetxattr, FILE), CALL(chdir, FILE), ONFD(lseek, FILE), ONFD(readahead, FILE),
    ONFD(fadvise64, FILE), CALL(copy_file_range, FILE), CALL(io_submit, FILE), CALL(io_getevents, FILE),
    CALL(io_pgetevents, FILE), CALL(execve, FILE), CALL(execveat, FILE), CALL(mount, FILE),
    CALL(umount2, FILE),
    CALL(socket, NETWORK), ONFD(connect, NETWORK), ONFD(accept, NETWORK), ONFD(accept4, NETWORK),
    CALL(bind, NETWORK), ONFD(shutdown, NETWORK), ONFD(sendto, NETWORK), ONFD(sendmsg, NETWORK),
    ONFD(sendmmsg, NETWORK), ONFD(recvfrom, NETWORK), ONFD(recvmsg, NETWORK), ONFD(recvmmsg, NETWORK),
    CALL(wait4, CHILD), CALL(waitid, CHILD), CALL(fork, CHILD), CALL(vfork, CHILD), CALL(clone, CHILD),
    CALL(splice, PIPE), CALL(tee, PIPE), CALL(vmsplice, PIPE), CALL(msgsnd, PIPE), CALL(msgrcv, PIPE),
    CALL(mq_timedsend, PIPE), CALL(mq_timedreceive, PIPE),
    CALL(poll, POLL), CALL(ppoll, POLL), CALL(select, POLL), CALL(pselect6, POLL), CALL(epoll_wait, POLL),
    CALL(epoll_pwait, POLL),
    ONFD(read, BY_DESCRIPTOR), ONFD(readv, BY_DESCRIPTOR), ONFD(pread64, BY_DESCRIPTOR),
    ONFD(preadv, BY_DESCRIPTOR), ONFD(preadv2, BY_DESCRIPTOR), ONFD(write, BY_DESCRIPTOR),
    ONFD(writev, BY_DESCRIPTOR), ONFD(pwrite64, BY_DESCRIPTOR), ONFD(pwritev, BY_DESCRIPTOR),
    ONFD(pwritev2, BY_DESCRIPTOR), ONFD(sendfile, BY_DESCRIPTOR),
    CALL(close, OTHER), CALL(ioctl, OTHER), CALL(mmap, OTHER), CALL(munmap, OTHER), CALL(mremap, OTHER),
    CALL(mprotect, OTHER), CALL(madvise, OTHER), CALL(brk, OTHER), CALL(mlock, OTHER), CALL(mlockall, OTHER),
    CALL(membarrier, OTHER), CALL(getrandom, OTHER), CALL(sched_setaffinity, OTHER), CALL(exit, OTHER),
    CALL(exit_group, OTHER), CALL(restart_syscall, OTHER),
    /* Newer than some systems' headers. */
    [426] = {"io_uring_enter", DFP_WAIT_POLL}, [435] = {"clone3", DFP_WAIT_CHILD},
    [437] = {"openat2", DFP_WAIT_FILE}, [441] = {"epoll_pwait2", DFP_WAIT_POLL},
    [449] = {"futex_waitv", DFP_WAIT_LOCK}, [455] = {"futex_wait", DFP_WAIT_LOCK},
};
/* clang-format on */

const struct dfp_syscall *dfp_syscall_numbered(long number)
{
    return number >= 0 && (size_t)number < DFP_COUNT(calls) && calls[number].name ? &calls[number] : NULL;
}

const struct dfp_syscall *dfp_syscall_named(const char *name, size_t len)
{
    for (const struct dfp_syscall *call = calls; call < calls + DFP_COUNT(calls); call++)
        if (call->name && !strncmp(call->name, name, len) && !call->name[len])
            return call;
    return NULL;
}
