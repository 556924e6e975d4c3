#include "symbols/split_dwarf.h"

#include "base/memory.h"
#include "base/text.h"

#include <dwarf.h>

enum part { INFO, ABBREVIATIONS, STRING_OFFSETS, STRINGS, ADDRESSES, RANGES, PART_COUNT };

static const char *const part_names[PART_COUNT] = {".debug_info.dwo",        ".debug_abbrev.dwo",
                                                   ".debug_str_offsets.dwo", ".debug_str.dwo",
                                                   ".debug_addr.dwo",        ".debug_rnglists.dwo"};

struct dfp_split_files {
    struct dfp_image *holder;
    DFP_ARRAY(char *) folders; /* where files are looked for, each ending in a slash */
    pid_t pid;
    DFP_ARRAY(struct dfp_image) packages;
};

struct dfp_split_unit {
    struct dfp_image file; /* closed when the unit is in a package */
    struct dfp_image view; /* what libdw is shown */
    Dwarf *dwarf;
    struct dfp_cursor parts[PART_COUNT];
    uint64_t base_address;
    Dwarf_Half version;
};

static void add_folder_of(struct dfp_split_files *files, const char *path)
{
    dfp_push(&files->folders, dfp_format("%.*s", (int)(dfp_basename(path) - path), path));
}

/* Takes the path. */
static void add_package(struct dfp_split_files *files, char *path)
{
    struct dfp_image package;

    if (!dfp_image_open(&package, path))
        dfp_push(&files->packages, package);
    free(path);
}

struct dfp_split_files *dfp_split_files_open(const struct dfp_debug_search *search, struct dfp_image *holder)
{
    struct dfp_split_files *files = dfp_alloc(1, sizeof *files);

    *files = (struct dfp_split_files){.holder = holder, .pid = search->pid};
    add_folder_of(files, search->path);
    if (strcmp(holder->path, search->path) != 0) {
        add_folder_of(files, holder->path);
        add_package(files, dfp_format("%s.dwp", holder->path));
    }
    dfp_each (folder, &search->options->symbol_dirs)
        dfp_push(&files->folders, dfp_format("%s/", *folder));
    dfp_push(&files->folders, dfp_format(DFP_SYSTEM_DEBUG_DIR "%s", files->folders.items[0]));
    if (search->pid)
        dfp_push(&files->folders, dfp_format("/proc/%d/root%s", search->pid, files->folders.items[0]));
    dfp_each (folder, &files->folders)
        add_package(files, dfp_format("%s%s.dwp", *folder, dfp_basename(search->path)));
    return files;
}

void dfp_split_files_close(struct dfp_split_files *files)
{
    if (!files)
        return;
    dfp_each (folder, &files->folders)
        free(*folder);
    dfp_each (package, &files->packages)
        dfp_image_close(package);
    dfp_array_free(&files->folders);
    dfp_array_free(&files->packages);
    free(files);
}

/* DWARF 5 made GNU's attributes standard, under new numbers. */
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned standard, unsigned gnu, Dwarf_Attribute *room)
{
    return dwarf_attr(die, standard, room) ? room : dwarf_attr(die, gnu, room);
}

const char *dfp_split_file_name(Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(either(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
}

/* ---- A unit's parts ---- */

static struct dfp_cursor from(struct dfp_cursor bytes, uint64_t offset)
{
    dfp_cursor_bytes(&bytes, offset);
    return dfp_cursor_slice(&bytes, dfp_cursor_left(&bytes));
}

static uint64_t number_at(struct dfp_cursor bytes, uint64_t index, size_t width)
{
    bytes = from(bytes, index * width);
    return dfp_cursor_uint(&bytes, width);
}

/* The unit's share of a section of the binary, which starts where the skeleton says. */
static struct dfp_cursor share_of(struct dfp_image *holder, const char *section, Dwarf_Attribute *start)
{
    Dwarf_Word offset = 0;

    dwarf_formudata(start, &offset);
    return from(dfp_image_contents(holder, section), offset);
}

static void take_sections(struct dfp_split_unit *unit, struct dfp_image *file)
{
    for (int part = 0; part < PART_COUNT; part++)
        if (part != ADDRESSES && (part != RANGES || unit->version >= 5))
            unit->parts[part] = dfp_image_contents(file, part_names[part]);
}

/* The row of a package's index that has this id, from 1; 0 when there is none. */
static uint64_t find_row(struct dfp_cursor ids, struct dfp_cursor rows, uint32_t slots, uint64_t id)
{
    uint64_t slot = id, stride = id >> 32 | 1;

    for (uint32_t tries = 0; tries < slots; tries++, slot += stride) {
        uint64_t row = number_at(rows, slot % slots, sizeof(uint32_t));
        if (!row || number_at(ids, slot % slots, sizeof(uint64_t)) == id)
            return row;
    }
    return 0;
}

static bool take_from_package(struct dfp_split_unit *unit, struct dfp_image *package, uint64_t id)
{
    static const uint32_t column_ids[PART_COUNT] = {[INFO] = DW_SECT_INFO,
                                                    [ABBREVIATIONS] = DW_SECT_ABBREV,
                                                    [STRING_OFFSETS] = DW_SECT_STR_OFFSETS,
                                                    [RANGES] = DW_SECT_RNGLISTS};
    struct dfp_cursor index = from(dfp_image_contents(package, ".debug_cu_index"), sizeof(uint32_t));
    uint64_t columns = dfp_cursor_u32(&index), units = dfp_cursor_u32(&index), slots = dfp_cursor_u32(&index);
    struct dfp_cursor ids = dfp_cursor_slice(&index, slots * sizeof(uint64_t));
    struct dfp_cursor rows = dfp_cursor_slice(&index, slots * sizeof(uint32_t));
    uint64_t row = index.bad ? 0 : find_row(ids, rows, (uint32_t)slots, id);

    if (!row || row > units || columns > dfp_cursor_left(&index))
        return false;
    take_sections(unit, package);
    /* A row of section ids, then a row of offsets for each unit, then a row of sizes for each. */
    for (uint64_t column = 0; column < columns; column++)
        for (int part = 0; part < PART_COUNT; part++) {
            if (!column_ids[part] || column_ids[part] != number_at(index, column, sizeof(uint32_t)) ||
                (part == RANGES && unit->version < 5))
                continue;
            struct dfp_cursor rest =
                from(unit->parts[part], number_at(index, row * columns + column, sizeof(uint32_t)));
            unit->parts[part] =
                dfp_cursor_slice(&rest, number_at(index, (units + row) * columns + column, sizeof(uint32_t)));
        }
    return true;
}

static void close_view(struct dfp_split_unit *unit)
{
    dwarf_end(unit->dwarf);
    unit->dwarf = NULL;
    dfp_image_close(&unit->view);
    dfp_image_close(&unit->file);
}

/* Whether the parts hold the unit with this id. A file from another build does not. */
static bool open_view(struct dfp_split_unit *unit, uint64_t id, Dwarf_Die *root)
{
    uint64_t found_id;
    uint8_t type;

    if (!dfp_image_open_sections(&unit->view, part_names, unit->parts, RANGES))
        unit->dwarf = dwarf_begin_elf(unit->view.elf, DWARF_C_READ, NULL);
    for (Dwarf_CU *cu = NULL; unit->dwarf && !dwarf_get_units(unit->dwarf, cu, &cu, NULL, &type, root, NULL);)
        if (type == DW_UT_split_compile &&
            !dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &found_id, NULL, NULL) && found_id == id)
            return true;
    close_view(unit);
    return false;
}

/* Takes the path. */
static bool open_file(struct dfp_split_unit *unit, char *path, uint64_t id, Dwarf_Die *root)
{
    int rc = dfp_image_open(&unit->file, path);

    free(path);
    if (rc)
        return false;
    take_sections(unit, &unit->file);
    return open_view(unit, id, root);
}

static bool find_unit(struct dfp_split_files *files, Dwarf_Die *skeleton, uint64_t id,
                      struct dfp_split_unit *unit, Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    const char *name = dfp_split_file_name(skeleton);
    const char *built_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));

    built_in = built_in && name[0] != '/' ? built_in : "";
    dfp_each (package, &files->packages)
        if (dfp_image_intact(package) && take_from_package(unit, package, id) && open_view(unit, id, root))
            return true;
    if (open_file(unit, dfp_format("%s/%s", built_in, name), id, root))
        return true;
    /* A build folder may have been moved with any number of its parents, or the files gathered in one place.
     */
    dfp_each (folder, &files->folders)
        for (const char *tail = name; tail; tail = strchr(tail + 1, '/'))
            if (open_file(unit, dfp_format("%s%s", *folder, tail), id, root))
                return true;
    return files->pid &&
           open_file(unit, dfp_format("/proc/%d/root/%s/%s", files->pid, built_in, name), id, root);
}

struct dfp_split_unit *dfp_split_unit_open(struct dfp_split_files *files, Dwarf_Die *skeleton,
                                           Dwarf_Die *root)
{
    struct dfp_split_unit *unit = dfp_alloc(1, sizeof *unit);
    Dwarf_Attribute attribute;
    uint64_t id = 0;

    dwarf_cu_info(skeleton->cu, &unit->version, NULL, NULL, NULL, &id, NULL, NULL);
    dwarf_lowpc(skeleton, &unit->base_address);
    unit->parts[ADDRESSES] = share_of(files->holder, ".debug_addr",
                                      either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &attribute));
    unit->parts[RANGES] =
        share_of(files->holder, ".debug_ranges", dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute));
    if (*dfp_split_file_name(skeleton) && find_unit(files, skeleton, id, unit, root))
        return unit;
    free(unit);
    return NULL;
}

void dfp_split_unit_close(struct dfp_split_unit *unit)
{
    if (unit)
        close_view(unit);
    free(unit);
}

/* ---- Ranges ---- */

enum entry { END, NEW_BASE, RANGE };

static enum entry read_entry_4(struct dfp_cursor *list, Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
    uint64_t first = dfp_cursor_u64(list), second = dfp_cursor_u64(list);

    if (first == UINT64_MAX) {
        *base = second;
        return NEW_BASE;
    }
    *start = *base + first;
    *end = *base + second;
    return first || second ? RANGE : END;
}

static uint64_t read_address(const struct dfp_split_unit *unit, struct dfp_cursor *list)
{
    return number_at(unit->parts[ADDRESSES], dfp_cursor_varint(list), sizeof(uint64_t));
}

/* A split unit cannot hold addresses, so only the kinds of entry without them occur. */
static enum entry read_entry_5(const struct dfp_split_unit *unit, struct dfp_cursor *list, Dwarf_Addr *base,
                               Dwarf_Addr *start, Dwarf_Addr *end)
{
    switch (dfp_cursor_u8(list)) {
    case DW_RLE_base_addressx:
        *base = read_address(unit, list);
        return NEW_BASE;
    case DW_RLE_startx_endx:
        *start = read_address(unit, list);
        *end = read_address(unit, list);
        return RANGE;
    case DW_RLE_startx_length:
        *start = read_address(unit, list);
        *end = *start + dfp_cursor_varint(list);
        return RANGE;
    case DW_RLE_offset_pair:
        *start = *base + dfp_cursor_varint(list);
        *end = *base + dfp_cursor_varint(list);
        return RANGE;
    default:
        return END;
    }
}

/* Where the list that an attribute names starts, in the unit's part. */
static uint64_t list_offset(const struct dfp_split_unit *unit, Dwarf_Attribute *attribute)
{
    enum { HEADER_BYTES = 12 };
    struct dfp_cursor info = unit->parts[INFO];
    struct dfp_cursor value = from(info, (uintptr_t)attribute->valp - (uintptr_t)info.data);

    if (attribute->form != DW_FORM_rnglistx)
        return dfp_cursor_u32(&value);
    return HEADER_BYTES +
           number_at(from(unit->parts[RANGES], HEADER_BYTES), dfp_cursor_varint(&value), sizeof(uint32_t));
}

ptrdiff_t dfp_split_ranges(const struct dfp_split_unit *unit, Dwarf_Die *die, ptrdiff_t next,
                           Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
    Dwarf_Attribute attribute;
    enum entry entry = NEW_BASE;

    if (!unit || !dwarf_attr(die, DW_AT_ranges, &attribute))
        return dwarf_ranges(die, next, base, start, end);
    struct dfp_cursor list = unit->parts[RANGES];
    dfp_cursor_bytes(&list, next ? (size_t)next : list_offset(unit, &attribute));
    *base = next ? *base : unit->base_address;
    while (entry == NEW_BASE && !list.bad)
        entry = unit->version < 5 ? read_entry_4(&list, base, start, end)
                                  : read_entry_5(unit, &list, base, start, end);
    return entry == RANGE && !list.bad ? (ptrdiff_t)list.pos : 0;
}
