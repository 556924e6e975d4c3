#include "symbols/line_table.h"

#include "base/memory.h"
#include "symbols/sorted.h"

#include <dwarf.h>

enum { ROWS_IN_A_RUN = 32, LAST_OPCODE = 255 };

struct machine {
    const struct dfp_line_table *table;
    struct dfp_cursor program;
    struct dfp_line_row row;
    bool placed, discarded; /* the sequence has had an address; and that was one of discarded code */
};

enum event { NOTHING, ROW, END_OF_SEQUENCE, END_OF_PROGRAM };

static uint64_t read_signed(struct dfp_cursor *c)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 63; shift += 7) {
        uint64_t byte = dfp_cursor_u8(c);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return byte & 0x40 ? value | UINT64_MAX << shift << 7 : value;
    }
    c->bad = true;
    return 0;
}

static enum event run_extended(struct machine *m)
{
    struct dfp_cursor operation = dfp_cursor_slice(&m->program, dfp_cursor_varint(&m->program));
    uint8_t opcode = dfp_cursor_u8(&operation);

    if (opcode == DW_LNE_set_address) {
        m->row.address = dfp_cursor_uint(&operation, DFP_MIN(dfp_cursor_left(&operation), sizeof(uint64_t)));
        m->discarded = m->placed ? m->discarded : dfp_is_discarded(m->row.address);
        m->placed = true;
    }
    return opcode == DW_LNE_end_sequence ? END_OF_SEQUENCE : NOTHING;
}

static enum event run_one(struct machine *m)
{
    const struct dfp_line_table *table = m->table;
    uint8_t opcode = dfp_cursor_u8(&m->program);

    if (opcode >= table->first_special) {
        unsigned step = (unsigned)(opcode - table->first_special);
        m->row.address += step / table->line_range * table->instruction_bytes;
        m->row.line += (uint32_t)table->line_base + step % table->line_range;
        return ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended(m);
    case DW_LNS_copy:
        return ROW;
    case DW_LNS_advance_pc:
        m->row.address += dfp_cursor_varint(&m->program) * table->instruction_bytes;
        break;
    case DW_LNS_advance_line:
        m->row.line += (uint32_t)read_signed(&m->program);
        break;
    case DW_LNS_set_file:
        m->row.file = (uint32_t)dfp_cursor_varint(&m->program);
        break;
    case DW_LNS_const_add_pc:
        m->row.address +=
            (unsigned)(LAST_OPCODE - table->first_special) / table->line_range * table->instruction_bytes;
        break;
    case DW_LNS_fixed_advance_pc:
        m->row.address += dfp_cursor_u16(&m->program);
        break;
    default:
        for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
            dfp_cursor_varint(&m->program);
    }
    return NOTHING;
}

static enum event next_event(struct machine *m)
{
    enum event event = NOTHING;

    while (event == NOTHING && dfp_cursor_left(&m->program))
        event = run_one(m);
    return event == NOTHING || m->program.bad ? END_OF_PROGRAM : event;
}

/* ---- The header ---- */

/* Before DWARF 5, both lists count from 1 and end with an empty name. */
static void read_names_4(struct dfp_line_table *table, struct dfp_cursor *header)
{
    dfp_push(&table->folders, (struct dfp_line_file){.name = ""});
    dfp_push(&table->files, (struct dfp_line_file){0});
    for (const char *name; *(name = dfp_cursor_text(header));)
        dfp_push(&table->folders, (struct dfp_line_file){.name = name});
    for (const char *name; *(name = dfp_cursor_text(header));) {
        dfp_push(&table->files, (struct dfp_line_file){name, dfp_cursor_varint(header)});
        dfp_cursor_varint(header); /* its time and size */
        dfp_cursor_varint(header);
    }
}

/* Gives a string or a number, in the fields of a file. */
static struct dfp_line_file read_value(struct dfp_cursor *header, uint64_t form,
                                       const struct dfp_line_sections *sections, size_t offset_bytes)
{
    struct dfp_cursor strings = form == DW_FORM_strp ? sections->strings : sections->line_strings;

    switch (form) {
    case DW_FORM_string:
        return (struct dfp_line_file){.name = dfp_cursor_text(header)};
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        dfp_cursor_bytes(&strings, dfp_cursor_uint(header, offset_bytes));
        return (struct dfp_line_file){.name = dfp_cursor_text(&strings)};
    case DW_FORM_udata:
        return (struct dfp_line_file){.folder = dfp_cursor_varint(header)};
    case DW_FORM_data1:
    case DW_FORM_data2:
        return (struct dfp_line_file){.folder = dfp_cursor_uint(header, form == DW_FORM_data1 ? 1 : 2)};
    case DW_FORM_data16:
        dfp_cursor_bytes(header, 16);
        break;
    default:
        header->bad = true;
    }
    return (struct dfp_line_file){0};
}

/* From DWARF 5, a list starts with the kind and the form of each of its fields. */
static void read_names_5(dfp_line_files *list, struct dfp_cursor *header,
                         const struct dfp_line_sections *sections, size_t offset_bytes)
{
    uint8_t fields = dfp_cursor_u8(header);
    const struct dfp_cursor layout = *header;

    for (unsigned i = 0; i < 2u * fields; i++)
        dfp_cursor_varint(header);
    for (uint64_t count = dfp_cursor_varint(header); count && fields && !header->bad; count--) {
        struct dfp_cursor field = layout;
        struct dfp_line_file file = {0};
        for (unsigned i = 0; i < fields; i++) {
            uint64_t kind = dfp_cursor_varint(&field);
            struct dfp_line_file value =
                read_value(header, dfp_cursor_varint(&field), sections, offset_bytes);
            file.name = kind == DW_LNCT_path ? value.name : file.name;
            file.folder = kind == DW_LNCT_directory_index ? value.folder : file.folder;
        }
        dfp_push(list, file);
    }
}

static bool read_header(struct dfp_line_table *table, const struct dfp_line_sections *sections,
                        uint64_t offset)
{
    struct dfp_cursor section = sections->programs;

    dfp_cursor_bytes(&section, offset);
    uint64_t len = dfp_cursor_u32(&section);
    bool is_64_bit = len == UINT32_MAX;
    struct dfp_cursor c = dfp_cursor_slice(&section, is_64_bit ? dfp_cursor_u64(&section) : len);
    uint16_t version = dfp_cursor_u16(&c);

    dfp_cursor_bytes(&c, version >= 5 ? 2 : 0); /* the sizes of an address and of a segment */
    struct dfp_cursor header = dfp_cursor_slice(&c, dfp_cursor_uint(&c, is_64_bit ? 8 : 4));
    table->program = c;
    table->instruction_bytes = dfp_cursor_u8(&header);
    dfp_cursor_bytes(&header, version >= 4 ? 2 : 1); /* operations in an instruction, and default_is_stmt */
    table->line_base = (int8_t)dfp_cursor_u8(&header);
    table->line_range = dfp_cursor_u8(&header);
    table->first_special = dfp_cursor_u8(&header);
    table->operand_counts = dfp_cursor_bytes(&header, (size_t)table->first_special - 1);
    if (header.bad || version < 2 || version > 5 || !table->line_range)
        return false;

    if (version < 5) {
        read_names_4(table, &header);
    } else {
        read_names_5(&table->folders, &header, sections, is_64_bit ? 8 : 4);
        read_names_5(&table->files, &header, sections, is_64_bit ? 8 : 4);
    }
    table->files.len = header.bad ? 0 : table->files.len;
    return true;
}

/* ---- The table ---- */

static int by_address(const void *left, const void *right)
{
    const struct dfp_line_run *a = left, *b = right;
    return a->row.address != b->row.address ? DFP_ORDER(a->row.address, b->row.address)
                                            : DFP_ORDER(b->next, a->next);
}

void dfp_line_table_init(struct dfp_line_table *table, const struct dfp_line_sections *sections,
                         uint64_t offset)
{
    const struct dfp_line_row first_row = {.file = 1, .line = 1};
    struct dfp_line_run run = {0};
    uint32_t rows = 0;

    *table = (struct dfp_line_table){0};
    if (!read_header(table, sections, offset))
        return;
    struct machine m = {table, table->program, .row = first_row};
    for (enum event event; (event = next_event(&m)) != END_OF_PROGRAM;) {
        if (event == END_OF_SEQUENCE || rows % ROWS_IN_A_RUN == 0) {
            run.end = m.row.address;
            if (rows && m.placed && !m.discarded && run.end > run.row.address)
                dfp_push(&table->runs, run);
            run = (struct dfp_line_run){.row = m.row, .next = m.program.pos};
        }
        rows = event == ROW ? rows + 1 : 0;
        if (event == END_OF_SEQUENCE)
            m = (struct machine){table, m.program, .row = first_row};
    }
    dfp_sort(&table->runs, by_address);
}

void dfp_line_table_deinit(struct dfp_line_table *table)
{
    dfp_array_free(&table->runs);
    dfp_array_free(&table->folders);
    dfp_array_free(&table->files);
}

char *dfp_line_table_path(const struct dfp_line_table *table, uint32_t file)
{
    struct dfp_line_file entry =
        file < table->files.len ? table->files.items[file] : (struct dfp_line_file){0};

    if (!entry.name || !*entry.name || entry.folder >= table->folders.len)
        return NULL;
    const char *folder = *entry.name == '/' ? NULL : table->folders.items[entry.folder].name;
    return folder && *folder ? dfp_format("%s/%s", folder, entry.name) : dfp_format("%s", entry.name);
}

bool dfp_line_table_find(const struct dfp_line_table *table, uint64_t address, struct dfp_line_row *row)
{
    uint32_t count = dfp_count_up_to(&table->runs, row.address, address);
    if (!count || address >= table->runs.items[count - 1].end)
        return false;

    const struct dfp_line_run *run = &table->runs.items[count - 1];
    struct machine m = {table, table->program, .row = run->row};
    m.program.pos = run->next;
    do
        *row = m.row;
    while (next_event(&m) == ROW && m.row.address <= address);
    return true;
}
