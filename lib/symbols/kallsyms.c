#include "symbols/kallsyms.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "symbols/sorted.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Symbols have no sizes. Code loaded since the list was read must not take the name of what lies before it.
 */
enum { MAX_FUNCTION_BYTES = 64 << 10, MAX_HIDDEN_LINES = 2000 };

struct symbol {
    uint64_t start;
    uint32_t name; /* an offset into `names`; 0 for what is not code */
};

struct dfp_kallsyms {
    FILE *file;
    DFP_ARRAY(struct symbol) symbols;
    struct dfp_buffer names;
    bool in_modules; /* past the kernel proper, which is listed first and in order */
};

struct dfp_kallsyms *dfp_kallsyms_open(const char *path)
{
    struct dfp_kallsyms *kallsyms = dfp_alloc(1, sizeof *kallsyms);

    kallsyms->file = fopen(path, "re");
    dfp_buffer_append(&kallsyms->names, "", 1);
    return kallsyms;
}

void dfp_kallsyms_close(struct dfp_kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    if (kallsyms->file)
        fclose(kallsyms->file);
    dfp_array_free(&kallsyms->symbols);
    dfp_buffer_free(&kallsyms->names);
    free(kallsyms);
}

/* "ffffffff81000000 T name", then a tab and "[module]" if it is in one. False for a hidden address. */
static bool add_line(struct dfp_kallsyms *kallsyms, const char *line)
{
    char *rest;
    struct symbol symbol = {.start = strtoull(line, &rest, 16)};

    if (!symbol.start || strnlen(rest, 4) < 4)
        return false;
    const char *name = rest + 3;
    size_t len = strcspn(name, "\t\n");
    kallsyms->in_modules |= name[len] == '\t';
    if (!strncmp(name, "__pfx_", 6)) /* the padding before each function */
        return true;
    if (strchr("tTwW", rest[1]) && strncmp(name, "_etext\n", 7) != 0 &&
        strncmp(name, "_einittext\n", 11) != 0) {
        symbol.name = (uint32_t)kallsyms->names.len;
        dfp_buffer_append(&kallsyms->names, name, len);
        dfp_buffer_append(&kallsyms->names, "", 1);
    }
    dfp_push(&kallsyms->symbols, symbol);
    return true;
}

static int by_start(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return a->start != b->start ? DFP_ORDER(a->start, b->start) : DFP_ORDER(a->name, b->name);
}

static bool has_read_past(const struct dfp_kallsyms *kallsyms, uint64_t address)
{
    return !kallsyms->in_modules && kallsyms->symbols.len && dfp_last(&kallsyms->symbols)->start > address;
}

static void read_past(struct dfp_kallsyms *kallsyms, uint64_t address)
{
    char line[1024];

    for (unsigned hidden = 0; kallsyms->file && !has_read_past(kallsyms, address);) {
        if (hidden < MAX_HIDDEN_LINES && fgets(line, sizeof line, kallsyms->file)) {
            hidden += !add_line(kallsyms, line);
            continue;
        }
        fclose(kallsyms->file);
        kallsyms->file = NULL;
        if (kallsyms->in_modules)
            dfp_sort(&kallsyms->symbols, by_start);
    }
}

const char *dfp_kallsyms_find(struct dfp_kallsyms *kallsyms, uint64_t address)
{
    read_past(kallsyms, address);

    uint32_t count = dfp_count_up_to(&kallsyms->symbols, start, address);
    const struct symbol *symbol = count ? &kallsyms->symbols.items[count - 1] : NULL;
    if (!symbol || !symbol->name || address - symbol->start >= MAX_FUNCTION_BYTES)
        return NULL;
    return (const char *)kallsyms->names.data + symbol->name;
}
