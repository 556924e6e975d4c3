#include "unwind/x86_stub.h"

#include "base/memory.h"
#include "symbols/from_memory.h"
#include "symbols/x86_calls.h"

enum { MAX_PATH_INSTRUCTIONS = 48, MAX_PATHS = 12, GENERATED_BYTES = 512 };

#define PUSH_GOT_SLOT "\xff\x35"

enum effect {
    UNKNOWN,
    CLOBBER,
    PLAIN,
    BRANCH,
    JUMP,
    CALL,
    PUSH,
    PUSH_RBP,
    POP_RBP,
    SET_RBP,
    GROW,
    SHRINK,
    LEAVE,
    SWITCH
};

struct instruction {
    enum effect effect;
    int32_t operand;
    bool uses_frame; /* it addresses memory by RBP */
};

/* ---- Decoding ---- */

/* Those that move the stack pointer or go elsewhere, and a few that the general decoding does not know. */
static const struct {
    const char *opcode;
    uint8_t operand_bytes;
    enum effect effect;
} special[] = {
    {DFP_ENDBR64, 0, PLAIN},
    {"\x0f\x05", 0, PLAIN},     /* syscall */
    {"\xc5\xf8\x77", 0, PLAIN}, /* vzeroupper */
    {"\xf2", 0, PLAIN},         /* the bnd prefix */
    {"\xeb", 1, JUMP},
    {"\xe9", 4, JUMP},
    {"\xe8", 4, CALL},
    {"\xff\xd0", 0, CALL},
    {"\xff\xd1", 0, CALL},
    {"\x68", 4, PUSH},
    {"\x41\x53", 0, PUSH},
    {PUSH_GOT_SLOT, 4, PUSH},
    {"\x55", 0, PUSH_RBP},
    {"\x5d", 0, POP_RBP},
    {"\x48\x89\xe5", 0, SET_RBP},
    {"\x48\x8b\xec", 0, SET_RBP},
    {"\x48\x83\xec", 1, GROW},
    {"\x48\x83\xc4", 1, SHRINK},
    {"\x48\x81\xc4", 4, SHRINK},
    {"\x49\x3b\xa7", 4, PLAIN}, /* cmp x(%r15),%rsp: HotSpot's poll before it returns */
    {"\xc3", 0, LEAVE},
    {"\xc2", 2, LEAVE},
    {DFP_JUMP_GOT_SLOT, 4, LEAVE},
    {"\xff\xe1", 0, LEAVE},  /* jmp *%rcx: V8's tail call */
    {"\xff\x63", 1, LEAVE},  /* jmp *x(%rbx): HotSpot's, to a method */
    {"\xff\xe0", 0, SWITCH}, /* jmp *%rax: a tail call, or a jump within a function that has a frame */
};

static int32_t read_signed(struct dfp_cursor *code, size_t width)
{
    uint32_t sign = width ? UINT32_C(1) << (8 * width - 1) : 0;
    return (int32_t)(((uint32_t)dfp_cursor_uint(code, width) ^ sign) - sign);
}

enum { REX_B = 1, REX_R = 4, REX_W = 8, TWO_BYTES = 0x100 };

/* The form of an instruction that only computes or moves data. */
struct form {
    bool known, has_modrm;
    bool has_register; /* the middle of the ModRM byte is a register, not more of the opcode */
    uint8_t immediate_bytes;
};

static struct form form_of(unsigned opcode, uint8_t modrm, uint8_t rex, uint8_t wide)
{
    unsigned extension = modrm >> 3 & 7, low = opcode & 7;

    if (opcode < 0x40 && low < 6) /* add, or, adc, sbb, and, sub, xor, cmp */
        return (struct form){true, low < 4, true, low == 5 ? wide : low == 4};
    if (opcode >= 0xb8 && opcode <= 0xbf) /* mov $x,%reg */
        return (struct form){rex & REX_B || (low != 4 && low != 5),
                             .immediate_bytes = rex & REX_W ? 8 : wide};
    switch (opcode) {
    case 0x63:
    case 0x84 ... 0x85:
    case 0x88 ... 0x8b:
    case 0x8d:
    case TWO_BYTES + 0x40 ... TWO_BYTES + 0x4f:
    case TWO_BYTES + 0xaf:
    case TWO_BYTES + 0xb6 ... TWO_BYTES + 0xb7:
    case TWO_BYTES + 0xbe ... TWO_BYTES + 0xbf:
        return (struct form){true, true, true, 0};
    case 0x80:
    case 0x83:
    case 0xc0 ... 0xc1:
    case 0xc6:
        return (struct form){true, true, false, 1};
    case 0x81:
    case 0xc7:
        return (struct form){true, true, false, wide};
    case 0xd1:
    case 0xd3:
    case TWO_BYTES + 0x1f:
    case TWO_BYTES + 0x90 ... TWO_BYTES + 0x9f:
        return (struct form){true, true, false, 0};
    case 0xf6 ... 0xf7: /* test, not, neg, mul, div */
        return (struct form){true, true, false, extension ? 0 : opcode == 0xf7 ? wide : 1};
    case 0xff: /* inc, dec */
        return (struct form){extension < 2, true, false, 0};
    case 0xa8 ... 0xa9:
        return (struct form){true, .immediate_bytes = opcode == 0xa9 ? wide : 1};
    default:
        return (struct form){.known = opcode == 0x90};
    }
}

static bool is_rsp_or_rbp(unsigned number, bool extended)
{
    return !extended && (number == 4 || number == 5);
}

/* CLOBBER when an operand is RSP or RBP itself, which the instruction may change. */
static struct instruction decode_operands(struct dfp_cursor *code, struct form form, uint8_t rex)
{
    struct instruction instruction = {.effect = PLAIN};
    uint8_t modrm = dfp_cursor_u8(code);
    unsigned mod = modrm >> 6, base = modrm & 7u;

    if ((form.has_register && is_rsp_or_rbp(modrm >> 3 & 7u, rex & REX_R)) ||
        (mod == 3 && is_rsp_or_rbp(base, rex & REX_B)))
        instruction.effect = CLOBBER;
    if (mod != 3 && base == 4)
        base = dfp_cursor_u8(code) & 7u;
    instruction.uses_frame = base == 5 && mod && !(rex & REX_B);
    dfp_cursor_bytes(code, mod == 2 || (!mod && base == 5) ? 4 : mod == 1);
    return instruction;
}

static struct instruction decode_general(struct dfp_cursor *code)
{
    uint8_t wide = 4, rex = 0;

    while (dfp_code_skip(code, "\x66"))
        wide = 2;
    unsigned opcode = dfp_cursor_u8(code);
    if (opcode >> 4 == 4) {
        rex = (uint8_t)opcode;
        opcode = dfp_cursor_u8(code);
    }
    if (opcode == 0x0f)
        opcode = TWO_BYTES + dfp_cursor_u8(code);
    if (opcode >> 4 == 7 || opcode >> 4 == (TWO_BYTES + 0x80) >> 4)
        return (struct instruction){BRANCH, .operand = read_signed(code, opcode < TWO_BYTES ? 1 : 4)};

    struct form form = form_of(opcode, dfp_cursor_left(code) ? code->data[code->pos] : 0, rex, wide);
    struct instruction instruction = {.effect = form.known ? PLAIN : UNKNOWN};
    if (form.known && form.has_modrm)
        instruction = decode_operands(code, form, rex);
    dfp_cursor_bytes(code, form.immediate_bytes);
    return instruction;
}

/* Moves *address past the instruction. */
static struct instruction decode(const struct dfp_image *image, uint64_t *address)
{
    struct dfp_cursor code = dfp_image_at(image, *address);
    size_t i = 0;

    while (i < DFP_COUNT(special) && !dfp_code_skip(&code, special[i].opcode))
        i++;
    struct instruction instruction =
        i < DFP_COUNT(special)
            ? (struct instruction){special[i].effect, .operand = read_signed(&code, special[i].operand_bytes)}
            : decode_general(&code);
    *address += code.pos;
    return code.bad ? (struct instruction){.effect = UNKNOWN} : instruction;
}

/* ---- Reading on ---- */

/* One way through the code. Offsets are from RSP as it is now. */
struct run {
    uint64_t address;
    int64_t top;      /* where RSP has got to */
    int64_t rbp_from; /* where the caller's RBP was popped from, or -1 while it is in the register */
    bool pushed_rbp, called, used_frame;
    bool strayed; /* it took a branch or left a loop, so it is believed only if it never moves RSP */
};

/* The branches that were passed, to try if the way straight on tells nothing. */
struct paths {
    struct run runs[MAX_PATHS];
    unsigned count;
};

static const struct dfp_rule no_rule = {.kind = DFP_RULE_NO_CFI};

static struct dfp_rule rule_of(const struct run *run, int64_t return_address_at)
{
    int64_t cfa = return_address_at + DFP_WORD;

    if (return_address_at < 0 || run->rbp_from >= return_address_at || cfa > UINT8_MAX * DFP_WORD)
        return no_rule;
    return (struct dfp_rule){.kind = DFP_RULE_STUB,
                             .cfa_register = DFP_RSP,
                             .cfa_offset = (int32_t)cfa,
                             .saved = run->rbp_from >= 0,
                             .slots = {(uint8_t)((cfa - run->rbp_from) / DFP_WORD)}};
}

/* The first PLT entry jumps to the dynamic linker with two words pushed. */
static bool enters_resolver(const struct dfp_image *image, uint64_t jump)
{
    return dfp_code_is_at(image, jump, DFP_JUMP_GOT_SLOT) &&
           (dfp_code_is_at(image, jump - 6, PUSH_GOT_SLOT) || dfp_code_is_at(image, jump - 7, PUSH_GOT_SLOT));
}

/* False at an instruction after which this way tells nothing. */
static bool advance(struct run *run, struct instruction instruction, struct paths *paths)
{
    switch (instruction.effect) {
    case PLAIN:
        return true;
    case BRANCH:
        run->strayed |= instruction.operand < 0;
        if (instruction.operand > 0 && paths->count < MAX_PATHS) {
            struct run *other = &paths->runs[paths->count++];
            *other = *run;
            other->address += (uint64_t)instruction.operand;
            other->strayed = true;
        }
        return true;
    case JUMP:
        run->address += (uint64_t)instruction.operand;
        return true;
    case CALL:
        run->called = true;
        break;
    case PUSH_RBP:
        run->pushed_rbp = true;
        /* fall through */
    case PUSH:
        run->top -= DFP_WORD;
        break;
    case POP_RBP:
        run->rbp_from = run->pushed_rbp ? -1 : run->top;
        run->top += DFP_WORD;
        break;
    case GROW:
    case SHRINK:
        run->top += instruction.effect == GROW ? -(int64_t)instruction.operand : instruction.operand;
        break;
    default:
        return false;
    }
    return !run->strayed || instruction.effect == PUSH_RBP; /* a prologue may come after some checks */
}

/* Whether the way settles the matter, with *rule. */
static bool follow(const struct dfp_image *image, struct run run, struct paths *paths, struct dfp_rule *rule)
{
    for (int count = 0; count < MAX_PATH_INSTRUCTIONS; count++) {
        uint64_t start = run.address;
        struct instruction instruction = decode(image, &run.address);
        run.used_frame |= instruction.uses_frame;
        if (instruction.effect == SET_RBP) /* after a call that never returns, it is the next function's */
            *rule = run.called ? no_rule : rule_of(&run, run.top + DFP_WORD);
        else if (instruction.effect == LEAVE ||
                 (instruction.effect == SWITCH && !run.used_frame && !run.strayed))
            *rule = run.strayed && (run.top || run.called)
                        ? no_rule
                        : rule_of(&run, run.top + (enters_resolver(image, start) ? 2 * DFP_WORD : 0));
        else if (instruction.effect == CLOBBER) /* as the epilogue of a function with a frame pointer does */
            *rule = no_rule;
        else if (advance(&run, instruction, paths))
            continue;
        else
            return false;
        return true;
    }
    return false;
}

struct dfp_rule dfp_stub_rule(const struct dfp_image *image, uint64_t next_instruction)
{
    struct paths paths = {{{.address = next_instruction, .rbp_from = -1}}, 1};
    struct dfp_rule rule = no_rule;

    for (unsigned i = 0; i < paths.count && !follow(image, paths.runs[i], &paths, &rule); i++)
        continue;
    return rule;
}

struct dfp_rule dfp_generated_code_rule(pid_t pid, uint64_t next_instruction, bool in_call)
{
    uint8_t bytes[GENERATED_BYTES];
    size_t len = dfp_read_memory(pid, next_instruction, bytes, sizeof bytes);
    GElf_Phdr segment = {.p_type = PT_LOAD, .p_vaddr = next_instruction, .p_filesz = len};
    struct dfp_image code = {.data = bytes, .size = len, .segments = {&segment, 1, 1}};
    struct dfp_rule rule = dfp_stub_rule(&code, next_instruction);

    /* Runtimes move the stack pointer across a call, so a caller that has a frame pointer is found by that.
     */
    return in_call && rule.saved ? no_rule : rule;
}
