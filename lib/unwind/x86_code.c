#include "unwind/x86_code.h"

#include "base/memory.h"
#include "symbols/x86_calls.h"

enum {
    MAX_STUB_INSTRUCTIONS = 24,
    MAX_PROLOGUE_BYTES = 160,
    MAX_ENTRY_BYTES = 80,
    OPCODE_BYTES = 3,
    PROBE_BYTES = 4096
};

#define MOV_RSP_TO_RBP "\x48\x89\xe5"
#define MOV_RBP_TO_RSP "\x48\x89\xec"
#define PUSH_GOT_SLOT "\xff\x35"

static bool is_at(const struct dfp_image *image, uint64_t address, const char *bytes)
{
    struct dfp_cursor code = dfp_image_at(image, address);
    return dfp_code_skip(&code, bytes);
}

bool dfp_code_starts_fiber(const struct dfp_image *image, uint64_t address)
{
    struct dfp_cursor code = dfp_image_at(image, address);

    dfp_code_skip(&code, DFP_ENDBR64);
    return dfp_code_skip(
        &code, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"); /* mov %rbx,%rsp; mov (%rsp),%rdi; test */
}

bool dfp_code_follows_padding(const struct dfp_image *image, uint64_t address)
{
    return address % 32 == 0 && is_at(image, address - 1, "\xcc") &&
           dfp_call_before(image, address).kind == DFP_CALL_NONE;
}

bool dfp_code_clears_rbp(const struct dfp_image *image, uint64_t address)
{
    return is_at(image, address, DFP_ENDBR64 "\x31\xed");
}

enum effect { PLAIN, BRANCH, JUMP, CALL, PUSH, PUSH_RBP, POP_RBP, SET_RBP, GROW, SHRINK, LEAVE };

/* All that PLT entries, crti.o and crtbegin.o are made of. They are the usual code without CFI. */
static const struct instruction {
    const char *opcode;
    uint8_t operand_bytes;
    enum effect effect;
} stub_instructions[] = {
    {DFP_ENDBR64, 0, PLAIN},
    {"\x48\x8d\x3d", 4, PLAIN}, /* lea x(%rip),%rdi */
    {"\x48\x8d\x35", 4, PLAIN}, /* lea x(%rip),%rsi */
    {"\x48\x8d\x05", 4, PLAIN}, /* lea x(%rip),%rax */
    {"\x48\x8b\x05", 4, PLAIN}, /* mov x(%rip),%rax */
    {"\x48\x8b\x3d", 4, PLAIN}, /* mov x(%rip),%rdi */
    {"\x48\xc7\xc0", 4, PLAIN}, /* mov $x,%rax */
    {"\xb8", 4, PLAIN},         /* mov $x,%eax */
    {"\xbe", 4, PLAIN},         /* mov $x,%esi */
    {"\xbf", 4, PLAIN},         /* mov $x,%edi */
    {"\x41\xbb", 4, PLAIN},     /* mov $x,%r11d */
    {"\xc6\x05", 5, PLAIN},     /* movb $x,y(%rip) */
    {"\x80\x3d", 5, PLAIN},     /* cmpb $x,y(%rip) */
    {"\x48\x83\x3d", 5, PLAIN}, /* cmpq $x,y(%rip) */
    {"\x48\x3d", 4, PLAIN},     /* cmp $x,%rax */
    {"\x48\x39\xf8", 0, PLAIN}, /* cmp %rdi,%rax */
    {"\x48\x85\xc0", 0, PLAIN}, /* test %rax,%rax */
    {"\x48\x81\xee", 4, PLAIN}, /* sub $x,%rsi */
    {"\x48\x29\xfe", 0, PLAIN}, /* sub %rdi,%rsi */
    {"\x48\x89\xf0", 0, PLAIN}, /* mov %rsi,%rax */
    {"\x48\x01\xc6", 0, PLAIN}, /* add %rax,%rsi */
    {"\x48\xc1\xee", 1, PLAIN}, /* shr $x,%rsi */
    {"\x48\xc1\xf8", 1, PLAIN}, /* sar $x,%rax */
    {"\x48\xd1\xfe", 0, PLAIN}, /* sar %rsi */
    {"\x0f\x05", 0, PLAIN},     /* syscall */
    {"\xf2", 0, PLAIN},         /* the bnd prefix */
    {"\x74", 1, BRANCH},
    {"\x75", 1, BRANCH},
    {"\x7c", 1, BRANCH},
    {"\xeb", 1, JUMP},
    {"\xe9", 4, JUMP},
    {"\xe8", 4, CALL},
    {"\xff\xd0", 0, CALL},
    {"\x68", 4, PUSH},
    {"\x41\x53", 0, PUSH},
    {PUSH_GOT_SLOT, 4, PUSH},
    {"\x55", 0, PUSH_RBP},
    {"\x5d", 0, POP_RBP},
    {MOV_RSP_TO_RBP, 0, SET_RBP},
    {"\x48\x83\xec", 1, GROW},
    {"\x48\x83\xc4", 1, SHRINK},
    {"\xc3", 0, LEAVE},
    {"\xc2", 2, LEAVE},
    {"\xff\xe0", 0, LEAVE}, /* a tail call */
    {DFP_JUMP_GOT_SLOT, 4, LEAVE},
};

/* Moves *address past the instruction. */
static const struct instruction *decode(const struct dfp_image *image, uint64_t *address, int32_t *operand)
{
    struct dfp_cursor code = dfp_image_at(image, *address);

    for (size_t i = 0; i < DFP_COUNT(stub_instructions); i++) {
        const struct instruction *instruction = &stub_instructions[i];
        if (!dfp_code_skip(&code, instruction->opcode))
            continue;
        uint64_t bits = dfp_cursor_uint(&code, instruction->operand_bytes);
        *operand = instruction->operand_bytes == 1 ? (int8_t)bits : (int32_t)bits;
        *address += code.pos;
        return code.bad ? NULL : instruction;
    }
    return NULL;
}

/* Offsets are from RSP as it is now. */
struct stub_run {
    int32_t top;      /* where RSP has got to */
    int32_t rbp_from; /* where the caller's RBP was popped from, or -1 while it is in the register */
    bool pushed_rbp, called;
};

static struct dfp_rule stub_rule(const struct stub_run *run, int32_t return_address_at)
{
    struct dfp_rule rule = {
        .kind = DFP_RULE_STUB, .cfa_register = DFP_RSP, .cfa_offset = return_address_at + DFP_WORD};

    if (return_address_at < 0 || run->rbp_from >= return_address_at)
        return (struct dfp_rule){.kind = DFP_RULE_NO_CFI};
    if (run->rbp_from >= 0) {
        rule.saved = 1;
        rule.slots[0] = (uint8_t)((rule.cfa_offset - run->rbp_from) / DFP_WORD);
    }
    return rule;
}

/* The first PLT entry jumps to the dynamic linker with two words pushed. */
static bool enters_resolver(const struct dfp_image *image, uint64_t jump)
{
    return is_at(image, jump, DFP_JUMP_GOT_SLOT) &&
           (is_at(image, jump - 6, PUSH_GOT_SLOT) || is_at(image, jump - 7, PUSH_GOT_SLOT));
}

/* Runs ahead to the function's end, or to the end of its prologue, to learn where the return address is. */
static struct dfp_rule run_stub(const struct dfp_image *image, uint64_t address)
{
    const struct dfp_rule unknown = {.kind = DFP_RULE_NO_CFI};
    struct stub_run run = {.rbp_from = -1};

    for (int count = 0; count < MAX_STUB_INSTRUCTIONS; count++) {
        uint64_t start = address;
        int32_t operand;
        const struct instruction *instruction = decode(image, &address, &operand);
        if (!instruction || (instruction->effect == BRANCH && operand < 0))
            return unknown;
        switch (instruction->effect) {
        case PLAIN:
        case BRANCH:
            break;
        case JUMP:
            address += (uint64_t)operand;
            break;
        case CALL:
            run.called = true;
            break;
        case PUSH_RBP:
            run.pushed_rbp = true;
            /* fall through */
        case PUSH:
            run.top -= DFP_WORD;
            break;
        case POP_RBP:
            run.rbp_from = run.pushed_rbp ? -1 : run.top;
            run.top += DFP_WORD;
            break;
        case GROW:
            run.top -= operand;
            break;
        case SHRINK:
            run.top += operand;
            break;
        case SET_RBP: /* after a call that never returns, this would be the next function's prologue */
            return run.called ? unknown : stub_rule(&run, run.top + DFP_WORD);
        case LEAVE:
            return stub_rule(&run, run.top + (enters_resolver(image, start) ? 2 * DFP_WORD : 0));
        }
    }
    return unknown;
}

/* glibc ends clone's CFI before the system call, which goes on: test %rax,%rax; jl error; jz child; ret. */
static bool follows_clone(const struct dfp_image *image, uint64_t address)
{
    for (uint64_t test = address - 5; test != address + 1; test++)
        if (is_at(image, test - 2, "\x0f\x05\x48\x85\xc0\x7c") && is_at(image, test + 5, "\x74\x01\xc3"))
            return true;
    return false;
}

struct dfp_rule dfp_code_rule(const struct dfp_image *image, uint64_t next_instruction)
{
    struct dfp_rule rule = run_stub(image, next_instruction);

    if (rule.kind == DFP_RULE_STUB && follows_clone(image, next_instruction))
        rule.kind = DFP_RULE_CLONE;
    /* The dynamic linker's _start: mov %rsp,%rdi; call _dl_start; and on into _dl_start_user. */
    uint64_t entry = image->header.e_entry;
    if (next_instruction - entry < MAX_ENTRY_BYTES &&
        (is_at(image, entry, "\x48\x89\xe7\xe8") || is_at(image, entry, DFP_ENDBR64 "\x48\x89\xe7\xe8") ||
         is_at(image, entry, "\x48\x31\xed\x48\x89\xe7"))) /* musl clears RBP first */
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
