#include "collector/python/interpreters.h"

#include "symbols/guard.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"

/* A full symbol table is searched only while that is quick. */
enum { FULL_TABLE_LIMIT_BYTES = 2 << 20 };

struct dfp_binary_verdict {
    bool examined, is_python;
    struct dfp_interpreter interpreter;
};

struct symbols {
    struct dfp_cursor entries, names;
};

/* Zeroed when the binary does not define it. */
static Elf64_Sym find_symbol(const struct symbols *table, const char *name)
{
    size_t size = strlen(name) + 1;
    Elf64_Sym symbol;

    for (size_t at = 0; at + sizeof symbol <= table->entries.len; at += sizeof symbol) {
        memcpy(&symbol, table->entries.data + at, sizeof symbol);
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_name + size <= table->names.len &&
            !memcmp(table->names.data + symbol.st_name, name, size))
            return symbol;
    }
    return (Elf64_Sym){0};
}

static bool has_evaluator(const struct symbols *table)
{
    return table->names.len && memmem(table->names.data, table->names.len, EVALUATOR, sizeof EVALUATOR) &&
           find_symbol(table, EVALUATOR).st_value;
}

static struct dfp_interpreter describe(const struct dfp_image *image, const struct symbols *table)
{
    Elf64_Sym runtime = find_symbol(table, "_PyRuntime"), version = find_symbol(table, "Py_Version");
    struct dfp_cursor stated = dfp_image_at(image, version.st_value);
    struct dfp_interpreter interpreter = {.version = version.st_value ? dfp_cursor_u64(&stated)
                                                     : find_symbol(table, "Py_NewRef").st_value
                                                         ? DFP_PYTHON_3_10
                                                         : 0,
                                          .is_free_threaded = find_symbol(table, "_Py_DecRefShared").st_value,
                                          .runtime = runtime.st_value,
                                          .runtime_bytes = runtime.st_size,
                                          .code_type = find_symbol(table, "PyCode_Type").st_value};

    interpreter.layout = interpreter.is_free_threaded ? NULL : dfp_python_layout(interpreter.version);
    return interpreter;
}

static void examine(const struct dfp_image *image, struct dfp_binary_verdict *verdict)
{
    if (!image->elf || image->header.e_ident[EI_CLASS] != ELFCLASS64)
        return;
    dfp_guard_begin();
    struct symbols table = {dfp_image_section_bytes(image, ".dynsym"),
                            dfp_image_section_bytes(image, ".dynstr")};
    if (!(verdict->is_python = has_evaluator(&table))) {
        table = (struct symbols){dfp_image_section_bytes(image, ".symtab"),
                                 dfp_image_section_bytes(image, ".strtab")};
        verdict->is_python = table.names.len <= FULL_TABLE_LIMIT_BYTES && has_evaluator(&table);
    }
    if (verdict->is_python)
        verdict->interpreter = describe(image, &table);
    dfp_guard_end();
}

static const struct dfp_binary_verdict *verdict_on(struct dfp_interpreters *in,
                                                   const struct dfp_binary *binary)
{
    if (binary->id >= in->by_binary.len)
        dfp_resize(&in->by_binary, binary->id + 1);

    struct dfp_binary_verdict *verdict = &in->by_binary.items[binary->id];
    if (!verdict->examined && binary->kind == DFP_BINARY_FILE)
        examine(&binary->for_unwinding, verdict);
    verdict->examined = true;
    return verdict;
}

static const struct dfp_binary *interpreter_at(struct dfp_interpreters *in, uint32_t location)
{
    const struct dfp_binary *binary = dfp_unwinder_location(in->stacks->unwinder, location).binary;

    return binary && verdict_on(in, binary)->is_python ? binary : NULL;
}

bool dfp_find_interpreter(struct dfp_interpreters *in, const struct dfp_live_process *process,
                          struct dfp_interpreter *found)
{
    uint64_t bias;

    while (!in->any && in->locations_seen < in->stacks->locations_sent)
        in->any = interpreter_at(in, ++in->locations_seen);
    for (uint32_t i = 0; in->any && i < in->stacks->locations.len; i++) {
        const struct dfp_binary *binary = interpreter_at(in, in->stacks->locations.items[i]);
        if (binary && dfp_space_bias(process->space, binary, &bias)) {
            *found = verdict_on(in, binary)->interpreter;
            found->runtime += bias;
            found->code_type += bias;
            return true;
        }
    }
    return false;
}

void dfp_interpreters_deinit(struct dfp_interpreters *in)
{
    dfp_array_free(&in->by_binary);
}
