/* A growable run of bytes. A zeroed buffer is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct dfp_buffer {
    uint8_t *data;
    size_t len, cap;
};

void dfp_buffer_grow(struct dfp_buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes and gives their place; the caller adds to len. */
static inline uint8_t *dfp_buffer_room(struct dfp_buffer *buffer, size_t extra)
{
    if (buffer->cap - buffer->len <= extra)
        dfp_buffer_grow(buffer, extra);
    return buffer->data + buffer->len;
}

/* Unsigned LEB128. */
static inline void dfp_buffer_varint(struct dfp_buffer *buffer, uint64_t value)
{
    uint8_t *out = dfp_buffer_room(buffer, 10);
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    buffer->len = (size_t)(out - buffer->data);
}

void dfp_buffer_append(struct dfp_buffer *buffer, const void *data, size_t len);
void dfp_buffer_printf(struct dfp_buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The bytes as a C string, valid until the buffer next changes. */
const char *dfp_buffer_text(struct dfp_buffer *buffer);
void dfp_buffer_free(struct dfp_buffer *buffer);
