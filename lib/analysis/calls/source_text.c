#include "analysis/calls/source_text.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>
#include <zlib.h>

enum { LONGEST_LINE_BYTES = 400 };

static void index_lines(struct dfp_source_text *source)
{
    const char *text = dfp_buffer_text(&source->contents);
    size_t len = source->contents.len, at = strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3;

    while (at < len) {
        const char *end = memchr(text + at, '\n', len - at);
        dfp_push(&source->starts, (uint32_t)at);
        at = (end ? (size_t)(end - text) : len) + 1;
    }
    dfp_push(&source->starts, (uint32_t)at);
}

struct dfp_source_text dfp_source_text_of(const struct dfp_profile *p, const char *path, uint32_t last_line,
                                          dfp_source_reader *read_source)
{
    struct dfp_source_text source = {.status = read_source ? DFP_SOURCE_MISSING : DFP_SOURCE_NOT_REQUESTED};

    if (!read_source || !*path || !read_source(path, &source.contents))
        return source;
    index_lines(&source);
    uint32_t file = dfp_intern_find(&p->strings, path, strlen(path));
    source.status = DFP_SOURCE_UNVERIFIED;
    bool fits = last_line < source.starts.len;
    dfp_each (recorded, &p->sources) {
        if (recorded->file != file)
            continue;
        source.status = DFP_SOURCE_SHOWN;
        fits &= recorded->size == source.contents.len &&
                recorded->crc32 == crc32_z(0, source.contents.data, source.contents.len);
    }
    source.status = fits ? source.status : DFP_SOURCE_CHANGED;
    return source;
}

void dfp_source_text_free(struct dfp_source_text *source)
{
    dfp_buffer_free(&source->contents);
    dfp_array_free(&source->starts);
}

const char *dfp_source_line(struct dfp_arena *arena, const struct dfp_source_text *source, uint32_t number)
{
    if (!dfp_source_has_text(source) || !number || number >= source->starts.len)
        return NULL;
    const char *text = (const char *)source->contents.data + source->starts.items[number - 1];
    size_t len = source->starts.items[number] - source->starts.items[number - 1] - 1;
    struct dfp_buffer valid = {0};

    len -= len && text[len - 1] == '\r';
    dfp_text_repair(&valid, text, DFP_MIN(len, LONGEST_LINE_BYTES));
    dfp_buffer_printf(&valid, "%s", len > LONGEST_LINE_BYTES ? "…" : "");
    return dfp_arena_adopt(arena, (char *)dfp_buffer_text(&valid));
}
