#include "unwind/frame_pointer.h"

#include "base/memory.h"
#include "symbols/guard.h"

enum { MAX_SEARCHED_WORDS = 64, MAX_LIKELY_FRAME_BYTES = 4096 };

struct caller {
    struct dfp_rule rule;
    struct dfp_location callee; /* no binary unless the call is direct */
};

/* Whether a word can be a return address. Generated code may have changed since, so any word there can. */
static bool find_caller(const struct dfp_walk *walk, uint64_t word, struct caller *caller)
{
    const struct dfp_cached_rule *entry = dfp_rule_cache_find(walk->cache, word, true);
    if (!entry)
        return false;

    struct dfp_binary *binary = walk->cache->locations.items[entry->location].location.binary;
    *caller = (struct caller){.rule = entry->rule};
    if (binary->kind == DFP_BINARY_JIT || entry->rule.flags & DFP_RULE_NOT_CALLED)
        return true;
    struct dfp_call call = dfp_rule_cache_call(walk->cache, entry->location);
    if (call.kind == DFP_CALL_DIRECT)
        caller->callee = (struct dfp_location){.binary = binary, .address = call.target};
    return call.kind != DFP_CALL_NONE;
}

static bool calls_code_with_cfi(const struct dfp_walk *walk, const struct caller *caller)
{
    struct dfp_fde function;

    dfp_guard_begin();
    bool found = dfp_cfi_function(walk->cache->cfi, caller->callee, &function);
    return dfp_guard_end() && found;
}

/* Whether one of the first words of the frame looks like this code's own return address. */
static bool returns_sooner(const struct dfp_walk *walk, uint64_t words)
{
    uint64_t sp = walk->registers.values[DFP_SP], word;
    struct caller caller;

    for (uint64_t i = 0; i < words && dfp_stack_word(walk->snapshot, sp + i * DFP_WORD, &word); i++)
        if (find_caller(walk, word, &caller) && dfp_rule_has_cfi(&caller.rule) &&
            ((!walk->in_call && (!i || caller.rule.flags & DFP_RULE_HAS_RECORD)) ||
             (caller.callee.binary && !calls_code_with_cfi(walk, &caller))))
            return true;
    return false;
}

/* Code that leaves the frame pointer alone would pass for the last function that set it, and lose the callers
 * between. */
static bool owns_frame_record(const struct dfp_walk *walk, uint64_t return_address, uint64_t words_below)
{
    struct caller caller;

    if (!find_caller(walk, return_address, &caller))
        return false;
    if (dfp_rule_has_cfi(&caller.rule) && calls_code_with_cfi(walk, &caller))
        return false;
    /* After a call through a pointer, the record may as well be that of a function with CFI. */
    if (dfp_rule_has_cfi(&caller.rule) && !caller.callee.binary && words_below)
        return !returns_sooner(walk, DFP_MIN(words_below, MAX_SEARCHED_WORDS));
    return walk->in_call || !returns_sooner(walk, 1);
}

int dfp_step_by_frame_pointer(struct dfp_walk *walk)
{
    static const struct dfp_rule record = {.saved = 1, .slots = {DFP_FRAME_RECORD_WORDS}};
    uint64_t fp = walk->registers.values[DFP_FP], frame_bytes = fp - walk->registers.values[DFP_SP], word;

    if (!dfp_walk_knows(walk, DFP_FP) || fp % DFP_WORD || (int64_t)frame_bytes < 0)
        return DFP_UNWIND_NO_RULE;
    if (!dfp_stack_word(walk->snapshot, fp + DFP_WORD, &word))
        return frame_bytes > MAX_LIKELY_FRAME_BYTES ? DFP_UNWIND_NO_RULE : DFP_UNWIND_COPY_ENDED;
    if (!owns_frame_record(walk, word, frame_bytes / DFP_WORD))
        return DFP_UNWIND_NO_RULE;
    walk->registers.known = 0; /* where it saved the others is unknown */
    return dfp_step_to_cfa(walk, &record, fp + DFP_FRAME_RECORD_BYTES);
}

int dfp_step_through_stub(struct dfp_walk *walk, const struct dfp_rule *rule)
{
    uint64_t cfa = walk->registers.values[DFP_SP] + (uint64_t)rule->cfa_offset, word;
    struct caller caller;

    if (rule->kind == DFP_RULE_CLONE && dfp_walk_knows(walk, DFP_RESULT) &&
        !walk->registers.values[DFP_RESULT])
        return DFP_UNWIND_ROOT;
    if (dfp_stack_word(walk->snapshot, cfa - DFP_WORD, &word) && find_caller(walk, word, &caller))
        return dfp_step_to_cfa(walk, rule, cfa);
    return dfp_step_by_frame_pointer(walk);
}

/* ---- Past the copy ---- */

/* Where the kernel's chain has the return address of the walk's frame record; 0 if it never got there. */
static size_t chain_index(const struct dfp_walk *walk)
{
    const struct dfp_snapshot *snapshot = walk->snapshot;
    uint64_t record = snapshot->registers[DFP_FP];

    if (!(walk->registers.known & snapshot->known & DFP_BIT(DFP_FP)))
        return 0;
    for (size_t index = 1; index < snapshot->chain_len; index++) {
        if (record == walk->registers.values[DFP_FP])
            return index;
        if (!dfp_stack_word(snapshot, record, &record))
            break;
    }
    return 0;
}

/* Some of Go's assembly keeps no frame record, so the next record is that of its caller, whose own address
 * was not copied. A direct call before the record's return address proves which function that is. After any
 * other, that one frame is left out. */
static void restore_record_owner(struct dfp_walk *walk, struct dfp_cached_rule frame, uint64_t return_address,
                                 dfp_u32_array *locations)
{
    struct dfp_location own = walk->cache->locations.items[frame.location].location;
    struct caller caller;

    if (!find_caller(walk, return_address, &caller) || caller.callee.binary != own.binary ||
        (frame.rule.kind == DFP_RULE_SWITCH &&
         caller.callee.address == own.address - frame.rule.into_function))
        return;
    caller.callee.kind = DFP_KIND_RESTORED;
    dfp_push(locations, dfp_rule_cache_intern(walk->cache, caller.callee));
}

/* Whether a return address from the chain is the next one that can be had after this frame. */
static bool is_linked(struct dfp_walk *walk, struct dfp_cached_rule frame, uint64_t return_address,
                      dfp_u32_array *locations)
{
    if (frame.rule.kind == DFP_RULE_NO_CFI)
        return owns_frame_record(walk, return_address, 0);
    if (frame.rule.flags & DFP_RULE_KEEPS_CALLERS_RECORD)
        restore_record_owner(walk, frame, return_address, locations);
    return frame.rule.flags & (DFP_RULE_HAS_RECORD | DFP_RULE_KEEPS_CALLERS_RECORD);
}

/* The kernel follows whatever the register holds, so each link is believed only if the frame below it is
 * known to keep a frame record. */
enum dfp_unwind_end dfp_follow_chain(struct dfp_walk *walk, dfp_u32_array *locations)
{
    const struct dfp_snapshot *snapshot = walk->snapshot;
    const struct dfp_cached_rule *frame =
        dfp_rule_cache_find(walk->cache, walk->registers.values[DFP_PC], walk->in_call);

    for (size_t index = chain_index(walk);
         index && index < snapshot->chain_len && locations->len + 1 < DFP_MAX_FRAMES; index++) {
        uint64_t return_address = snapshot->chain[index];
        bool linked = is_linked(walk, *frame, return_address, locations);
        walk->in_call = true;
        if (!linked || !(frame = dfp_rule_cache_find(walk->cache, return_address, true)))
            break;
        dfp_push(locations, frame->location);
        if (frame->rule.kind == DFP_RULE_ROOT)
            return DFP_UNWIND_ROOT;
    }
    return DFP_UNWIND_COPY_ENDED;
}
