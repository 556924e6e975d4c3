#include "sampler/counter_kinds.h"

#include <linux/perf_event.h>
#include <string.h>

#define SOFTWARE(event) DFP_FROM_OWN_EVENT, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event
#define HARDWARE(event) DFP_FROM_OWN_EVENT, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event

/* The kernel's own counters of switches and migrations read 0 without privilege. The periods are primes that
 * give a busy thread in the order of a thousand records a second. */
const struct dfp_counter_kind dfp_counter_kinds[DFP_COUNTER_LIMIT] = {
    {"page-faults", "count", SOFTWARE(PAGE_FAULTS), 1},
    {"minor-faults", "count", SOFTWARE(PAGE_FAULTS_MIN), 1},
    {"major-faults", "count", SOFTWARE(PAGE_FAULTS_MAJ), 1},
    {"context-switches", "count", .source = DFP_FROM_SWITCHES, .period = 1},
    {"cpu-migrations", "count", .source = DFP_FROM_MIGRATIONS, .period = 1},
    {"task-clock", "nanoseconds", SOFTWARE(TASK_CLOCK), 997001},
    {"cycles", "count", HARDWARE(CPU_CYCLES), 2000003},
    {"instructions", "count", HARDWARE(INSTRUCTIONS), 2999999},
    {"cache-references", "count", HARDWARE(CACHE_REFERENCES), 100003},
    {"cache-misses", "count", HARDWARE(CACHE_MISSES), 20011},
    {"branches", "count", HARDWARE(BRANCH_INSTRUCTIONS), 700001},
    {"branch-misses", "count", HARDWARE(BRANCH_MISSES), 10007},
};

static int kind_named(const char *name, size_t len)
{
    static const char *const short_names[DFP_COUNTER_LIMIT] = {"faults", "", "", "cs", "migrations"};

    for (int kind = 0; len && kind < DFP_COUNTER_LIMIT; kind++) {
        const char *names[] = {dfp_counter_kinds[kind].name, short_names[kind]};
        for (int i = 0; i < 2; i++)
            if (names[i] && strlen(names[i]) == len && !memcmp(names[i], name, len))
                return kind;
    }
    return -1;
}

bool dfp_parse_counters(const char *list, uint32_t *kinds)
{
    for (*kinds = 0; *(list += strspn(list, ", ")); list += strcspn(list, ", ")) {
        int kind = kind_named(list, strcspn(list, ", "));
        if (kind < 0)
            return false;
        *kinds |= 1u << kind;
    }
    return *kinds != 0;
}
