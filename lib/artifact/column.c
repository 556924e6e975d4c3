#include "artifact/column.h"

#include "base/memory.h"

#include <emmintrin.h>

enum { VARINT_BYTES = 10, WINDOW_BYTES = 64 };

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

struct dfp_column_decoder dfp_column_open(struct dfp_cursor *in)
{
    struct dfp_column_decoder column = {0};

    column.bytes = dfp_column_next(in, &column.encoding);
    if (column.encoding == DFP_ENCODING_CONSTANT)
        column.above = dfp_cursor_varint(&column.bytes);
    return column;
}

/* A bit for each of the bytes that ends a varint. */
static inline uint64_t find_ends(const uint8_t *bytes)
{
    uint64_t continued = 0;

    for (int i = 0; i < WINDOW_BYTES; i += (int)sizeof(__m128i))
        continued |= (uint64_t)_mm_movemask_epi8(_mm_loadu_si128((const __m128i *)(bytes + i))) << i;
    return ~continued;
}

/* Takes the varints that lie whole in the next window, up to the first of over four bytes; gives their count.
 * With their ends known beforehand, none has to wait for the one before it. */
static inline size_t take_short_varints(struct dfp_cursor *bytes, uint64_t *values, size_t most)
{
    const uint8_t *window = bytes->data + bytes->pos;
    uint64_t ends = find_ends(window);
    size_t count = 0, start = 0;

    for (; ends == UINT64_MAX && count < DFP_MIN(most, WINDOW_BYTES); start++)
        values[count++] = window[start];
    for (ends = count ? 0 : ends; ends && count < most; ends &= ends - 1) {
        uint32_t word;
        memcpy(&word, window + start, sizeof word);
        uint32_t last = ~word & 0x80808080;
        if (!last)
            break;
        word &= last ^ (last - 1);
        values[count++] =
            (word & 0x7f) | (word >> 1 & 0x3f80) | (word >> 2 & 0x1fc000) | (word >> 3 & 0xfe00000);
        start = (size_t)__builtin_ctzll(ends) + 1;
    }
    bytes->pos += start;
    return count;
}

static void take_varints(struct dfp_cursor *bytes, uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count;) {
        size_t taken = dfp_cursor_left(bytes) >= WINDOW_BYTES + sizeof(uint32_t)
                           ? take_short_varints(bytes, values + i, count - i)
                           : 0;
        if (!taken)
            values[i++] = dfp_cursor_varint(bytes);
        i += taken;
    }
}

void dfp_column_decode(struct dfp_column_decoder *column, uint64_t *values, size_t count)
{
    uint64_t above = column->above;

    switch (column->encoding) {
    case DFP_ENCODING_CONSTANT:
        for (size_t i = 0; i < count; i++)
            values[i] = above;
        break;
    case DFP_ENCODING_PLAIN:
        take_varints(&column->bytes, values, count);
        break;
    case DFP_ENCODING_DELTA:
        take_varints(&column->bytes, values, count);
        for (size_t i = 0; i < count; i++)
            values[i] = above += dfp_unzigzag(values[i]);
        column->above = above;
        break;
    case DFP_ENCODING_ACROSS:
        for (size_t i = 0; i < count; i++)
            values[i] += dfp_unzigzag(dfp_cursor_varint(&column->bytes));
        break;
    default:
        column->bytes.bad = true;
    }
}

void dfp_fields_set(void *rows, size_t row_size, const struct dfp_column *column, const uint64_t *values,
                    size_t step, size_t count)
{
    char *field = (char *)rows + column->offset;

    if (column->width == sizeof(uint64_t))
        for (; count--; field += row_size, values += step)
            memcpy(field, values, sizeof(uint64_t));
    else if (column->width == sizeof(uint32_t))
        for (; count--; field += row_size, values += step)
            memcpy(field, values, sizeof(uint32_t));
    else
        for (; count--; field += row_size, values += step)
            *field = (char)*values;
}
