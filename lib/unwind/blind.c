#include "unwind/blind.h"

#include "base/memory.h"
#include "symbols/binary.h"
#include "symbols/guard.h"
#include "symbols/plt.h"
#include "unwind/code.h"
#include "unwind/start_up.h"

enum { CALL_ALIGNMENT = 16 };

struct search {
    struct dfp_cfi *cfi;
    const struct dfp_blind_frame *frame;
    struct dfp_fde function;
};

/* The call that would return to a word. The bytes of generated code are not known, so any word there may. */
static enum dfp_call_kind call_before(const struct search *search, uint64_t word, struct dfp_location *callee)
{
    struct dfp_location site = dfp_space_locate(search->frame->space, word - 1);

    callee->binary = site.binary;
    if (site.binary && site.binary->kind == DFP_BINARY_ANONYMOUS)
        return DFP_CALL_INDIRECT;
    if (!site.binary || !dfp_image_intact(&site.binary->for_unwinding))
        return DFP_CALL_NONE;
    return dfp_code_call_before(&site.binary->for_unwinding, site.address + 1, &callee->address);
}

static bool follows_call_to_function(const struct search *search, uint64_t word)
{
    struct dfp_location function = {search->frame->location.binary, search->function.start}, callee;
    struct dfp_plt_stub stub;

    if (call_before(search, word, &callee) != DFP_CALL_DIRECT)
        return false;
    if (callee.binary == function.binary && callee.address == function.address)
        return true;
    const struct dfp_image *image = &callee.binary->for_unwinding;
    return dfp_code_is_thunk(image, callee.address) && dfp_plt_find(image, callee.address, &stub) &&
           stub.symbol && dfp_cfi_exports(search->cfi, function, stub.symbol);
}

static uint64_t aligned(uint64_t cfa)
{
    return cfa + -cfa % CALL_ALIGNMENT;
}

/* Most frames have one size, which the prologue tells. */
static bool measure(const struct search *search, uint64_t *cfa)
{
    const struct dfp_blind_frame *frame = search->frame;
    const struct dfp_image *image = &frame->location.binary->for_unwinding;
    uint64_t locals, pushed = 0;

    if (!dfp_rule_keeps_frame_pointer(&frame->rule) ||
        dfp_code_varies_frame(image, search->function.start, search->function.end) ||
        !dfp_code_locals_size(image, search->function.start, frame->location.address, &locals))
        return false;
    for (int i = 0; i < DFP_SAVED_COUNT; i++)
        pushed = DFP_MAX(pushed, (uint64_t)frame->rule.slots[i] * DFP_WORD);
    *cfa = aligned(frame->rsp + locals + pushed); /* clang pads with a push */
    return true;
}

/* After alloca the frame may be of any size, and full of old return addresses. Counts the places, up to two,
 * that hold one whose call names this very function. */
static unsigned find_named_calls(const struct search *search, uint64_t *cfa)
{
    const struct dfp_blind_frame *frame = search->frame;
    unsigned found = 0;
    uint64_t word;

    for (uint64_t at = aligned(frame->rsp + DFP_WORD);
         found < 2 && dfp_stack_word(frame->snapshot, at - DFP_WORD, &word); at += CALL_ALIGNMENT)
        if (follows_call_to_function(search, word)) {
            *cfa = at;
            found++;
        }
    return found;
}

static bool returns_into_function(const struct search *search, const dfp_u64_array *callers)
{
    dfp_each (caller, callers) {
        struct dfp_location site = dfp_space_locate(search->frame->space, *caller - 1);
        if (site.binary == search->frame->location.binary && site.address >= search->function.start &&
            site.address < search->function.end)
            return true;
    }
    return false;
}

/* Any later call through a pointer could be the one that led here, and all before it left over from an
 * earlier callee. The code that starts a program or a thread makes its call only once. */
static bool only_first_is_indirect(const struct search *search, const dfp_u64_array *callers)
{
    struct dfp_location callee;

    for (uint32_t i = 0; !i || i + DFP_START_UP_FRAMES < callers->len; i++) {
        bool direct = call_before(search, callers->items[i], &callee) == DFP_CALL_DIRECT &&
                      !dfp_code_is_thunk(&callee.binary->for_unwinding, callee.address);
        if (direct == !i)
            return false;
    }
    return true;
}

/* For a function called through a pointer: the lowest place from which the root can be reached, other than
 * what its own callees left behind. */
static bool find_indirect_call(const struct search *search, uint64_t *cfa)
{
    const struct dfp_blind_frame *frame = search->frame;
    dfp_u64_array callers = {0};
    struct dfp_location callee;
    bool found = false;
    uint64_t word;

    for (*cfa = aligned(frame->rsp + DFP_WORD); dfp_stack_word(frame->snapshot, *cfa - DFP_WORD, &word);
         *cfa += CALL_ALIGNMENT)
        if (call_before(search, word, &callee) != DFP_CALL_NONE && frame->try_cfa(frame, *cfa, &callers) &&
            !returns_into_function(search, &callers)) {
            found = only_first_is_indirect(search, &callers);
            break;
        }
    dfp_array_free(&callers);
    return found;
}

static int find_cfa(struct search *search, uint64_t *cfa)
{
    struct dfp_location callee;
    uint64_t word;

    if (!dfp_cfi_function(search->cfi, search->frame->location, &search->function))
        return DFP_UNWIND_NO_RULE;
    if (measure(search, cfa)) {
        if (!dfp_stack_word(search->frame->snapshot, *cfa - DFP_WORD, &word))
            return DFP_UNWIND_COPY_ENDED;
        if (call_before(search, word, &callee) != DFP_CALL_NONE)
            return DFP_STEPPED;
    }
    unsigned named = find_named_calls(search, cfa);
    return named == 1 || (!named && find_indirect_call(search, cfa)) ? DFP_STEPPED : DFP_UNWIND_NO_RULE;
}

int dfp_blind_find_cfa(struct dfp_cfi *cfi, const struct dfp_blind_frame *frame, uint64_t *cfa)
{
    struct search search = {.cfi = cfi, .frame = frame};

    dfp_guard_begin();
    int outcome = find_cfa(&search, cfa);
    return dfp_guard_end() ? outcome : DFP_UNWIND_NO_RULE;
}
