/* A column of numbers to and from its bytes, and to and from the fields of rows. */
#pragma once

#include "artifact/schema.h"
#include "base/cursor.h"

struct dfp_column_encoder {
    enum dfp_encoding encoding;
    uint64_t above;
    struct dfp_buffer bytes;
};

/* Adds some more of a column's numbers. `left` has the same rows of the column to the left. */
void dfp_column_encode(struct dfp_column_encoder *column, const uint64_t *values, const uint64_t *left,
                       size_t count);
/* Appends the whole column, and readies the encoder for another. */
void dfp_column_finish(struct dfp_column_encoder *column, struct dfp_buffer *out);

/* A zeroed decoder gives zeros. */
struct dfp_column_decoder {
    struct dfp_cursor bytes;
    uint64_t encoding, above;
};

struct dfp_column_decoder dfp_column_open(struct dfp_cursor *in);
/* Gives some more of a column's numbers. `values` comes in holding the same rows of the column to the left,
 * or zeros. Bad bytes set column->bytes.bad. */
void dfp_column_decode(struct dfp_column_decoder *column, uint64_t *values, size_t count);

/* Every column starts with its encoding and its length. */
void dfp_column_begin(struct dfp_buffer *out, enum dfp_encoding encoding, size_t bytes);
struct dfp_cursor dfp_column_next(struct dfp_cursor *in, uint64_t *encoding);

static inline uint64_t dfp_field_get(const void *row, const struct dfp_column *column)
{
    const char *field = (const char *)row + column->offset;
    uint64_t wide;
    uint32_t narrow;

    if (column->width == sizeof wide)
        return memcpy(&wide, field, sizeof wide), wide;
    if (column->width == sizeof narrow)
        return memcpy(&narrow, field, sizeof narrow), narrow;
    return (uint8_t)*field;
}

/* Sets a field in `count` rows. With a `step` of 0, they all get the first value. */
void dfp_fields_set(void *rows, size_t row_size, const struct dfp_column *column, const uint64_t *values,
                    size_t step, size_t count);
