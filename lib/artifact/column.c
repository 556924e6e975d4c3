#include "artifact/column.h"

enum { VARINT_BYTES = 10 };

void dfp_column_begin(struct dfp_buffer *out, enum dfp_encoding encoding, size_t bytes)
{
    dfp_buffer_varint(out, encoding);
    dfp_buffer_varint(out, bytes);
}

struct dfp_cursor dfp_column_next(struct dfp_cursor *in, uint64_t *encoding)
{
    *encoding = dfp_cursor_varint(in);
    return dfp_cursor_slice(in, dfp_cursor_varint(in));
}

/* Whether a duration takes one byte or two is as good as random, so that is decided without a branch. */
static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; __builtin_expect(value >= 1 << 14, 0); value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    uint64_t more = value >= 0x80;
    uint16_t last_two = (uint16_t)(value + (value & 0x3f80) + (more << 7));
    memcpy(out, &last_two, sizeof last_two);
    return out + 1 + more;
}

void dfp_column_encode(struct dfp_column_encoder *column, const uint64_t *values, const uint64_t *left,
                       size_t count)
{
    uint8_t *out = dfp_buffer_room(&column->bytes, count * VARINT_BYTES + 1);
    uint64_t above = column->above;

    if (column->encoding == DFP_ENCODING_DELTA)
        for (size_t i = 0; i < count; above = values[i++])
            out = put_varint(out, dfp_zigzag(values[i] - above));
    else if (column->encoding == DFP_ENCODING_ACROSS)
        for (size_t i = 0; i < count; i++)
            out = put_varint(out, dfp_zigzag(values[i] - left[i]));
    else
        for (size_t i = 0; i < count; i++)
            out = put_varint(out, values[i]);
    column->above = above;
    column->bytes.len = (size_t)(out - column->bytes.data);
}

void dfp_column_finish(struct dfp_column_encoder *column, struct dfp_buffer *out)
{
    dfp_column_begin(out, column->encoding, column->bytes.len);
    dfp_buffer_append(out, column->bytes.data, column->bytes.len);
    column->bytes.len = column->above = 0;
}

void dfp_column_decode(struct dfp_cursor *in, uint64_t *values, size_t count)
{
    uint64_t encoding, value = 0;
    struct dfp_cursor bytes = dfp_column_next(in, &encoding);

    switch (encoding) {
    case DFP_ENCODING_CONSTANT:
        value = dfp_cursor_varint(&bytes);
        for (size_t i = 0; i < count; i++)
            values[i] = value;
        break;
    case DFP_ENCODING_PLAIN:
        for (size_t i = 0; i < count; i++)
            values[i] = dfp_cursor_varint(&bytes);
        break;
    case DFP_ENCODING_DELTA:
        for (size_t i = 0; i < count; i++)
            values[i] = value += dfp_unzigzag(dfp_cursor_varint(&bytes));
        break;
    case DFP_ENCODING_ACROSS:
        for (size_t i = 0; i < count; i++)
            values[i] += dfp_unzigzag(dfp_cursor_varint(&bytes));
        break;
    default:
        bytes.bad = true;
    }
    in->bad = in->bad || bytes.bad || dfp_cursor_left(&bytes);
}
