#include "symbols/unit_view.h"

#include "base/memory.h"

#include <dwarf.h>

enum { INFO, ABBREVIATIONS, LINES, FIRST_SHARED };
enum { LONGEST_LENGTH_BYTES = 12, FIRST_FETCH_BYTES = 2048 };

const char *const dfp_unit_sections[] = {".debug_info",    ".debug_abbrev",      ".debug_line",
                                         ".debug_aranges", ".debug_str",         ".debug_line_str",
                                         ".debug_ranges",  ".debug_rnglists",    ".debug_addr",
                                         ".debug_types",   ".debug_str_offsets", NULL};

void dfp_fetch_for_all_units(struct dfp_image *whole)
{
    for (size_t i = FIRST_SHARED; dfp_unit_sections[i]; i++)
        dfp_image_fetch(whole, dfp_image_section_bytes(whole, dfp_unit_sections[i]));
}

struct dfp_cursor dfp_dwarf_record(struct dfp_cursor *section, size_t *offset_bytes)
{
    uint64_t len = dfp_cursor_u32(section);

    *offset_bytes = len == UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
    return dfp_cursor_slice(section, len == UINT32_MAX ? dfp_cursor_u64(section) : len);
}

static struct dfp_cursor fetch_part(struct dfp_image *image, struct dfp_cursor section, uint64_t offset,
                                    size_t most)
{
    dfp_cursor_bytes(&section, offset);
    struct dfp_cursor part = dfp_cursor_slice(&section, DFP_MIN(dfp_cursor_left(&section), most));
    dfp_image_fetch(image, part);
    return part;
}

struct dfp_cursor dfp_fetch_dwarf_record(struct dfp_image *image, struct dfp_cursor section, uint64_t offset)
{
    struct dfp_cursor rest = section;
    size_t offset_bytes;

    fetch_part(image, section, offset, LONGEST_LENGTH_BYTES);
    dfp_cursor_bytes(&rest, offset);
    dfp_dwarf_record(&rest, &offset_bytes);
    return rest.bad ? rest : fetch_part(image, section, offset, rest.pos - offset);
}

/* Reads a table of abbreviations to its end, or to the first form that can lead out of the unit. */
static bool stays_within_unit(struct dfp_cursor *table)
{
    while (dfp_cursor_varint(table)) {
        dfp_cursor_varint(table);   /* the tag */
        dfp_cursor_bytes(table, 1); /* whether it has children */
        for (uint64_t name = 1, form = 1; name || form;) {
            name = dfp_cursor_varint(table);
            form = dfp_cursor_varint(table);
            if (form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 || form == DW_FORM_indirect)
                return false;
            while (form == DW_FORM_implicit_const && dfp_cursor_u8(table) & 0x80)
                continue;
        }
    }
    return !table->bad;
}

/* A table of abbreviations does not state its length. */
static bool stands_alone(struct dfp_image *whole, struct dfp_cursor unit, struct dfp_cursor abbreviations)
{
    size_t offset_bytes;
    struct dfp_cursor header = dfp_dwarf_record(&unit, &offset_bytes);

    if (dfp_cursor_u16(&header) >= 5)
        dfp_cursor_bytes(&header, 2); /* the kind of unit, and the size of an address */
    uint64_t offset = dfp_cursor_uint(&header, offset_bytes);
    for (size_t len = FIRST_FETCH_BYTES; !header.bad; len *= 2) {
        struct dfp_cursor table = fetch_part(whole, abbreviations, offset, len);
        bool stays = stays_within_unit(&table);
        if (!table.bad || table.len < len)
            return stays;
    }
    return false;
}

bool dfp_unit_view_open(struct dfp_unit_view *view, struct dfp_image *whole, uint64_t offset, Dwarf *shared)
{
    struct dfp_cursor contents[DFP_COUNT(dfp_unit_sections) - 1];

    *view = (struct dfp_unit_view){0};
    for (size_t i = 0; i < DFP_COUNT(contents); i++)
        contents[i] = dfp_image_section_bytes(whole, dfp_unit_sections[i]);
    contents[INFO] = dfp_fetch_dwarf_record(whole, contents[INFO], offset);
    if (stands_alone(whole, contents[INFO], contents[ABBREVIATIONS]) &&
        !dfp_image_open_sections(&view->image, dfp_unit_sections, contents, DFP_COUNT(contents)))
        view->dwarf = dwarf_begin_elf(view->image.elf, DWARF_C_READ, NULL);
    if (!view->dwarf)
        dfp_image_close(&view->image);
    else if (shared)
        dwarf_setalt(view->dwarf, shared);
    return view->dwarf;
}

void dfp_unit_view_close(struct dfp_unit_view *view)
{
    dwarf_end(view->dwarf);
    dfp_image_close(&view->image);
    view->dwarf = NULL;
}
