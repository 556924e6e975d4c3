#include "analysis/calls/lines.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/top.h"
#include "analysis/values.h"
#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

enum {
    CONTEXT_LINES = 8,   /* shown on each side of a sampled line, and after the declaration */
    SAMPLED_LINES = 200, /* the heaviest of a function */
    LONGEST_LINE = 400,  /* bytes */
};

struct line {
    int64_t self, total;
    uint32_t function, file, number;
};

typedef DFP_ARRAY(struct line) line_list;

/* Every line with weight, the heaviest first. */
static line_list rank_lines(const struct dfp_profile *p, const int64_t *weights)
{
    uint32_t *of_frame = dfp_alloc(p->frames.len, sizeof *of_frame),
             *keys = dfp_alloc(p->stacks.len, sizeof *keys);
    struct dfp_map index = {0};
    line_list lines = {0};

    for (uint32_t i = 1; i < p->frames.len; i++) {
        const struct dfp_frame *frame = &p->frames.items[i];
        uint32_t *first = dfp_map_slot(&index, frame->function, (uint64_t)frame->file << 32 | frame->line);
        *first = *first ? *first : i;
        of_frame[i] = frame->file && frame->line ? *first : 0;
    }
    for (uint32_t i = 1; i < p->stacks.len; i++)
        keys[i] = of_frame[p->stacks.items[i].frame];
    dfp_ranking ranking = dfp_rank_keys(p, weights, keys, p->frames.len);
    dfp_sort(&ranking, dfp_by_total);
    dfp_each (rank, &ranking) {
        const struct dfp_frame *frame = &p->frames.items[rank->key];
        dfp_push(&lines, (struct line){rank->self, rank->total, frame->function, frame->file, frame->line});
    }
    dfp_array_free(&ranking);
    dfp_map_free(&index);
    free(of_frame);
    free(keys);
    return lines;
}

struct source {
    struct dfp_buffer contents;
    dfp_u32_array starts; /* of each line, from 0, and then one past the end */
    const char *status;
    bool shown;
};

static void index_lines(struct source *source)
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

static struct source load_source(const struct dfp_profile *p, uint32_t file, uint32_t last_line,
                                 dfp_source_reader *read_source)
{
    struct source source = {.status = read_source ? "missing" : "not_requested"};

    if (!read_source || !file || !read_source(dfp_text(p, file), &source.contents))
        return source;
    index_lines(&source);
    source.status = "unverified";
    source.shown = last_line < source.starts.len;
    dfp_each (recorded, &p->sources) {
        if (recorded->file != file)
            continue;
        source.status = "shown";
        source.shown &= recorded->size == source.contents.len &&
                        recorded->crc32 == crc32_z(0, source.contents.data, source.contents.len);
    }
    source.status = source.shown ? source.status : "changed";
    return source;
}

static json_t *line_text_json(const struct source *source, uint32_t number)
{
    const char *text = (const char *)source->contents.data + source->starts.items[number - 1];
    size_t len = source->starts.items[number] - source->starts.items[number - 1] - 1;
    struct dfp_buffer valid = {0};

    len -= len && text[len - 1] == '\r';
    dfp_text_repair(&valid, text, DFP_MIN(len, LONGEST_LINE));
    json_t *value = json_sprintf("%s%s", dfp_buffer_text(&valid), len > LONGEST_LINE ? "…" : "");
    dfp_buffer_free(&valid);
    return value;
}

static void add_line(json_t *list, const struct source *source, struct line line)
{
    json_array_append_new(list, json_pack("{sI sI sI so}", "line", (json_int_t)line.number, "self", line.self,
                                          "total", line.total, "text",
                                          source->shown ? line_text_json(source, line.number) : json_null()));
}

/* A brace in the first column ends a function, as most people lay code out. */
static bool ends_function(const struct source *source, uint32_t number)
{
    return source->contents.data[source->starts.items[number - 1]] == '}';
}

/* `lines` are in order. The first marks where the listing starts. */
static json_t *listing_json(const line_list *lines, const struct source *source)
{
    json_t *list = json_array();
    uint32_t next = lines->len ? lines->items[0].number : 0;

    dfp_each (line, lines) {
        uint32_t following = line == dfp_last(lines) ? source->starts.len : line[1].number;
        for (next = DFP_MAX(next, line->number - DFP_MIN(line->number, CONTEXT_LINES));
             source->shown && next < line->number; next++)
            add_line(list, source, (struct line){.number = next});
        add_line(list, source, *line);
        for (next = line->number + 1;
             source->shown && next < following && next - line->number <= CONTEXT_LINES &&
             !ends_function(source, next - 1);
             next++)
            add_line(list, source, (struct line){.number = next});
    }
    return list;
}

static int by_number(const void *a, const void *b)
{
    return DFP_ORDER(((const struct line *)a)->number, ((const struct line *)b)->number);
}

/* The function's heaviest lines in the file that has its heaviest of all. */
static line_list lines_of(const line_list *ranked, uint32_t function)
{
    line_list lines = {0};

    dfp_each (line, ranked)
        if (line->function == function && lines.len < SAMPLED_LINES &&
            (!lines.len || line->file == lines.items[0].file))
            dfp_push(&lines, *line);
    return lines;
}

static json_t *listed_function_json(const struct dfp_profile *p, const line_list *ranked, uint32_t id,
                                    dfp_source_reader *read_source)
{
    const struct dfp_function *function = &p->functions.items[id];
    line_list lines = lines_of(ranked, id);
    struct line hottest = lines.len ? lines.items[0] : (struct line){0};
    json_t *entry = dfp_function_json(p, id, true);

    dfp_sort(&lines, by_number);
    struct source source =
        load_source(p, hottest.file, lines.len ? dfp_last(&lines)->number : 0, read_source);
    if (source.shown && lines.len && function->file == hottest.file && function->line &&
        function->line < lines.items[0].number) {
        dfp_push(&lines, (struct line){.number = function->line});
        dfp_sort(&lines, by_number);
    }
    dfp_json_set(entry, "file", dfp_json_text(p, hottest.file));
    dfp_json_set(entry, "source", json_string(source.status));
    dfp_json_set(entry, "hottest", dfp_json_id(hottest.number));
    dfp_json_set(entry, "lines", listing_json(&lines, &source));
    dfp_buffer_free(&source.contents);
    dfp_array_free(&source.starts);
    dfp_array_free(&lines);
    return entry;
}

json_t *dfp_lines_json(const struct dfp_profile *p, const dfp_u32_array *functions,
                       dfp_source_reader *read_source)
{
    int64_t *weights = dfp_stack_weights(p, dfp_weight_series(p)), whole = dfp_whole_weight(p);
    dfp_ranking ranking = dfp_rank_functions(p, weights);
    line_list ranked = rank_lines(p, weights);
    json_t *list = json_array();

    dfp_each (function, functions) {
        json_t *entry = listed_function_json(p, &ranked, *function, read_source);
        dfp_each (rank, &ranking)
            if (rank->key == *function)
                dfp_set_weights(entry, rank->self, rank->total, whole);
        int64_t unlisted = dfp_get_integer(entry, "self");
        dfp_json_each (line, json_object_get(entry, "lines"))
            unlisted -= dfp_get_integer(line, "self");
        dfp_json_set(entry, "unlisted", json_integer(unlisted));
        json_array_append_new(list, entry);
    }
    dfp_array_free(&ranked);
    dfp_array_free(&ranking);
    free(weights);
    return list;
}

bool *dfp_functions_with_lines(const struct dfp_profile *p)
{
    bool *has_lines = dfp_alloc(p->functions.len, sizeof *has_lines);

    dfp_each_row (frame, &p->frames)
        has_lines[frame->function] |= frame->function && frame->file && frame->line;
    return has_lines;
}

static int find_heaviest(const struct dfp_profile *p, dfp_u32_array *functions, struct dfp_error *err)
{
    int64_t *weights = dfp_stack_weights(p, dfp_weight_series(p));
    dfp_ranking ranking = dfp_rank_functions(p, weights);
    bool *has_lines = dfp_functions_with_lines(p);

    dfp_each (rank, &ranking)
        if (has_lines[rank->key] && !functions->len)
            dfp_push(functions, rank->key);
    dfp_array_free(&ranking);
    free(has_lines);
    free(weights);
    if (!functions->len)
        return dfp_fail(err, -ENOENT, "build with -g, or see 'dfprof libs'",
                        "no sampled function has line numbers");
    return 0;
}

int dfp_set_annotation(json_t *answer, const struct dfp_profile *p, const char *name, uint64_t limit,
                       dfp_source_reader *read_source, struct dfp_error *err)
{
    dfp_u32_array functions = {0};
    int rc = name ? dfp_find_functions(p, name, &functions, err) : find_heaviest(p, &functions, err);

    if (rc >= 0) {
        dfp_json_set(answer, "of", json_integer(functions.len));
        functions.len = limit && limit < functions.len ? (uint32_t)limit : functions.len;
        dfp_json_set(answer, "shown", json_integer(functions.len));
        dfp_json_set(answer, "functions", dfp_lines_json(p, &functions, read_source));
    }
    dfp_array_free(&functions);
    return rc;
}
