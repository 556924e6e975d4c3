/* How to capture. Each setting is a DFPROF_* variable, and `dfprof record` passes its options as the same. */
#pragma once

#include "base/error.h"
#include "probes/triggers.h"
#include "sampler/targets.h"
#include "symbols/space.h"

enum dfp_sampler_choice { DFP_CHOOSE_AUTO, DFP_CHOOSE_PERF, DFP_CHOOSE_TIMER, DFP_CHOOSE_NONE };
enum dfp_rings_choice { DFP_RINGS_AUTO, DFP_RINGS_CPU, DFP_RINGS_THREAD };

enum { DFP_DEFAULT_HZ = 1000, DFP_DEFAULT_STACK_BYTES = 32768, DFP_MAX_STACK_BYTES = 65528 };
enum { DFP_DEFAULT_HEAP_DISTANCE = 512 * 1024 };

/* The text is the environment's; NULL when unset. */
struct dfp_settings {
    const char *output, *report, *name;
    const char *program; /* the file that `dfprof record` is about to run */
    const char *meta;    /* KEY=VALUE, one a line */
    uint32_t hz, stack_bytes;
    uint32_t counters;     /* a bit for each of dfp_counter_kinds */
    const char *on_rotate; /* a shell command */
    bool python_frames;
    uint64_t heap_distance; /* 0 when off */
    bool heap_is_set;       /* if not, a host that has the heap's library gets the default */
    enum dfp_sampler_choice sampler;
    enum dfp_rings_choice rings;
    bool waits, stack_is_fixed;
    uint64_t rotate_ns, keep_pieces, keep_slower_than_ns; /* 0 when off */
    struct dfp_symbol_options symbols;
    struct {
        const char *operations, *phases, *tags; /* an item on each line */
        const char *pair;                       /* with none of those: static probes that would do */
        const char *warnings;                   /* from the check of the program's files, one on each line */
        enum dfp_mechanism mechanism;
        uint32_t limit_percent;
    } probes;
    struct dfp_targets targets; /* of a capture that attaches */
};

/* A capture that the C API starts has its rate, flags and files from its options, and leaves those variables.
 */
int dfp_settings_read(struct dfp_settings *settings, bool by_api, struct dfp_error *err);
/* `dfprof record` alone sets these. Without them, `pid` is the one target. */
int dfp_settings_read_targets(struct dfp_settings *settings, pid_t pid, struct dfp_error *err);
/* Likewise. A capture that a host starts inside another leaves the debug registers to that. */
int dfp_settings_read_probes(struct dfp_settings *settings, struct dfp_error *err);
void dfp_settings_deinit(struct dfp_settings *settings);
