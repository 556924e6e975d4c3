#include "unwind/cfi.h"

#include "base/memory.h"
#include "symbols/debug_file.h"
#include "symbols/guard.h"
#include "symbols/symtab.h"
#include "unwind/expression.h"
#include "unwind/x86_code.h"
#include "unwind/x86_go.h"
#include "unwind/x86_stub.h"

#include <dwarf.h>

/* What has been read of one binary. */
struct source {
    struct dfp_fde_table functions;
    struct dfp_symtab exports;
    struct dfp_go_table go;
    Dwarf_CFI *eh_frame;
    bool sought_debug_frame;
    struct dfp_image debug_file;
    Dwarf *dwarf; /* for .debug_frame */
};

struct dfp_cfi {
    struct dfp_binaries *binaries;
    DFP_ARRAY(struct source *) sources; /* by binary id */
    DFP_ARRAY(struct dfp_general_rule) general;
};

struct dfp_cfi *dfp_cfi_open(struct dfp_binaries *binaries)
{
    struct dfp_cfi *cfi = dfp_alloc(1, sizeof *cfi);
    cfi->binaries = binaries;
    return cfi;
}

static void close_source(struct source *source)
{
    if (!source)
        return;
    dfp_fde_table_deinit(&source->functions);
    dfp_symtab_deinit(&source->exports);
    dwarf_cfi_end(source->eh_frame);
    dwarf_end(source->dwarf);
    dfp_image_close(&source->debug_file);
    free(source);
}

static void free_general(struct dfp_general_rule *rule)
{
    free(rule->cfa.ops);
    for (int reg = 0; reg < DFP_REGISTER_COUNT; reg++)
        free(rule->registers[reg].ops);
}

void dfp_cfi_close(struct dfp_cfi *cfi)
{
    dfp_each (source, &cfi->sources)
        close_source(*source);
    dfp_each (rule, &cfi->general)
        free_general(rule);
    dfp_array_free(&cfi->sources);
    dfp_array_free(&cfi->general);
    free(cfi);
}

/* NULL when the binary cannot be read, or is for another machine. */
static struct source *source_of(struct dfp_cfi *cfi, struct dfp_binary *binary)
{
    const struct dfp_image *image = &binary->for_unwinding;

    if (!dfp_image_intact(image) || image->header.e_machine != DFP_ELF_MACHINE ||
        image->header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    if (binary->id >= cfi->sources.len)
        dfp_resize(&cfi->sources, binary->id + 1);
    struct source **source = &cfi->sources.items[binary->id];
    if (!*source) {
        *source = dfp_alloc(1, sizeof **source);
        dfp_fde_table_init(&(*source)->functions, image);
        dfp_go_table_init(&(*source)->go, image);
        (*source)->eh_frame = dwarf_getcfi_elf(image->elf);
    }
    return *source;
}

static Dwarf_CFI *debug_frame_of(struct dfp_cfi *cfi, struct dfp_binary *binary, struct source *source)
{
    static const char *const sections[] = {".debug_frame", NULL};
    struct dfp_image *holder = &binary->for_unwinding;

    if (!source->sought_debug_frame) {
        struct dfp_debug_search search = {.options = dfp_binaries_options(cfi->binaries),
                                          .path = binary->path,
                                          .build_id = binary->build_id.hex,
                                          .image = holder,
                                          .pid = binary->pid};
        source->sought_debug_frame = true;
        if (!dfp_image_section(holder, sections[0], NULL) &&
            dfp_debug_file_find(&search, &source->debug_file))
            holder = &source->debug_file;
        if (dfp_image_section(holder, sections[0], NULL))
            source->dwarf = dfp_image_dwarf(holder, sections);
        else
            dfp_image_close(&source->debug_file);
    }
    if (source->debug_file.elf && !dfp_image_intact(&source->debug_file))
        return NULL;
    return dwarf_getcfi(source->dwarf);
}

/* A frame's expressions as libdw gives them; they point into the frame and into `room`. */
struct row {
    struct dfp_general_rule rule;
    Dwarf_Op room[DFP_REGISTER_COUNT][3];
    bool signal;
};

static bool read_row(Dwarf_Frame *frame, struct row *row)
{
    struct dfp_expression *cfa = &row->rule.cfa;

    if (dwarf_frame_info(frame, NULL, NULL, &row->signal) != DFP_PC ||
        dwarf_frame_cfa(frame, &cfa->ops, &cfa->len) || !cfa->len || !dfp_expression_supported(*cfa))
        return false;
    for (int reg = 0; reg < DFP_REGISTER_COUNT; reg++) {
        struct dfp_expression *place = &row->rule.registers[reg];
        if (dwarf_frame_register(frame, reg, row->room[reg], &place->ops, &place->len) ||
            !dfp_expression_supported(*place))
            return false;
    }
    return true;
}

/* How many words below the CFA a register is saved; 0 when it is somewhere else. */
static uint8_t slot_of(struct dfp_expression place)
{
    if (place.len != 2 || place.ops[0].atom != DW_OP_call_frame_cfa || place.ops[1].atom != DW_OP_plus_uconst)
        return 0;
    uint64_t below = -place.ops[1].number;
    return below % DFP_WORD || below / DFP_WORD > UINT8_MAX ? 0 : (uint8_t)(below / DFP_WORD);
}

static bool is_the_cfa(struct dfp_expression place)
{
    return !place.len || (place.len == 2 && place.ops[0].atom == DW_OP_call_frame_cfa &&
                          place.ops[1].atom == DW_OP_stack_value);
}

static bool compact(const struct row *row, struct dfp_rule *rule)
{
    static const uint8_t saved[] = DFP_SAVED_REGISTERS;
    const struct dfp_expression *places = row->rule.registers;
    const Dwarf_Op *cfa = row->rule.cfa.ops;

    if (row->signal || row->rule.cfa.len != 1 || cfa->atom != DW_OP_bregx || cfa->number >= DFP_PC ||
        (int64_t)cfa->number2 != (int32_t)cfa->number2 || slot_of(places[DFP_PC]) != 1 ||
        !is_the_cfa(places[DFP_SP]))
        return false;
    *rule = (struct dfp_rule){
        .kind = DFP_RULE_OFFSETS, .cfa_register = (uint8_t)cfa->number, .cfa_offset = (int32_t)cfa->number2};
    for (unsigned i = 0; i < DFP_SAVED_COUNT; i++) {
        rule->slots[i] = slot_of(places[saved[i]]);
        if (rule->slots[i])
            rule->saved |= (uint8_t)DFP_BIT(i);
        else if (places[saved[i]].len)
            return false;
    }
    if (rule->cfa_register == DFP_FP && rule->cfa_offset == DFP_FRAME_RECORD_BYTES &&
        rule->slots[0] == DFP_FRAME_RECORD_WORDS)
        rule->flags = DFP_RULE_HAS_RECORD;
    return true;
}

static struct dfp_expression copy_of(struct dfp_expression expression)
{
    size_t len = expression.len;
    Dwarf_Op *ops = len ? memcpy(dfp_alloc(len, sizeof *ops), expression.ops, len * sizeof *ops) : NULL;
    return (struct dfp_expression){ops, len};
}

static struct dfp_rule rule_of_frame(struct dfp_cfi *cfi, Dwarf_Frame *frame)
{
    struct dfp_rule rule;
    struct row row;

    if (!read_row(frame, &row))
        return (struct dfp_rule){.kind = DFP_RULE_LIBUNWIND};
    if (!row.rule.registers[DFP_PC].len) /* an undefined return address marks the outermost frame */
        return (struct dfp_rule){.kind = row.rule.registers[DFP_PC].ops ? DFP_RULE_ROOT : DFP_RULE_NO_CFI};
    if (compact(&row, &rule))
        return rule;

    struct dfp_general_rule general = {.cfa = copy_of(row.rule.cfa)};
    for (int reg = 0; reg < DFP_REGISTER_COUNT; reg++)
        general.registers[reg] = copy_of(row.rule.registers[reg]);
    return (struct dfp_rule){.kind = row.signal ? DFP_RULE_SIGNAL : DFP_RULE_GENERAL,
                             .flags = row.signal ? DFP_RULE_INTERRUPTS | DFP_RULE_NOT_CALLED : 0,
                             .general = dfp_push(&cfi->general, general)};
}

static struct dfp_rule rule_without_cfi(const struct source *source, uint64_t next_instruction, bool in_call)
{
    const struct dfp_image *image = source->functions.image;
    struct dfp_fde fde;

    /* When V8 deoptimises a function, it has the callee return to the start of a builtin. */
    if (in_call && dfp_code_follows_padding(image, next_instruction) &&
        !dfp_fde_find(&source->functions, next_instruction, &fde))
        return (struct dfp_rule){.kind = DFP_RULE_NO_CFI, .flags = DFP_RULE_NOT_CALLED};
    return dfp_code_rule(image, next_instruction);
}

static struct dfp_rule read_rule(struct dfp_cfi *cfi, struct dfp_location location, bool in_call)
{
    const struct dfp_image *image = &location.binary->for_unwinding;
    struct source *source = source_of(cfi, location.binary);
    uint64_t next_instruction = location.address + in_call;
    Dwarf_Frame *frame = NULL;
    struct dfp_go_frame go;
    struct dfp_fde fde;

    if (!source)
        return (struct dfp_rule){.kind = DFP_RULE_UNREADABLE};
    if (dfp_go_frame_at(&source->go, location.address, &go))
        return dfp_go_rule(&go, location.address, in_call);
    /* Some start files mark the outermost frame only from their second instruction. */
    if (next_instruction == image->header.e_entry && !in_call && dfp_code_clears_rbp(image, next_instruction))
        return (struct dfp_rule){.kind = DFP_RULE_ROOT};
    bool in_eh_frame = dfp_fde_find(&source->functions, location.address, &fde);
    if (in_call && (!in_eh_frame || fde.end == next_instruction) &&
        dfp_code_starts_fiber(image, next_instruction))
        return (struct dfp_rule){.kind = DFP_RULE_ROOT, .flags = DFP_RULE_NOT_CALLED};

    Dwarf_CFI *table = in_eh_frame ? source->eh_frame : debug_frame_of(cfi, location.binary, source);
    if (dwarf_cfi_addrframe(table, location.address, &frame))
        return in_eh_frame ? (struct dfp_rule){.kind = DFP_RULE_LIBUNWIND}
                           : rule_without_cfi(source, next_instruction, in_call);
    struct dfp_rule rule = rule_of_frame(cfi, frame);
    free(frame);
    return rule;
}

struct dfp_rule dfp_cfi_rule(struct dfp_cfi *cfi, struct dfp_location location, bool in_call)
{
    if (!location.binary)
        return (struct dfp_rule){.kind = DFP_RULE_UNREADABLE};
    if (location.binary->kind == DFP_BINARY_JIT)
        return dfp_generated_code_rule(location.binary->pid, location.address + in_call, in_call);

    dfp_guard_begin();
    struct dfp_rule rule = read_rule(cfi, location, in_call);
    if (dfp_guard_end())
        return rule;
    location.binary->for_unwinding.damaged = true;
    return (struct dfp_rule){.kind = DFP_RULE_UNREADABLE};
}

const struct dfp_general_rule *dfp_cfi_general(const struct dfp_cfi *cfi, const struct dfp_rule *rule)
{
    return &cfi->general.items[rule->general];
}

bool dfp_cfi_function(struct dfp_cfi *cfi, struct dfp_location location, struct dfp_fde *fde)
{
    struct source *source = location.binary ? source_of(cfi, location.binary) : NULL;
    return source && dfp_fde_find(&source->functions, location.address, fde);
}

bool dfp_cfi_exports(struct dfp_cfi *cfi, struct dfp_location function, const char *name)
{
    struct source *source = source_of(cfi, function.binary);
    dfp_text_array names = {0};
    bool exported = false;

    if (!source)
        return false;
    if (!source->exports.sorted)
        dfp_symtab_add(&source->exports, &function.binary->for_unwinding, SHT_DYNSYM);
    dfp_symtab_find(&source->exports, function.address, NULL, &names);
    dfp_each (other, &names)
        exported |= !strcmp(*other, name);
    dfp_array_free(&names);
    return exported;
}
