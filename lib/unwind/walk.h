/* A walk up one stack, and the step that every rule with offsets ends in. */
#pragma once

#include "unwind/rule_cache.h"

struct dfp_walk {
    struct dfp_rule_cache *cache;
    const struct dfp_snapshot *snapshot;
    struct dfp_registers
        registers; /* as they were in the frame in hand; DFP_SP and DFP_PC are always known */
    bool in_call;  /* DFP_PC is a return address */
};

static inline bool dfp_walk_knows(const struct dfp_walk *walk, unsigned reg)
{
    return walk->registers.known & DFP_BIT(reg);
}

/* Whether the rule gives the CFA at once, which is then in *cfa. */
static inline bool dfp_walk_cfa(const struct dfp_walk *walk, const struct dfp_rule *rule, uint64_t *cfa)
{
    *cfa = walk->registers.values[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    return rule->kind == DFP_RULE_OFFSETS && dfp_walk_knows(walk, rule->cfa_register);
}

/* DFP_STEPPED, or why not; a step that fails leaves the walk as it was. Each one raises the stack pointer, so
 * a walk cannot go round in a circle. */
static inline int dfp_step_to_cfa(struct dfp_walk *walk, const struct dfp_rule *rule, uint64_t cfa)
{
    static const uint8_t saved_registers[] = DFP_SAVED_REGISTERS;
    uint64_t *values = walk->registers.values;
    uint32_t known = (walk->registers.known & DFP_SAVED_MASK) | DFP_BIT(DFP_SP) | DFP_BIT(DFP_PC);

    if (cfa <= values[DFP_SP])
        return DFP_UNWIND_BAD_FRAME;
    if (!dfp_stack_word(walk->snapshot, cfa - DFP_WORD, &values[DFP_PC]))
        return DFP_UNWIND_COPY_ENDED;
    for (unsigned left = rule->saved; left; left &= left - 1) {
        int i = __builtin_ctz(left);
        /* A slot below the copy has been popped, and the register holds its value again. */
        if (dfp_stack_word(walk->snapshot, cfa - (uint64_t)rule->slots[i] * DFP_WORD,
                           &values[saved_registers[i]]))
            known |= DFP_BIT(saved_registers[i]);
    }
    values[DFP_SP] = cfa;
    walk->registers.known = known;
    return DFP_STEPPED;
}
