#include "unwind/expression.h"

#include <dwarf.h>

enum { MAX_DEPTH = 16 };

struct machine {
    const struct dfp_snapshot *snapshot;
    const struct dfp_registers *registers;
    uint64_t cfa, stack[MAX_DEPTH];
    unsigned depth;
    bool is_value; /* the result is the value itself, not its address */
    int outcome;
};

static void push(struct machine *m, uint64_t value)
{
    if (m->depth < MAX_DEPTH)
        m->stack[m->depth++] = value;
    else
        m->outcome = DFP_UNWIND_NO_RULE;
}

static uint64_t pop(struct machine *m)
{
    if (m->depth)
        return m->stack[--m->depth];
    m->outcome = DFP_UNWIND_NO_RULE;
    return 0;
}

static void push_register(struct machine *m, uint64_t number, uint64_t offset)
{
    if (number < DFP_REGISTER_COUNT && m->registers->known & DFP_BIT(number))
        push(m, m->registers->values[number] + offset);
    else
        m->outcome = DFP_UNWIND_NO_RULE;
}

static void dereference(struct machine *m)
{
    uint64_t word = 0;

    if (!dfp_stack_word(m->snapshot, pop(m), &word))
        m->outcome = DFP_UNWIND_COPY_ENDED;
    push(m, word);
}

static bool combine(uint8_t atom, uint64_t a, uint64_t b, uint64_t *result)
{
    switch (atom) {
    case DW_OP_plus:
        *result = a + b;
        return true;
    case DW_OP_minus:
        *result = a - b;
        return true;
    case DW_OP_mul:
        *result = a * b;
        return true;
    case DW_OP_and:
        *result = a & b;
        return true;
    case DW_OP_shl:
        *result = b < 64 ? a << b : 0;
        return true;
    case DW_OP_ge:
        *result = (int64_t)a >= (int64_t)b;
        return true;
    default:
        return false;
    }
}

/* False for an operation that compilers and linkers are not known to emit, which is left to libunwind. */
static bool execute(struct machine *m, const Dwarf_Op *op)
{
    uint8_t atom = op->atom;

    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        push(m, (uint64_t)(atom - DW_OP_lit0));
    } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
        push(m, op->number);
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        push_register(m, (uint64_t)(atom - DW_OP_breg0), op->number);
    } else if (atom == DW_OP_bregx) {
        push_register(m, op->number, op->number2);
    } else if (atom == DW_OP_regx) {
        push_register(m, op->number, 0);
        m->is_value = true;
    } else if (atom == DW_OP_stack_value) {
        m->is_value = true;
    } else if (atom == DW_OP_call_frame_cfa) {
        push(m, m->cfa);
    } else if (atom == DW_OP_plus_uconst) {
        push(m, pop(m) + op->number);
    } else if (atom == DW_OP_deref) {
        dereference(m);
    } else if (atom == DW_OP_drop) {
        pop(m);
    } else {
        uint64_t b = pop(m), a = pop(m), result;
        if (!combine(atom, a, b, &result))
            return false;
        push(m, result);
    }
    return true;
}

bool dfp_expression_supported(struct dfp_expression expression)
{
    static const struct dfp_snapshot no_stack;
    static const struct dfp_registers no_registers;
    struct machine dry_run = {.snapshot = &no_stack, .registers = &no_registers};

    for (size_t i = 0; i < expression.len; i++)
        if (!execute(&dry_run, &expression.ops[i]))
            return false;
    return true;
}

static int evaluate(struct machine *m, struct dfp_expression expression, bool is_value, uint64_t *result)
{
    m->depth = 0;
    m->is_value = is_value;
    m->outcome = DFP_STEPPED;
    for (size_t i = 0; i < expression.len && m->outcome == DFP_STEPPED; i++)
        execute(m, &expression.ops[i]);
    if (m->outcome == DFP_STEPPED && !m->is_value)
        dereference(m);
    if (m->outcome == DFP_STEPPED)
        *result = pop(m);
    return m->outcome;
}

int dfp_general_step(const struct dfp_general_rule *rule, const struct dfp_snapshot *snapshot,
                     struct dfp_registers *registers)
{
    struct machine m = {.snapshot = snapshot, .registers = registers};
    struct dfp_registers caller = *registers;
    int outcome = evaluate(&m, rule->cfa, true, &m.cfa);

    if (outcome != DFP_STEPPED)
        return outcome;
    caller.values[DFP_SP] = m.cfa;
    caller.known = (caller.known & DFP_SAVED_MASK) | DFP_BIT(DFP_SP);
    for (unsigned reg = 0; reg < DFP_REGISTER_COUNT; reg++) {
        if (!rule->registers[reg].len)
            continue;
        outcome = evaluate(&m, rule->registers[reg], false, &caller.values[reg]);
        if (outcome == DFP_STEPPED)
            caller.known |= DFP_BIT(reg);
        else if (reg == DFP_PC || reg == DFP_SP)
            return outcome;
        else
            caller.known &= ~DFP_BIT(reg);
    }
    *registers = caller;
    return DFP_STEPPED;
}
