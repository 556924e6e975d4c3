/* libdfprof-audit.so, which `dfprof record` names in LD_AUDIT when it has probes to set; see rtld-audit(7).
 * The dynamic linker calls it when it has mapped a program or a library and before any of that code runs. It
 * links nothing, since the linker would load a second C library for it. */
#include "probes/gate.h"

#include <link.h>
#include <sys/prctl.h>

static char gate[DFP_GATE_NAME_BYTES + 1];
static bool has_started;
static long allowed_filters;

__attribute__((constructor)) static void find_gate(int argc, char **argv, char **environment)
{
    (void)argc;
    (void)argv;
    for (; *environment; environment++) {
        const char *name = dfp_after(*environment, DFP_GATE_VARIABLE "="),
                   *filters = dfp_after(*environment, DFP_GATE_FILTERS_VARIABLE "=");
        allowed_filters = filters ? dfp_number_at(filters) : allowed_filters;
        for (size_t i = 0; name && name[i] && i < DFP_GATE_NAME_BYTES; i++)
            gate[i] = name[i];
    }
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
    if (activity != LA_ACT_CONSISTENT || !is_adding || !*gate || !dfp_may_wait_at_gate(allowed_filters))
        return;
    if (!has_started) /* Under Yama the collector could not otherwise raise a static probe's semaphore. */
        dfp_syscall(SYS_prctl, PR_SET_PTRACER, dfp_number_at(gate), 0);
    if (!dfp_wait_at_gate(gate)) {
        *gate = '\0';
        if (!has_started)
            dfp_syscall(SYS_prctl, PR_SET_PTRACER, 0, 0);
    }
    has_started = true;
}
