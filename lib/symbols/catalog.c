#include "symbols/catalog.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/go_table.h"
#include "symbols/guard.h"
#include "symbols/symtab.h"
#include "symbols/x86_calls.h"

#include <inttypes.h>

struct dfp_catalog {
    struct dfp_profile *tables;
    struct dfp_image *image, debug_file, packed_symbols;
    struct dfp_fde_table bounds;
    struct dfp_symtab symtab, variables; /* the second is read when it is first needed */
    struct dfp_debug_info *info;
    struct dfp_go_table go;
    enum dfp_symbol_status status;
    struct dfp_buffer note;
    bool damaged;

    struct dfp_map name_ids;              /* a symbol's string, to its demangled name and aliases */
    DFP_ARRAY(struct dfp_function) names; /* by id - 1 */
    dfp_text_array symbols;
    dfp_level_array levels;
    struct dfp_buffer text;
};

/* Gives where the full symbol table came from, or NULL when only the exports are left. */
static const char *load_symbols(struct dfp_catalog *catalog)
{
    if (dfp_symtab_add(&catalog->symtab, &catalog->debug_file, SHT_SYMTAB))
        return catalog->debug_file.path;
    if (dfp_symtab_add(&catalog->symtab, catalog->image, SHT_SYMTAB))
        return catalog->image->path;
    dfp_symtab_add(&catalog->symtab, catalog->image, SHT_DYNSYM);
    if (dfp_debug_file_unpack(catalog->image, &catalog->packed_symbols) &&
        dfp_symtab_add(&catalog->symtab, &catalog->packed_symbols, SHT_SYMTAB))
        return ".gnu_debugdata";
    return NULL;
}

static void load(struct dfp_catalog *catalog, const struct dfp_debug_search *search)
{
    struct dfp_image *holder = catalog->image;

    if (!dfp_image_section(holder, ".debug_info", NULL) && dfp_debug_file_find(search, &catalog->debug_file))
        holder = &catalog->debug_file;
    if (!catalog->image->elf)
        catalog->image = &catalog->debug_file;
    dfp_fde_table_init(&catalog->bounds, catalog->image);
    catalog->info = dfp_debug_info_open(search, holder, catalog->tables);

    const char *origin = load_symbols(catalog);
    if (catalog->info)
        origin = holder->path;
    if (origin && !strcmp(origin, search->path))
        origin = "the file itself";
    if (dfp_go_table_init(&catalog->go, catalog->image)) {
        catalog->status = DFP_SYMBOLS_DEBUG;
        dfp_buffer_printf(&catalog->note, "names and lines from Go's own table");
    } else if (origin) {
        catalog->status = catalog->info ? DFP_SYMBOLS_DEBUG : DFP_SYMBOLS_TABLE;
        dfp_buffer_printf(&catalog->note, "%s from %s", catalog->info ? "debug data" : "symbols", origin);
    } else {
        catalog->status = catalog->image->elf ? DFP_SYMBOLS_EXPORTED : DFP_SYMBOLS_MISSING;
        dfp_buffer_printf(&catalog->note, "%s",
                          catalog->image->elf ? "exported names only" : "no debug file was found");
    }
}

struct dfp_catalog *dfp_catalog_open(const struct dfp_catalog_request *request, struct dfp_profile *tables)
{
    struct dfp_catalog *catalog = dfp_alloc(1, sizeof *catalog);
    struct dfp_buffer remarks = {0};
    struct dfp_debug_search search = {.options = request->options,
                                      .path = request->path,
                                      .build_id = request->build_id,
                                      .image = request->image,
                                      .debug_path = request->debug_path,
                                      .pid = request->pid,
                                      .may_download = true,
                                      .remarks = &remarks};

    catalog->tables = tables;
    catalog->image = request->image;
    dfp_guard_begin();
    load(catalog, &search);
    catalog->damaged = !dfp_guard_end();
    dfp_image_release(request->image, request->image->data, request->image->size);
    dfp_image_release(&catalog->debug_file, catalog->debug_file.data, catalog->debug_file.size);
    dfp_buffer_printf(&catalog->note, "%s", dfp_buffer_text(&remarks));
    dfp_buffer_free(&remarks);
    return catalog;
}

void dfp_catalog_close(struct dfp_catalog *catalog)
{
    if (!catalog)
        return;
    dfp_debug_info_close(catalog->info);
    dfp_symtab_deinit(&catalog->symtab);
    dfp_symtab_deinit(&catalog->variables);
    dfp_fde_table_deinit(&catalog->bounds);
    dfp_image_close(&catalog->debug_file);
    dfp_image_close(&catalog->packed_symbols);
    dfp_map_free(&catalog->name_ids);
    dfp_array_free(&catalog->names);
    dfp_array_free(&catalog->symbols);
    dfp_array_free(&catalog->levels);
    dfp_buffer_free(&catalog->note);
    dfp_buffer_free(&catalog->text);
    free(catalog);
}

enum dfp_symbol_status dfp_catalog_status(const struct dfp_catalog *catalog)
{
    return catalog->status;
}

const char *dfp_catalog_note(struct dfp_catalog *catalog)
{
    return dfp_buffer_text(&catalog->note);
}

const struct dfp_image *dfp_catalog_image(const struct dfp_catalog *catalog)
{
    return catalog->image;
}

/* ---- Symbols to names ---- */

/* Whether a symbol is only a library's other spelling of the name, such as __libc_malloc or fopen64. */
static bool is_spelling_of(const char *symbol, const char *alias, const char *name)
{
    size_t len = strlen(name);

    return !strcmp(alias, name) || (!strncmp(alias, name, len) && !strcmp(alias + len, "64")) ||
           (symbol[0] == '_' && !dfp_is_mangled(symbol) &&
            (name[0] != '_' || strstr(alias, name + strspn(name, "_")))) ||
           (strchr(symbol, '@') && !strstr(symbol, "@@"));
}

static uint32_t list_aliases(struct dfp_catalog *catalog, const char *name)
{
    struct dfp_buffer lines = {0};
    struct dfp_interner seen = {0};

    dfp_each (symbol, &catalog->symbols) {
        dfp_demangle(*symbol, &catalog->text);
        const char *alias = dfp_buffer_text(&catalog->text);
        if (is_spelling_of(*symbol, alias, name) || dfp_intern_find(&seen, alias, catalog->text.len))
            continue;
        dfp_intern(&seen, alias, catalog->text.len);
        dfp_buffer_printf(&lines, "%s%s", lines.len ? "\n" : "", alias);
    }
    uint32_t text = dfp_profile_text(catalog->tables, dfp_buffer_text(&lines));
    dfp_interner_free(&seen);
    dfp_buffer_free(&lines);
    return text;
}

/* Among functions folded together, the one that DWARF describes goes with the file and lines. */
static const char *choose_symbol(struct dfp_catalog *catalog, const struct dfp_function *described)
{
    const char *best = catalog->symbols.items[0];
    const char *wanted = dfp_text(catalog->tables, described->symbol ? described->symbol : described->name);

    catalog->text.len = 0;
    dfp_buffer_append(&catalog->text, best, dfp_symbol_stem(best));
    dfp_each (symbol, &catalog->symbols)
        if (!strcmp(*symbol, wanted) && !is_spelling_of(wanted, wanted, dfp_buffer_text(&catalog->text)))
            return *symbol;
    return best;
}

static void name_by_symbols(struct dfp_catalog *catalog, struct dfp_function *function)
{
    struct dfp_profile *tables = catalog->tables;
    const char *symbol = choose_symbol(catalog, function);
    uint32_t *id = dfp_map_slot(&catalog->name_ids, (uintptr_t)symbol, (uintptr_t)catalog->symbols.len);

    if (!*id) {
        dfp_demangle(symbol, &catalog->text);
        struct dfp_function named = {.name = dfp_profile_text(tables, dfp_buffer_text(&catalog->text))};
        named.symbol = dfp_profile_text_n(tables, symbol, dfp_symbol_stem(symbol));
        named.aliases = catalog->symbols.len > 1 ? list_aliases(catalog, dfp_text(tables, named.name)) : 0;
        *id = dfp_push(&catalog->names, named) + 1;
    }
    const struct dfp_function *named = &catalog->names.items[*id - 1];
    function->name = named->name;
    function->symbol = named->symbol;
    function->aliases = named->aliases;
}

static bool name_plt_stub(struct dfp_catalog *catalog, uint64_t address, struct dfp_function *function)
{
    struct dfp_plt_stub stub;

    if (!dfp_plt_find(catalog->image, address, &stub))
        return false;
    if (stub.resolver &&
        dfp_symtab_find(&catalog->symtab, stub.resolver, NULL, &catalog->symbols) == stub.resolver)
        stub.symbol = catalog->symbols.items[0];
    dfp_demangle(stub.symbol ? stub.symbol : "", &catalog->text);
    dfp_buffer_printf(&catalog->text, catalog->text.len ? "@plt" : "[plt]");
    *function =
        (struct dfp_function){.name = dfp_profile_text(catalog->tables, dfp_buffer_text(&catalog->text))};
    return true;
}

/* Fills catalog->levels with at least one, and gives the start of the function for when it has no name. */
static uint64_t find_levels(struct dfp_catalog *catalog, uint64_t address)
{
    struct dfp_fde bounds;
    bool bounded = dfp_fde_find(&catalog->bounds, address, &bounds);

    dfp_go_levels(&catalog->go, address, catalog->tables, &catalog->levels);
    if (catalog->levels.len)
        return address;
    if (catalog->info)
        dfp_debug_info_find(catalog->info, address, &catalog->levels);
    if (!catalog->levels.len)
        dfp_resize(&catalog->levels, 1);
    struct dfp_function *function = &catalog->levels.items[0].function;
    if (function->name || !name_plt_stub(catalog, address, function)) {
        dfp_symtab_find(&catalog->symtab, address, bounded ? &bounds : NULL, &catalog->symbols);
        if (catalog->symbols.len)
            name_by_symbols(catalog, function);
    }
    return bounded ? bounds.start : address;
}

struct dfp_function dfp_unresolved_function(struct dfp_profile *tables, uint32_t module, uint64_t start)
{
    const char *path = dfp_text(tables, tables->modules.items[module].path);
    char *name = dfp_format("%s+0x%" PRIx64, dfp_basename(path), start);
    struct dfp_function function = {
        .name = dfp_profile_text(tables, name), .module = module, .flags = DFP_FUNCTION_UNRESOLVED};

    free(name);
    return function;
}

static bool is_readable(const struct dfp_catalog *catalog)
{
    return !catalog->damaged && dfp_image_intact(catalog->image) &&
           (!catalog->debug_file.elf || dfp_image_intact(&catalog->debug_file));
}

static uint32_t add_function(struct dfp_profile *tables, uint32_t module, struct dfp_function function)
{
    function.module = module;
    function.symbol = function.symbol == function.name ? 0 : function.symbol;
    return dfp_profile_function(tables, function);
}

/* It leaves the address's levels, at least one, in catalog->levels. */
uint32_t dfp_catalog_function(struct dfp_catalog *catalog, uint32_t module, uint64_t address)
{
    catalog->levels.len = 0;
    dfp_guard_begin();
    uint64_t start = is_readable(catalog) ? find_levels(catalog, address) : address;
    catalog->damaged |= !dfp_guard_end();
    if (catalog->damaged) {
        catalog->levels.len = 0;
        start = address;
    }
    if (!catalog->levels.len)
        dfp_resize(&catalog->levels, 1);
    struct dfp_function function = catalog->levels.items[0].function;
    return add_function(catalog->tables, module,
                        function.name ? function : dfp_unresolved_function(catalog->tables, module, start));
}

void dfp_catalog_frames(struct dfp_catalog *catalog, uint32_t module, uint64_t address,
                        enum dfp_naming naming, dfp_u32_array *frames)
{
    struct dfp_frame frame = {.address = address,
                              .function = dfp_catalog_function(catalog, module, address),
                              .flags = naming == DFP_AS_CAPTURED ? 0 : DFP_FRAME_RESTORED};

    if (naming == DFP_AS_RESTORED_FUNCTION) {
        dfp_push(frames, dfp_profile_frame(catalog->tables, frame));
        return;
    }
    dfp_each (level, &catalog->levels) {
        if (level != catalog->levels.items) {
            if (!level->function.name)
                continue;
            frame.function = add_function(catalog->tables, module, level->function);
            frame.flags |= DFP_FRAME_INLINED;
        }
        frame.file = level->file;
        frame.line = level->line;
        dfp_push(frames, dfp_profile_frame(catalog->tables, frame));
    }
}

bool dfp_catalog_variable(struct dfp_catalog *catalog, uint64_t address, struct dfp_buffer *name)
{
    struct dfp_symtab *table = &catalog->variables;

    dfp_guard_begin();
    if (!table->of_variables) {
        table->of_variables = true;
        if (!dfp_symtab_add(table, &catalog->debug_file, SHT_SYMTAB) &&
            !dfp_symtab_add(table, catalog->image, SHT_SYMTAB))
            dfp_symtab_add(table, catalog->image, SHT_DYNSYM);
    }
    uint64_t start = dfp_symtab_find(table, address, NULL, &catalog->symbols);
    bool found = catalog->symbols.len && is_readable(catalog);
    if (found)
        dfp_demangle(catalog->symbols.items[0], name);
    if (found && address > start)
        dfp_buffer_printf(name, "+0x%" PRIx64, address - start);
    return dfp_guard_end() && found;
}

uint64_t dfp_catalog_start(const struct dfp_catalog *catalog, uint64_t address)
{
    struct dfp_go_frame go;
    struct dfp_fde bounds;

    if (dfp_go_frame_at(&catalog->go, address, &go))
        return go.entry;
    return dfp_fde_find(&catalog->bounds, address, &bounds) ? bounds.start : address;
}

struct dfp_code_bounds dfp_catalog_bounds(struct dfp_catalog *catalog, uint64_t address)
{
    struct dfp_go_frame go;
    struct dfp_fde fde;

    if (dfp_go_frame_at(&catalog->go, address, &go))
        return (struct dfp_code_bounds){go.entry, go.end};
    if (dfp_fde_find(&catalog->bounds, address, &fde))
        return (struct dfp_code_bounds){fde.start, fde.end};
    const struct dfp_symbol *symbol = dfp_symtab_cover(&catalog->symtab, address, NULL);
    return symbol ? (struct dfp_code_bounds){symbol->start, symbol->start + symbol->size}
                  : (struct dfp_code_bounds){address, address + 1};
}

uint64_t dfp_catalog_entry(struct dfp_catalog *catalog, uint64_t address)
{
    uint64_t entry = catalog->info && is_readable(catalog) ? dfp_debug_info_entry(catalog->info, address) : 0;
    return entry ? entry : dfp_catalog_start(catalog, address);
}

bool dfp_catalog_tail_calls(struct dfp_catalog *catalog, uint64_t entry, dfp_tail_call_array *calls)
{
    return catalog->info && is_readable(catalog) && dfp_debug_info_tail_calls(catalog->info, entry, calls);
}
