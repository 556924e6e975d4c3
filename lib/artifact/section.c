#include "artifact/section.h"

#include "base/memory.h"

/* Rows are encoded this many at a time, so that they stay in the first-level cache from column to column. */
enum { BLOCK_ROWS = 128 };

struct block {
    enum dfp_table table;
    const uint8_t *rows;
    size_t count, row_size;
};

static void load_fields(struct block block, const struct dfp_column *column, uint64_t *values)
{
    const uint8_t *field = block.rows + column->offset;

    if (column->width == sizeof(uint64_t))
        for (size_t i = 0; i < block.count; i++, field += block.row_size)
            values[i] = *(const uint64_t *)field;
    else if (column->width == sizeof(uint32_t))
        for (size_t i = 0; i < block.count; i++, field += block.row_size)
            values[i] = *(const uint32_t *)field;
    else
        for (size_t i = 0; i < block.count; i++, field += block.row_size)
            values[i] = *field;
}

/* Turns a column's fields into the file's numbers. */
static void gather(const struct dfp_section_encoder *encoder, struct block block,
                   const struct dfp_column *described, uint64_t *values)
{
    const struct dfp_column column = *described;

    load_fields(block, &column, values);
    switch (column.kind) {
    case DFP_COLUMN_NUMBER:
        break;
    case DFP_COLUMN_SIGNED:
        for (size_t i = 0; i < block.count; i++)
            values[i] =
                dfp_zigzag(column.width == sizeof(int32_t) ? (uint64_t)(int32_t)values[i] : values[i]);
        break;
    case DFP_COLUMN_FLAGS:
        for (size_t i = 0; i < block.count; i++)
            values[i] &= column.limit;
        break;
    case DFP_COLUMN_LENGTH:
        for (size_t i = 0, offset = described[-1].offset; i < block.count; i++, offset += block.row_size)
            values[i] -= DFP_MIN(values[i], *(const uint64_t *)(block.rows + offset));
        break;
    case DFP_COLUMN_PARENT:
        encoder->resolve(encoder->context, block.table, block.table, values, block.count);
        for (size_t i = 0; i < block.count; i++) {
            const struct dfp_row *row = (const struct dfp_row *)(block.rows + i * block.row_size);
            values[i] = values[i] ? row->id - values[i] : 0;
        }
        break;
    case DFP_COLUMN_REFERENCE:
        encoder->resolve(encoder->context, block.table, (enum dfp_table)column.limit, values, block.count);
        break;
    }
}

/* Rows are whole multiples of this. */
typedef uint64_t __attribute__((vector_size(16), aligned(8), may_alias)) row_piece;

/* Sets the bits in which any row differs from the first. */
static void find_changes(const struct dfp_buffer *rows, size_t row_size, row_piece *changes)
{
    const row_piece *first = (const row_piece *)rows->data;

    for (size_t start = 0; start < rows->len; start += BLOCK_ROWS * row_size) {
        size_t end = DFP_MIN(rows->len, start + BLOCK_ROWS * row_size);
        for (size_t i = 0; i < row_size / sizeof *first; i++) {
            row_piece changed = changes[i];
#pragma GCC unroll 4
            for (size_t offset = start; offset < end; offset += row_size)
                changed |= ((const row_piece *)(rows->data + offset))[i] ^ first[i];
            changes[i] = changed;
        }
    }
}

/* A column that is the same in all rows is stored once. */
static void choose_encodings(struct dfp_section_encoder *encoder, enum dfp_table table,
                             const struct dfp_buffer *rows)
{
    row_piece changes[DFP_MOST_ROW_BYTES / sizeof(row_piece)] = {0};

    find_changes(rows, dfp_row_size(table), changes);
    for (size_t i = 0; i < dfp_schemas[table].column_count; i++) {
        const struct dfp_column *column = &dfp_schemas[table].columns[i];
        bool is_relative = column->kind == DFP_COLUMN_LENGTH || column->kind == DFP_COLUMN_PARENT;
        encoder->columns[i].encoding =
            is_relative || dfp_field_get(changes, column) ? column->encoding : DFP_ENCODING_CONSTANT;
    }
}

static void begin_section(struct dfp_buffer *out, enum dfp_table table, size_t rows, size_t columns)
{
    dfp_buffer_varint(out, table);
    dfp_buffer_varint(out, rows);
    dfp_buffer_varint(out, columns);
}

void dfp_section_encode(struct dfp_section_encoder *encoder, enum dfp_table table,
                        const struct dfp_buffer *rows, struct dfp_buffer *out)
{
    const struct dfp_schema *schema = &dfp_schemas[table];
    struct block block = {.table = table, .row_size = dfp_row_size(table)};
    size_t count = rows->len / block.row_size;
    uint64_t numbers[2][BLOCK_ROWS]; /* a column's, and those to its left */

    choose_encodings(encoder, table, rows);
    for (size_t first = 0; first < count; first += BLOCK_ROWS) {
        block.rows = rows->data + first * block.row_size;
        for (size_t i = 0; i < schema->column_count; i++) {
            bool constant = encoder->columns[i].encoding == DFP_ENCODING_CONSTANT;
            bool is_base =
                i + 1 < schema->column_count && encoder->columns[i + 1].encoding == DFP_ENCODING_ACROSS;
            size_t all = DFP_MIN(count - first, BLOCK_ROWS), stored = constant ? first == 0 : all;
            block.count = is_base ? all : stored;
            gather(encoder, block, &schema->columns[i], numbers[i % 2]);
            dfp_column_encode(&encoder->columns[i], numbers[i % 2], numbers[(i + 1) % 2], stored);
        }
    }
    begin_section(out, table, count, schema->column_count);
    for (size_t i = 0; i < schema->column_count; i++)
        dfp_column_finish(&encoder->columns[i], out);
}

void dfp_section_encode_text(const struct dfp_buffer *strings, size_t count, struct dfp_buffer *out)
{
    begin_section(out, DFP_TABLE_TEXT, count, 1);
    dfp_column_begin(out, DFP_ENCODING_TEXT, strings->len);
    dfp_buffer_append(out, strings->data, strings->len);
}

void dfp_section_encoder_deinit(struct dfp_section_encoder *encoder)
{
    for (size_t i = 0; i < DFP_MOST_COLUMNS; i++)
        dfp_buffer_free(&encoder->columns[i].bytes);
}
