/* The System V calling convention, and operands as the GNU assembler writes them. */
#include "probes/arguments.h"

#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

/* By DWARF's numbers. The second name is the kernel's. */
static const char *const register_names[DFP_RIP][4] = {
    {"rax", "ax", "eax", "al"},      {"rdx", "dx", "edx", "dl"},      {"rcx", "cx", "ecx", "cl"},
    {"rbx", "bx", "ebx", "bl"},      {"rsi", "si", "esi", "sil"},     {"rdi", "di", "edi", "dil"},
    {"rbp", "bp", "ebp", "bpl"},     {"rsp", "sp", "esp", "spl"},     {"r8w", "r8", "r8d", "r8b"},
    {"r9w", "r9", "r9d", "r9b"},     {"r10w", "r10", "r10d", "r10b"}, {"r11w", "r11", "r11d", "r11b"},
    {"r12w", "r12", "r12d", "r12b"}, {"r13w", "r13", "r13d", "r13b"}, {"r14w", "r14", "r14d", "r14b"},
    {"r15w", "r15", "r15d", "r15b"}};

struct dfp_argument dfp_function_argument(uint32_t index)
{
    static const enum dfp_register passed_in[] = {DFP_RDI, DFP_RSI, DFP_RDX, DFP_RCX, DFP_R8, DFP_R9};

    if (index < DFP_COUNT(passed_in))
        return (struct dfp_argument){DFP_ARGUMENT_REGISTER, passed_in[index], 0, 8, true};
    /* The return address lies below them. */
    return (struct dfp_argument){DFP_ARGUMENT_STACK, DFP_RSP,
                                 8 * (1 + (int64_t)(index - DFP_COUNT(passed_in))), 8, true};
}

/* `text` is "%NAME" followed by `after`, and then the operand's end. */
static bool parse_register(const char *text, const char *after, enum dfp_register *found)
{
    size_t len = strcspn(text, " "), after_len = strlen(after);

    if (*text != '%' || len <= after_len || strncmp(text + len - after_len, after, after_len) != 0)
        return false;
    for (*found = 0; *found < DFP_RIP; ++*found)
        for (size_t i = 0; i < DFP_COUNT(register_names[0]); i++)
            if (strlen(register_names[*found][i]) == len - after_len - 1 &&
                !strncmp(text + 1, register_names[*found][i], len - after_len - 1))
                return true;
    return false;
}

static enum dfp_argument_place parse_operand(const char *text, struct dfp_argument *argument)
{
    char *end;

    if (*text == '%')
        return parse_register(text, "", &argument->base) ? DFP_ARGUMENT_REGISTER : DFP_ARGUMENT_NOWHERE;
    if (*text == '$') {
        argument->offset = (int64_t)strtoull(text + 1, &end, 0);
        return end > text + 1 && (!*end || *end == ' ') ? DFP_ARGUMENT_CONSTANT : DFP_ARGUMENT_NOWHERE;
    }
    argument->offset = strtoll(text, &end, 0);
    if (*end != '(' || !parse_register(end + 1, ")", &argument->base))
        return DFP_ARGUMENT_NOWHERE;
    /* The copy starts at the stack pointer, so the red zone below it is other memory. */
    bool on_stack =
        argument->base == DFP_RSP ? argument->offset >= 0 : argument->base == DFP_RBP && argument->offset < 0;
    return on_stack ? DFP_ARGUMENT_STACK : DFP_ARGUMENT_MEMORY;
}

static const char *nth_word(const char *list, uint32_t index)
{
    for (list += strspn(list, " "); index-- && *list; list += strspn(list, " "))
        list += strcspn(list, " ");
    return list;
}

struct dfp_argument dfp_probe_argument(const char *list, uint32_t index)
{
    char *end;
    long size = strtol(nth_word(list, index), &end, 10);
    struct dfp_argument argument = {.is_signed = size < 0};

    if (*end != '@' || size < -8 || size > 8 || __builtin_popcountl((unsigned long)labs(size)) != 1)
        return argument;
    argument.bytes = (uint8_t)labs(size);
    argument.place = parse_operand(end + 1, &argument);
    return argument;
}

uint32_t dfp_probe_argument_count(const char *list)
{
    uint32_t count = 0;

    for (list = nth_word(list, 0); *list; list = nth_word(list, 1))
        count++;
    return count;
}

bool dfp_argument_read(const struct dfp_argument *argument, const struct dfp_snapshot *hit, uint64_t *word)
{
    if (argument->place == DFP_ARGUMENT_NOWHERE)
        return false;
    *word = (argument->place == DFP_ARGUMENT_CONSTANT ? 0 : hit->registers[argument->base]) +
            (uint64_t)argument->offset;
    if (argument->place <= DFP_ARGUMENT_REGISTER)
        return true;

    uint64_t at = *word - hit->registers[DFP_RSP];
    if (at > hit->stack_bytes || hit->stack_bytes - at < argument->bytes)
        return false;
    memcpy(word, hit->stack + at, argument->bytes);
    return true;
}

uint64_t dfp_argument_narrow(const struct dfp_argument *argument, uint64_t word)
{
    unsigned spare_bits = 64 - 8 * (unsigned)argument->bytes;

    return argument->is_signed ? (uint64_t)((int64_t)(word << spare_bits) >> spare_bits)
                               : word << spare_bits >> spare_bits;
}

void dfp_argument_describe(const struct dfp_argument *argument, struct dfp_buffer *fetch)
{
    if (argument->place == DFP_ARGUMENT_CONSTANT)
        dfp_buffer_printf(fetch, "\\%" PRId64, argument->offset);
    else if (argument->place == DFP_ARGUMENT_REGISTER)
        dfp_buffer_printf(fetch, "%%%s", register_names[argument->base][1]);
    else
        dfp_buffer_printf(fetch, "%+" PRId64 "(%%%s)", argument->offset, register_names[argument->base][1]);
}
