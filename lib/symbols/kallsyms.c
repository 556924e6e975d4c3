#include "symbols/kallsyms.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "symbols/cache.h"
#include "symbols/sorted.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Symbols have no sizes. Code loaded since the list was read must not take the name of what lies before it.
 */
enum { MAX_FUNCTION_BYTES = 64 << 10, MAX_HIDDEN_LINES = 2000, MAX_NAME_BYTES = 1024 };

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

struct symbol {
    uint64_t start;
    uint32_t name; /* an offset into `names`; 0 for what is not code */
};

/* An entry of the cache is these, then the names. The last one has no name, and ends the code. Addresses
 * count from the first function's, so that the file does not tell where the kernel is. */
struct stored_symbol {
    uint32_t start;
    uint32_t name; /* an offset into the entry, or 0 */
};

/* While the cache has the kernel proper, `symbols` has only what comes after it. */
struct dfp_kallsyms {
    char *path;
    FILE *file;
    DFP_ARRAY(struct symbol) symbols;
    struct dfp_buffer names;
    bool in_modules;               /* past the kernel proper, which is listed first and in order */
    uint64_t code_start, code_end; /* of the kernel proper; 0 until they have been read */

    const char *cache_folder;
    char cache_name[64];
    struct dfp_cache_entry cached;
};

static void forget_list(struct dfp_kallsyms *kallsyms)
{
    if (kallsyms->file)
        fclose(kallsyms->file);
    dfp_array_free(&kallsyms->symbols);
    dfp_buffer_free(&kallsyms->names);
}

static void start_list(struct dfp_kallsyms *kallsyms)
{
    forget_list(kallsyms);
    kallsyms->file = fopen(kallsyms->path, "re");
    dfp_buffer_append(&kallsyms->names, "", 1);
    kallsyms->in_modules = false;
    kallsyms->code_end = 0;
}

struct dfp_kallsyms *dfp_kallsyms_open(const char *path)
{
    struct dfp_kallsyms *kallsyms = dfp_alloc(1, sizeof *kallsyms);

    kallsyms->path = dfp_format("%s", path);
    start_list(kallsyms);
    return kallsyms;
}

void dfp_kallsyms_close(struct dfp_kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    forget_list(kallsyms);
    dfp_cache_close(&kallsyms->cached);
    free(kallsyms->path);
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
    if (!strncmp(name, "_etext\n", 7)) {
        kallsyms->code_end = symbol.start;
    } else if (kallsyms->cached.data && !kallsyms->code_end) {
        return true;
    } else if (strchr("tTwW", rest[1]) && strncmp(name, "_einittext\n", 11) != 0) {
        kallsyms->code_start = kallsyms->code_start ? kallsyms->code_start : symbol.start;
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
    char line[MAX_NAME_BYTES];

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

static void read_more(struct dfp_kallsyms *kallsyms)
{
    read_past(kallsyms, kallsyms->symbols.len ? dfp_last(&kallsyms->symbols)->start : 0);
}

/* ---- The cache ---- */

static void store(struct dfp_kallsyms *kallsyms)
{
    struct dfp_buffer entry = {0};

    while (kallsyms->file && !kallsyms->code_end)
        read_more(kallsyms);
    if (kallsyms->code_end - kallsyms->code_start - 1 >= UINT32_MAX)
        return;
    uint32_t first = dfp_count_up_to(&kallsyms->symbols, start, kallsyms->code_start - 1);
    uint32_t past = dfp_count_up_to(&kallsyms->symbols, start, kallsyms->code_end - 1);
    uint32_t names_at = (past - first + 1) * (uint32_t)sizeof(struct stored_symbol);
    for (uint32_t i = first; i <= past; i++) {
        struct symbol symbol = i < past ? kallsyms->symbols.items[i] : (struct symbol){kallsyms->code_end, 0};
        struct stored_symbol stored = {(uint32_t)(symbol.start - kallsyms->code_start),
                                       symbol.name ? names_at + symbol.name - 1 : 0};
        dfp_buffer_append(&entry, &stored, sizeof stored);
    }
    dfp_buffer_append(&entry, kallsyms->names.data + 1, kallsyms->names.len - 1);
    dfp_cache_store(kallsyms->cache_folder, kallsyms->cache_name, entry.data, entry.len);
    dfp_buffer_free(&entry);
}

void dfp_kallsyms_use_cache(struct dfp_kallsyms *kallsyms, const char *folder)
{
    FILE *boot = folder ? fopen(BOOT_ID_PATH, "re") : NULL;
    char id[40] = "";

    if (!boot)
        return;
    bool has_id = fscanf(boot, "%36[0-9a-f-]", id) == 1;
    fclose(boot);
    while (has_id && kallsyms->file && !kallsyms->code_start)
        read_more(kallsyms);
    if (!kallsyms->code_start)
        return;
    kallsyms->cache_folder = folder;
    snprintf(kallsyms->cache_name, sizeof kallsyms->cache_name, "kernel-%s", id);
    if (!dfp_cache_open(&kallsyms->cached, folder, kallsyms->cache_name)) {
        store(kallsyms);
        dfp_cache_open(&kallsyms->cached, folder, kallsyms->cache_name);
    }
    if (kallsyms->cached.data)
        start_list(kallsyms);
}

static bool load_symbol(struct dfp_cache_entry *entry, size_t index, struct stored_symbol *symbol)
{
    bool loaded = dfp_cache_load(entry, index * sizeof *symbol, sizeof *symbol);

    if (loaded)
        memcpy(symbol, entry->data + index * sizeof *symbol, sizeof *symbol);
    return loaded;
}

/* False when the entry is damaged. *name stays NULL where the entry has none. */
static bool find_stored(struct dfp_cache_entry *entry, uint64_t offset, const char **name)
{
    struct stored_symbol found, middle;

    if (!load_symbol(entry, 0, &found))
        return false;
    /* The first symbol's name is the first thing after the symbols. */
    for (size_t low = 0, high = found.name / sizeof found; low + 1 < high;) {
        if (!load_symbol(entry, (low + high) / 2, &middle))
            return false;
        found = middle.start <= offset ? middle : found;
        *(middle.start <= offset ? &low : &high) = (low + high) / 2;
    }
    if (!found.name || offset - found.start >= MAX_FUNCTION_BYTES)
        return true;
    size_t room = DFP_MIN(entry->len - found.name, MAX_NAME_BYTES);
    if (!dfp_cache_load(entry, found.name, room) || !memchr(entry->data + found.name, 0, room))
        return false;
    *name = (const char *)entry->data + found.name;
    return true;
}

const char *dfp_kallsyms_find(struct dfp_kallsyms *kallsyms, uint64_t address)
{
    const char *name = NULL;

    if (kallsyms->cached.data && !find_stored(&kallsyms->cached, address - kallsyms->code_start, &name)) {
        dfp_cache_close(&kallsyms->cached);
        start_list(kallsyms);
        store(kallsyms);
    }
    if (name)
        return name;
    read_past(kallsyms, address);

    uint32_t count = dfp_count_up_to(&kallsyms->symbols, start, address);
    const struct symbol *symbol = count ? &kallsyms->symbols.items[count - 1] : NULL;
    if (!symbol || !symbol->name || address - symbol->start >= MAX_FUNCTION_BYTES)
        return NULL;
    return (const char *)kallsyms->names.data + symbol->name;
}
