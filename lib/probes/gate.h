/* The gate, at which a launched program waits until its probes are in place: whenever code has been loaded
 * and has not yet run. It is a socket of the collector's, which closes each connection once it has set the
 * probes of all that was mapped by then. Nothing is sent either way.
 *
 * This file is also built into a library that has no C library. */
#pragma once

#include "probes/x86_64_syscall.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

/* It holds the gate's name: the collector's pid, and then a part that others cannot guess. */
#define DFP_GATE_VARIABLE "DFPROF_PROBE_GATE"
#define DFP_GATE_NAME_FORMAT "%d-dfprof-gate-%016llx"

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
