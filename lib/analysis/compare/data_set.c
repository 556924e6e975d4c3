#include "analysis/compare/data_set.h"

#include "analysis/figures.h"
#include "base/memory.h"

/* Each table gets this many cells, shared among the runs, and at most MAX_ROWS rows. */
enum { SCOPE_CELLS = 20000, FUNCTION_CELLS = 40000, CALL_CELLS = 120000, MAX_ROWS = 8000 };

struct builder {
    struct dfp_arena *arena;
    const struct dfp_runs *set;
    struct dfp_row_choice scopes, functions, causes, calls;
    struct dfp_tally places; /* each scope and function that has own samples */
    uint32_t *place_of_node;
    struct dfp_sampled *weights; /* scratch, for the tree of paths followed by nodes */
};

/* ---- Choosing rows ---- */

static int by_score(const void *a, const void *b, void *scores)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return DFP_ORDER(((double *)scores)[y], ((double *)scores)[x]) ?: DFP_ORDER(x, y);
}

/* Keeps the highest scores above 0, and frees `scores`. In a tree whose parents come first and score no less
 * than their children, that keeps each row's ancestors. */
static struct dfp_row_choice choose(const struct builder *data, double *scores, uint32_t count,
                                    uint32_t cells)
{
    struct dfp_row_choice choice = {.places = dfp_arena_alloc(data->arena, count, sizeof *choice.places)};
    uint32_t limit = DFP_MIN(cells / data->set->runs.len, MAX_ROWS);

    for (uint32_t id = 0; id < count; id++)
        if (scores[id] > 0)
            dfp_push(&choice.ids, id);
    if (choice.ids.len > limit) {
        qsort_r(choice.ids.items, choice.ids.len, sizeof *choice.ids.items, by_score, scores);
        choice.left_out = choice.ids.len - limit;
        choice.ids.len = limit;
    }
    dfp_each (id, &choice.ids)
        choice.places[*id] = 1;
    choice.ids.len = 0;
    for (uint32_t id = 0; id < count; id++)
        if (choice.places[id])
            choice.places[id] = dfp_push(&choice.ids, id) + 1;
    dfp_arena_adopt(data->arena, choice.ids.items);
    free(scores);
    return choice;
}

static void raise_to(double *score, double value)
{
    *score = fmax(*score, fabs(value));
}

static void choose_scopes(struct builder *data)
{
    const struct dfp_runs *set = data->set;
    double *scores = dfp_alloc(set->paths.len, sizeof *scores);

    dfp_each (run, &set->runs)
        dfp_each (scope, &run->scopes)
            raise_to(&scores[scope->path], scope->total_ns + 1);
    for (uint32_t i = set->paths.len - 1; i > 0; i--)
        raise_to(&scores[set->paths.items[i].parent], scores[i]);
    scores[0] = 0;
    data->scopes = choose(data, scores, set->paths.len, SCOPE_CELLS);
}

/* Runs can differ in length and in unit, so a sampled row scores its largest share of any run. */
static double share_of_run(const struct dfp_run *run, double value)
{
    return value / fmax(fabs(run->sampled.value), 1);
}

static void choose_functions(struct builder *data)
{
    uint32_t count = data->set->strings.entries.len + 1;
    double *scores = dfp_alloc(count, sizeof *scores);

    dfp_each (run, &data->set->runs)
        dfp_each (function, &run->functions)
            raise_to(&scores[function->name], share_of_run(run, function->total.value + function->own.value));
    data->functions = choose(data, scores, count, FUNCTION_CELLS);
}

/* For the caller to free. */
static struct dfp_sampled *sum_places(const struct builder *data, const struct dfp_run *run)
{
    struct dfp_sampled *sums = dfp_alloc(data->places.sums.len, sizeof *sums);

    dfp_each (call, &run->calls) {
        sums[data->place_of_node[call->node]].value += call->slowest_own;
        sums[data->place_of_node[call->node]].variance += call->slowest_variance;
    }
    return sums;
}

static void choose_causes(struct builder *data)
{
    const struct dfp_runs *set = data->set;

    data->place_of_node = dfp_alloc(set->tree.calls.len, sizeof *data->place_of_node);
    for (uint32_t i = 1; i < set->tree.calls.len; i++) {
        if (!dfp_runs_function(set, i))
            continue;
        struct dfp_sum *place =
            dfp_tally_at(&data->places, set->path_of_call.items[i], dfp_runs_function(set, i));
        data->place_of_node[i] = (uint32_t)(place - data->places.sums.items);
    }
    double *scores = dfp_alloc(data->places.sums.len, sizeof *scores);
    dfp_each (run, &set->runs) {
        struct dfp_sampled *sums = sum_places(data, run);
        for (uint32_t i = 0; i < data->places.sums.len; i++)
            if (data->scopes.places[data->places.sums.items[i].a])
                raise_to(&scores[i], share_of_run(run, sums[i].value));
        free(sums);
    }
    data->causes = choose(data, scores, data->places.sums.len, FUNCTION_CELLS);
}

/* ---- The flame graph's tree: the paths, then the nodes ---- */

static uint32_t tree_size(const struct dfp_runs *set)
{
    return set->paths.len + set->tree.calls.len;
}

static uint32_t tree_parent(const struct dfp_runs *set, uint32_t id)
{
    if (id < set->paths.len)
        return set->paths.items[id].parent;
    uint32_t call = id - set->paths.len, caller = dfp_runs_caller(set, call);
    return caller ? set->paths.len + caller : set->path_of_call.items[call];
}

static void weigh_tree(const struct builder *data, const struct dfp_run *run)
{
    const struct dfp_runs *set = data->set;

    for (uint32_t id = 0; id < tree_size(set); id++)
        data->weights[id] = (struct dfp_sampled){0};
    dfp_each (call, &run->calls)
        data->weights[set->paths.len + call->node] =
            (struct dfp_sampled){fmaxf(call->own, 0), call->total_variance};
    for (uint32_t id = tree_size(set) - 1; id > 0; id--) {
        uint32_t parent = tree_parent(set, id);
        data->weights[parent].value += data->weights[id].value;
        data->weights[parent].variance += parent < set->paths.len ? data->weights[id].variance : 0;
    }
}

static void choose_calls(struct builder *data)
{
    double *scores = dfp_alloc(tree_size(data->set), sizeof *scores);

    data->weights = dfp_alloc(tree_size(data->set), sizeof *data->weights);
    dfp_each (run, &data->set->runs) {
        weigh_tree(data, run);
        for (uint32_t id = 0; id < tree_size(data->set); id++)
            raise_to(&scores[id], share_of_run(run, data->weights[id].value));
    }
    data->calls = choose(data, scores, tree_size(data->set), CALL_CELLS);
}

/* ---- The whole ---- */

static struct dfp_data_frame make_frame(const struct builder *data, uint32_t id)
{
    const struct dfp_runs *set = data->set;
    bool is_scope = id < set->paths.len;

    return (struct dfp_data_frame){
        dfp_measured_if(id, (int64_t)data->calls.places[tree_parent(set, id)] - 1),
        is_scope ? set->paths.items[id].name : dfp_runs_function(set, id - set->paths.len), is_scope};
}

static struct dfp_sampled *pick(const struct builder *data, const struct dfp_row_choice *choice,
                                const struct dfp_sampled *figures)
{
    struct dfp_sampled *picked = dfp_arena_alloc(data->arena, choice->ids.len, sizeof *picked);

    for (uint32_t i = 0; i < choice->ids.len; i++)
        picked[i] = figures[choice->ids.items[i]];
    return picked;
}

static struct dfp_data_run make_run(const struct builder *data, const struct dfp_run *run)
{
    struct dfp_sampled *places = sum_places(data, run);

    weigh_tree(data, run);
    struct dfp_data_run made = {.run = run,
                                .causes = pick(data, &data->causes, places),
                                .frames = pick(data, &data->calls, data->weights),
                                .settings = dfp_run_settings_of(data->arena, data->set, run)};
    dfp_run_flaws(data->arena, run, &made.flaws);
    free(places);
    return made;
}

static void note_thinning(struct dfp_arena *arena, dfp_text_array *notes, const struct dfp_row_choice *choice,
                          const char *rows)
{
    if (choice->left_out)
        dfp_add(arena, notes,
                dfp_arena_format(arena, "The page holds the %s largest %s and leaves out %s.",
                                 dfp_count_text(choice->ids.len).text, rows,
                                 dfp_count_text(choice->left_out).text));
}

const struct dfp_data_set *dfp_data_set_of(struct dfp_arena *arena, const struct dfp_runs *set,
                                           uint32_t base_count)
{
    struct builder data = {.arena = arena, .set = set};

    choose_scopes(&data);
    choose_functions(&data);
    choose_causes(&data);
    choose_calls(&data);
    struct dfp_data_set made = {.set = set,
                                .scopes = data.scopes,
                                .functions = data.functions,
                                .scaling = dfp_scaling_of(arena, set)};
    made.short_names = dfp_runs_short_names(arena, set);
    dfp_each (id, &data.causes.ids)
        dfp_add(arena, &made.causes, data.places.sums.items[*id]);
    dfp_each (id, &data.calls.ids)
        dfp_add(arena, &made.frames, make_frame(&data, *id));
    dfp_each (run, &set->runs)
        dfp_add(arena, &made.runs, make_run(&data, run));
    note_thinning(arena, &made.thinned, &data.scopes, "scopes");
    note_thinning(arena, &made.thinned, &data.functions, "functions");
    note_thinning(arena, &made.thinned, &data.calls, "frames of the flame graph");
    dfp_plan_comparisons(arena, &made, base_count);
    dfp_tally_free(&data.places);
    free(data.place_of_node);
    free(data.weights);
    return dfp_keep(arena, made);
}
