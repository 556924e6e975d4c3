#include "symbols/perf_map.h"

#include <ctype.h>

enum { MAX_NAME_BYTES = 64 << 10 };

/* The line ends in a newline, which stops every scan. */
static bool read_hex(const char **text, uint64_t *number)
{
    char *end;

    if (!isxdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, &end, 16);
    for (*text = end; **text == ' ' || **text == '\t';)
        ++*text;
    return *text > end;
}

static void add_line(const char *line, const char *end, struct dfp_interval when, struct dfp_jit_code *code)
{
    uint64_t start, size;

    if (!read_hex(&line, &start) || !read_hex(&line, &size) || size > UINT32_MAX ||
        end - line > MAX_NAME_BYTES)
        return;
    end -= end > line && end[-1] == '\r';
    dfp_jit_code_add(code, (struct dfp_jit_piece){start, (uint32_t)size,
                                                  dfp_intern(&code->strings, line, (size_t)(end - line)),
                                                  .when = when});
}

size_t dfp_perf_map_read(struct dfp_cursor text, struct dfp_interval when, struct dfp_jit_code *code)
{
    for (const char *line, *end; dfp_cursor_left(&text); text.pos += (size_t)(end - line) + 1) {
        line = (const char *)text.data + text.pos;
        if (!(end = memchr(line, '\n', dfp_cursor_left(&text))))
            break;
        add_line(line, end, when, code);
    }
    return text.pos;
}
