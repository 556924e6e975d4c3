#include "symbols/units.h"

#include "symbols/sorted.h"
#include "symbols/x86_calls.h"

#include <dwarf.h>

/* Each view takes a mapping, and past so many little of the file is spared. */
enum { MAX_DEPTH = 256, MAX_VIEWS = 512 };

void dfp_units_deinit(struct dfp_units *units)
{
    dfp_each (unit, &units->units) {
        dfp_array_free(&unit->functions);
        dfp_line_table_deinit(&unit->lines);
        dfp_split_unit_close(unit->split);
        dfp_unit_view_close(&unit->view);
    }
    dfp_array_free(&units->units);
    dfp_array_free(&units->listed);
    dfp_array_free(&units->all);
    dfp_map_free(&units->unit_ids);
}

static void add_range(dfp_die_ranges *ranges, uint64_t start, uint64_t end, Dwarf_Off die)
{
    if (!dfp_is_discarded(start) && end > start)
        dfp_push(ranges, (struct dfp_die_range){start, end, die});
}

static void add_ranges_of(dfp_die_ranges *ranges, const struct dfp_split_unit *split, Dwarf_Die *die,
                          Dwarf_Off offset)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t next = 0; (next = dfp_split_ranges(split, die, next, &base, &start, &end)) > 0;)
        add_range(ranges, start, end, offset);
}

/* Of ranges that start together, the first entry sorts last and so is the one found. */
static int by_start(const void *left, const void *right)
{
    const struct dfp_die_range *a = left, *b = right;
    return a->start != b->start ? DFP_ORDER(a->start, b->start) : DFP_ORDER(b->die, a->die);
}

static const struct dfp_die_range *find_range(const dfp_die_ranges *ranges, uint64_t address)
{
    uint32_t count = dfp_count_up_to(ranges, start, address);
    return count && address < ranges->items[count - 1].end ? &ranges->items[count - 1] : NULL;
}

/* libdw would read the header of every unit for this. */
static void read_listed(struct dfp_units *units)
{
    enum { PAIR_BYTES = 2 * sizeof(uint64_t) };
    struct dfp_cursor sets = dfp_image_section_bytes(units->image, ".debug_aranges");

    units->read_listed = true;
    while (dfp_cursor_left(&sets)) {
        size_t offset_bytes, set_start = sets.pos;
        struct dfp_cursor set = dfp_dwarf_record(&sets, &offset_bytes);
        uint16_t version = dfp_cursor_u16(&set);
        uint64_t unit = dfp_cursor_uint(&set, offset_bytes);
        if (version != 2 || dfp_cursor_u8(&set) != sizeof(uint64_t) || dfp_cursor_u8(&set))
            continue;
        dfp_cursor_bytes(&set, -(sets.pos - set_start - dfp_cursor_left(&set)) % PAIR_BYTES);
        while (dfp_cursor_left(&set) >= PAIR_BYTES) {
            uint64_t start = dfp_cursor_u64(&set);
            add_range(&units->listed, start, start + dfp_cursor_u64(&set), unit);
        }
    }
    dfp_sort(&units->listed, by_start);
}

/* clang writes no .debug_aranges, and one program may mix its objects with gcc's. */
static void read_all(struct dfp_units *units)
{
    struct dfp_map is_listed = {0};
    Dwarf_Die root;
    size_t header_bytes;

    units->read_all = true;
    dfp_image_fetch_all(units->image);
    dfp_each (range, &units->listed)
        *dfp_map_slot(&is_listed, range->die, 0) = true;
    for (Dwarf_Off at = 0, next; !dwarf_nextcu(units->dwarf, at, &next, &header_bytes, NULL, NULL, NULL);
         at = next)
        if (!dfp_map_get(&is_listed, at, 0) && dwarf_offdie(units->dwarf, at + header_bytes, &root))
            add_ranges_of(&units->all, NULL, &root, at);
    dfp_sort(&units->all, by_start);
    dfp_map_free(&is_listed);
}

static bool may_hold_functions(int tag, bool everywhere)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module ||
           (everywhere &&
            (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
             tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type));
}

/* Nearly all functions are defined at the top or in namespaces, so the rest is walked only after a miss. */
static void index_functions(struct dfp_unit *unit, bool everywhere)
{
    Dwarf_Die path[MAX_DEPTH];
    int depth = dwarf_child(&unit->root, &path[0]) ? -1 : 0;

    unit->functions.len = 0;
    unit->searched_everywhere = everywhere;
    while (depth >= 0) {
        int tag = dwarf_tag(&path[depth]);
        if (tag == DW_TAG_subprogram)
            add_ranges_of(&unit->functions, unit->split, &path[depth], dwarf_dieoffset(&path[depth]));
        if (depth + 1 < MAX_DEPTH && may_hold_functions(tag, everywhere) &&
            !dwarf_child(&path[depth], &path[depth + 1]))
            depth++;
        else
            while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
                depth--;
    }
    dfp_sort(&unit->functions, by_start);
}

static bool open_unit(struct dfp_units *units, Dwarf_Off offset, struct dfp_unit *unit)
{
    Dwarf *dwarf = units->dwarf;
    size_t header_bytes;
    Dwarf_Off next;

    if (!dfp_image_is_fetched(units->image) && units->units.len < MAX_VIEWS &&
        dfp_unit_view_open(&unit->view, units->image, offset, units->shared)) {
        dwarf = unit->view.dwarf;
        offset = 0;
    } else {
        dfp_image_fetch_all(units->image);
    }
    if (!dwarf_nextcu(dwarf, offset, &next, &header_bytes, NULL, NULL, NULL) &&
        dwarf_offdie(dwarf, offset + header_bytes, &unit->skeleton))
        return true;
    dfp_unit_view_close(&unit->view);
    return false;
}

static struct dfp_unit *unit_at(struct dfp_units *units, Dwarf_Off offset)
{
    uint32_t *id = dfp_map_slot(&units->unit_ids, offset, 0);
    struct dfp_unit unit = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word line_offset;

    if (*id)
        return &units->units.items[*id - 1];
    if (!open_unit(units, offset, &unit))
        return NULL;
    if (units->split_files && dfp_split_file_name(&unit.skeleton))
        unit.split = dfp_split_unit_open(units->split_files, &unit.skeleton, &unit.root);
    if (!unit.split)
        unit.root = unit.skeleton;
    if (!dwarf_formudata(dwarf_attr(&unit.skeleton, DW_AT_stmt_list, &attribute), &line_offset)) {
        dfp_fetch_dwarf_record(units->image, units->line_sections.programs, line_offset);
        dfp_line_table_init(&unit.lines, &units->line_sections, line_offset);
    }
    index_functions(&unit, false);
    *id = dfp_push(&units->units, unit) + 1;
    return dfp_last(&units->units);
}

struct dfp_unit *dfp_units_find(struct dfp_units *units, uint64_t address)
{
    if (!units->read_listed)
        read_listed(units);
    const struct dfp_die_range *range = find_range(&units->listed, address);
    struct dfp_plt_stub stub;
    if (!range && !units->read_all && !dfp_plt_find(units->image, address, &stub)) /* no unit has a stub */
        read_all(units);
    range = range ? range : find_range(&units->all, address);
    struct dfp_unit *unit = range ? unit_at(units, range->die) : NULL;
    return units->image->damaged ? NULL : unit;
}

static bool is_block(int tag)
{
    return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool covers(const struct dfp_unit *unit, Dwarf_Die *die, uint64_t address)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t next = 0; (next = dfp_split_ranges(unit->split, die, next, &base, &start, &end)) > 0;)
        if (address >= start && address < end)
            return true;
    return false;
}

/* Compilers list the range with the entry first, before any cold part. */
bool dfp_unit_function(struct dfp_unit *unit, uint64_t address, Dwarf_Die *function, uint64_t *entry)
{
    Dwarf_Addr base, end;

    if (!find_range(&unit->functions, address) && !unit->searched_everywhere)
        index_functions(unit, true);
    const struct dfp_die_range *range = find_range(&unit->functions, address);
    return range && dwarf_offdie(dwarf_cu_getdwarf(unit->root.cu), range->die, function) &&
           dfp_split_ranges(unit->split, function, 0, &base, entry, &end) > 0;
}

void dfp_unit_chain(struct dfp_unit *unit, uint64_t address, dfp_die_array *chain)
{
    Dwarf_Die die;
    uint64_t entry;

    chain->len = 0;
    if (!dfp_unit_function(unit, address, &die, &entry))
        return;
    dfp_push(chain, die);
    for (int rc = dwarf_child(&die, &die); !rc && chain->len < MAX_DEPTH;) {
        int tag = dwarf_tag(&die);
        bool inside = (tag == DW_TAG_inlined_subroutine || is_block(tag)) && covers(unit, &die, address);
        if (inside && tag == DW_TAG_inlined_subroutine)
            dfp_push(chain, die);
        rc = inside ? dwarf_child(&die, &die) : dwarf_siblingof(&die, &die);
    }
}

/* Entries are laid out in order, so the way to one goes through the last child that starts before it. */
void dfp_die_parents(Dwarf_Die *die, dfp_die_array *parents)
{
    Dwarf_Die at, next;

    parents->len = 0;
    if (!dwarf_diecu(die, &at, NULL, NULL))
        return;
    while (parents->len < MAX_DEPTH && !dwarf_child(&at, &at)) {
        while (!dwarf_siblingof(&at, &next) && next.addr <= die->addr)
            at = next;
        if (at.addr >= die->addr)
            return;
        dfp_push(parents, at);
    }
    parents->len = 0;
}
