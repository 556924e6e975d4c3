/* System calls of x86_64 that can block, and what they wait for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum dfp_wait_kind {
    DFP_WAIT_OTHER,
    DFP_WAIT_LOCK,
    DFP_WAIT_SLEEP,
    DFP_WAIT_FILE,
    DFP_WAIT_NETWORK,
    DFP_WAIT_CHILD,
    DFP_WAIT_PIPE,
    DFP_WAIT_POLL,
    DFP_WAIT_KIND_COUNT,
    DFP_WAIT_BY_DESCRIPTOR, /* it depends on what the first argument is open on */
};

extern const char *const dfp_wait_kind_names[DFP_WAIT_KIND_COUNT];

struct dfp_syscall {
    const char *name;
    enum dfp_wait_kind kind;
    bool has_descriptor; /* as its first argument: the file or socket that it waits on */
};

/* Both give NULL for a call that is not listed. */
const struct dfp_syscall *dfp_syscall_numbered(long number);
const struct dfp_syscall *dfp_syscall_named(const char *name, size_t len);
