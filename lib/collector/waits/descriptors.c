#include "collector/waits/descriptors.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Finding a socket's address makes the kernel list all sockets, which takes milliseconds. */
#define SOCKET_COST_NS (500 * DFP_MS)
enum { SOCKETS_AT_ONCE = 16, MOST_FILES = 16384, MOST_SOCKETS = 16384 };

/* The files that a program opens have no limit, and every name is kept. */
static uint32_t name_file(struct dfp_waits *w, const char *link)
{
    char path[PATH_MAX];
    ssize_t len = readlink(link, path, sizeof path - 1);

    if (len <= 0 || *path != '/')
        return 0;
    path[len] = '\0';
    uint32_t known = dfp_intern_find(&w->emitter->texts, path, (size_t)len);
    return known ? known : dfp_emit_text(w->emitter, w->files_named++ < MOST_FILES ? path : "(other files)");
}

/* The encoder looks the address up, as that can block. A socket that is beyond the budget of time or of names
 * has its protocol.
 */
static uint32_t name_socket(struct dfp_waits *w, const struct dfp_live_thread *thread, const char *link,
                            uint64_t inode)
{
    struct dfp_socket_name_job job = {.inode = inode, .tid = thread->tid};
    uint64_t paid_ns = DFP_MAX(w->sockets_paid_ns, w->capture->now_ns);
    char key[48];

    snprintf(key, sizeof key, "socket:[%llu]", (unsigned long long)inode);
    if ((job.text = dfp_intern_find(&w->emitter->texts, key, strlen(key))))
        return job.text;
    if (getxattr(link, "system.sockprotoname", job.protocol, sizeof job.protocol - 1) <= 0)
        return 0;
    job.protocol[strcspn(job.protocol, "-v")] = '\0'; /* UNIX-STREAM, TCPv6 */
    for (char *letter = job.protocol; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (paid_ns >= w->capture->now_ns + SOCKETS_AT_ONCE * SOCKET_COST_NS || w->sockets_named == MOST_SOCKETS)
        return dfp_emit_text(w->emitter, job.protocol);
    w->sockets_named++;
    w->sockets_paid_ns = paid_ns + SOCKET_COST_NS;
    job.text = dfp_emit_text(w->emitter, key);
    dfp_emit_value(w->emitter, DFP_JOB_SOCKET_NAME, 0, job);
    dfp_send_jobs(w->emitter); /* while the socket is still open */
    return job.text;
}

/* Asks no file server, which may be just what the thread is waiting for. */
enum dfp_wait_kind dfp_name_descriptor(struct dfp_waits *w, const struct dfp_live_thread *thread, int fd,
                                       struct dfp_wait_place *place)
{
    struct statx status;
    char link[64];

    snprintf(link, sizeof link, "/proc/%d/task/%d/fd/%d", thread->process->pid, thread->tid, fd);
    if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) < 0)
        return DFP_WAIT_OTHER;
    bool is_socket = S_ISSOCK(status.stx_mode);
    place->target_key = is_socket ? w->socket_key : w->file_key;
    place->target = is_socket ? name_socket(w, thread, link, status.stx_ino) : name_file(w, link);
    return S_ISFIFO(status.stx_mode)                              ? DFP_WAIT_PIPE
           : is_socket                                            ? DFP_WAIT_NETWORK
           : S_ISREG(status.stx_mode) || S_ISBLK(status.stx_mode) ? DFP_WAIT_FILE
                                                                  : DFP_WAIT_OTHER;
}
