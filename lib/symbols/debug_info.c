#include "symbols/debug_info.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/units.h"

#include <dwarf.h>

enum { MAX_ORIGIN_HOPS = 8, MAX_SCOPE_DEPTH = 256, CHECKED_UNITS = 128 };

struct dfp_debug_info {
    struct dfp_profile *tables;
    struct dfp_units units;
    struct dfp_unit *unit;        /* of the address in hand */
    struct dfp_image shared_file; /* from dwz */

    struct dfp_map paths; /* a unit and a file's number, to text */
    struct dfp_map function_ids;
    DFP_ARRAY(struct dfp_function) functions; /* by id - 1 */
    dfp_die_array chain, parents;
    struct dfp_buffer text;
};

static const char *text_attribute(const struct dfp_debug_info *info, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute room, *attribute = dwarf_attr_integrate(die, name, &room);
    uint8_t offset_bytes;
    Dwarf_Die unit;

    if (info->units.shared || dwarf_whatform(attribute) != DW_FORM_GNU_strp_alt)
        return dwarf_formstring(attribute);
    /* libdw does not open a shared file that holds nothing but strings. */
    if (!dwarf_diecu(die, &unit, NULL, &offset_bytes))
        return NULL;
    struct dfp_cursor offset = {.data = attribute->valp, .len = offset_bytes};
    struct dfp_cursor strings = dfp_image_section_bytes(&info->shared_file, ".debug_str");
    dfp_cursor_bytes(&strings, dfp_cursor_uint(&offset, DFP_MIN(offset_bytes, sizeof(uint32_t))));
    const char *text = dfp_cursor_text(&strings);
    return strings.bad ? NULL : text;
}

static uint32_t number_of(Dwarf_Attribute *attribute)
{
    Dwarf_Word number;
    return dwarf_formudata(attribute, &number) ? 0 : (uint32_t)number;
}

/* `link` holds the file's name, then its build id. */
static void open_shared(struct dfp_debug_info *info, const struct dfp_debug_search *search,
                        const struct dfp_image *image, struct dfp_cursor link)
{
    const char *name = dfp_cursor_text(&link);

    if (!dfp_cursor_left(&link))
        return;
    struct dfp_build_id id = dfp_build_id_of(link.data + link.pos, dfp_cursor_left(&link));
    if (!dfp_debug_file_find_shared(search, image, name, id.hex, &info->shared_file))
        return;
    dfp_image_use_cache(&info->shared_file, search->options->cache_folder);
    info->units.shared = dfp_image_dwarf(&info->shared_file, dfp_unit_sections);
    dfp_image_fetch_all(&info->shared_file);
    if (info->units.shared)
        dwarf_setalt(info->units.dwarf, info->units.shared);
}

/* The first units stand for them all: opening every .dwo of a large program would take too long. */
static void find_split_files(struct dfp_debug_info *info, const struct dfp_debug_search *search,
                             struct dfp_image *image)
{
    Dwarf_Die skeleton, root;
    Dwarf_CU *unit = NULL;

    if (!dfp_image_section(image, ".debug_addr", NULL)) /* which every skeleton needs */
        return;
    dfp_image_fetch_all(image);
    info->units.split_files = dfp_split_files_open(search, image);
    for (int count = 0; count < CHECKED_UNITS &&
                        !dwarf_get_units(info->units.dwarf, unit, &unit, NULL, NULL, &skeleton, NULL);
         count++) {
        const char *name = skeleton.addr ? dfp_split_file_name(&skeleton) : NULL;
        struct dfp_split_unit *split =
            name ? dfp_split_unit_open(info->units.split_files, &skeleton, &root) : NULL;
        dfp_split_unit_close(split);
        if (name && !split) {
            dfp_buffer_printf(search->remarks,
                              "; %s is missing or from another build, and no %s.dwp holds it, so inlined "
                              "frames are missing",
                              name, dfp_basename(search->path));
            return;
        }
    }
}

struct dfp_debug_info *dfp_debug_info_open(const struct dfp_debug_search *search, struct dfp_image *image,
                                           struct dfp_profile *tables)
{
    struct dfp_cursor link = dfp_image_section_bytes(image, DFP_SHARED_LINK_SECTION);

    dfp_image_use_cache(image, search->options->cache_folder);
    Dwarf *dwarf =
        dfp_image_section(image, ".debug_info", NULL) ? dfp_image_dwarf(image, dfp_unit_sections) : NULL;
    if (!dwarf)
        return NULL;

    struct dfp_debug_info *info = dfp_alloc(1, sizeof *info);
    info->tables = tables;
    info->units.image = image;
    info->units.dwarf = dwarf;
    dfp_fetch_for_all_units(image);
    info->units.line_sections = (struct dfp_line_sections){dfp_image_contents(image, ".debug_line"),
                                                           dfp_image_contents(image, ".debug_line_str"),
                                                           dfp_image_contents(image, ".debug_str")};
    open_shared(info, search, image, link);
    find_split_files(info, search, image);
    return info;
}

void dfp_debug_info_close(struct dfp_debug_info *info)
{
    if (!info)
        return;
    dfp_units_deinit(&info->units);
    dwarf_end(info->units.dwarf);
    dwarf_end(info->units.shared);
    dfp_image_close(&info->shared_file);
    dfp_split_files_close(info->units.split_files);
    dfp_map_free(&info->paths);
    dfp_map_free(&info->function_ids);
    dfp_array_free(&info->functions);
    dfp_array_free(&info->chain);
    dfp_array_free(&info->parents);
    dfp_buffer_free(&info->text);
    free(info);
}

/* ---- Files ---- */

/* Drops "." and "x/..", so that a header has one name whoever includes it. */
static void tidy_path(const char *path, struct dfp_buffer *out)
{
    size_t fixed = path[0] == '/';

    out->len = 0;
    dfp_buffer_append(out, "/", fixed);
    for (size_t len; *(path += strspn(path, "/")); path += len) {
        len = strcspn(path, "/");
        bool up = len == 2 && path[0] == '.' && path[1] == '.';
        if (up && out->len > fixed) {
            for (out->len--; out->len > fixed && out->data[out->len - 1] != '/';)
                out->len--;
        } else if (len != 1 || path[0] != '.') {
            dfp_buffer_append(out, path, len + (path[len] == '/'));
            fixed = up ? out->len : fixed;
        }
    }
}

static uint32_t path_text(struct dfp_debug_info *info, Dwarf_Die *unit, const char *file)
{
    /* The table has already put the folder before some files, which shows only when it is a relative one. */
    const char *folder = text_attribute(info, unit, DW_AT_comp_dir);
    bool whole = file[0] == '/' || !folder || !*folder ||
                 (!strncmp(file, folder, strlen(folder)) && file[strlen(folder)] == '/');
    char *path = whole ? dfp_format("%s", file) : dfp_format("%s/%s", folder, file);
    char *real = path[0] == '/' && strstr(path, "/../") ? realpath(path, NULL) : NULL; /* ".." after a link */
    tidy_path(real ? real : path, &info->text);
    free(real);
    free(path);
    return dfp_profile_text(info->tables, dfp_buffer_text(&info->text));
}

/* libdw cannot give a unit's files without sorting all its lines, so it is asked only about other units,
 * which dwz and link-time optimisation refer to. */
static uint32_t numbered_file(struct dfp_debug_info *info, Dwarf_Die *unit, uint32_t number)
{
    uint32_t *text = dfp_map_slot(&info->paths, (uintptr_t)unit->addr, number);
    Dwarf_Files *files;
    size_t count;

    if (*text)
        return *text;
    char *own =
        unit->addr == info->unit->skeleton.addr ? dfp_line_table_path(&info->unit->lines, number) : NULL;
    const char *file =
        own || dwarf_getsrcfiles(unit, &files, &count) ? own : dwarf_filesrc(files, number, NULL, NULL);
    *text = file ? path_text(info, unit, file) : 0;
    free(own);
    return *text;
}

/* A file number counts in the unit that holds the attribute, which need not be the entry's. A split unit's
 * counts in its skeleton. */
static uint32_t file_of(struct dfp_debug_info *info, Dwarf_Attribute *attribute)
{
    Dwarf_Half version;
    Dwarf_Die unit;

    if (!attribute || !dwarf_cu_die(attribute->cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (version < 5 && !number_of(attribute)))
        return 0;
    return numbered_file(info, info->unit->split ? &info->unit->skeleton : &unit, number_of(attribute));
}

/* ---- Functions ---- */

/* Replaces *die with the entry that the attribute leads to, and so on from there. */
static void follow(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;

    for (int hop = 0; hop < MAX_ORIGIN_HOPS && dwarf_formref_die(dwarf_attr(die, name, &attribute), &target);
         hop++)
        *die = target;
}

static bool is_cplusplus(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* gcc gives no linkage name to lambdas and to what is in an anonymous namespace. */
static void append_qualifiers(struct dfp_debug_info *info, Dwarf_Die declaration)
{
    follow(&declaration, DW_AT_specification);
    dfp_die_parents(&declaration, &info->parents);
    dfp_each (parent, &info->parents) {
        const char *name = text_attribute(info, parent, DW_AT_name);
        int tag = dwarf_tag(parent);
        if (!name && tag == DW_TAG_namespace)
            name = "(anonymous namespace)";
        if (tag != DW_TAG_lexical_block)
            dfp_buffer_printf(&info->text, "%s::", name ? name : "{unnamed}");
    }
}

static struct dfp_function describe(struct dfp_debug_info *info, Dwarf_Die *die)
{
    const char *symbol = text_attribute(info, die, DW_AT_linkage_name),
               *name = text_attribute(info, die, DW_AT_name);
    Dwarf_Attribute attribute;
    struct dfp_function function = {
        .file = file_of(info, dwarf_attr_integrate(die, DW_AT_decl_file, &attribute))};

    function.line = number_of(dwarf_attr_integrate(die, DW_AT_decl_line, &attribute));
    symbol = symbol ? symbol : text_attribute(info, die, DW_AT_MIPS_linkage_name);
    info->text.len = 0;
    if (symbol && (dfp_is_mangled(symbol) || !name)) {
        dfp_demangle(symbol, &info->text);
        function.symbol = dfp_profile_text(info->tables, symbol);
    } else if (name) {
        if (is_cplusplus(die))
            append_qualifiers(info, *die);
        dfp_buffer_printf(&info->text, "%s", name);
    }
    function.name = dfp_profile_text(info->tables, dfp_buffer_text(&info->text));
    return function;
}

static struct dfp_function function_of(struct dfp_debug_info *info, Dwarf_Die die)
{
    follow(&die, DW_AT_abstract_origin);
    uint32_t *id = dfp_map_slot(&info->function_ids, (uintptr_t)die.addr, 0);
    if (!*id)
        *id = dfp_push(&info->functions, describe(info, &die)) + 1;
    return info->functions.items[*id - 1];
}

/* gcc lists its switches unless told not to; clang only when told to. The last -O counts. */
static bool is_unoptimised(const struct dfp_debug_info *info, Dwarf_Die *unit)
{
    const char *producer = text_attribute(info, unit, DW_AT_producer), *level = NULL;

    if (!producer || !strstr(producer, " -g") || strstr(producer, "GNU GIMPLE") ||
        strstr(producer, "GNU AS") || strstr(producer, "rustc"))
        return false;
    for (const char *at = producer; (at = strstr(at, " -O")); at++)
        level = at + 3;
    return !level || *level == '0';
}

void dfp_debug_info_find(struct dfp_debug_info *info, uint64_t address, dfp_level_array *levels)
{
    struct dfp_unit *unit = info->unit = dfp_units_find(&info->units, address);
    Dwarf_Attribute attribute;
    struct dfp_line_row row;

    levels->len = 0;
    if (!unit || (info->shared_file.elf && !dfp_image_intact(&info->shared_file)))
        return;
    dfp_unit_chain(unit, address, &info->chain);
    dfp_each (die, &info->chain) {
        if (levels->len) {
            dfp_last(levels)->file = file_of(info, dwarf_attr(die, DW_AT_call_file, &attribute));
            dfp_last(levels)->line = number_of(dwarf_attr(die, DW_AT_call_line, &attribute));
        }
        dfp_push(levels, (struct dfp_level){.function = function_of(info, *die)});
    }
    if (!levels->len)
        dfp_resize(levels, 1);
    if (is_unoptimised(info, &unit->root))
        levels->items[0].function.flags |= DFP_FUNCTION_UNOPTIMISED;

    if (dfp_line_table_find(&unit->lines, address, &row)) {
        dfp_last(levels)->file = numbered_file(info, &unit->skeleton, row.file);
        dfp_last(levels)->line = row.line;
    }
}

/* ---- Tail calls ---- */

static uint64_t find_function(struct dfp_debug_info *info, uint64_t address, Dwarf_Die *function)
{
    struct dfp_unit *unit = dfp_units_find(&info->units, address);
    uint64_t entry;

    return unit && dfp_unit_function(unit, address, function, &entry) ? entry : 0;
}

uint64_t dfp_debug_info_entry(struct dfp_debug_info *info, uint64_t address)
{
    Dwarf_Die function;
    return find_function(info, address, &function);
}

/* DWARF 5 made GNU's attributes standard, under new numbers. */
static bool has_either(Dwarf_Die *die, unsigned standard, unsigned gnu)
{
    return dwarf_hasattr(die, standard) || dwarf_hasattr(die, gnu);
}

static bool add_tail_call(Dwarf_Die *site, dfp_tail_call_array *calls)
{
    Dwarf_Attribute attribute;
    struct dfp_tail_call call = {.is_end = !dwarf_attr(site, DW_AT_call_pc, &attribute)};

    if (!has_either(site, DW_AT_call_origin, DW_AT_abstract_origin) ||
        (call.is_end && !dwarf_attr(site, DW_AT_call_return_pc, &attribute) &&
         !dwarf_attr(site, DW_AT_low_pc, &attribute)) ||
        dwarf_formaddr(&attribute, &call.address))
        return false;
    dfp_push(calls, call);
    return true;
}

static bool add_tail_calls(Dwarf_Die *scope, int depth, dfp_tail_call_array *calls)
{
    Dwarf_Die die;

    for (int rc = dwarf_child(scope, &die); !rc; rc = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        bool is_scope = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
        if (is_scope && (depth == MAX_SCOPE_DEPTH || !add_tail_calls(&die, depth + 1, calls)))
            return false;
        if (!is_scope && has_either(&die, DW_AT_call_tail_call, DW_AT_GNU_tail_call) &&
            !add_tail_call(&die, calls))
            return false;
    }
    return true;
}

bool dfp_debug_info_tail_calls(struct dfp_debug_info *info, uint64_t entry, dfp_tail_call_array *calls)
{
    Dwarf_Die function;

    return entry && find_function(info, entry, &function) == entry &&
           (has_either(&function, DW_AT_call_all_calls, DW_AT_GNU_all_call_sites) ||
            has_either(&function, DW_AT_call_all_tail_calls, DW_AT_GNU_all_tail_call_sites)) &&
           add_tail_calls(&function, 0, calls);
}
