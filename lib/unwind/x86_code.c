#include "unwind/x86_code.h"

#include "base/memory.h"
#include "symbols/x86_calls.h"
#include "unwind/x86_stub.h"

enum { MAX_PROLOGUE_BYTES = 160, MAX_ENTRY_BYTES = 80, OPCODE_BYTES = 3, PROBE_BYTES = 4096 };

#define MOV_RSP_TO_RBP "\x48\x89\xe5"
#define MOV_RBP_TO_RSP "\x48\x89\xec"

bool dfp_code_starts_fiber(const struct dfp_image *image, uint64_t address)
{
    struct dfp_cursor code = dfp_image_at(image, address);

    dfp_code_skip(&code, DFP_ENDBR64);
    return dfp_code_skip(
        &code, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"); /* mov %rbx,%rsp; mov (%rsp),%rdi; test */
}

bool dfp_code_follows_padding(const struct dfp_image *image, uint64_t address)
{
    return address % 32 == 0 && dfp_code_is_at(image, address - 1, "\xcc") &&
           dfp_call_before(image, address).kind == DFP_CALL_NONE;
}

bool dfp_code_clears_rbp(const struct dfp_image *image, uint64_t address)
{
    return dfp_code_is_at(image, address, DFP_ENDBR64 "\x31\xed");
}

/* glibc ends clone's CFI before the system call, which goes on: test %rax,%rax; jl error; jz child; ret. */
static bool follows_clone(const struct dfp_image *image, uint64_t address)
{
    for (uint64_t test = address - 5; test != address + 1; test++)
        if (dfp_code_is_at(image, test - 2, "\x0f\x05\x48\x85\xc0\x7c") &&
            dfp_code_is_at(image, test + 5, "\x74\x01\xc3"))
            return true;
    return false;
}

struct dfp_rule dfp_code_rule(const struct dfp_image *image, uint64_t next_instruction)
{
    struct dfp_rule rule = dfp_stub_rule(image, next_instruction);

    if (rule.kind == DFP_RULE_STUB && follows_clone(image, next_instruction))
        rule.kind = DFP_RULE_CLONE;
    /* The dynamic linker's _start: mov %rsp,%rdi; call _dl_start; and on into _dl_start_user. */
    uint64_t entry = image->header.e_entry;
    if (next_instruction - entry < MAX_ENTRY_BYTES &&
        (dfp_code_is_at(image, entry, "\x48\x89\xe7\xe8") ||
         dfp_code_is_at(image, entry, DFP_ENDBR64 "\x48\x89\xe7\xe8") ||
         dfp_code_is_at(image, entry, "\x48\x31\xed\x48\x89\xe7"))) /* musl clears RBP first */
        rule = (struct dfp_rule){.kind = DFP_RULE_ROOT};
    return rule;
}

/* Moves past `sub $x,%rsp` if it comes next, and gives x. */
static uint64_t read_growth(struct dfp_cursor *code)
{
    if (dfp_code_skip(code, "\x48\x83\xec"))
        return dfp_cursor_u8(code);
    if (dfp_code_skip(code, "\x48\x81\xec"))
        return dfp_cursor_u32(code);
    return dfp_code_skip(code, "\x48\x83\xc4\x80") ? 128 : 0; /* add $-128,%rsp */
}

/* The same for the start of a loop that takes x bytes a page at a time, with its end in R11. */
static uint64_t read_probe_loop(struct dfp_cursor *code)
{
    if (dfp_code_skip(code, "\x4c\x8d\x9c\x24")) /* gcc: lea -x(%rsp),%r11 */
        return 0 - dfp_cursor_u32(code);
    return dfp_code_skip(code, "\x49\x89\xe3\x49\x81\xeb") ? dfp_cursor_u32(code)
                                                           : 0; /* mov %rsp,%r11; sub $x,%r11 */
}

bool dfp_code_locals_size(const struct dfp_image *image, uint64_t start, uint64_t address, uint64_t *bytes)
{
    struct dfp_cursor code = dfp_image_at(image, start);

    code.len = DFP_MIN(code.len, DFP_MIN(address - start, MAX_PROLOGUE_BYTES));
    while (!dfp_code_skip(&code, MOV_RSP_TO_RBP))
        if (!dfp_cursor_bytes(&code, 1))
            return false;
    for (*bytes = 0; dfp_cursor_left(&code);) {
        uint64_t looped = read_probe_loop(&code), grown = read_growth(&code);
        *bytes += looped ? looped : grown;
        if (grown && grown != PROBE_BYTES)
            break;
        code.pos += !grown && !looped;
    }
    return true;
}

static bool varies_rsp(const uint8_t *at)
{
    enum { REX_W = 0x48, REX_R = 4, SUB = 0x29, MOV = 0x89, REGISTER_BITS = 0x38, TO_RSP = 0xc4 };
    /* and $x,%rsp; and the clearing of its low 8 or 16 bits by mov or xor */
    static const char aligners[][OPCODE_BYTES + 1] = {"\x48\x83\xe4", "\x48\x81\xe4", "\x40\xb4\0",
                                                      "\x40\x30\xe4", "\x66\xbc\0",   "\x66\x31\xe4"};

    for (size_t i = 0; i < DFP_COUNT(aligners); i++)
        if (!memcmp(at, aligners[i], OPCODE_BYTES))
            return true;
    return (at[0] & ~REX_R) == REX_W && (at[1] == SUB || at[1] == MOV) &&
           (at[2] & ~REGISTER_BITS) == TO_RSP && memcmp(at, MOV_RBP_TO_RSP, OPCODE_BYTES) != 0;
}

bool dfp_code_varies_frame(const struct dfp_image *image, uint64_t start, uint64_t end)
{
    struct dfp_cursor code = dfp_image_at(image, start);
    size_t len = DFP_MIN(dfp_cursor_left(&code), end - start);

    for (size_t i = 0; i + OPCODE_BYTES <= len; i++)
        if (varies_rsp(code.data + i))
            return true;
    return false;
}
