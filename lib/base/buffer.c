#include "base/buffer.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void dfp_buffer_grow(struct dfp_buffer *buffer, size_t extra)
{
    if (extra > SIZE_MAX / 2 - buffer->len)
        dfp_out_of_memory();
    buffer->cap = DFP_MAX(buffer->len + extra + 1, buffer->cap * 2 + 64);
    buffer->data = dfp_realloc(buffer->data, buffer->cap, 1);
}

void dfp_buffer_append(struct dfp_buffer *buffer, const void *data, size_t len)
{
    if (len)
        memcpy(dfp_buffer_room(buffer, len), data, len);
    buffer->len += len;
}

void dfp_buffer_printf(struct dfp_buffer *buffer, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list args;
        va_start(args, format);
        int len = vsnprintf((char *)dfp_buffer_room(buffer, room), room, format, args);
        va_end(args);
        if (len < 0)
            dfp_out_of_memory();
        if ((size_t)len < room) {
            buffer->len += (size_t)len;
            return;
        }
        room = (size_t)len + 1;
    }
}

const char *dfp_buffer_text(struct dfp_buffer *buffer)
{
    *dfp_buffer_room(buffer, 1) = 0;
    return (const char *)buffer->data;
}

void dfp_buffer_free(struct dfp_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct dfp_buffer){0};
}
