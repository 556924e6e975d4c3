/* The data set of the page for several runs: enough of each run to compare any two, and of bounded size. */
#include "analysis/compare/diff.h"

#include "analysis/calls/names.h"
#include "analysis/compare/scaling.h"
#include "analysis/tally.h"
#include "analysis/values.h"
#include "base/memory.h"

#include <math.h>

/* Each table gets this many cells, shared among the runs, and at most MAX_ROWS rows. */
enum { SCOPE_CELLS = 20000, FUNCTION_CELLS = 40000, CALL_CELLS = 120000, MAX_ROWS = 8000 };

/* The rows of a table that the page gets. */
struct choice {
    dfp_u32_array ids; /* in order */
    uint32_t *places;  /* by id: one more than its place in `ids`, or 0 */
    uint32_t left_out;
};

struct data_set {
    const struct dfp_runs *set;
    struct choice scopes, functions, causes, calls;
    struct dfp_tally places; /* each scope and function that has own samples */
    uint32_t *place_of_node;
    struct dfp_sampled *weights; /* scratch, for the tree of paths followed by nodes */
};

static json_t *number(double value)
{
    double rounded = fabs(value) < 1e4 ? round(value * 1e3) / 1e3 : fmax(fmin(round(value), 0x1p62), -0x1p62);
    return rounded == floor(rounded) ? json_integer((json_int_t)rounded) : json_real(rounded);
}

/* ---- Choosing rows ---- */

static int by_score(const void *a, const void *b, void *scores)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return DFP_ORDER(((double *)scores)[y], ((double *)scores)[x]) ?: DFP_ORDER(x, y);
}

/* Keeps the highest scores above 0, and frees `scores`. In a tree whose parents come first and score no less
 * than their children, that keeps each row's ancestors. */
static struct choice choose(const struct dfp_runs *set, double *scores, uint32_t count, uint32_t cells)
{
    struct choice choice = {.places = dfp_alloc(count, sizeof *choice.places)};
    uint32_t limit = DFP_MIN(cells / set->runs.len, MAX_ROWS);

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
    free(scores);
    return choice;
}

static void raise_to(double *score, double value)
{
    *score = fmax(*score, fabs(value));
}

static void choose_scopes(struct data_set *data)
{
    const struct dfp_runs *set = data->set;
    double *scores = dfp_alloc(set->paths.len, sizeof *scores);

    dfp_each (run, &set->runs)
        dfp_each (scope, &run->scopes)
            raise_to(&scores[scope->path], scope->total_ns + 1);
    for (uint32_t i = set->paths.len - 1; i > 0; i--)
        raise_to(&scores[set->paths.items[i].parent], scores[i]);
    scores[0] = 0;
    data->scopes = choose(set, scores, set->paths.len, SCOPE_CELLS);
}

/* Runs can differ in length and in unit, so a sampled row scores its largest share of any run. */
static double share_of_run(const struct dfp_run *run, double value)
{
    return value / fmax(fabs(run->sampled.value), 1);
}

static void choose_functions(struct data_set *data)
{
    uint32_t count = data->set->strings.entries.len + 1;
    double *scores = dfp_alloc(count, sizeof *scores);

    dfp_each (run, &data->set->runs)
        dfp_each (function, &run->functions)
            raise_to(&scores[function->name], share_of_run(run, function->total.value + function->own.value));
    data->functions = choose(data->set, scores, count, FUNCTION_CELLS);
}

/* For the caller to free. */
static struct dfp_sampled *sum_places(const struct data_set *data, const struct dfp_run *run)
{
    struct dfp_sampled *sums = dfp_alloc(data->places.sums.len, sizeof *sums);

    dfp_each (call, &run->calls) {
        sums[data->place_of_node[call->node]].value += call->slowest_own;
        sums[data->place_of_node[call->node]].variance += call->slowest_variance;
    }
    return sums;
}

static void choose_causes(struct data_set *data)
{
    const struct dfp_runs *set = data->set;

    data->place_of_node = dfp_alloc(set->nodes.len, sizeof *data->place_of_node);
    for (uint32_t i = 1; i < set->nodes.len; i++) {
        struct dfp_sum *place =
            dfp_tally_at(&data->places, set->nodes.items[i].path, set->nodes.items[i].function);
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
    data->causes = choose(set, scores, data->places.sums.len, FUNCTION_CELLS);
}

/* ---- The flame graph's tree: the paths, then the nodes ---- */

static uint32_t tree_size(const struct dfp_runs *set)
{
    return set->paths.len + set->nodes.len;
}

static uint32_t tree_parent(const struct dfp_runs *set, uint32_t id)
{
    if (id < set->paths.len)
        return set->paths.items[id].parent;
    const struct dfp_run_node *node = &set->nodes.items[id - set->paths.len];
    return node->parent ? set->paths.len + node->parent : node->path;
}

static void weigh_tree(const struct data_set *data, const struct dfp_run *run)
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

static void choose_calls(struct data_set *data)
{
    double *scores = dfp_alloc(tree_size(data->set), sizeof *scores);

    data->weights = dfp_alloc(tree_size(data->set), sizeof *data->weights);
    dfp_each (run, &data->set->runs) {
        weigh_tree(data, run);
        for (uint32_t id = 0; id < tree_size(data->set); id++)
            raise_to(&scores[id], share_of_run(run, data->weights[id].value));
    }
    data->calls = choose(data->set, scores, tree_size(data->set), CALL_CELLS);
}

/* ---- What the runs share ---- */

static json_t *place_json(const struct choice *choice, uint32_t id)
{
    return dfp_json_if(choice->places[id], (int64_t)choice->places[id] - 1);
}

static json_t *paths_json(const struct data_set *data)
{
    json_t *paths = json_array();

    dfp_each (id, &data->scopes.ids) {
        const struct dfp_run_path *path = &data->set->paths.items[*id];
        json_array_append_new(paths, json_pack("{so ss}", "parent", place_json(&data->scopes, path->parent),
                                               "name", dfp_runs_text(data->set, path->name)));
    }
    return paths;
}

/* Each name is stored once. */
static json_t *name_json(const struct data_set *data, json_t *names, struct dfp_map *index, uint32_t text)
{
    uint32_t *place = dfp_map_slot(index, text, 0);

    if (!*place) {
        const char *name = dfp_runs_text(data->set, text);
        json_array_append_new(names, json_pack("{ss so}", "full", name, "short", dfp_shortened(name)));
        *place = (uint32_t)json_array_size(names);
    }
    return json_integer(*place - 1);
}

static json_t *tables_json(const struct data_set *data)
{
    const struct dfp_runs *set = data->set;
    json_t *names = json_array(), *functions = json_array(), *causes = json_array(), *calls = json_array();
    struct dfp_map index = {0};

    dfp_each (id, &data->functions.ids)
        json_array_append_new(functions, name_json(data, names, &index, *id));
    dfp_each (id, &data->causes.ids) {
        const struct dfp_sum *place = &data->places.sums.items[*id];
        json_array_append_new(causes,
                              json_pack("{so so}", "path", place_json(&data->scopes, (uint32_t)place->a),
                                        "name", name_json(data, names, &index, (uint32_t)place->b)));
    }
    dfp_each (id, &data->calls.ids) {
        bool is_scope = *id < set->paths.len;
        uint32_t name =
            is_scope ? set->paths.items[*id].name : set->nodes.items[*id - set->paths.len].function;
        json_array_append_new(calls,
                              json_pack("{so so sb}", "parent",
                                        *id ? place_json(&data->calls, tree_parent(set, *id)) : json_null(),
                                        "name", name_json(data, names, &index, name), "scope", is_scope));
    }
    dfp_map_free(&index);
    return json_pack("{so so so so so}", "names", names, "paths", paths_json(data), "functions", functions,
                     "causes", causes, "calls", calls);
}

static json_t *method_json(void)
{
    static const struct {
        const char *name;
        double value;
    } constants[] = {
        {"smallest_change", DFP_SMALLEST_CHANGE}, {"drift", DFP_ASSUMED_DRIFT},
        {"pause_ns", DFP_ASSUMED_PAUSE_NS},       {"pause_share", DFP_ASSUMED_PAUSE_SHARE},
        {"calls_limit_ns", DFP_CALLS_LIMIT_NS},   {"calls_limit_share", DFP_CALLS_LIMIT_SHARE},
        {"sample_errors", DFP_SAMPLE_ERRORS},     {"trim", DFP_TRIM},
        {"cause_share", DFP_CAUSE_SHARE},         {"max_causes", DFP_MAX_CAUSES},
        {"largest_changes", DFP_LARGEST_CHANGES},
    };
    struct dfp_t_table table = {.chance = DFP_CHANCE};
    json_t *t_values = json_array(), *method = json_pack("{so}", "t_values", t_values);

    for (uint32_t degrees = 0; degrees < DFP_STRETCHES; degrees++)
        json_array_append_new(t_values, json_real(dfp_t_value(&table, degrees)));
    for (size_t i = 0; i < DFP_COUNT(constants); i++)
        dfp_json_set(method, constants[i].name, json_real(constants[i].value));
    return method;
}

static void note_thinning(json_t *notes, const struct choice *choice, const char *rows)
{
    if (choice->left_out)
        json_array_append_new(notes, json_sprintf("The page holds the %s largest %s and leaves out %s.",
                                                  dfp_count_text(choice->ids.len).text, rows,
                                                  dfp_count_text(choice->left_out).text));
}

/* ---- Each run ---- */

static json_t *stretches_json(const struct dfp_stretches *stretches)
{
    json_t *shares = stretches->count > 1 ? json_array() : json_null();

    for (int i = 0; i < DFP_STRETCHES && stretches->count > 1; i++)
        json_array_append_new(shares, json_integer(stretches->share[i]));
    return shares;
}

static json_t *scope_json(const struct dfp_run_scope *scope)
{
    if (!scope)
        return json_null();
    return json_pack("{sI so so so so so}", "calls", (json_int_t)scope->calls, "rank",
                     dfp_json_measured(scope->rank), "total_ns", number(scope->total_ns), "own_ns",
                     number(scope->own_ns), "stretches", stretches_json(&scope->total_stretches),
                     "own_stretches", stretches_json(&scope->own_stretches));
}

/* A value and its standard error. */
static json_t *sampled_json(struct dfp_sampled figure)
{
    return json_pack("[oo]", number(figure.value), number(sqrt(figure.variance)));
}

static json_t *figures_json(const struct data_set *data, const struct dfp_run *run)
{
    json_t *scopes = json_array(), *totals = json_array(), *owns = json_array(), *causes = json_array();
    static const struct dfp_run_function absent;
    json_t *calls = json_array();
    struct dfp_sampled *places = sum_places(data, run);

    dfp_each (id, &data->scopes.ids)
        json_array_append_new(scopes, scope_json(dfp_run_scope(run, *id)));
    dfp_each (id, &data->functions.ids) {
        const struct dfp_run_function *function = dfp_run_function(run, *id) ?: &absent;
        json_array_append_new(totals, sampled_json(function->total));
        json_array_append_new(owns, sampled_json(function->own));
    }
    dfp_each (id, &data->causes.ids)
        json_array_append_new(causes, sampled_json(places[*id]));
    weigh_tree(data, run);
    dfp_each (id, &data->calls.ids)
        json_array_append_new(calls, sampled_json(data->weights[*id]));
    free(places);
    return json_pack("{so so so so so so}", "sampled", sampled_json(run->sampled), "scopes", scopes, "totals",
                     totals, "owns", owns, "causes", causes, "calls", calls);
}

static json_t *text_or_null(const struct dfp_runs *set, uint32_t text)
{
    return text ? json_string(dfp_runs_text(set, text)) : json_null();
}

static json_t *run_json(const struct data_set *data, const struct dfp_run *run)
{
    const struct dfp_runs *set = data->set;
    json_t *meta = json_array(), *flaws = json_array();
    dfp_sentences sentences = {0};

    dfp_each (entry, &run->meta)
        json_array_append_new(meta, json_pack("{ss ss sb}", "key", dfp_runs_text(set, entry->key), "value",
                                              dfp_runs_text(set, entry->value), "custom", entry->custom));
    dfp_run_flaws(run, &sentences);
    dfp_each (sentence, &sentences)
        json_array_append_new(flaws, json_string(*sentence));
    dfp_sentences_free(&sentences);
    json_t *json = json_pack("{ss so so so so so so so so so}", "name", run->name, "start_unix_ns",
                             dfp_json_measured(run->capture.start_unix_ns), "wall_ns",
                             isnan(run->wall_ns) ? json_null() : number(run->wall_ns), "ranks",
                             dfp_json_id(run->ranks), "threads", dfp_json_id(run->busy_threads), "series",
                             text_or_null(set, run->series), "unit", text_or_null(set, run->unit), "meta",
                             meta, "settings", dfp_run_settings_json(set, run), "flaws", flaws);
    json_object_update_new(json, figures_json(data, run));
    return json;
}

json_t *dfp_runs_json(const struct dfp_runs *set)
{
    struct data_set data = {.set = set};
    struct choice *const choices[] = {&data.scopes, &data.functions, &data.causes, &data.calls};
    json_t *runs = json_array(), *thinned = json_array();

    choose_scopes(&data);
    choose_functions(&data);
    choose_causes(&data);
    choose_calls(&data);
    dfp_each (run, &set->runs)
        json_array_append_new(runs, run_json(&data, run));
    note_thinning(thinned, &data.scopes, "scopes");
    note_thinning(thinned, &data.functions, "functions");
    note_thinning(thinned, &data.calls, "frames of the flame graph");
    json_t *json = json_pack("{si so so so so}", "version", 1, "method", method_json(), "thinned", thinned,
                             "scaling", dfp_scaling_json(set), "runs", runs);
    json_object_update_new(json, tables_json(&data));
    for (size_t i = 0; i < DFP_COUNT(choices); i++) {
        dfp_array_free(&choices[i]->ids);
        free(choices[i]->places);
    }
    dfp_tally_free(&data.places);
    free(data.place_of_node);
    free(data.weights);
    return json;
}
