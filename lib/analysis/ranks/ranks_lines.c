/* A function's weight, and that of its heaviest lines, on each rank. */
#include "analysis/ranks/ranks.h"

#include "analysis/calls/top.h"
#include "analysis/tally.h"
#include "analysis/values.h"
#include "base/memory.h"

#include <string.h>

enum { MAX_LINES = 7 };

/* The whole function, as line 0, and then its heaviest lines. */
static dfp_u32_array choose_lines(const json_t *listing)
{
    struct dfp_tally totals = {0};
    dfp_u32_array lines = {0};

    dfp_json_each (line, json_object_get(listing, "lines"))
        if (dfp_get_integer(line, "total"))
            dfp_tally_at(&totals, (uint64_t)dfp_get_integer(line, "line"), 0)->amount =
                dfp_get_integer(line, "total");
    dfp_tally_rank(&totals);
    dfp_push(&lines, 0);
    dfp_each (total, &totals.sums)
        if (lines.len <= MAX_LINES)
            dfp_push(&lines, (uint32_t)total->a);
    dfp_tally_free(&totals);
    return lines;
}

/* For each stack, a bit for each of the lines that is on it. */
static uint32_t *mark_stacks(const struct dfp_profile *p, const json_t *listing, const dfp_u32_array *lines)
{
    uint32_t *marks = dfp_alloc(p->stacks.len, sizeof *marks),
             function = (uint32_t)dfp_get_integer(listing, "function");
    const char *file = dfp_get_text(listing, "file");

    for (uint32_t stack = 1; stack < p->stacks.len; stack++) {
        const struct dfp_frame *frame = &p->frames.items[p->stacks.items[stack].frame];
        marks[stack] = marks[p->stacks.items[stack].parent];
        for (uint32_t i = 0; i < lines->len && frame->function == function; i++)
            if (!i || (frame->line == lines->items[i] && !strcmp(dfp_text(p, frame->file), file)))
                marks[stack] |= 1u << i;
    }
    return marks;
}

static json_t *lines_json(const struct dfp_profile *p, const json_t *listing, const dfp_u32_array *ranks)
{
    dfp_u32_array lines = choose_lines(listing);
    uint32_t *marks = mark_stacks(p, listing, &lines), *member_of = dfp_rank_places(p, ranks);
    int64_t(*sums)[MAX_LINES + 1] = dfp_alloc((size_t)ranks->len + 1, sizeof *sums);
    json_t *list = json_array();

    dfp_each (sample, &dfp_weight_series(p)->samples)
        for (uint32_t bits = marks[sample->stack]; bits; bits &= bits - 1)
            sums[member_of[sample->thread]][__builtin_ctz(bits)] += sample->weight;
    for (uint32_t i = 0; i < lines.len; i++) {
        json_t *values = json_array();
        for (uint32_t member = 1; member <= ranks->len; member++)
            json_array_append_new(values, json_integer(sums[member][i]));
        json_array_append_new(list,
                              json_pack("{so so}", "line", dfp_json_id(lines.items[i]), "values", values));
    }
    dfp_array_free(&lines);
    free(member_of);
    free(marks);
    free(sums);
    return list;
}

void dfp_set_lines_by_rank(json_t *listing, const struct dfp_profile *profile)
{
    dfp_u32_array ranks = {0};
    json_t *by_rank = json_null();

    dfp_profile_ranks(profile, &ranks);
    if (ranks.len > 1 && !(profile->narrowed & DFP_NARROWED_THREADS)) {
        json_t *members = json_array();
        dfp_each (rank, &ranks)
            json_array_append_new(members, json_pack("{sI}", "id", (json_int_t)*rank));
        by_rank = json_pack("{ss so so}", "across", "ranks", "members", members, "lines",
                            lines_json(profile, listing, &ranks));
    }
    dfp_json_set(listing, "by_rank", by_rank);
    dfp_array_free(&ranks);
}
