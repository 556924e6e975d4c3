/* With -gsplit-dwarf, a binary keeps only a skeleton of each unit. The rest is in a .dwo file, or packed with
 * the others into a .dwp file. libdw looks for a .dwo only where the compiler left it, and reads no package
 * before 0.191, so both are found here and shown to it as a file of one unit. */
#pragma once

#include "symbols/debug_file.h"

struct dfp_split_files;
struct dfp_split_unit;

/* `holder` has the skeletons. It and the strings of `search` must outlive the result. */
struct dfp_split_files *dfp_split_files_open(const struct dfp_debug_search *search, struct dfp_image *holder);
void dfp_split_files_close(struct dfp_split_files *files);

/* The file that a unit's entry names; NULL when the unit is no skeleton. */
const char *dfp_split_file_name(Dwarf_Die *skeleton);
/* NULL when no file holds the unit with the skeleton's id. Sets *root to its first entry. */
struct dfp_split_unit *dfp_split_unit_open(struct dfp_split_files *files, Dwarf_Die *skeleton,
                                           Dwarf_Die *root);
void dfp_split_unit_close(struct dfp_split_unit *unit);

/* As dwarf_ranges, which knows nothing of the skeleton that a split unit's ranges count from. `unit` may be
 * NULL, for an entry that is in the binary itself. */
ptrdiff_t dfp_split_ranges(const struct dfp_split_unit *unit, Dwarf_Die *die, ptrdiff_t next,
                           Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);
