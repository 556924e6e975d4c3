#include "unwind/reference.h"

#include "base/memory.h"
#include "symbols/binary.h"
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

struct dfp_reference {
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

static void visit(struct dfp_reference *reference, struct loaded binary)
{
    dfp_each (seen, &reference->visited)
        if (seen->image == binary.image && seen->bias == binary.bias)
            return;
    dfp_push(&reference->visited, binary);
}

static int find_proc_info(unw_addr_space_t unwinder, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *context)
{
    struct dfp_reference *reference = context;
    struct dfp_location location = dfp_space_locate(reference->space, ip);
    struct dfp_fde fde;

    /* With UNW_ENOINFO, libunwind would go on to guess. */
    if (!dfp_cfi_function(reference->cfi, location, &fde))
        return -UNW_EINVAL;
    uint64_t bias = ip - location.address;
    visit(reference, (struct loaded){&location.binary->for_unwinding, bias});
    reference->row = (struct dfp_fde_row){.record = (int32_t)(fde.record - fde.start)};
    unw_dyn_info_t table = {.start_ip = fde.start + bias,
                            .end_ip = fde.end + bias,
                            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {.segbase = fde.start + bias, .table_data = TABLE_ADDR, .table_len = 1}};
    int rc = UNW_OBJ(dwarf_search_unwind_table)(unwinder, ip, &table, info, need_unwind_info, context);
    return rc == -UNW_ENOINFO ? -UNW_EINVAL : rc;
}

static bool image_word(const struct dfp_reference *reference, uint64_t runtime_addr, uint64_t *word)
{
    dfp_each (binary, &reference->visited) {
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
    struct dfp_reference *reference = context;

    (void)unwinder;
    if (write)
        return -UNW_EINVAL;
    if (runtime_addr == TABLE_ADDR) {
        memcpy(word, &reference->row, sizeof *word);
        return 0;
    }
    if (dfp_stack_word(reference->snapshot, runtime_addr, word) || image_word(reference, runtime_addr, word))
        return 0;
    reference->left_the_copy = true;
    return -UNW_EINVAL;
}

/* libunwind numbers the registers as DWARF does. */
static int access_reg(unw_addr_space_t unwinder, unw_regnum_t reg, unw_word_t *value, int write,
                      void *context)
{
    const struct dfp_registers *registers = &((struct dfp_reference *)context)->registers;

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

struct dfp_reference *dfp_reference_open(struct dfp_cfi *cfi)
{
    unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                 .put_unwind_info = put_unwind_info,
                                 .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                 .access_mem = access_mem,
                                 .access_reg = access_reg};
    struct dfp_reference *reference = dfp_alloc(1, sizeof *reference);

    reference->cfi = cfi;
    reference->unwinder = unw_create_addr_space(&accessors, 0);
    if (!reference->unwinder)
        dfp_out_of_memory();
    unw_set_caching_policy(reference->unwinder, UNW_CACHE_GLOBAL);
    return reference;
}

void dfp_reference_close(struct dfp_reference *reference)
{
    if (!reference)
        return;
    unw_destroy_addr_space(reference->unwinder);
    dfp_array_free(&reference->visited);
    free(reference);
}

static bool start(struct dfp_reference *reference, const struct dfp_space *space,
                  const struct dfp_snapshot *snapshot, unw_cursor_t *cursor)
{
    reference->space = space;
    reference->snapshot = snapshot;
    if (reference->layout != dfp_space_layout(space)) {
        reference->layout = dfp_space_layout(space);
        reference->visited.len = 0;
        unw_flush_cache(reference->unwinder, 0, 0);
    }
    return !unw_init_remote(cursor, reference->unwinder, reference);
}

static int step(struct dfp_reference *reference, unw_cursor_t *cursor)
{
    reference->left_the_copy = false;
    int rc = unw_step(cursor);
    if (rc >= 0)
        return rc ? DFP_STEPPED : DFP_UNWIND_ROOT;
    return reference->left_the_copy ? DFP_UNWIND_COPY_ENDED : DFP_UNWIND_NO_RULE;
}

int dfp_reference_step(struct dfp_reference *reference, const struct dfp_space *space,
                       const struct dfp_snapshot *snapshot, bool in_call, struct dfp_registers *registers)
{
    const uint32_t wanted = DFP_SAVED_MASK | DFP_BIT(DFP_RSP) | DFP_BIT(DFP_RIP);
    unw_cursor_t cursor;

    /* libunwind takes its first frame for an interrupted one. */
    reference->registers = *registers;
    reference->registers.values[DFP_RIP] -= in_call;
    dfp_guard_begin();
    int outcome = start(reference, space, snapshot, &cursor) ? step(reference, &cursor) : DFP_UNWIND_NO_RULE;
    if (outcome == DFP_STEPPED) {
        registers->known = 0;
        for (int reg = 0; reg < DFP_REGISTER_COUNT; reg++)
            if (wanted & DFP_BIT(reg) && !unw_get_reg(&cursor, reg, &registers->values[reg]))
                registers->known |= DFP_BIT(reg);
    }
    /* It also reports the root wherever RBP is undefined, so only the rules are believed on that. */
    return dfp_guard_end() && outcome != DFP_UNWIND_ROOT ? outcome : DFP_UNWIND_NO_RULE;
}

enum dfp_unwind_end dfp_reference_walk(struct dfp_reference *reference, const struct dfp_space *space,
                                       const struct dfp_snapshot *snapshot, dfp_u64_array *runtime_addrs)
{
    unw_cursor_t cursor;
    unw_word_t ip;

    memcpy(reference->registers.values, snapshot->registers, sizeof snapshot->registers);
    reference->registers.known = snapshot->known;
    runtime_addrs->len = 0;
    dfp_guard_begin();
    int outcome = start(reference, space, snapshot, &cursor) ? DFP_STEPPED : DFP_UNWIND_NO_RULE;
    while (outcome == DFP_STEPPED && !unw_get_reg(&cursor, UNW_REG_IP, &ip)) {
        dfp_push(runtime_addrs, ip);
        outcome = runtime_addrs->len < DFP_MAX_FRAMES ? step(reference, &cursor) : DFP_UNWIND_COPY_ENDED;
    }
    return dfp_guard_end() && outcome != DFP_STEPPED ? (enum dfp_unwind_end)outcome : DFP_UNWIND_NO_RULE;
}
