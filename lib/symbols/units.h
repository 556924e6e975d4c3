/* Finds the DWARF entries for an address. Only the compilation units that are asked about are indexed. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "symbols/line_table.h"
#include "symbols/split_dwarf.h"
#include "symbols/unit_view.h"

struct dfp_die_range {
    uint64_t start, end;
    Dwarf_Off die; /* for a unit, where its header starts */
};

typedef DFP_ARRAY(struct dfp_die_range) dfp_die_ranges;
typedef DFP_ARRAY(Dwarf_Die) dfp_die_array;

struct dfp_unit {
    Dwarf_Die skeleton; /* has the line table */
    Dwarf_Die root;     /* has the functions; the same entry unless the DWARF is split */
    struct dfp_split_unit *split;
    struct dfp_unit_view view; /* closed when the entries are those of the whole file */
    struct dfp_line_table lines;
    dfp_die_ranges functions;
    bool searched_everywhere;
};

/* Zero it and set the first five fields. */
struct dfp_units {
    struct dfp_image *image;
    Dwarf *dwarf;  /* it may be read only once all of the image is fetched */
    Dwarf *shared; /* from dwz, or NULL */
    struct dfp_line_sections line_sections;
    struct dfp_split_files *split_files; /* NULL when there can be no skeletons */
    dfp_die_ranges listed, all; /* the units in .debug_aranges; and every unit, once that has failed */
    bool read_listed, read_all;
    DFP_ARRAY(struct dfp_unit) units;
    struct dfp_map unit_ids;
};

void dfp_units_deinit(struct dfp_units *units);
/* NULL when no unit covers the address. The pointer lasts until the next call. */
struct dfp_unit *dfp_units_find(struct dfp_units *units, uint64_t address);
/* The function around an address, and where it is entered. */
bool dfp_unit_function(struct dfp_unit *unit, uint64_t address, Dwarf_Die *function, uint64_t *entry);
/* Replaces *chain with the function around an address, then each call inlined there; it may be empty. */
void dfp_unit_chain(struct dfp_unit *unit, uint64_t address, dfp_die_array *chain);
/* Replaces *parents with the entries between a unit's root and `die`, the outermost first. */
void dfp_die_parents(Dwarf_Die *die, dfp_die_array *parents);
