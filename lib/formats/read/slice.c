#include "formats/read/slice.h"

#include <math.h>
#include <stdlib.h>

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

struct dfp_slice dfp_slice_trim(struct dfp_slice slice)
{
    while (slice.len && is_blank(slice.text[slice.len - 1]))
        slice.len--;
    while (slice.len && is_blank(*slice.text))
        slice = dfp_slice_from(slice, 1);
    return slice;
}

bool dfp_lines_next(struct dfp_lines *lines, struct dfp_slice *line)
{
    struct dfp_slice rest = lines->rest;

    if (!rest.len)
        return false;
    if (!lines->ending)
        lines->ending = memchr(rest.text, '\n', rest.len) ? '\n' : '\r';
    const char *end = memchr(rest.text, lines->ending, rest.len);
    size_t len = end ? (size_t)(end - rest.text) : rest.len;
    lines->unterminated = !end;
    lines->indented = is_blank(*rest.text);
    lines->after_tab = *rest.text == '\t';
    lines->rest = dfp_slice_from(rest, len + (end != NULL));
    while (len && (rest.text[len - 1] == '\r' || is_blank(rest.text[len - 1])))
        len--;
    *line = dfp_slice_trim((struct dfp_slice){rest.text, len});
    lines->number++;
    return true;
}

struct dfp_slice dfp_slice_word(struct dfp_slice *slice)
{
    struct dfp_slice word = {slice->text, 0};

    while (word.len < slice->len && !is_blank(word.text[word.len]))
        word.len++;
    *slice = dfp_slice_trim(dfp_slice_from(*slice, word.len));
    return word;
}

struct dfp_slice dfp_slice_last_word(struct dfp_slice *slice)
{
    size_t start = slice->len;

    while (start && !is_blank(slice->text[start - 1]))
        start--;
    struct dfp_slice word = dfp_slice_from(*slice, start);
    *slice = dfp_slice_trim((struct dfp_slice){slice->text, start});
    return word;
}

bool dfp_slice_uint(struct dfp_slice slice, unsigned base, uint64_t *value)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < slice.len; i++) {
        unsigned c = (unsigned char)slice.text[i], letter = (c | 0x20) - 'a';
        unsigned digit = c - '0' < 10 ? c - '0' : letter < 6 ? letter + 10 : base;
        if (digit >= base || __builtin_mul_overflow(sum, base, &sum) ||
            __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    *value = sum;
    return slice.len > 0;
}

long double dfp_slice_number(struct dfp_slice slice)
{
    char copy[64], *end;
    uint64_t whole;

    if (dfp_slice_uint(slice, 10, &whole))
        return whole;
    if (!slice.len || slice.len >= sizeof copy)
        return NAN;
    memcpy(copy, slice.text, slice.len);
    copy[slice.len] = '\0';
    if (strspn(copy, "0123456789+-.eE") != slice.len)
        return NAN;
    long double value = strtold(copy, &end);
    return *end ? NAN : value;
}
