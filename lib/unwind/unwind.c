#include "unwind/unwind.h"

#include "base/map.h"
#include "base/memory.h"
#include "symbols/binary.h"
#include "symbols/guard.h"
#include "unwind/blind.h"
#include "unwind/code.h"
#include "unwind/expression.h"
#include "unwind/reference.h"
#include "unwind/start_up.h"

enum { CACHE_BITS = 14, TRAIL_FRAMES = 64, MAX_SEARCHED_WORDS = 64, MAX_LIKELY_FRAME_BYTES = 4096 };

struct place {
    struct dfp_location location;
    struct dfp_rule rules[2]; /* by in_call */
    bool call_read;           /* the next two are about the call that ends just after the location */
    uint8_t call;             /* enum dfp_call_kind; a call through a PLT stub counts as indirect */
    uint64_t callee;
};

/* All that a frame needs, in half a cache line. */
struct cached {
    uint64_t key; /* the run-time address, doubled, plus in_call */
    uint32_t layout, place;
    struct dfp_rule rule;
};

struct dfp_unwinder {
    struct cached cache[1 << CACHE_BITS]; /* direct-mapped */
    uint64_t layout_era;                  /* the high half of every layout number in the cache */
    DFP_ARRAY(struct place) places;       /* from 1 */
    struct dfp_map place_ids;
    uint64_t trail[TRAIL_FRAMES]; /* RSP in the outermost frames of the last walk */
    uint32_t trail_len;
    struct dfp_start_ups start_ups;
    struct dfp_cfi *cfi;
    struct dfp_reference *reference;
};

struct walk {
    struct dfp_unwinder *unwinder;
    const struct dfp_space *space;
    const struct dfp_snapshot *snapshot;
    uint32_t layout;
    struct dfp_registers registers;
    bool in_call; /* RIP is a return address */
};

struct dfp_unwinder *dfp_unwinder_open(struct dfp_binaries *binaries)
{
    struct dfp_unwinder *unwinder = dfp_alloc(1, sizeof *unwinder);

    dfp_resize(&unwinder->places, 1);
    unwinder->cfi = dfp_cfi_open(binaries);
    return unwinder;
}

void dfp_unwinder_close(struct dfp_unwinder *unwinder)
{
    if (!unwinder)
        return;
    dfp_reference_close(unwinder->reference);
    dfp_cfi_close(unwinder->cfi);
    dfp_map_free(&unwinder->place_ids);
    dfp_array_free(&unwinder->places);
    free(unwinder);
}

uint32_t dfp_unwinder_intern(struct dfp_unwinder *unwinder, struct dfp_location location)
{
    uint32_t *id = dfp_map_slot(&unwinder->place_ids, (uintptr_t)location.binary, location.address);

    if (!*id)
        *id = dfp_push(&unwinder->places, (struct place){.location = location});
    return *id;
}

struct dfp_location dfp_unwinder_location(const struct dfp_unwinder *unwinder, uint32_t id)
{
    return unwinder->places.items[id].location;
}

uint32_t dfp_unwinder_locations(const struct dfp_unwinder *unwinder)
{
    return unwinder->places.len - 1;
}

/* ---- Addresses to rules ---- */

static struct dfp_rule rule_of(struct dfp_unwinder *unwinder, uint32_t id, bool in_call)
{
    struct place *place = &unwinder->places.items[id];

    if (place->rules[in_call].kind == DFP_RULE_UNREAD)
        place->rules[in_call] = dfp_cfi_rule(unwinder->cfi, place->location, in_call);
    return place->rules[in_call];
}

/* No call precedes such a return address: the byte before it belongs to another function. */
static bool is_planted(const struct dfp_rule *rule)
{
    return rule->kind == DFP_RULE_SIGNAL || rule->kind == DFP_RULE_FIBER_ROOT ||
           rule->kind == DFP_RULE_CONTINUATION;
}

static __attribute__((noinline)) bool fill(const struct walk *walk, uint64_t rip, bool in_call,
                                           struct cached *entry)
{
    struct dfp_location location = dfp_space_locate(walk->space, rip - in_call);

    if (!location.binary && in_call)
        return false;
    entry->key = rip << 1 | in_call;
    entry->layout = walk->layout;
    entry->place = dfp_unwinder_intern(walk->unwinder, location);
    entry->rule = rule_of(walk->unwinder, entry->place, in_call);
    if (in_call && is_planted(&entry->rule)) {
        location.address++;
        entry->place = dfp_unwinder_intern(walk->unwinder, location);
    }
    return true;
}

/* NULL for a return address that is in no code. The entry lasts until the next look-up. */
static inline const struct cached *look_up(const struct walk *walk, uint64_t rip, bool in_call)
{
    uint64_t key = rip << 1 | in_call;
    struct cached *entry =
        &walk->unwinder->cache[(key + walk->layout) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];

    if (in_call && (int64_t)rip < 0)
        return NULL;
    return (entry->key == key && entry->layout == walk->layout) || fill(walk, rip, in_call, entry) ? entry
                                                                                                   : NULL;
}

/* ---- Checks for the steps that CFI does not vouch for ---- */

struct caller {
    struct dfp_location callee; /* no binary unless the call is direct */
    bool has_cfi, keeps_frame_pointer;
};

static void read_call(struct place *place)
{
    const struct dfp_image *image = &place->location.binary->for_unwinding;

    place->call_read = true;
    dfp_guard_begin();
    if (dfp_image_intact(image))
        place->call = (uint8_t)dfp_code_call_before(image, place->location.address + 1, &place->callee);
    if (place->call == DFP_CALL_DIRECT && dfp_code_is_thunk(image, place->callee))
        place->call = DFP_CALL_INDIRECT;
    dfp_guard_end();
}

/* Whether a word can be a return address. The bytes of generated code are not known, so any there can. */
static bool find_caller(const struct walk *walk, uint64_t word, struct caller *caller)
{
    const struct cached *entry = look_up(walk, word, true);
    if (!entry)
        return false;

    struct place *place = &walk->unwinder->places.items[entry->place];
    *caller = (struct caller){.has_cfi = entry->rule.kind < DFP_RULE_STUB,
                              .keeps_frame_pointer = dfp_rule_keeps_frame_pointer(&entry->rule)};
    if (place->location.binary->kind == DFP_BINARY_ANONYMOUS || is_planted(&entry->rule))
        return true;
    if (!place->call_read)
        read_call(place);
    if (place->call == DFP_CALL_DIRECT)
        caller->callee = (struct dfp_location){place->location.binary, place->callee};
    return place->call != DFP_CALL_NONE;
}

static bool find_function(const struct walk *walk, struct dfp_location location, struct dfp_fde *function)
{
    dfp_guard_begin();
    bool found = dfp_cfi_function(walk->unwinder->cfi, location, function);
    return dfp_guard_end() && found;
}

/* ---- Steps ---- */

static inline bool is_plain_step(const struct walk *walk, const struct dfp_rule *rule)
{
    return rule->kind == DFP_RULE_OFFSETS && walk->registers.known & DFP_BIT(rule->cfa_register);
}

static bool is_root(const struct dfp_rule *rule)
{
    return rule->kind == DFP_RULE_ROOT || rule->kind == DFP_RULE_FIBER_ROOT;
}

static inline int step_to_cfa(struct walk *walk, const struct dfp_rule *rule, uint64_t cfa)
{
    static const uint8_t saved_registers[] = DFP_SAVED_REGISTERS;
    uint64_t *values = walk->registers.values, rsp = values[DFP_RSP];
    uint32_t known = (walk->registers.known & DFP_SAVED_MASK) | DFP_BIT(DFP_RSP) | DFP_BIT(DFP_RIP);

    if (cfa <= rsp)
        return DFP_UNWIND_BAD_FRAME;
    if (!dfp_stack_word(walk->snapshot, cfa - DFP_WORD, &values[DFP_RIP]))
        return DFP_UNWIND_COPY_ENDED;
    for (unsigned left = rule->saved; left; left &= left - 1) {
        int i = __builtin_ctz(left);
        /* A slot below the copy has been popped, and the register holds its value again. */
        if (dfp_stack_word(walk->snapshot, cfa - (uint64_t)rule->slots[i] * DFP_WORD,
                           &values[saved_registers[i]]))
            known |= DFP_BIT(saved_registers[i]);
    }
    values[DFP_RSP] = cfa;
    walk->registers.known = known;
    return DFP_STEPPED;
}

/* It takes only plain steps with known registers, so one trial never starts another. */
static bool try_cfa(const struct dfp_blind_frame *frame, uint64_t cfa, dfp_u64_array *callers)
{
    struct walk trial = *(const struct walk *)frame->context;
    const uint64_t *values = trial.registers.values;
    const struct dfp_rule *rule = &frame->rule;

    for (callers->len = 0; step_to_cfa(&trial, rule, cfa) == DFP_STEPPED;) {
        const struct cached *caller = look_up(&trial, values[DFP_RIP], true);
        if (!caller)
            break;
        dfp_push(callers, values[DFP_RIP]);
        rule = &caller->rule;
        if (!is_plain_step(&trial, rule))
            return is_root(rule);
        cfa = values[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    }
    return false;
}

static int step_blind(struct walk *walk, const struct cached *cached)
{
    struct dfp_blind_frame frame = {.space = walk->space,
                                    .snapshot = walk->snapshot,
                                    .location = dfp_unwinder_location(walk->unwinder, cached->place),
                                    .rule = cached->rule,
                                    .rsp = walk->registers.values[DFP_RSP],
                                    .try_cfa = try_cfa,
                                    .context = walk};
    uint64_t cfa = 0;
    int outcome = dfp_blind_find_cfa(walk->unwinder->cfi, &frame, &cfa);

    return outcome == DFP_STEPPED ? step_to_cfa(walk, &frame.rule, cfa) : outcome;
}

static bool calls_code_with_cfi(const struct walk *walk, const struct caller *caller)
{
    struct dfp_fde function;
    return caller->callee.binary && find_function(walk, caller->callee, &function);
}

/* Whether one of the first words of the frame looks like this code's own return address. */
static bool returns_sooner(const struct walk *walk, uint64_t words)
{
    uint64_t rsp = walk->registers.values[DFP_RSP], word;
    struct caller caller;

    for (uint64_t i = 0; i < words && dfp_stack_word(walk->snapshot, rsp + i * DFP_WORD, &word); i++)
        if (find_caller(walk, word, &caller) && caller.has_cfi &&
            ((!walk->in_call && (!i || caller.keeps_frame_pointer)) ||
             (caller.callee.binary && !calls_code_with_cfi(walk, &caller))))
            return true;
    return false;
}

/* Code that leaves RBP alone would pass for the last function that set it, and lose the callers between. */
static bool owns_frame_record(const struct walk *walk, uint64_t return_address, uint64_t words_below)
{
    struct caller caller;

    if (!find_caller(walk, return_address, &caller) || (caller.has_cfi && calls_code_with_cfi(walk, &caller)))
        return false;
    /* After a call through a pointer, the record may as well be that of a function with CFI. */
    if (caller.has_cfi && !caller.callee.binary && words_below)
        return !returns_sooner(walk, DFP_MIN(words_below, MAX_SEARCHED_WORDS));
    return walk->in_call || !returns_sooner(walk, 1);
}

static int step_by_frame_pointer(struct walk *walk)
{
    static const struct dfp_rule record = {.saved = 1, .slots = {2}};
    uint64_t rbp = walk->registers.values[DFP_RBP], frame_bytes = rbp - walk->registers.values[DFP_RSP], word;

    if (!(walk->registers.known & DFP_BIT(DFP_RBP)) || rbp % DFP_WORD || (int64_t)frame_bytes < 0)
        return DFP_UNWIND_NO_RULE;
    if (!dfp_stack_word(walk->snapshot, rbp + DFP_WORD, &word))
        return frame_bytes > MAX_LIKELY_FRAME_BYTES ? DFP_UNWIND_NO_RULE : DFP_UNWIND_COPY_ENDED;
    if (!owns_frame_record(walk, word, frame_bytes / DFP_WORD))
        return DFP_UNWIND_NO_RULE;
    walk->registers.known = 0; /* where it saved the others is unknown */
    return step_to_cfa(walk, &record, rbp + DFP_FRAME_RECORD_BYTES);
}

static int step_through_stub(struct walk *walk, const struct dfp_rule *rule)
{
    uint64_t cfa = walk->registers.values[DFP_RSP] + (uint64_t)rule->cfa_offset, word;
    struct caller caller;

    if (rule->kind == DFP_RULE_CLONE && walk->registers.known & DFP_BIT(DFP_RAX) &&
        !walk->registers.values[DFP_RAX])
        return DFP_UNWIND_ROOT;
    if (dfp_stack_word(walk->snapshot, cfa - DFP_WORD, &word) && find_caller(walk, word, &caller))
        return step_to_cfa(walk, rule, cfa);
    return step_by_frame_pointer(walk);
}

static int step_by_expressions(struct walk *walk, const struct dfp_rule *rule)
{
    struct dfp_unwinder *unwinder = walk->unwinder;
    uint64_t rsp = walk->registers.values[DFP_RSP];
    int outcome;

    if (rule->kind == DFP_RULE_LIBUNWIND) {
        if (!unwinder->reference)
            unwinder->reference = dfp_reference_open(unwinder->cfi);
        outcome = dfp_reference_step(unwinder->reference, walk->space, walk->snapshot, walk->in_call,
                                     &walk->registers);
    } else {
        outcome = dfp_general_step(dfp_cfi_general(unwinder->cfi, rule), walk->snapshot, &walk->registers);
    }
    /* A handler may run on a stack of its own, and vfork and longjmp hold their return address in a register.
     */
    if (outcome == DFP_STEPPED && rule->kind != DFP_RULE_SIGNAL && walk->in_call &&
        walk->registers.values[DFP_RSP] <= rsp)
        return DFP_UNWIND_BAD_FRAME;
    return outcome;
}

/* Takes the frame by value, since the checks look up other addresses. */
static __attribute__((noinline)) int step_slowly(struct walk *walk, struct cached frame)
{
    switch (frame.rule.kind) {
    case DFP_RULE_OFFSETS:
        return step_blind(walk, &frame);
    case DFP_RULE_GENERAL:
    case DFP_RULE_SIGNAL:
    case DFP_RULE_LIBUNWIND:
        return step_by_expressions(walk, &frame.rule);
    case DFP_RULE_ROOT:
    case DFP_RULE_FIBER_ROOT:
        return DFP_UNWIND_ROOT;
    case DFP_RULE_STUB:
    case DFP_RULE_CLONE:
        return step_through_stub(walk, &frame.rule);
    case DFP_RULE_NO_CFI:
    case DFP_RULE_CONTINUATION:
        return step_by_frame_pointer(walk);
    default:
        return DFP_UNWIND_NO_RULE;
    }
}

/* ---- Past the copy ---- */

/* Where the kernel's chain has the return address of the frame record at `rbp`; 0 if it never got there. */
static size_t chain_index(const struct dfp_snapshot *snapshot, uint64_t rbp)
{
    uint64_t record = snapshot->registers[DFP_RBP];

    for (size_t index = 1; index < snapshot->chain_len; index++) {
        if (record == rbp)
            return index;
        if (!dfp_stack_word(snapshot, record, &record))
            break;
    }
    return 0;
}

/* Each link is believed only if the frame below it is known to keep a frame pointer. */
static enum dfp_unwind_end follow_chain(struct walk *walk, dfp_u32_array *locations)
{
    const struct dfp_snapshot *snapshot = walk->snapshot;
    const struct cached *frame = look_up(walk, walk->registers.values[DFP_RIP], walk->in_call);
    size_t index = walk->registers.known & snapshot->known & DFP_BIT(DFP_RBP)
                       ? chain_index(snapshot, walk->registers.values[DFP_RBP])
                       : 0;

    for (; index && index < snapshot->chain_len && locations->len < DFP_MAX_FRAMES; index++) {
        uint64_t return_address = snapshot->chain[index];
        if (frame->rule.kind == DFP_RULE_NO_CFI ? !owns_frame_record(walk, return_address, 0)
                                                : !dfp_rule_keeps_frame_pointer(&frame->rule))
            break;
        walk->in_call = true;
        if (!(frame = look_up(walk, return_address, true)))
            break;
        dfp_push(locations, frame->place);
        if (is_root(&frame->rule))
            return DFP_UNWIND_ROOT;
    }
    return DFP_UNWIND_COPY_ENDED;
}

static uint32_t cache_layout(struct dfp_unwinder *unwinder, const struct dfp_space *space)
{
    uint64_t layout = dfp_space_layout(space);

    if (layout >> 32 != unwinder->layout_era)
        memset(unwinder->cache, 0, sizeof unwinder->cache);
    unwinder->layout_era = layout >> 32;
    return (uint32_t)layout;
}

/* A copy is rarely in this core's cache, and each step waits for the one before. Most callers are where they
 * were last time, so their words can be fetched all at once. */
static void prefetch_trail(const struct dfp_unwinder *unwinder, const struct dfp_snapshot *snapshot)
{
    for (uint32_t i = 0; i < unwinder->trail_len; i++) {
        uint64_t offset = unwinder->trail[i] - DFP_WORD - snapshot->registers[DFP_RSP];
        if (offset < snapshot->stack_bytes)
            __builtin_prefetch(snapshot->stack + offset);
    }
}

static enum dfp_unwind_end walk_stack(struct dfp_unwinder *unwinder, struct dfp_space *space,
                                      const struct dfp_snapshot *snapshot, dfp_u32_array *locations)
{
    struct walk walk = {unwinder, space, snapshot, cache_layout(unwinder, space),
                        .registers.known = snapshot->known};
    const uint64_t *values = walk.registers.values;
    int outcome = DFP_STEPPED;

    prefetch_trail(unwinder, snapshot);
    memcpy(walk.registers.values, snapshot->registers, sizeof snapshot->registers);
    dfp_reserve(locations, DFP_MAX_FRAMES);
    for (locations->len = 0; locations->len < DFP_MAX_FRAMES;) {
        const struct cached *frame = look_up(&walk, values[DFP_RIP], walk.in_call);
        if (!frame)
            return DFP_UNWIND_BAD_FRAME;
        const struct dfp_rule *rule = &frame->rule;
        bool calls = rule->kind != DFP_RULE_SIGNAL;

        unwinder->trail[locations->len % TRAIL_FRAMES] = values[DFP_RSP];
        locations->items[locations->len++] = frame->place;
        unwinder->trail_len = DFP_MIN(locations->len, TRAIL_FRAMES);
        if (is_plain_step(&walk, rule))
            outcome = step_to_cfa(&walk, rule, values[rule->cfa_register] + (uint64_t)rule->cfa_offset);
        else
            outcome = step_slowly(&walk, *frame);
        if (outcome != DFP_STEPPED)
            return outcome == DFP_UNWIND_COPY_ENDED ? follow_chain(&walk, locations)
                                                    : (enum dfp_unwind_end)outcome;
        walk.in_call = calls;
    }
    return DFP_UNWIND_COPY_ENDED;
}

static bool is_in_c_library(const struct dfp_unwinder *unwinder, uint32_t id)
{
    const struct dfp_binary *binary = dfp_unwinder_location(unwinder, id).binary;
    return binary && binary->is_c_library;
}

/* A thread starts in clone3 and start_thread; a program in its own _start, then two functions of glibc. */
static void learn_start_up(struct dfp_unwinder *unwinder, uint64_t program, const dfp_u32_array *locations)
{
    uint32_t count = DFP_START_UP_FRAMES - is_in_c_library(unwinder, *dfp_last(locations));

    if (locations->len <= count)
        return;
    const uint32_t *outermost = locations->items + locations->len - count;
    if (is_in_c_library(unwinder, outermost[0]) && is_in_c_library(unwinder, outermost[1]))
        dfp_start_up_learn(&unwinder->start_ups, program, outermost, count);
}

enum dfp_unwind_end dfp_unwind(struct dfp_unwinder *unwinder, struct dfp_space *space,
                               const struct dfp_snapshot *snapshot, dfp_u32_array *locations)
{
    enum dfp_unwind_end end = walk_stack(unwinder, space, snapshot, locations);
    uint64_t program = dfp_space_program(space);

    if (end == DFP_UNWIND_ROOT)
        learn_start_up(unwinder, program, locations);
    else if (end == DFP_UNWIND_COPY_ENDED && dfp_start_up_complete(&unwinder->start_ups, program, locations))
        return DFP_UNWIND_ROOT;
    return end;
}
