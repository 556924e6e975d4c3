#include "symbols/x86_disassembly.h"

#include "base/memory.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdio.h>

#define FUNCTIONS(X)                                                                                         \
    X(DecoderInit)                                                                                           \
    X(DecoderDecodeFull)                                                                                     \
    X(FormatterInit) X(FormatterSetProperty) X(FormatterFormatInstruction) X(CalcAbsoluteAddress)

static struct {
#define X(name) __typeof__(Zydis##name) *name;
    FUNCTIONS(X)
#undef X
    ZydisDecoder decoder;
    ZydisFormatter formatter;
} zydis;

const char *dfp_disassembly_load(void)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } style[] = {{ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
                 {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
                 {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
                 {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
                 {ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_AUTO}};
    char name[32];

    /* Its structs change with each minor version, and so does its name. */
    snprintf(name, sizeof name, "libZydis.so.%u.%u", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = dlopen(name, RTLD_NOW);
#define X(name) library = library && (zydis.name = dlsym(library, "Zydis" #name)) ? library : NULL;
    FUNCTIONS(X)
#undef X
    if (!library)
        return "Instructions need the Zydis library that dfprof was built with; 'make setup' installs it.";
    zydis.DecoderInit(&zydis.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    zydis.FormatterInit(&zydis.formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < DFP_COUNT(style); i++)
        zydis.FormatterSetProperty(&zydis.formatter, style[i].property, style[i].value);
    return NULL;
}

struct dfp_decoded dfp_disassemble(struct dfp_cursor code, uint64_t address)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecodedInstruction instruction;
    struct dfp_decoded decoded = {.size = 1};

    if (ZYAN_FAILED(zydis.DecoderDecodeFull(&zydis.decoder, code.data + code.pos, dfp_cursor_left(&code),
                                            &instruction, operands)) ||
        ZYAN_FAILED(zydis.FormatterFormatInstruction(&zydis.formatter, &instruction, operands,
                                                     instruction.operand_count_visible, decoded.text,
                                                     sizeof decoded.text, address, NULL))) {
        snprintf(decoded.text, sizeof decoded.text, "db 0x%02x", dfp_cursor_u8(&code));
        return decoded;
    }
    decoded.size = instruction.length;
    if (instruction.operand_count_visible && operands->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        operands->imm.is_relative)
        zydis.CalcAbsoluteAddress(&instruction, operands, address, &decoded.target);
    return decoded;
}
