/* Addresses to lines, from a unit's DWARF line program. libdw sorts the rows of all sequences into one list,
 * where those of code that the linker discarded, which start at address 0, lie among those of live code.
 * That sorting is also most of what naming would cost. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"

struct dfp_line_row {
    uint64_t address;
    uint32_t file, line;
};

/* A few rows of one sequence: the first, and where the program goes on after it. */
struct dfp_line_run {
    struct dfp_line_row row;
    uint64_t end;
    size_t next;
};

struct dfp_line_file {
    const char *name;
    uint64_t folder;
};

typedef DFP_ARRAY(struct dfp_line_file) dfp_line_files;

/* The sections that hold a program and its names. Their bytes must outlive the tables. */
struct dfp_line_sections {
    struct dfp_cursor programs, line_strings, strings;
};

/* A zeroed table is empty. */
struct dfp_line_table {
    struct dfp_cursor program;
    const uint8_t *operand_counts; /* by opcode, from 1 */
    uint8_t instruction_bytes, line_range, first_special;
    int8_t line_base;
    DFP_ARRAY(struct dfp_line_run) runs; /* by address */
    dfp_line_files folders, files;       /* by number; empty when they are in a form that is unknown here */
};

void dfp_line_table_init(struct dfp_line_table *table, const struct dfp_line_sections *sections,
                         uint64_t offset);
void dfp_line_table_deinit(struct dfp_line_table *table);
bool dfp_line_table_find(const struct dfp_line_table *table, uint64_t address, struct dfp_line_row *row);
/* A new string, which is relative to where the unit was compiled unless it is absolute; NULL for no such
 * file. */
char *dfp_line_table_path(const struct dfp_line_table *table, uint32_t file);

/* Linkers leave discarded code at address 0 or 1, or just below 0. */
static inline bool dfp_is_discarded(uint64_t start)
{
    return start + 2 < 4;
}
