/* libdfprof-audit.so, which `dfprof record` names in LD_AUDIT when it has probes to set; see rtld-audit(7).
 * The dynamic linker calls it when it has mapped a program or a library and before any of that code runs. It
 * links nothing, since the linker would load a second C library for it. */
#include "probes/gate.h"

#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>

static char gate[DFP_GATE_NAME_BYTES + 1];
static bool has_started;
static long filters_at_start;

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return *prefix ? NULL : text;
}

static long number_at(const char *text)
{
    long number = 0;

    for (; text && *text >= '0' && *text <= '9'; text++)
        number = 10 * number + *text - '0';
    return number;
}

__attribute__((constructor)) static void find_gate(int argc, char **argv, char **environment)
{
    (void)argc;
    (void)argv;
    for (; *environment; environment++) {
        const char *name = after(*environment, DFP_GATE_VARIABLE "=");
        for (size_t i = 0; name && name[i] && i < DFP_GATE_NAME_BYTES; i++)
            gate[i] = name[i];
    }
}

/* A number that grows with each seccomp filter. It makes only the calls that the linker has just made itself.
 */
static long count_filters(void)
{
    static char status[4096];
    long fd = dfp_syscall(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    long len = fd < 0 ? 0 : dfp_syscall(SYS_read, fd, (long)status, sizeof status - 1), filters = 0;

    if (fd < 0)
        return -1;
    dfp_syscall(SYS_close, fd, 0, 0);
    for (long at = 0; at < len; at++)
        filters += number_at(after(status + at, "\nSeccomp:\t")) +
                   number_at(after(status + at, "\nSeccomp_filters:\t"));
    return filters;
}

__attribute__((visibility("default"))) unsigned int la_version(unsigned int version)
{
    return version;
}

/* The linker holds its lock, so one thread is here at a time. */
// NOLINTNEXTLINE(readability-non-const-parameter): <link.h> declares it so
__attribute__((visibility("default"))) void la_activity(uintptr_t *cookie, unsigned int activity)
{
    static bool is_adding = true;

    (void)cookie;
    is_adding = activity == LA_ACT_CONSISTENT ? is_adding : activity == LA_ACT_ADD;
    if (activity != LA_ACT_CONSISTENT || !is_adding || !*gate)
        return;
    long filters = count_filters();
    if (!has_started) {
        filters_at_start = filters;
        /* Under Yama the collector could not otherwise raise a static probe's semaphore. */
        dfp_syscall(SYS_prctl, PR_SET_PTRACER, number_at(gate), 0);
    }
    /* A filter that the host has installed since its start might kill it for opening a socket. */
    if (filters == filters_at_start && !dfp_wait_at_gate(gate)) {
        *gate = '\0';
        if (!has_started)
            dfp_syscall(SYS_prctl, PR_SET_PTRACER, 0, 0);
    }
    has_started = true;
}
