#include "unwind/frame_search.h"

#include "base/memory.h"
#include "symbols/guard.h"
#include "unwind/x86_code.h"

/* glibc starts a program in _start and two functions of its own, and a thread in two. */
enum { START_UP_FRAMES = 3 };

struct search {
    const struct dfp_walk *walk;
    const struct dfp_rule *rule;
    struct dfp_location location;
    struct dfp_fde function;
};

/* The call that would return to a word, and the binary that holds it. Any word in generated code may follow a
 * call. */
static struct dfp_call call_before(const struct search *search, uint64_t word, struct dfp_binary **binary)
{
    struct dfp_location site = dfp_space_locate(search->walk->cache->space, word - 1);

    *binary = site.binary;
    if (site.binary && site.binary->kind == DFP_BINARY_JIT)
        return (struct dfp_call){.kind = DFP_CALL_INDIRECT};
    if (!site.binary || !dfp_image_intact(&site.binary->for_unwinding))
        return (struct dfp_call){.kind = DFP_CALL_NONE};
    return dfp_call_before(&site.binary->for_unwinding, site.address + 1);
}

static bool follows_call(const struct search *search, uint64_t word)
{
    struct dfp_binary *binary;
    return call_before(search, word, &binary).kind != DFP_CALL_NONE;
}

static bool follows_call_to_function(const struct search *search, uint64_t word)
{
    struct dfp_location function = {.binary = search->location.binary, .address = search->function.start};
    struct dfp_binary *binary;
    struct dfp_call call = call_before(search, word, &binary);
    struct dfp_plt_stub stub;

    if (call.kind != DFP_CALL_DIRECT)
        return false;
    if (binary == function.binary && call.target == function.address)
        return true;
    return dfp_is_thunk(&binary->for_unwinding, call.target) &&
           dfp_plt_find(&binary->for_unwinding, call.target, &stub) && stub.symbol &&
           dfp_cfi_exports(search->walk->cache->cfi, function, stub.symbol);
}

/* The lowest CFA that leaves the frame this many bytes. */
static uint64_t cfa_above(const struct search *search, uint64_t bytes)
{
    uint64_t cfa = search->walk->registers.values[DFP_SP] + bytes;
    return cfa + -cfa % DFP_CALL_ALIGNMENT;
}

static bool return_address_at(const struct search *search, uint64_t cfa, uint64_t *word)
{
    return dfp_stack_word(search->walk->snapshot, cfa - DFP_WORD, word);
}

/* Most frames have one size, which the prologue tells. */
static bool measure(const struct search *search, uint64_t *cfa)
{
    const struct dfp_image *image = &search->location.binary->for_unwinding;
    uint64_t locals, pushed = 0;

    if (!(search->rule->flags & DFP_RULE_HAS_RECORD) ||
        dfp_code_varies_frame(image, search->function.start, search->function.end) ||
        !dfp_code_locals_size(image, search->function.start, search->location.address, &locals))
        return false;
    for (int i = 0; i < DFP_SAVED_COUNT; i++)
        pushed = DFP_MAX(pushed, (uint64_t)search->rule->slots[i] * DFP_WORD);
    *cfa = cfa_above(search, locals + pushed); /* clang pads with a push */
    return true;
}

/* After alloca the frame may be of any size, and full of old return addresses. Counts the places, up to two,
 * that hold one whose call names this very function. */
static unsigned find_named_calls(const struct search *search, uint64_t *cfa)
{
    unsigned found = 0;
    uint64_t word;

    for (uint64_t at = cfa_above(search, DFP_WORD); found < 2 && return_address_at(search, at, &word);
         at += DFP_CALL_ALIGNMENT)
        if (follows_call_to_function(search, word)) {
            *cfa = at;
            found++;
        }
    return found;
}

/* Whether a walk from this CFA reaches the root, and replaces *callers with its return addresses. It takes
 * only steps whose registers are known, so one search never starts another. */
static bool reaches_root(const struct search *search, uint64_t cfa, dfp_u64_array *callers)
{
    struct dfp_walk trial = *search->walk;
    const struct dfp_rule *rule = search->rule;

    for (callers->len = 0; dfp_step_to_cfa(&trial, rule, cfa) == DFP_STEPPED;) {
        const struct dfp_cached_rule *caller =
            dfp_rule_cache_find(trial.cache, trial.registers.values[DFP_PC], true);
        if (!caller)
            break;
        dfp_push(callers, trial.registers.values[DFP_PC]);
        rule = &caller->rule;
        if (!dfp_walk_cfa(&trial, rule, &cfa))
            return rule->kind == DFP_RULE_ROOT;
    }
    return false;
}

static bool returns_into_function(const struct search *search, const dfp_u64_array *callers)
{
    dfp_each (caller, callers) {
        struct dfp_location site = dfp_space_locate(search->walk->cache->space, *caller - 1);
        if (site.binary == search->location.binary && site.address >= search->function.start &&
            site.address < search->function.end)
            return true;
    }
    return false;
}

/* Any later call through a pointer could be the one that led here, and all before it left over from an
 * earlier callee. The code that starts a program or a thread makes its call only once. */
static bool only_first_is_indirect(const struct search *search, const dfp_u64_array *callers)
{
    for (uint32_t i = 0; !i || i + START_UP_FRAMES < callers->len; i++) {
        struct dfp_binary *binary;
        struct dfp_call call = call_before(search, callers->items[i], &binary);
        bool direct = call.kind == DFP_CALL_DIRECT && !dfp_is_thunk(&binary->for_unwinding, call.target);
        if (direct == !i)
            return false;
    }
    return true;
}

/* For a function called through a pointer: the lowest place from which the root can be reached, other than
 * what its own callees left behind. */
static bool find_indirect_call(const struct search *search, uint64_t *cfa)
{
    dfp_u64_array callers = {0};
    bool found = false;
    uint64_t word;

    for (*cfa = cfa_above(search, DFP_WORD); return_address_at(search, *cfa, &word);
         *cfa += DFP_CALL_ALIGNMENT)
        if (follows_call(search, word) && reaches_root(search, *cfa, &callers) &&
            !returns_into_function(search, &callers)) {
            found = only_first_is_indirect(search, &callers);
            break;
        }
    dfp_array_free(&callers);
    return found;
}

static int find_cfa(struct search *search, uint64_t *cfa)
{
    uint64_t word;

    if (!dfp_cfi_function(search->walk->cache->cfi, search->location, &search->function))
        return DFP_UNWIND_NO_RULE;
    if (measure(search, cfa)) {
        if (!return_address_at(search, *cfa, &word))
            return DFP_UNWIND_COPY_ENDED;
        if (follows_call(search, word))
            return DFP_STEPPED;
    }
    unsigned named = find_named_calls(search, cfa);
    return named == 1 || (!named && find_indirect_call(search, cfa)) ? DFP_STEPPED : DFP_UNWIND_NO_RULE;
}

int dfp_step_by_search(struct dfp_walk *walk, const struct dfp_cached_rule *frame)
{
    struct search search = {.walk = walk,
                            .rule = &frame->rule,
                            .location = walk->cache->locations.items[frame->location].location};
    uint64_t cfa = 0;

    dfp_guard_begin();
    int outcome = find_cfa(&search, &cfa);
    if (!dfp_guard_end())
        return DFP_UNWIND_NO_RULE;
    return outcome == DFP_STEPPED ? dfp_step_to_cfa(walk, &frame->rule, cfa) : outcome;
}
