/* libdw reads the header of every unit before the one that it is asked for, and keeps a table for each. A
 * view shows it one unit alone, so that only that unit's bytes have to be fetched from the cache. */
#pragma once

#include "symbols/image.h"

/* The sections that names and lines come from. NULL ends the list. */
extern const char *const dfp_unit_sections[];

/* A zeroed view is closed. */
struct dfp_unit_view {
    struct dfp_image image;
    Dwarf *dwarf; /* its one unit is at offset 0 */
};

/* Fetches the sections that units share, such as the strings. */
void dfp_fetch_for_all_units(struct dfp_image *whole);
/* False for a unit that may refer to others. `shared` is the file from dwz, or NULL. */
bool dfp_unit_view_open(struct dfp_unit_view *view, struct dfp_image *whole, uint64_t offset, Dwarf *shared);
void dfp_unit_view_close(struct dfp_unit_view *view);

/* Reads a length in DWARF's 32-bit or 64-bit form, and gives what it is the length of. */
struct dfp_cursor dfp_dwarf_record(struct dfp_cursor *section, size_t *offset_bytes);
/* Fetches the record at an offset, and gives it with its length. */
struct dfp_cursor dfp_fetch_dwarf_record(struct dfp_image *image, struct dfp_cursor section, uint64_t offset);
