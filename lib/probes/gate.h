/* The gate, at which a launched program waits until its probes are in place: whenever code has been loaded
 * and has not yet run. It is a socket of the collector's, which closes each connection once it has set the
 * probes of all that was mapped by then. Nothing is sent either way.
 *
 * This file is also built into a library that has no C library. */
#pragma once

#include "probes/x86_64_syscall.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

/* It holds the gate's name: the collector's pid, and then a part that others cannot guess. */
#define DFP_GATE_VARIABLE "DFPROF_PROBE_GATE"
#define DFP_GATE_NAME_FORMAT "%d-dfprof-gate-%016llx"
/* It holds how many seccomp filters a thread may have, and still wait: see dfp_allowed_filters. */
#define DFP_GATE_FILTERS_VARIABLE "DFPROF_PROBE_FILTERS"

enum { DFP_GATE_PATIENCE_MS = 5000, DFP_GATE_NAME_BYTES = 64 };

static inline socklen_t dfp_gate_address(const char *name, struct sockaddr_un *address)
{
    size_t len = 0;

    address->sun_family = AF_UNIX;
    address->sun_path[0] = '\0';
    for (; name[len] && len < DFP_GATE_NAME_BYTES; len++)
        address->sun_path[1 + len] = name[len];
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + len);
}

/* What follows the prefix, or NULL. */
static inline const char *dfp_after(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return *prefix ? NULL : text;
}

static inline long dfp_number_at(const char *text)
{
    long number = 0;

    for (; text && *text >= '0' && *text <= '9'; text++)
        number = 10 * number + *text - '0';
    return number;
}

/* A filter that this program, or one before it, has added during the capture might kill it for opening a
 * socket. This makes only the calls that the dynamic linker has just made itself, whose lock it relies on. */
static inline bool dfp_may_wait_at_gate(long allowed_filters)
{
    static char status[16384];
    long fd = dfp_syscall(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    long len = fd < 0 ? 0 : dfp_syscall(SYS_read, fd, (long)status, sizeof status - 1), filters = 0;

    if (fd >= 0)
        dfp_syscall(SYS_close, fd, 0, 0);
    for (long at = 0; at < len; at++) {
        const char *count = dfp_after(status + at, "\nSeccomp_filters:\t"); /* from Linux 5.9 */
        filters = count ? dfp_number_at(count)
                        : filters + (dfp_number_at(dfp_after(status + at, "\nSeccomp:\t")) != 0);
    }
    return len > 0 && filters <= allowed_filters;
}

/* False when the collector is gone, or has not answered in time. */
static inline bool dfp_wait_at_gate(const char *name)
{
    struct sockaddr_un address;
    socklen_t len = dfp_gate_address(name, &address);
    long fd = dfp_syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    long rc = fd < 0 ? fd : dfp_syscall(SYS_connect, fd, (long)&address, len);
    struct pollfd closing = {.fd = (int)fd, .events = POLLIN};

    /* A host with a fast timer must not wait for ever, so an interruption uses up a step. */
    for (int ms = 0; (rc == 0 || rc == -EINTR) && ms < DFP_GATE_PATIENCE_MS; ms += 10)
        rc = dfp_syscall(SYS_poll, (long)&closing, 1, 10);
    if (fd >= 0)
        dfp_syscall(SYS_close, fd, 0, 0);
    return rc > 0;
}
