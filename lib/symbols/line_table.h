/* Addresses to lines, from a unit's DWARF line program. libdw sorts the rows of all sequences into one list,
 * where those of code that the linker discarded, which start at address 0, lie among those of live code. */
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

/* A zeroed table is empty. */
struct dfp_line_table {
    struct dfp_cursor program;
    const uint8_t *operand_counts; /* by opcode, from 1 */
    uint8_t instruction_bytes, line_range, first_special;
    int8_t line_base;
    DFP_ARRAY(struct dfp_line_run) runs; /* by address */
};

/* `section` is .debug_line from the unit's offset on. Its bytes must outlive the table. */
void dfp_line_table_init(struct dfp_line_table *table, struct dfp_cursor section);
void dfp_line_table_deinit(struct dfp_line_table *table);
bool dfp_line_table_find(const struct dfp_line_table *table, uint64_t address, struct dfp_line_row *row);

/* Linkers leave discarded code at address 0 or 1, or just below 0. */
static inline bool dfp_is_discarded(uint64_t start)
{
    return start + 2 < 4;
}
