#include "analysis/calls/lines.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>

enum {
    CONTEXT_LINES = 8,   /* shown on each side of a sampled line, and after the declaration */
    SAMPLED_LINES = 200, /* the heaviest of a function */
};

struct line {
    int64_t self, total;
    uint32_t function, file, number;
    int64_t total_margin;
};

typedef DFP_ARRAY(struct line) line_list;

/* Every line with weight, the heaviest first. */
static line_list rank_lines(const struct dfp_profile *p)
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
    dfp_ranking ranking = dfp_rank_weight(p, keys, p->frames.len);
    dfp_sort(&ranking, dfp_by_total);
    dfp_each (rank, &ranking) {
        const struct dfp_frame *frame = &p->frames.items[rank->key];
        dfp_push(&lines, (struct line){rank->self, rank->total, frame->function, frame->file, frame->line,
                                       rank->total_margin});
    }
    dfp_array_free(&ranking);
    dfp_map_free(&index);
    free(of_frame);
    free(keys);
    return lines;
}

static void add_line(struct dfp_arena *arena, struct dfp_listing *listing,
                     const struct dfp_source_text *source, struct line line)
{
    dfp_add(arena, &listing->lines,
            (struct dfp_listed_line){line.self, line.total, line.number,
                                     dfp_source_line(arena, source, line.number),
                                     dfp_measured_if(line.total, line.total_margin)});
    listing->unlisted -= line.self;
}

/* A brace in the first column ends a function, as most people lay code out. */
static bool ends_function(const struct dfp_source_text *source, uint32_t number)
{
    return source->contents.data[source->starts.items[number - 1]] == '}';
}

/* `lines` are in order. The first marks where the listing starts. */
static void add_lines(struct dfp_arena *arena, struct dfp_listing *listing, const line_list *lines,
                      const struct dfp_source_text *source)
{
    uint32_t next = lines->len ? lines->items[0].number : 0;

    dfp_each (line, lines) {
        uint32_t following = line == dfp_last(lines) ? source->starts.len : line[1].number;
        for (next = DFP_MAX(next, line->number - DFP_MIN(line->number, CONTEXT_LINES));
             dfp_source_has_text(source) && next < line->number; next++)
            add_line(arena, listing, source, (struct line){.number = next});
        add_line(arena, listing, source, *line);
        for (next = line->number + 1;
             dfp_source_has_text(source) && next < following && next - line->number <= CONTEXT_LINES &&
             !ends_function(source, next - 1);
             next++)
            add_line(arena, listing, source, (struct line){.number = next});
    }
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

static struct dfp_listing listing_of(struct dfp_arena *arena, const struct dfp_profile *p,
                                     const line_list *ranked, struct dfp_function_row row,
                                     dfp_source_reader *read_source)
{
    const struct dfp_function *function = &p->functions.items[row.function];
    line_list lines = lines_of(ranked, row.function);
    struct line hottest = lines.len ? lines.items[0] : (struct line){0};

    dfp_sort(&lines, by_number);
    struct dfp_source_text source = dfp_source_text_of(p, dfp_text(p, hottest.file),
                                                       lines.len ? dfp_last(&lines)->number : 0, read_source);
    if (dfp_source_has_text(&source) && lines.len && function->file == hottest.file && function->line &&
        function->line < lines.items[0].number) {
        dfp_push(&lines, (struct line){.number = function->line});
        dfp_sort(&lines, by_number);
    }
    struct dfp_listing listing = {row, dfp_text_or_null(p, hottest.file), source.status, hottest.number,
                                  .unlisted = row.weight.self};
    add_lines(arena, &listing, &lines, &source);
    dfp_source_text_free(&source);
    dfp_array_free(&lines);
    return listing;
}

static dfp_listings list_rows(struct dfp_arena *arena, const struct dfp_profile *p,
                              const dfp_function_rows *rows, dfp_source_reader *read_source)
{
    line_list ranked = rank_lines(p);
    dfp_listings listings = {0};

    dfp_each (row, rows)
        dfp_add(arena, &listings, listing_of(arena, p, &ranked, *row, read_source));
    dfp_array_free(&ranked);
    return listings;
}

dfp_listings dfp_listings_of(struct dfp_arena *arena, const struct dfp_profile *p,
                             const dfp_u32_array *functions, dfp_source_reader *read_source)
{
    dfp_function_rows all = dfp_hot_functions(arena, p, 0), rows = {0};

    dfp_each (function, functions)
        dfp_each (row, &all)
            if (row->function == *function)
                dfp_add(arena, &rows, *row);
    return list_rows(arena, p, &rows, read_source);
}

bool *dfp_functions_with_lines(const struct dfp_profile *p)
{
    bool *has_lines = dfp_alloc(p->functions.len, sizeof *has_lines);

    dfp_each_row (frame, &p->frames)
        has_lines[frame->function] |= frame->function && frame->file && frame->line;
    return has_lines;
}

static int find_heaviest(struct dfp_arena *arena, const struct dfp_profile *p, dfp_function_rows *found,
                         struct dfp_error *err)
{
    dfp_function_rows all = dfp_hot_functions(arena, p, 0);
    bool *has_lines = dfp_functions_with_lines(p);

    dfp_each (row, &all)
        if (has_lines[row->function] && !found->len)
            dfp_add(arena, found, *row);
    free(has_lines);
    if (!found->len)
        return dfp_fail(err, -ENOENT, "build with -g, or see 'dfprof libs'",
                        "no sampled function has line numbers");
    return 0;
}

static void add_ranks(struct dfp_arena *arena, const struct dfp_profile *p, struct dfp_listing *listing)
{
    struct dfp_tally totals = {0};

    dfp_each (line, &listing->lines)
        dfp_tally_at(&totals, line->number, 0)->amount = line->total;
    listing->by_rank =
        dfp_lines_by_rank_of(arena, p, listing->row.function, listing->file ? listing->file : "", &totals);
    dfp_tally_free(&totals);
}

const struct dfp_annotation *dfp_annotation_of(struct dfp_arena *arena, const struct dfp_profile *p,
                                               const char *name, uint64_t limit,
                                               dfp_source_reader *read_source, struct dfp_error *err)
{
    dfp_function_rows rows = {0};

    if ((name ? dfp_find_functions(arena, p, name, &rows, err) : find_heaviest(arena, p, &rows, err)) < 0)
        return NULL;
    struct dfp_annotation *annotation = dfp_keep(arena, (struct dfp_annotation){.count = rows.len});
    rows.len = limit && limit < rows.len ? (uint32_t)limit : rows.len;
    annotation->listings = list_rows(arena, p, &rows, read_source);
    dfp_each (listing, &annotation->listings)
        add_ranks(arena, p, listing);
    return annotation;
}
