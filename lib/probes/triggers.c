#include "probes/triggers.h"

#include "base/clock.h"
#include "base/memory.h"
#include "probes/text_trap.h"
#include "sampler/x86_64.h"
#include "symbols/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { TRIAL_HITS = 33, TRIAL_RING_BYTES = 2 * DFP_PAGE_BYTES };

const char *const dfp_mechanism_names[] = {"auto", "breakpoints", "uprobes", NULL};

struct dfp_perf_trigger dfp_breakpoint_trigger(uint64_t runtime_addr, uint64_t trap_requests)
{
    return (struct dfp_perf_trigger){
        .type = PERF_TYPE_BREAKPOINT, .target = runtime_addr, .signal_data = trap_requests};
}

struct dfp_perf_trigger dfp_uprobe_trigger(int64_t id)
{
    return (struct dfp_perf_trigger){.type = PERF_TYPE_TRACEPOINT, .target = (uint64_t)id};
}

uint32_t dfp_trap_request(const struct dfp_argument *argument)
{
    bool on_stack = argument->place == DFP_ARGUMENT_STACK && argument->offset == (int16_t)argument->offset;

    if (!on_stack && argument->place != DFP_ARGUMENT_REGISTER)
        return 0;
    return DFP_TRAP_VALID | argument->base |
           (on_stack ? DFP_TRAP_ON_STACK | (uint32_t)argument->offset << DFP_TRAP_OFFSET_SHIFT : 0);
}

bool dfp_kernel_traps_safely(void)
{
    struct utsname system;

    return uname(&system) == 0 && strverscmp(system.release, "5.18") >= 0;
}

/* ---- The cost of a hit ---- */

/* A uprobe costs more where the kernel must step over the instruction than where it can emulate it, and this
 * starts with one of the dearer kind. */
__attribute__((noinline)) static uint64_t trial_target(void)
{
    static volatile uint64_t calls;

    return ++calls;
}

static void find_trial_offset(const struct dfp_mapping *mapping, bool executable, void *offset)
{
    if (executable && (uintptr_t)trial_target - mapping->start < mapping->len)
        *(uint64_t *)offset = (uintptr_t)trial_target - mapping->start + mapping->file_offset;
}

static int open_trial(struct dfp_triggers *triggers)
{
    struct dfp_perf_trigger trigger = dfp_breakpoint_trigger((uintptr_t)trial_target, 0);
    struct perf_event_attr attr = dfp_perf_idle_attr();

    dfp_perf_record_hits(&attr, triggers->reads_arguments);
    attr.sample_stack_user = DFP_HIT_STACK_BYTES;
    if (triggers->mechanism == DFP_BY_UPROBES) {
        int own_file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
        uint64_t offset = 0;
        dfp_maps_visit(getpid(), find_trial_offset, &offset);
        int64_t id = own_file < 0 || !offset ? -ENOENT
                                             : dfp_uprobe_define(&triggers->uprobes, own_file, offset, 0, "");
        if (own_file >= 0)
            close(own_file);
        if (id < 0)
            return (int)id;
        trigger = dfp_uprobe_trigger(id);
    }
    return dfp_perf_trigger_open(&trigger, attr, 0, -1);
}

static int by_value(const void *left, const void *right)
{
    return DFP_ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Some hypervisors accept a breakpoint and never fire it, so the hits are counted too. */
static int measure_hit(struct dfp_triggers *triggers)
{
    uint64_t times_ns[TRIAL_HITS], hits = 0;

    if ((triggers->trial = open_trial(triggers)) < 0)
        return triggers->trial;
    /* Writing the record is a part of the cost. A ring that is mapped read-only overwrites itself. */
    void *ring = mmap(NULL, TRIAL_RING_BYTES, PROT_READ, MAP_SHARED, triggers->trial, 0);
    for (int i = 0; i < TRIAL_HITS; i++) {
        uint64_t before_ns = dfp_now_ns();
        trial_target();
        times_ns[i] = dfp_now_ns() - before_ns;
    }
    if (ring != MAP_FAILED)
        munmap(ring, TRIAL_RING_BYTES);
    qsort(times_ns, TRIAL_HITS, sizeof *times_ns, by_value);
    triggers->hit_ns = times_ns[TRIAL_HITS / 2];
    return read(triggers->trial, &hits, sizeof hits) > 0 && hits == TRIAL_HITS ? 0 : -ENODEV;
}

/* ---- Opening and closing ---- */

static int refuse_uprobes(struct dfp_error *err)
{
    return dfp_fail(err, -EPERM, "run dfprof as root, or leave out --probe-with",
                    "uprobes need root, and a kernel from 4.20 on that has them");
}

int dfp_choose_mechanism(enum dfp_mechanism wanted, enum dfp_mechanism *chosen, struct dfp_error *err)
{
    struct dfp_uprobes uprobes;

    *chosen =
        wanted != DFP_BY_BREAKPOINTS && dfp_uprobes_open(&uprobes) ? DFP_BY_UPROBES : DFP_BY_BREAKPOINTS;
    if (*chosen == DFP_BY_UPROBES)
        dfp_uprobes_close(&uprobes);
    return wanted == DFP_BY_UPROBES && *chosen != wanted ? refuse_uprobes(err) : 0;
}

int dfp_triggers_open(struct dfp_triggers *triggers, enum dfp_mechanism wanted, struct dfp_error *err)
{
    bool by_uprobes = wanted != DFP_BY_BREAKPOINTS && dfp_uprobes_open(&triggers->uprobes);

    if (wanted == DFP_BY_UPROBES && !by_uprobes)
        return refuse_uprobes(err);
    triggers->mechanism = by_uprobes ? DFP_BY_UPROBES : DFP_BY_BREAKPOINTS;
    int rc = measure_hit(triggers);
    if (rc == 0)
        return 0;
    dfp_triggers_close(triggers);
    if (by_uprobes)
        return dfp_fail(err, rc, "try --probe-with breakpoints", "uprobes do not work here: %s",
                        strerror(-rc));
    return dfp_fail(err, rc, "run dfprof as root, for uprobes, or mark the operations in the source",
                    "hardware breakpoints do not work here: %s",
                    rc == -ENOSPC ? "a debugger or another profiler holds the debug registers"
                    : rc == -ENODEV || rc == -ENOENT || rc == -EOPNOTSUPP
                        ? "this machine has no debug registers"
                        : strerror(-rc));
}

void dfp_triggers_close(struct dfp_triggers *triggers)
{
    if (triggers->mechanism != DFP_BY_EITHER && triggers->trial >= 0)
        close(triggers->trial);
    if (triggers->mechanism == DFP_BY_UPROBES)
        dfp_uprobes_close(&triggers->uprobes);
    triggers->mechanism = DFP_BY_EITHER;
}
