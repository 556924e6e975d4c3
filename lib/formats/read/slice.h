/* Pieces of a file in memory: its lines, words and numbers. No NUL follows them. */
#pragma once

#include "base/cursor.h"
#include "base/memory.h"

struct dfp_slice {
    const char *text;
    size_t len;
};

/* Lines end in LF or CRLF, or in a file with no LF, in CR. Elsewhere a CR is part of a name. */
struct dfp_lines {
    struct dfp_slice rest;
    size_t number;
    char ending;
    bool indented, after_tab; /* how the latest line started, before it was trimmed */
    bool unterminated;        /* the file ends within the latest line */
};

static inline struct dfp_slice dfp_slice_from(struct dfp_slice slice, size_t start)
{
    return (struct dfp_slice){slice.text + start, slice.len - start};
}

static inline bool dfp_slice_starts(struct dfp_slice slice, const char *prefix)
{
    return slice.len >= strlen(prefix) && !memcmp(slice.text, prefix, strlen(prefix));
}

static inline bool dfp_slice_is(struct dfp_slice slice, const char *text)
{
    return slice.len == strlen(text) && dfp_slice_starts(slice, text);
}

static inline struct dfp_cursor dfp_slice_cursor(struct dfp_slice slice)
{
    return (struct dfp_cursor){.data = (const uint8_t *)slice.text, .len = slice.len};
}

/* For "%.*s" in a message. */
#define DFP_QUOTE(slice) (int)DFP_MIN((slice).len, 60), (slice).text

/* Gives the next line, trimmed. */
bool dfp_lines_next(struct dfp_lines *lines, struct dfp_slice *line);
struct dfp_slice dfp_slice_trim(struct dfp_slice slice);
/* Take the first or last word off a trimmed slice, which stays trimmed. */
struct dfp_slice dfp_slice_word(struct dfp_slice *slice);
struct dfp_slice dfp_slice_last_word(struct dfp_slice *slice);
/* Digits in base 10 or 16, and nothing else. */
bool dfp_slice_uint(struct dfp_slice slice, unsigned base, uint64_t *value);
/* A decimal number, or NAN. A long double holds every 64-bit integer exactly. */
long double dfp_slice_number(struct dfp_slice slice);
