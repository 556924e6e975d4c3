#include "sampler/syscalls.h"

#include "base/memory.h"

#include <string.h>
#include <sys/syscall.h>

const char *const dfp_wait_kind_names[DFP_WAIT_KIND_COUNT] = {"other",   "lock",  "sleep", "file",
                                                              "network", "child", "pipe",  "poll"};

#define CALL(name, kind) [SYS_##name] = {#name, DFP_WAIT_##kind}

/* clang-format off */
static const struct dfp_syscall calls[] = {
    CALL(futex, LOCK), CALL(flock, LOCK), CALL(fcntl, LOCK), CALL(semop, LOCK), CALL(semtimedop, LOCK),
    CALL(nanosleep, SLEEP), CALL(clock_nanosleep, SLEEP), CALL(pause, SLEEP), CALL(rt_sigsuspend, SLEEP),
    CALL(rt_sigtimedwait, SLEEP), CALL(sched_yield, SLEEP),
    CALL(open, FILE), CALL(openat, FILE), CALL(creat, FILE), CALL(fsync, FILE), CALL(fdatasync, FILE),
    CALL(sync, FILE), CALL(syncfs, FILE), CALL(sync_file_range, FILE), CALL(msync, FILE), CALL(stat, FILE),
    CALL(fstat, FILE), CALL(lstat, FILE), CALL(newfstatat, FILE), CALL(statx, FILE), CALL(statfs, FILE),
    CALL(fstatfs, FILE), CALL(access, FILE), CALL(faccessat, FILE), CALL(getdents, FILE),
    CALL(getdents64, FILE), CALL(readlink, FILE), CALL(readlinkat, FILE), CALL(rename, FILE),
    CALL(renameat, FILE), CALL(renameat2, FILE), CALL(unlink, FILE), CALL(unlinkat, FILE), CALL(link, FILE),
    CALL(linkat, FILE), CALL(symlink, FILE), CALL(symlinkat, FILE), CALL(mkdir, FILE), CALL(mkdirat, FILE),
    CALL(rmdir, FILE), CALL(truncate, FILE), CALL(ftruncate, FILE), CALL(fallocate, FILE), CALL(chmod, FILE),
    CALL(fchmod, FILE), CALL(fchmodat, FILE), CALL(chown, FILE), CALL(fchown, FILE), CALL(fchownat, FILE),
    CALL(utimensat, FILE), CALL(getxattr, FILE), CALL(lgetxattr, FILE), CALL(fgetxattr, FILE),
    CALL(setxattr, FILE), CALL(fsetxattr, FILE), CALL(chdir, FILE), CALL(lseek, FILE), CALL(readahead, FILE),
    CALL(fadvise64, FILE), CALL(copy_file_range, FILE), CALL(io_submit, FILE), CALL(io_getevents, FILE),
    CALL(io_pgetevents, FILE), CALL(execve, FILE), CALL(execveat, FILE), CALL(mount, FILE),
    CALL(umount2, FILE),
    CALL(socket, NETWORK), CALL(connect, NETWORK), CALL(accept, NETWORK), CALL(accept4, NETWORK),
    CALL(bind, NETWORK), CALL(shutdown, NETWORK), CALL(sendto, NETWORK), CALL(sendmsg, NETWORK),
    CALL(sendmmsg, NETWORK), CALL(recvfrom, NETWORK), CALL(recvmsg, NETWORK), CALL(recvmmsg, NETWORK),
    CALL(wait4, CHILD), CALL(waitid, CHILD), CALL(fork, CHILD), CALL(vfork, CHILD), CALL(clone, CHILD),
    CALL(splice, PIPE), CALL(tee, PIPE), CALL(vmsplice, PIPE), CALL(msgsnd, PIPE), CALL(msgrcv, PIPE),
    CALL(mq_timedsend, PIPE), CALL(mq_timedreceive, PIPE),
    CALL(poll, POLL), CALL(ppoll, POLL), CALL(select, POLL), CALL(pselect6, POLL), CALL(epoll_wait, POLL),
    CALL(epoll_pwait, POLL),
    CALL(read, BY_DESCRIPTOR), CALL(readv, BY_DESCRIPTOR), CALL(pread64, BY_DESCRIPTOR),
    CALL(preadv, BY_DESCRIPTOR), CALL(preadv2, BY_DESCRIPTOR), CALL(write, BY_DESCRIPTOR),
    CALL(writev, BY_DESCRIPTOR), CALL(pwrite64, BY_DESCRIPTOR), CALL(pwritev, BY_DESCRIPTOR),
    CALL(pwritev2, BY_DESCRIPTOR), CALL(sendfile, BY_DESCRIPTOR),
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
