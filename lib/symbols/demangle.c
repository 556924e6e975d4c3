#include "symbols/demangle.h"

#include "base/memory.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* The C++ demangler works on the stack, in proportion to the symbol; a short symbol can expand without end.
 */
enum { MAX_SYMBOL_BYTES = 8192, MAX_NAME_BYTES = 65536 };

bool dfp_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static size_t without_clone_suffix(const char *symbol, size_t len)
{
    static const char *const suffixes[] = {".constprop",  ".isra",  ".part", ".cold",   ".lto_priv",
                                           ".localalias", ".clone", ".llvm", ".__uniq", ".specialized"};
    size_t end = len;

    while (end && isdigit((unsigned char)symbol[end - 1]))
        end--;
    end = end && end < len && symbol[end - 1] == '.' ? end - 1 : len;
    for (size_t i = 0; i < DFP_COUNT(suffixes); i++) {
        size_t suffix = strlen(suffixes[i]);
        if (end > suffix && !memcmp(symbol + end - suffix, suffixes[i], suffix))
            return end - suffix;
    }
    return len;
}

size_t dfp_symbol_stem(const char *symbol)
{
    size_t len = strcspn(symbol, "@"), shorter;

    while ((shorter = without_clone_suffix(symbol, len)) < len)
        len = shorter;
    return len ? len : strlen(symbol);
}

struct sink {
    struct dfp_buffer *name;
    jmp_buf too_long;
};

static void append(const char *text, size_t len, void *context)
{
    struct sink *sink = context;

    if (sink->name->len + len > MAX_NAME_BYTES)
        longjmp(sink->too_long, 1);
    dfp_buffer_append(sink->name, text, len);
}

/* Rust goes first, because its legacy symbols are also valid C++ ones. */
static bool expand(const char *symbol, struct dfp_buffer *name)
{
    struct sink sink = {.name = name};

    if (setjmp(sink.too_long))
        return false;
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, &sink))
        return true;
    name->len = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT,
                                      append, &sink);
}

void dfp_demangle(const char *symbol, struct dfp_buffer *name)
{
    size_t len = dfp_symbol_stem(symbol);
    char *stem = dfp_format("%.*s", (int)len, symbol);

    name->len = 0;
    if (!dfp_is_mangled(stem) || len > MAX_SYMBOL_BYTES || !expand(stem, name)) {
        name->len = 0;
        dfp_buffer_append(name, stem, len);
    }
    free(stem);
}
