/* A function's weight, and that of its heaviest lines, on each rank. */
#include "analysis/ranks/ranks.h"

#include "analysis/calls/calls.h"
#include "base/memory.h"

#include <string.h>

enum { MAX_LINES = 7 };

/* For each stack, a bit for each of the lines that is on it. */
static uint32_t *mark_stacks(const struct dfp_profile *p, uint32_t function, const char *file,
                             const struct dfp_lines_by_rank *result)
{
    uint32_t *marks = dfp_alloc(p->stacks.len, sizeof *marks);

    for (uint32_t stack = 1; stack < p->stacks.len; stack++) {
        const struct dfp_frame *frame = &p->frames.items[p->stacks.items[stack].frame];
        marks[stack] = marks[p->stacks.items[stack].parent];
        for (uint32_t i = 0; i < result->lines.len && frame->function == function; i++)
            if (!i || (frame->line == result->lines.items[i].line && !strcmp(dfp_text(p, frame->file), file)))
                marks[stack] |= 1u << i;
    }
    return marks;
}

static void add_line(struct dfp_arena *arena, struct dfp_lines_by_rank *result, uint32_t line)
{
    dfp_add(arena, &result->lines,
            (struct dfp_line_by_rank){line, dfp_arena_alloc(arena, result->members.len, sizeof(int64_t))});
}

const struct dfp_lines_by_rank *dfp_lines_by_rank_of(struct dfp_arena *arena, const struct dfp_profile *p,
                                                     uint32_t function, const char *file,
                                                     struct dfp_tally *totals)
{
    struct dfp_lines_by_rank result = {.members.of_ranks = true};
    dfp_u32_array ranks = {0};

    dfp_profile_ranks(p, &ranks);
    dfp_arena_adopt(arena, ranks.items);
    if (ranks.len < 2 || p->narrowed & DFP_NARROWED_THREADS)
        return NULL;
    dfp_each (rank, &ranks)
        dfp_add(arena, &result.members,
                (struct dfp_member){*rank, dfp_arena_format(arena, "rank %u", *rank), 0});
    add_line(arena, &result, 0);
    dfp_tally_rank(totals);
    dfp_each (total, &totals->sums)
        if (total->amount && result.lines.len <= MAX_LINES)
            add_line(arena, &result, (uint32_t)total->a);

    uint32_t *marks = mark_stacks(p, function, file ?: "", &result), *member_of = dfp_rank_places(p, &ranks);
    dfp_each (sample, &dfp_weight_series(p)->samples)
        for (uint32_t bits = member_of[sample->thread] ? marks[sample->stack] : 0; bits; bits &= bits - 1)
            result.lines.items[__builtin_ctz(bits)].values[member_of[sample->thread] - 1] += sample->weight;
    free(member_of);
    free(marks);
    return dfp_keep(arena, result);
}
