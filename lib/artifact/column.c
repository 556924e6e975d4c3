#include "artifact/column.h"

enum { VARINT_BYTES = 10, COLUMN_HEAD_BYTES = 1 + VARINT_BYTES };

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

void dfp_column_encode(struct dfp_buffer *out, enum dfp_encoding encoding, const uint64_t *values,
                       const uint64_t *left, size_t count)
{
    if (!memcmp(values, values + 1, (count - 1) * sizeof *values)) {
        encoding = DFP_ENCODING_CONSTANT;
        count = 1;
    }
    /* The length comes first and is not yet known, so the numbers are laid down further on and moved back. */
    uint8_t *start = dfp_buffer_room(out, COLUMN_HEAD_BYTES + (count + 1) * VARINT_BYTES) + COLUMN_HEAD_BYTES;
    uint8_t *end = start;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = values[i];
        if (encoding == DFP_ENCODING_DELTA)
            value = dfp_zigzag(value - (i ? values[i - 1] : 0));
        else if (encoding == DFP_ENCODING_ACROSS)
            value = dfp_zigzag(value - left[i]);
        for (; value >= 0x80; value >>= 7)
            *end++ = (uint8_t)(value | 0x80);
        *end++ = (uint8_t)value;
    }
    size_t bytes = (size_t)(end - start);
    dfp_column_begin(out, encoding, bytes);
    memmove(out->data + out->len, start, bytes);
    out->len += bytes;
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
