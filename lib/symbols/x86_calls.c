#include "symbols/x86_calls.h"

#include "base/memory.h"

enum { ENTRY_BYTES = 16, SHORT_ENTRY_BYTES = 8, JUMP_BYTES = 6 };

bool dfp_code_skip(struct dfp_cursor *code, const char *bytes)
{
    if (!dfp_cursor_left(code) || code->data[code->pos] != (uint8_t)*bytes)
        return false;
    size_t len = strlen(bytes);
    return dfp_cursor_left(code) >= len && !memcmp(code->data + code->pos, bytes, len) &&
           dfp_cursor_bytes(code, len);
}

bool dfp_code_is_at(const struct dfp_image *image, uint64_t address, const char *bytes)
{
    struct dfp_cursor code = dfp_image_at(image, address);
    return dfp_code_skip(&code, bytes);
}

/* The length of `call *operand`, from its ModRM and SIB bytes. */
static unsigned indirect_call_length(uint8_t modrm, uint8_t sib)
{
    unsigned mod = modrm >> 6, rm = modrm & 7u, has_sib = mod != 3 && rm == 4;
    bool long_offset = mod == 2 || (mod == 0 && (has_sib ? sib & 7u : rm) == 5);

    return 2 + has_sib + (long_offset ? 4 : mod == 1);
}

struct dfp_call dfp_call_before(const struct dfp_image *image, uint64_t return_address)
{
    struct dfp_cursor code = dfp_image_at(image, return_address - 5);
    uint64_t shift;

    if (dfp_code_skip(&code, "\xe8")) {
        uint64_t target = return_address + (uint64_t)(int32_t)dfp_cursor_u32(&code);
        struct dfp_cursor callee = dfp_image_at(image, target);
        if (!callee.bad && dfp_image_code_shift(image, (uint64_t)(callee.data - image->data), 1, &shift))
            return (struct dfp_call){DFP_CALL_DIRECT, target};
    }
    for (unsigned len = 2; len <= 7; len++) {
        code = dfp_image_at(image, return_address - len);
        uint8_t opcode = dfp_cursor_u8(&code), modrm = dfp_cursor_u8(&code), sib = dfp_cursor_u8(&code);
        if (opcode == 0xff && (modrm >> 3 & 7) == 2 && indirect_call_length(modrm, sib) == len)
            return (struct dfp_call){.kind = DFP_CALL_INDIRECT};
    }
    return (struct dfp_call){.kind = DFP_CALL_NONE};
}

/* Gives the length of the jump, which may be conditional, or 0 when none starts here. */
static uint64_t read_jump(const struct dfp_image *image, uint64_t address, uint64_t *target)
{
    struct dfp_cursor code = dfp_image_at(image, address);
    uint8_t opcode = dfp_cursor_u8(&code);
    int32_t distance;

    if (opcode == 0xeb || opcode >> 4 == 7)
        distance = (dfp_cursor_u8(&code) ^ 0x80) - 0x80;
    else if (opcode == 0xe9 || (opcode == 0x0f && dfp_cursor_u8(&code) >> 4 == 8))
        distance = (int32_t)dfp_cursor_u32(&code);
    else
        return 0;
    *target = address + code.pos + (uint64_t)distance;
    return code.bad || dfp_image_at(image, *target).bad ? 0 : code.pos;
}

bool dfp_jump_target(const struct dfp_image *image, uint64_t address, bool is_end, uint64_t *target)
{
    if (!is_end)
        return read_jump(image, address, target);
    return read_jump(image, address - 5, target) == 5 || read_jump(image, address - 6, target) == 6 ||
           read_jump(image, address - 2, target) == 2;
}

bool dfp_is_thunk(const struct dfp_image *image, uint64_t address)
{
    struct dfp_cursor code = dfp_image_at(image, address);

    dfp_code_skip(&code, DFP_ENDBR64);
    if (dfp_code_skip(&code, "\x41\xbb")) /* mold: mov $index,%r11d */
        dfp_cursor_bytes(&code, 4);
    dfp_code_skip(&code, "\xf2"); /* bnd */
    return dfp_code_skip(&code, DFP_JUMP_GOT_SLOT);
}

/* ---- The PLT ---- */

static bool find_plt(const struct dfp_image *image, uint64_t address, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_flags & SHF_EXECINSTR &&
            address - header->sh_addr < header->sh_size) {
            const char *name = dfp_image_section_name(image, header);
            return !strncmp(name, ".plt", 4) || !strcmp(name, ".iplt");
        }
    return false;
}

/* The GOT slot that the entry around an address jumps through, or 0. Linkers do not all state the size of
 * their entries, so the short form is known by its padding. */
static uint64_t slot_of_entry(const struct dfp_image *image, const GElf_Shdr *plt, uint64_t address)
{
    uint64_t entry = address - (address - plt->sh_addr) % SHORT_ENTRY_BYTES;
    struct dfp_cursor code = dfp_image_at(image, entry);
    const uint8_t *bytes = dfp_cursor_bytes(&code, SHORT_ENTRY_BYTES);
    size_t len = SHORT_ENTRY_BYTES;

    if (!bytes || memcmp(bytes, "\xff\x25", 2) != 0 || memcmp(bytes + JUMP_BYTES, "\x66\x90", 2) != 0) {
        entry = address - (address - plt->sh_addr) % ENTRY_BYTES;
        code = dfp_image_at(image, entry);
        bytes = dfp_cursor_bytes(&code, len = ENTRY_BYTES);
    }
    for (size_t at = 0; bytes && at + JUMP_BYTES <= len; at++) {
        int32_t distance;
        memcpy(&distance, bytes + at + 2, sizeof distance);
        if (!memcmp(bytes + at, "\xff\x25", 2))
            return entry + at + JUMP_BYTES + (uint64_t)distance;
    }
    return 0;
}

static const char *symbol_name(const struct dfp_image *image, size_t table_index, size_t symbol_index)
{
    Elf_Scn *table = elf_getscn(image->elf, table_index);
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!symbol_index || !gelf_getshdr(table, &header) ||
        !gelf_getsym(elf_getdata(table, NULL), (int)symbol_index, &symbol))
        return NULL;
    return elf_strptr(image->elf, header.sh_link, symbol.st_name);
}

static bool find_relocation(const struct dfp_image *image, const char *section, uint64_t slot,
                            struct dfp_plt_stub *stub)
{
    GElf_Shdr header;
    GElf_Rela relocation;
    Elf_Data *relocations = elf_getdata(dfp_image_section(image, section, &header), NULL);

    /* Those of a symbol come after the many that only add the load address. */
    for (int i = relocations ? (int)(relocations->d_size / sizeof(Elf64_Rela)) : 0;
         i-- && gelf_getrela(relocations, i, &relocation);) {
        if (relocation.r_offset != slot)
            continue;
        if (GELF_R_TYPE(relocation.r_info) == R_X86_64_IRELATIVE)
            stub->resolver = (uint64_t)relocation.r_addend;
        else
            stub->symbol = symbol_name(image, header.sh_link, GELF_R_SYM(relocation.r_info));
        return true;
    }
    return false;
}

bool dfp_plt_find(const struct dfp_image *image, uint64_t address, struct dfp_plt_stub *stub)
{
    static const char *const tables[] = {".rela.plt", ".rela.iplt", ".rela.dyn"};
    GElf_Shdr plt;

    *stub = (struct dfp_plt_stub){0};
    if (!find_plt(image, address, &plt))
        return false;
    uint64_t slot = slot_of_entry(image, &plt, address);
    for (size_t i = 0; slot && i < DFP_COUNT(tables) && !find_relocation(image, tables[i], slot, stub); i++)
        continue;
    return true;
}
