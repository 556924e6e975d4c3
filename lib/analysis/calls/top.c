#include "analysis/calls/top.h"

#include "base/memory.h"
#include "profile/code.h"

enum { WAIT_PLACES = 8, LOCKS = 10 };

/* ---- What the rows are ---- */

/* Each key stands for the first frame that had it. */
struct keys {
    uint32_t *of_stack;
    dfp_u32_array frames;
};

/* Code with no source goes by its library in a list of files, and by its function in one of lines. */
static uint32_t *key_slot(struct dfp_map *index, const struct dfp_profile *p, const struct dfp_frame *frame,
                          enum dfp_top_by by)
{
    uint32_t module = p->functions.items[frame->function].module;

    if (by == DFP_BY_FUNCTION)
        return dfp_map_slot(index, frame->function, 0);
    if (by == DFP_BY_LINE)
        return dfp_map_slot(index, frame->function,
                            frame->line ? (uint64_t)frame->file << 32 | frame->line : 0);
    if (by == DFP_BY_FILE && frame->file)
        return dfp_map_slot(index, frame->file, 1);
    bool label = p->functions.items[frame->function].flags & DFP_FUNCTION_SYNTHETIC;
    return label ? dfp_map_slot(index, frame->function, 2) : dfp_map_slot(index, module, 0);
}

static struct keys make_keys(const struct dfp_profile *p, enum dfp_top_by by)
{
    struct keys keys = {.of_stack = dfp_alloc(p->stacks.len, sizeof *keys.of_stack)};
    uint32_t *of_frame = dfp_alloc(p->frames.len, sizeof *of_frame);
    struct dfp_map index = {0};

    dfp_push(&keys.frames, 0);
    for (uint32_t i = 1; i < p->frames.len; i++) {
        uint32_t *key = key_slot(&index, p, &p->frames.items[i], by);
        of_frame[i] = *key = *key ? *key : dfp_push(&keys.frames, i);
    }
    for (uint32_t i = 1; i < p->stacks.len; i++)
        keys.of_stack[i] = of_frame[p->stacks.items[i].frame];
    dfp_map_free(&index);
    free(of_frame);
    return keys;
}

static struct dfp_top_row row_of(struct dfp_arena *arena, const struct dfp_profile *p,
                                 const struct dfp_frame *frame, enum dfp_top_by by)
{
    const struct dfp_function *function = &p->functions.items[frame->function];
    const char *file = dfp_text_or_null(p, frame->file),
               *binary = dfp_text(p, p->modules.items[function->module].path);

    if (by == DFP_BY_LINE && frame->line)
        return (struct dfp_top_row){.function = frame->function, .file = file, .line = frame->line};
    if (by == DFP_BY_FUNCTION || by == DFP_BY_LINE)
        return (struct dfp_top_row){.function = frame->function};
    if (by == DFP_BY_FILE && file)
        return (struct dfp_top_row){.name = file, .file = file};
    if (!frame->function || function->flags & DFP_FUNCTION_SYNTHETIC)
        return (struct dfp_top_row){.name = dfp_function_name(p, frame->function)};
    if (!*binary)
        return (struct dfp_top_row){.name = "[unknown]"};
    return (struct dfp_top_row){
        .name = dfp_arena_format(arena, by == DFP_BY_FILE ? "[%s, no source]" : "%s", dfp_basename(binary)),
        .binary = binary};
}

/* ---- Callers and callees ---- */

/* Gives each stack node that is an edge to or from the function the key of the other end, and the rest key 0.
 * A caller's self weight is then the function's own, when called from there. */
static void keep_edges(const struct dfp_profile *p, uint32_t *key_of_stack, uint32_t function, bool callers)
{
    for (uint32_t i = p->stacks.len - 1; i > 0; i--) {
        uint32_t parent = p->stacks.items[i].parent;
        bool edge = dfp_leaf_function(p, callers ? i : parent) == function;
        key_of_stack[i] = edge ? key_of_stack[callers ? parent : i] : 0;
    }
}

static void add_rows(struct dfp_arena *arena, const struct dfp_profile *p, struct dfp_top *top)
{
    const struct dfp_top_options *options = &top->options;
    int64_t whole = dfp_whole_weight(p);
    struct keys keys = make_keys(p, options->by);
    bool neighbours = top->matches.len;

    if (neighbours)
        keep_edges(p, keys.of_stack, top->matches.items[0].function, options->callers);
    dfp_ranking ranking = dfp_rank_weight(p, keys.of_stack, keys.frames.len);
    if (options->by_total || neighbours)
        dfp_sort(&ranking, dfp_by_total);
    dfp_each (rank, &ranking) {
        if ((neighbours && !rank->key) || ((uint64_t)top->count++ >= options->limit && options->limit))
            continue;
        struct dfp_top_row row =
            row_of(arena, p, &p->frames.items[keys.frames.items[rank->key]], options->by);
        row.weight = dfp_weight_of_rank(rank, whole);
        dfp_add(arena, &top->rows, row);
    }
    dfp_array_free(&ranking);
    dfp_array_free(&keys.frames);
    free(keys.of_stack);
}

static void add_waits(struct dfp_arena *arena, const struct dfp_profile *p, struct dfp_top *top)
{
    struct dfp_rollup rollup;

    if (!dfp_counts_waits(p, dfp_weight_series(p)))
        return;
    dfp_rollup_init(&rollup, p);
    top->waits = dfp_weight_wait_places(arena, &rollup, WAIT_PLACES);
    if (!dfp_weighs(p, DFP_WEIGHT_RUNNABLE) && !dfp_weighs(p, DFP_WEIGHT_IDLE))
        top->locks = dfp_contention_of(arena, &rollup, LOCKS);
    dfp_rollup_deinit(&rollup);
}

const struct dfp_top *dfp_top_of(struct dfp_arena *arena, const struct dfp_profile *p,
                                 const struct dfp_top_options *options, struct dfp_error *err)
{
    const char *centre = options->callers ? options->callers : options->callees;
    struct dfp_top *top = dfp_keep(arena, (struct dfp_top){.options = *options});

    if (!centre)
        add_waits(arena, p, top);
    else if (dfp_find_functions(arena, p, centre, &top->matches, err) < 0)
        return NULL;
    add_rows(arena, p, top);
    return top;
}
