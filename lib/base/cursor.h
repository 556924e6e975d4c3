/* The one way to read bytes that we did not just write. Failure sticks and leaves pos at the bad offset, so a
 * parser reads a whole record and checks `bad` once, before it uses any field. Integers are little-endian. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct dfp_cursor {
    const uint8_t *data;
    size_t len, pos; /* pos <= len */
    bool bad;
};

static inline size_t dfp_cursor_left(const struct dfp_cursor *c)
{
    return c->bad ? 0 : c->len - c->pos;
}

/* NULL when fewer than len bytes are left. */
static inline const uint8_t *dfp_cursor_bytes(struct dfp_cursor *c, size_t len)
{
    c->bad = c->bad || c->len - c->pos < len;
    if (c->bad)
        return NULL;
    c->pos += len;
    return c->data + c->pos - len;
}

static inline uint64_t dfp_cursor_uint(struct dfp_cursor *c, size_t width)
{
    uint64_t value = 0;
    const uint8_t *bytes = dfp_cursor_bytes(c, width);
    if (bytes)
        memcpy(&value, bytes, width);
    return value;
}

#define dfp_cursor_u8(c) ((uint8_t)dfp_cursor_uint(c, 1))
#define dfp_cursor_u16(c) ((uint16_t)dfp_cursor_uint(c, 2))
#define dfp_cursor_u32(c) ((uint32_t)dfp_cursor_uint(c, 4))
#define dfp_cursor_u64(c) dfp_cursor_uint(c, 8)

/* Unsigned LEB128. */
static inline uint64_t dfp_cursor_varint(struct dfp_cursor *c)
{
    uint64_t value = 0;
    size_t pos = c->pos;

    for (unsigned shift = 0; !c->bad && pos < c->len && shift < 64; shift += 7) {
        uint8_t byte = c->data[pos++];
        if (shift == 63 && byte > 1)
            break;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            c->pos = pos;
            return value;
        }
    }
    c->bad = true;
    return 0;
}

/* A cursor over the next len bytes. */
static inline struct dfp_cursor dfp_cursor_slice(struct dfp_cursor *c, size_t len)
{
    const uint8_t *bytes = dfp_cursor_bytes(c, len);
    return (struct dfp_cursor){.data = bytes, .len = c->bad ? 0 : len, .bad = c->bad};
}

/* A NUL-terminated string; "" on failure. */
static inline const char *dfp_cursor_text(struct dfp_cursor *c)
{
    size_t left = dfp_cursor_left(c);
    size_t len = left ? strnlen((const char *)c->data + c->pos, left) : 0;
    const uint8_t *bytes = dfp_cursor_bytes(c, len + 1);
    return bytes ? (const char *)bytes : "";
}
