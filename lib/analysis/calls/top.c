#include "analysis/calls/top.h"

#include "analysis/calls/names.h"
#include "analysis/scopes/waits.h"
#include "analysis/values.h"
#include "base/memory.h"
#include "profile/select.h"

#include <errno.h>
#include <string.h>

enum { WAIT_PLACES = 8 };

static json_t *aliases_json(const char *lines)
{
    json_t *aliases = json_array();

    for (size_t len; *lines; lines += len + (lines[len] == '\n')) {
        len = strcspn(lines, "\n");
        json_array_append_new(aliases, json_stringn(lines, len));
    }
    return aliases;
}

json_t *dfp_function_json(const struct dfp_profile *p, uint32_t id, bool full_name)
{
    const struct dfp_function *function = &p->functions.items[id];

    return json_pack("{so so so so so so}", "function", dfp_json_id(id), "name",
                     dfp_name_json(p, id, full_name), "module", dfp_module_name(p, function->module), "file",
                     dfp_json_text(p, function->file), "line", dfp_json_id(function->line), "aliases",
                     aliases_json(dfp_text(p, function->aliases)));
}

void dfp_set_weights(json_t *row, int64_t self, int64_t total, int64_t whole)
{
    dfp_json_set(row, "self", json_integer(self));
    dfp_json_set(row, "total", json_integer(total));
    dfp_json_set(row, "self_share", dfp_json_ratio((double)self, (double)whole));
    dfp_json_set(row, "total_share", dfp_json_ratio((double)total, (double)whole));
}

json_t *dfp_hottest_functions_json(const struct dfp_profile *p, dfp_sample_array stacks)
{
    struct dfp_tally weights = {0};
    json_t *functions = json_array();
    bool waits = dfp_counts_waits(p, dfp_weight_series(p));
    int64_t whole = 0;

    dfp_each (sample, &stacks) {
        dfp_tally_at(&weights, (waits ? dfp_user_function : dfp_leaf_function)(p, sample->stack), 0)
            ->amount += sample->weight;
        whole += sample->weight;
    }
    dfp_array_free(&stacks);
    dfp_tally_rank(&weights);
    for (uint32_t i = 0; i < DFP_MIN(weights.sums.len, 3); i++) {
        const struct dfp_sum *sum = &weights.sums.items[i];
        json_array_append_new(functions, json_pack("{so so so}", "function", dfp_json_id((uint32_t)sum->a),
                                                   "name", dfp_short_name(p, (uint32_t)sum->a), "share",
                                                   dfp_json_ratio((double)sum->amount, (double)whole)));
    }
    dfp_tally_free(&weights);
    return functions;
}

static bool is_called(const struct dfp_profile *p, uint32_t function, const char *name)
{
    json_t *short_name = dfp_short_name(p, function);
    bool same = !strcmp(json_string_value(short_name), name) ||
                !strcmp(dfp_function_name(p, function), name) ||
                !strcmp(dfp_text(p, p->functions.items[function].symbol), name);

    json_decref(short_name);
    return same;
}

int dfp_find_functions(const struct dfp_profile *p, const char *name, dfp_u32_array *functions,
                       struct dfp_error *err)
{
    int64_t *weights = dfp_stack_weights(p, dfp_weight_series(p));
    dfp_ranking ranking = dfp_rank_functions(p, weights);

    dfp_sort(&ranking, dfp_by_total);
    for (int exact = *name != 0; exact >= 0 && !functions->len; exact--)
        dfp_each (rank, &ranking)
            if (rank->key && (exact ? is_called(p, rank->key, name)
                                    : dfp_name_matches(dfp_function_name(p, rank->key), name)))
                dfp_push(functions, rank->key);
    dfp_array_free(&ranking);
    free(weights);
    if (!functions->len)
        return dfp_fail(err, -ENOENT, "'dfprof top' lists the functions", "no sampled function matches '%s'",
                        name);
    return 0;
}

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

static json_t *place_json(const struct dfp_profile *p, const struct dfp_frame *frame, enum dfp_top_by by)
{
    const struct dfp_function *function = &p->functions.items[frame->function];
    const char *module = dfp_text(p, p->modules.items[function->module].path);

    if (by == DFP_BY_FILE && frame->file)
        return json_pack("{ss ss}", "name", dfp_text(p, frame->file), "file", dfp_text(p, frame->file));
    if (!frame->function || function->flags & DFP_FUNCTION_SYNTHETIC)
        return json_pack("{ss}", "name", dfp_function_name(p, frame->function));
    if (!*module)
        return json_pack("{ss}", "name", "[unknown]");
    return json_pack("{so ss}", "name",
                     json_sprintf(by == DFP_BY_FILE ? "[%s, no source]" : "%s", dfp_basename(module)), "path",
                     module);
}

static json_t *row_json(const struct dfp_profile *p, const struct dfp_frame *frame,
                        const struct dfp_top_options *options)
{
    if (options->by == DFP_BY_FILE || options->by == DFP_BY_LIBRARY)
        return place_json(p, frame, options->by);
    json_t *row = dfp_function_json(p, frame->function, options->full_names);
    if (options->by == DFP_BY_LINE) {
        dfp_json_set(row, "file", dfp_json_text(p, frame->line ? frame->file : 0));
        dfp_json_set(row, "line", dfp_json_id(frame->line));
    }
    return row;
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

static json_t *centre_json(const struct dfp_profile *p, const int64_t *weights, const dfp_u32_array *matches)
{
    json_t *centre = dfp_function_json(p, matches->items[0], true);
    dfp_ranking ranking = dfp_rank_functions(p, weights);

    dfp_each (rank, &ranking)
        if (rank->key == matches->items[0])
            dfp_set_weights(centre, rank->self, rank->total, dfp_whole_weight(p));
    dfp_json_set(centre, "other_matches", json_integer(matches->len - 1));
    dfp_array_free(&ranking);
    return centre;
}

static void set_rows(json_t *answer, const struct dfp_profile *p, const struct dfp_top_options *options,
                     const dfp_u32_array *centres)
{
    int64_t *weights = dfp_stack_weights(p, dfp_weight_series(p)), whole = dfp_whole_weight(p), count = 0;
    struct keys keys = make_keys(p, options->by);
    json_t *rows = json_array();

    if (centres->len) {
        dfp_json_set(answer, "function", centre_json(p, weights, centres));
        keep_edges(p, keys.of_stack, centres->items[0], options->callers);
    }
    dfp_ranking ranking = dfp_rank_keys(p, weights, keys.of_stack, keys.frames.len);
    if (options->by_total || centres->len)
        dfp_sort(&ranking, dfp_by_total);
    dfp_each (rank, &ranking) {
        if ((centres->len && !rank->key) || ((uint64_t)count++ >= options->limit && options->limit))
            continue;
        json_t *row = row_json(p, &p->frames.items[keys.frames.items[rank->key]], options);
        dfp_set_weights(row, rank->self, rank->total, whole);
        json_array_append_new(rows, row);
    }
    json_object_update_new(
        answer, json_pack("{sI sI so}", "shown", json_array_size(rows), "of", count, "rows", rows));
    dfp_array_free(&ranking);
    dfp_array_free(&keys.frames);
    free(keys.of_stack);
    free(weights);
}

int dfp_set_top(json_t *answer, const struct dfp_profile *p, const struct dfp_top_options *options,
                struct dfp_error *err)
{
    const char *centre = options->callers ? options->callers : options->callees;
    dfp_u32_array centres = {0};
    int rc = centre ? dfp_find_functions(p, centre, &centres, err) : 0;

    if (rc >= 0)
        set_rows(answer, p, options, &centres);
    if (rc >= 0 && !centre)
        dfp_json_set(answer, "blocking", dfp_weight_wait_places_json(p, WAIT_PLACES));
    dfp_array_free(&centres);
    return rc;
}

json_t *dfp_hot_functions_json(const struct dfp_profile *p, uint64_t limit)
{
    json_t *top = json_object();

    set_rows(top, p, &(struct dfp_top_options){.limit = limit}, &(dfp_u32_array){0});
    json_t *rows = json_incref(json_object_get(top, "rows"));
    json_decref(top);
    return rows;
}
