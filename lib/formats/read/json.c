#include "formats/read/json.h"

#include <ctype.h>
#include <yajl/yajl_parse.h>

enum { MAX_LEN = (1 << 29) - 1 };

struct builder {
    struct dfp_reader *in;
    dfp_u32_array words;
    uint32_t open[DFP_JSON_MAX_DEPTH], depth; /* where the containers that are not closed yet begin */
};

static struct dfp_json *value_at(const struct builder *b, uint32_t word)
{
    return (struct dfp_json *)(b->words.items + word);
}

static struct dfp_json *add_value(struct builder *b, enum dfp_json_kind kind, size_t len)
{
    struct dfp_json *parent = b->depth ? value_at(b, b->open[b->depth - 1]) : NULL;
    uint32_t start = b->words.len;

    if (len > MAX_LEN || (parent && parent->len == MAX_LEN)) {
        dfp_reader_fail(b->in, -E2BIG, "record for a shorter time",
                        "a string or list is longer than the limit of %d", MAX_LEN);
        return NULL;
    }
    if (parent)
        parent->len++;
    dfp_reserve(&b->words, start + 2 + len / 4);
    b->words.len += 2 + (uint32_t)len / 4;
    *dfp_last(&b->words) = 0;
    *value_at(b, start) = (struct dfp_json){.kind = kind & 7, .len = len & MAX_LEN};
    return value_at(b, start);
}

static int add_scalar(void *builder, enum dfp_json_kind kind, const void *text, size_t len)
{
    struct dfp_json *value = add_value(builder, kind, len);

    if (value)
        memcpy(value->body, text, len);
    return value != NULL;
}

static int on_null(void *builder)
{
    return add_scalar(builder, DFP_JSON_NULL, "", 0);
}

static int on_boolean(void *builder, int value)
{
    const char *text = value ? "true" : "false";
    return add_scalar(builder, DFP_JSON_BOOLEAN, text, strlen(text));
}

static int on_number(void *builder, const char *text, size_t len)
{
    return add_scalar(builder, DFP_JSON_NUMBER, text, len);
}

static int on_string(void *builder, const unsigned char *text, size_t len)
{
    return add_scalar(builder, DFP_JSON_STRING, text, len);
}

static int open_container(struct builder *b, enum dfp_json_kind kind)
{
    uint32_t start = b->words.len;

    if (b->depth == DFP_JSON_MAX_DEPTH)
        dfp_reader_fail(b->in, -E2BIG, "no profile nests so deeply; check the file",
                        "it nests deeper than the limit of %d", DFP_JSON_MAX_DEPTH);
    else if (add_value(b, kind, 0))
        b->open[b->depth++] = start;
    return !b->in->failed;
}

static int on_object(void *builder)
{
    return open_container(builder, DFP_JSON_OBJECT);
}

static int on_array(void *builder)
{
    return open_container(builder, DFP_JSON_ARRAY);
}

static int on_close(void *builder)
{
    struct builder *b = builder;
    uint32_t start = b->open[--b->depth];

    value_at(b, start)->body[0] = b->words.len - start;
    return true;
}

static struct dfp_slice skip_space(struct dfp_slice text)
{
    while (text.len && isspace((unsigned char)*text.text))
        text = dfp_slice_from(text, 1);
    return text;
}

/* A folded stack may start with a bracket too: "[unknown];f 1", "{closure};f 1", "[[vdso]];f 1". */
bool dfp_is_json(struct dfp_slice file)
{
    file = skip_space(file);
    if (!dfp_slice_starts(file, "{") && !dfp_slice_starts(file, "["))
        return false;
    while (dfp_slice_starts(file, "{") || dfp_slice_starts(file, "["))
        file = skip_space(dfp_slice_from(file, 1));
    return !file.len || strchr("\"]}", *file.text);
}

static void report_syntax(struct dfp_reader *in, yajl_handle parser, struct dfp_slice file)
{
    unsigned char *message = yajl_get_error(parser, false, NULL, 0);
    size_t offset = DFP_MIN(yajl_get_bytes_consumed(parser), file.len), line = 1;

    for (size_t i = 0; i + 1 < offset; i++)
        line += file.text[i] == '\n';
    dfp_reader_damaged(in, "line %zu, byte %zu: %.*s", line, offset, (int)strcspn((char *)message, ".\n"),
                       message);
    yajl_free_error(parser, message);
}

/* A program that writes a trace as it runs ends each event with a comma, and may or may not add the bracket.
 * So the bracket is never parsed, and the root is closed here. Gives the part to parse. */
static struct dfp_slice without_last_bracket(struct dfp_slice file)
{
    while (isspace((unsigned char)file.text[file.len - 1]))
        file.len--;
    file.len -= file.text[file.len - 1] == ']';
    return file;
}

struct dfp_json *dfp_json_parse(struct dfp_reader *in, struct dfp_slice file)
{
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_string,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_close};
    struct builder b = {.in = in};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &b);
    bool is_array = dfp_slice_starts(skip_space(file), "[");
    struct dfp_slice text = is_array ? without_last_bracket(file) : file;

    yajl_config(parser, yajl_dont_validate_strings, 1); /* the profile repairs those that it keeps */
    if (yajl_parse(parser, (const unsigned char *)text.text, text.len) != yajl_status_ok)
        report_syntax(in, parser, text);
    else if (b.depth > (is_array ? 1 : 0))
        dfp_reader_damaged(in, "it is cut short, at byte %zu", file.len);
    else if (b.depth)
        on_close(&b);
    yajl_free(parser);
    if (in->failed)
        dfp_array_free(&b.words);
    return (struct dfp_json *)b.words.items;
}

const struct dfp_json *dfp_json_get(const struct dfp_json *object, const char *key)
{
    struct dfp_json_walk members = dfp_json_walk(object, DFP_JSON_OBJECT);
    size_t len = strlen(key);

    while (members.left) {
        const struct dfp_json *name = dfp_json_next(&members), *value = dfp_json_next(&members);
        if (name->len == len && !memcmp(name->body, key, len))
            return value;
    }
    return NULL;
}

int64_t dfp_json_index(const struct dfp_json *value)
{
    uint64_t whole;

    if (dfp_slice_uint(dfp_json_slice(value), 10, &whole))
        return whole <= INT64_MAX ? (int64_t)whole : -1;
    long double number = dfp_json_number(value);
    return number >= 0 && number < 0x1p62L && number == floorl(number) ? (int64_t)number : -1;
}
