#include "unwind/unwind.h"

#include "base/memory.h"
#include "unwind/expression.h"
#include "unwind/frame_pointer.h"
#include "unwind/frame_search.h"
#include "unwind/x86_libunwind.h"

enum { PREFETCHED_FRAMES = 64 };

struct dfp_unwinder {
    struct dfp_rule_cache cache;
    dfp_u64_array stack_pointers;    /* of the last walk */
    struct dfp_libunwind *libunwind; /* opened when first needed */
};

struct dfp_unwinder *dfp_unwinder_open(struct dfp_binaries *binaries)
{
    struct dfp_unwinder *unwinder = dfp_alloc(1, sizeof *unwinder);

    dfp_rule_cache_init(&unwinder->cache, binaries);
    dfp_reserve(&unwinder->stack_pointers, DFP_MAX_FRAMES);
    return unwinder;
}

void dfp_unwinder_close(struct dfp_unwinder *unwinder)
{
    if (!unwinder)
        return;
    dfp_libunwind_close(unwinder->libunwind);
    dfp_rule_cache_deinit(&unwinder->cache);
    dfp_array_free(&unwinder->stack_pointers);
    free(unwinder);
}

uint32_t dfp_unwinder_intern(struct dfp_unwinder *unwinder, struct dfp_location location)
{
    return dfp_rule_cache_intern(&unwinder->cache, location);
}

struct dfp_location dfp_unwinder_location(const struct dfp_unwinder *unwinder, uint32_t id)
{
    return unwinder->cache.locations.items[id].location;
}

uint32_t dfp_unwinder_locations(const struct dfp_unwinder *unwinder)
{
    return unwinder->cache.locations.len - 1;
}

const dfp_u64_array *dfp_unwinder_stack_pointers(const struct dfp_unwinder *unwinder)
{
    return &unwinder->stack_pointers;
}

static int step_by_expressions(struct dfp_unwinder *unwinder, struct dfp_walk *walk,
                               const struct dfp_rule *rule)
{
    struct dfp_cfi *cfi = walk->cache->cfi;
    uint64_t sp = walk->registers.values[DFP_SP];
    int outcome;

    if (rule->kind == DFP_RULE_LIBUNWIND) {
        if (!unwinder->libunwind)
            unwinder->libunwind = dfp_libunwind_open(cfi);
        outcome = dfp_libunwind_step(unwinder->libunwind, walk->cache->space, walk->snapshot, walk->in_call,
                                     &walk->registers);
    } else {
        outcome = dfp_general_step(dfp_cfi_general(cfi, rule), walk->snapshot, &walk->registers);
    }
    /* The stack pointer must rise, except that a signal handler may run on a stack of its own, and that vfork
     * and longjmp hold their return address in a register. */
    if (outcome == DFP_STEPPED && rule->kind != DFP_RULE_SIGNAL && walk->in_call &&
        walk->registers.values[DFP_SP] <= sp)
        return DFP_UNWIND_BAD_FRAME;
    return outcome;
}

/* Takes the frame by value, since the checks look up other addresses. */
static __attribute__((noinline)) int step_slowly(struct dfp_unwinder *unwinder, struct dfp_walk *walk,
                                                 struct dfp_cached_rule frame)
{
    switch (frame.rule.kind) {
    case DFP_RULE_OFFSETS:
        return dfp_step_by_search(walk, &frame);
    case DFP_RULE_GENERAL:
    case DFP_RULE_SIGNAL:
    case DFP_RULE_LIBUNWIND:
        return step_by_expressions(unwinder, walk, &frame.rule);
    case DFP_RULE_SWITCH:
        return DFP_UNWIND_COPY_ENDED;
    case DFP_RULE_ROOT:
        return DFP_UNWIND_ROOT;
    case DFP_RULE_STUB:
    case DFP_RULE_CLONE:
        return dfp_step_through_stub(walk, &frame.rule);
    case DFP_RULE_NO_CFI:
        return dfp_step_by_frame_pointer(walk);
    default:
        return DFP_UNWIND_NO_RULE;
    }
}

/* A copy is rarely in this core's cache, and each step waits for the one before. The outer callers are mostly
 * where they were last time, so their words can be fetched all at once. */
static void prefetch_callers(const dfp_u64_array *last, const struct dfp_snapshot *snapshot)
{
    for (uint32_t i = last->len - DFP_MIN(last->len, PREFETCHED_FRAMES); i < last->len; i++) {
        uint64_t offset = last->items[i] - DFP_WORD - snapshot->registers[DFP_SP];
        if (offset < snapshot->stack_bytes)
            __builtin_prefetch(snapshot->stack + offset);
    }
}

enum dfp_unwind_end dfp_unwind(struct dfp_unwinder *unwinder, struct dfp_space *space,
                               const struct dfp_snapshot *snapshot, dfp_u32_array *locations)
{
    struct dfp_walk walk = {&unwinder->cache, snapshot, .registers.known = snapshot->known};
    const uint64_t *values = walk.registers.values;
    int outcome = DFP_STEPPED;
    uint32_t depth = 0;
    uint64_t cfa;

    prefetch_callers(&unwinder->stack_pointers, snapshot);
    dfp_rule_cache_use(&unwinder->cache, space);
    memcpy(walk.registers.values, snapshot->registers, sizeof snapshot->registers);
    dfp_reserve(locations, DFP_MAX_FRAMES);
    while (outcome == DFP_STEPPED && depth < DFP_MAX_FRAMES) {
        const struct dfp_cached_rule *frame =
            dfp_rule_cache_find(&unwinder->cache, values[DFP_PC], walk.in_call);
        if (!frame) {
            outcome = DFP_UNWIND_BAD_FRAME;
            break;
        }
        bool interrupts = frame->rule.flags & DFP_RULE_INTERRUPTS;
        unwinder->stack_pointers.items[depth] = values[DFP_SP];
        locations->items[depth++] = frame->location;
        outcome = dfp_walk_cfa(&walk, &frame->rule, &cfa) ? dfp_step_to_cfa(&walk, &frame->rule, cfa)
                                                          : step_slowly(unwinder, &walk, *frame);
        if (outcome == DFP_STEPPED)
            walk.in_call = !interrupts;
    }
    locations->len = unwinder->stack_pointers.len = depth;
    if (outcome == DFP_UNWIND_COPY_ENDED)
        return dfp_follow_chain(&walk, locations);
    return outcome == DFP_STEPPED ? DFP_UNWIND_COPY_ENDED : (enum dfp_unwind_end)outcome;
}
