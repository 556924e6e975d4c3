#include "unwind/x86_libunwind.h"

#include "base/memory.h"
#include "symbols/guard.h"

#include <libunwind-x86_64.h>

/* Exported for remote unwinders, but declared in no installed header. */
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                                       void *);

/* libunwind is shown a search table of one row, at an address that no process can have. */
#define TABLE_ADDR UINT64_C(0x8000000000000000)

struct loaded {
    const struct dfp_image *image;
    uint64_t bias;
};

struct dfp_libunwind {
    struct dfp_cfi *cfi;
    unw_addr_space_t unwinder;
    uint64_t layout;                  /* of the space that libunwind's cache and the next field are about */
    DFP_ARRAY(struct loaded) visited; /* the binaries whose CFI it has been shown */

    const struct dfp_space *space;
    const struct dfp_snapshot *snapshot;
    struct dfp_registers registers;
    struct dfp_fde_row row;
    bool left_the_copy;
};

static void visit(struct dfp_libunwind *state, struct loaded binary)
{
    dfp_each (seen, &state->visited)
        if (seen->image == binary.image && seen->bias == binary.bias)
            return;
    dfp_push(&state->visited, binary);
}

static int find_proc_info(unw_addr_space_t unwinder, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *context)
{
    struct dfp_libunwind *state = context;
    struct dfp_location location = dfp_space_locate(state->space, ip);
    struct dfp_fde fde;

    /* With UNW_ENOINFO, libunwind would go on to guess. */
    if (!dfp_cfi_function(state->cfi, location, &fde))
        return -UNW_EINVAL;
    uint64_t bias = ip - location.address;
    visit(state, (struct loaded){&location.binary->for_unwinding, bias});
    state->row = (struct dfp_fde_row){.record = (int32_t)(fde.record - fde.start)};
    unw_dyn_info_t table = {.start_ip = fde.start + bias,
                            .end_ip = fde.end + bias,
                            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {.segbase = fde.start + bias, .table_data = TABLE_ADDR, .table_len = 1}};
    int rc = UNW_OBJ(dwarf_search_unwind_table)(unwinder, ip, &table, info, need_unwind_info, context);
    return rc == -UNW_ENOINFO ? -UNW_EINVAL : rc;
}

static bool image_word(const struct dfp_libunwind *state, uint64_t runtime_addr, uint64_t *word)
{
    dfp_each (binary, &state->visited) {
        struct dfp_cursor bytes = dfp_image_at(binary->image, runtime_addr - binary->bias);
        *word = dfp_cursor_uint(&bytes, DFP_MIN(dfp_cursor_left(&bytes), DFP_WORD));
        if (!bytes.bad)
            return true;
    }
    return false;
}

static int access_mem(unw_addr_space_t unwinder, unw_word_t runtime_addr, unw_word_t *word, int write,
                      void *context)
{
    struct dfp_libunwind *state = context;

    (void)unwinder;
    if (write)
        return -UNW_EINVAL;
    if (runtime_addr == TABLE_ADDR) {
        memcpy(word, &state->row, sizeof *word);
        return 0;
    }
    if (dfp_stack_word(state->snapshot, runtime_addr, word) || image_word(state, runtime_addr, word))
        return 0;
    state->left_the_copy = true;
    return -UNW_EINVAL;
}

/* libunwind numbers the registers as DWARF does. */
static int access_reg(unw_addr_space_t unwinder, unw_regnum_t reg, unw_word_t *value, int write,
                      void *context)
{
    const struct dfp_registers *registers = &((struct dfp_libunwind *)context)->registers;

    (void)unwinder;
    if (write || reg < 0 || reg >= DFP_REGISTER_COUNT || !(registers->known & DFP_BIT(reg)))
        return -UNW_EBADREG;
    *value = registers->values[reg];
    return 0;
}

static void put_unwind_info(unw_addr_space_t unwinder, unw_proc_info_t *info, void *context)
{
    (void)unwinder, (void)info, (void)context;
}

static int get_dyn_info_list_addr(unw_addr_space_t unwinder, unw_word_t *list, void *context)
{
    (void)unwinder, (void)list, (void)context;
    return -UNW_ENOINFO;
}

struct dfp_libunwind *dfp_libunwind_open(struct dfp_cfi *cfi)
{
    unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                 .put_unwind_info = put_unwind_info,
                                 .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                 .access_mem = access_mem,
                                 .access_reg = access_reg};
    struct dfp_libunwind *state = dfp_alloc(1, sizeof *state);

    state->cfi = cfi;
    state->unwinder = unw_create_addr_space(&accessors, 0);
    if (!state->unwinder)
        dfp_out_of_memory();
    unw_set_caching_policy(state->unwinder, UNW_CACHE_GLOBAL);
    return state;
}

void dfp_libunwind_close(struct dfp_libunwind *state)
{
    if (!state)
        return;
    unw_destroy_addr_space(state->unwinder);
    dfp_array_free(&state->visited);
    free(state);
}

static bool start(struct dfp_libunwind *state, const struct dfp_space *space,
                  const struct dfp_snapshot *snapshot, unw_cursor_t *cursor)
{
    state->space = space;
    state->snapshot = snapshot;
    if (state->layout != dfp_space_layout(space)) {
        state->layout = dfp_space_layout(space);
        state->visited.len = 0;
        unw_flush_cache(state->unwinder, 0, 0);
    }
    return !unw_init_remote(cursor, state->unwinder, state);
}

static int step(struct dfp_libunwind *state, unw_cursor_t *cursor)
{
    state->left_the_copy = false;
    int rc = unw_step(cursor);
    if (rc >= 0)
        return rc ? DFP_STEPPED : DFP_UNWIND_ROOT;
    return state->left_the_copy ? DFP_UNWIND_COPY_ENDED : DFP_UNWIND_NO_RULE;
}

int dfp_libunwind_step(struct dfp_libunwind *state, const struct dfp_space *space,
                       const struct dfp_snapshot *snapshot, bool in_call, struct dfp_registers *registers)
{
    const uint32_t wanted = DFP_SAVED_MASK | DFP_BIT(DFP_RSP) | DFP_BIT(DFP_RIP);
    unw_cursor_t cursor;

    /* libunwind takes its first frame for an interrupted one. */
    state->registers = *registers;
    state->registers.values[DFP_RIP] -= in_call;
    dfp_guard_begin();
    int outcome = start(state, space, snapshot, &cursor) ? step(state, &cursor) : DFP_UNWIND_NO_RULE;
    if (outcome == DFP_STEPPED) {
        registers->known = 0;
        for (int reg = 0; reg < DFP_REGISTER_COUNT; reg++)
            if (wanted & DFP_BIT(reg) && !unw_get_reg(&cursor, reg, &registers->values[reg]))
                registers->known |= DFP_BIT(reg);
    }
    /* It also reports the root wherever RBP is undefined, so only the rules are believed on that. */
    return dfp_guard_end() && outcome != DFP_UNWIND_ROOT ? outcome : DFP_UNWIND_NO_RULE;
}

enum dfp_unwind_end dfp_libunwind_walk(struct dfp_libunwind *state, const struct dfp_space *space,
                                       const struct dfp_snapshot *snapshot, dfp_u64_array *runtime_addrs)
{
    unw_cursor_t cursor;
    unw_word_t ip;

    memcpy(state->registers.values, snapshot->registers, sizeof snapshot->registers);
    state->registers.known = snapshot->known;
    runtime_addrs->len = 0;
    dfp_guard_begin();
    int outcome = start(state, space, snapshot, &cursor) ? DFP_STEPPED : DFP_UNWIND_NO_RULE;
    while (outcome == DFP_STEPPED && !unw_get_reg(&cursor, UNW_REG_IP, &ip)) {
        dfp_push(runtime_addrs, ip);
        outcome = runtime_addrs->len < DFP_MAX_FRAMES ? step(state, &cursor) : DFP_UNWIND_COPY_ENDED;
    }
    return dfp_guard_end() && outcome != DFP_STEPPED ? (enum dfp_unwind_end)outcome : DFP_UNWIND_NO_RULE;
}
