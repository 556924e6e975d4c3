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
/* `values` comes in holding the column to the left, or zeros. Bad bytes set in->bad. */
void dfp_column_decode(struct dfp_cursor *in, uint64_t *values, size_t count);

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

static inline void dfp_field_set(void *row, const struct dfp_column *column, uint64_t value)
{
    char *field = (char *)row + column->offset;

    if (column->width == sizeof(uint64_t))
        memcpy(field, &value, sizeof(uint64_t));
    else if (column->width == sizeof(uint32_t))
        memcpy(field, &value, sizeof(uint32_t));
    else
        *field = (char)value;
}
