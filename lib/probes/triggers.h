/* What makes the kernel record a hit when a thread reaches an instruction: a hardware breakpoint, which needs
 * no privilege, or a uprobe, of which there can be any number. Both are perf events that new threads and
 * forks inherit, and both end when their descriptors are closed, however the collector ends. */
#pragma once

#include "probes/arguments.h"
#include "probes/spec.h"
#include "probes/uprobes.h"
#include "sampler/access.h"

enum dfp_mechanism { DFP_BY_EITHER, DFP_BY_BREAKPOINTS, DFP_BY_UPROBES };

/* Enough to show whether the calls just above have been left, and to hold the courier's text. */
enum { DFP_HIT_STACK_BYTES = DFP_PROBE_TEXT_BYTES };

/* As --probe-with takes them; it ends with NULL. */
extern const char *const dfp_mechanism_names[];

struct dfp_triggers {
    enum dfp_mechanism mechanism; /* DFP_BY_EITHER while closed */
    bool reads_arguments;         /* set before opening */
    struct dfp_uprobes uprobes;
    uint64_t hit_ns; /* what one hit costs a thread, as measured on this machine */
    int trial;       /* the event that it was measured with */
};

/* The mechanism that dfp_triggers_open would take, or a refusal. */
int dfp_choose_mechanism(enum dfp_mechanism wanted, enum dfp_mechanism *chosen, struct dfp_error *err);
int dfp_triggers_open(struct dfp_triggers *triggers, enum dfp_mechanism wanted, struct dfp_error *err);
void dfp_triggers_close(struct dfp_triggers *triggers);

/* With `trap_requests` it also raises SIGTRAP; see text_trap.h. */
struct dfp_perf_trigger dfp_breakpoint_trigger(uint64_t runtime_addr, uint64_t trap_requests);
struct dfp_perf_trigger dfp_uprobe_trigger(int64_t id);
/* The request for the text that an argument points to; 0 when the trap handler cannot read it. */
uint32_t dfp_trap_request(const struct dfp_argument *argument);
/* Before Linux 5.18, a perf event's SIGTRAP kills a thread that has it blocked. */
bool dfp_kernel_traps_safely(void);
