#include "analysis/model.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/inventory.h"
#include "analysis/calls/top.h"
#include "analysis/ranks/balance.h"
#include "analysis/scopes/overview.h"
#include "analysis/scopes/scopes.h"
#include "analysis/values.h"
#include "base/memory.h"

enum { SCOPES = 2000, DETAILED_SCOPES = 150, THREADS = 1000, MODULES = 300, FUNCTIONS = 100 };

static void say_thinned(json_t *thinned, int64_t kept, int64_t count, const char *what)
{
    if (kept < count)
        json_array_append_new(thinned,
                              json_sprintf("Only the largest %s of %s %s.", dfp_count_text(kept).text,
                                           dfp_count_text(count).text, what));
}

enum listing { LEFT_OUT, LISTED, DETAILED };

struct listed_row {
    uint32_t parent, id;
};

/* Lists a row with its ancestors, when there is room for them all. */
static void list_row(const struct dfp_rollup *s, uint32_t row, enum listing *listings, uint32_t *room)
{
    uint32_t needed = 0;

    for (uint32_t at = row; at && !listings[at] && needed <= *room; at = s->rows.items[at].parent)
        needed++;
    if (needed > *room)
        return;
    for (*room -= needed; needed; needed--, row = s->rows.items[row].parent)
        listings[row] = LISTED;
}

/* Parents come first, and siblings in their rank. */
static json_t *scopes_json(const struct dfp_rollup *s, json_t *thinned)
{
    dfp_u32_array ranked = dfp_rows_by_time(s), order = {0};
    enum listing *listings = dfp_alloc(s->rows.len, sizeof *listings);
    DFP_ARRAY(struct listed_row) listed = {0};
    uint32_t room = SCOPES;
    json_t *scopes = json_array();

    for (uint32_t row = s->ambiguous; row <= s->unattributed; row++)
        if (s->rows.items[row].present)
            list_row(s, row, listings, &room);
    dfp_each (row, &ranked)
        list_row(s, *row, listings, &room);
    dfp_each (row, &ranked) {
        if (listings[*row] &&
            dfp_push(&listed, (struct listed_row){s->rows.items[*row].parent, *row}) < DETAILED_SCOPES)
            listings[*row] = DETAILED;
    }
    struct dfp_groups siblings = dfp_group_by(&listed, parent, s->rows.len);
    dfp_push(&order, 0);
    for (uint32_t i = 0; i < order.len; i++) {
        dfp_each_member (member, &siblings, order.items[i]) {
            uint32_t row = listed.items[*member].id;
            json_array_append_new(scopes, dfp_scope_json(s, row, listings[row] == DETAILED));
            dfp_push(&order, row);
        }
    }
    say_thinned(thinned, listed.len, ranked.len, "scope paths are listed; 'dfprof inspect' reaches the rest");
    say_thinned(thinned, DETAILED_SCOPES, listed.len,
                "listed scope paths have details, such as histograms and slowest calls");
    dfp_groups_free(&siblings);
    dfp_array_free(&listed);
    dfp_array_free(&order);
    dfp_array_free(&ranked);
    free(listings);
    return scopes;
}

/* Callers matter for lines as much as leaves do, so half go by total weight. */
static json_t *lines_json(const struct dfp_profile *p, dfp_source_reader *read_source, json_t *thinned)
{
    int64_t *weights = dfp_stack_weights(p, dfp_weight_series(p));
    bool *wanted = dfp_functions_with_lines(p);
    dfp_ranking ranking = dfp_rank_functions(p, weights);
    dfp_u32_array functions = {0};
    int64_t count = 0;

    dfp_each (rank, &ranking)
        count += wanted[rank->key];
    for (uint32_t room = FUNCTIONS / 2; room <= FUNCTIONS; room += FUNCTIONS / 2) {
        dfp_each (rank, &ranking) {
            if (wanted[rank->key] && functions.len < room) {
                dfp_push(&functions, rank->key);
                wanted[rank->key] = false;
            }
        }
        dfp_sort(&ranking, dfp_by_total);
    }
    json_t *lines = dfp_lines_json(p, &functions, read_source);
    say_thinned(thinned, functions.len, count, "functions have a line profile; 'dfprof annotate' shows any");
    dfp_array_free(&functions);
    dfp_array_free(&ranking);
    free(wanted);
    free(weights);
    return lines;
}

json_t *dfp_model_json(const struct dfp_profile *profile, const struct dfp_model_options *options)
{
    json_t *model = dfp_answer_json(profile), *thinned = json_array();
    struct dfp_rollup rollup;

    dfp_rollup_init(&rollup, profile);
    dfp_set_overview(model, &rollup);
    dfp_set_balance(model, &rollup, true);
    dfp_json_set(model, "scopes", scopes_json(&rollup, thinned));
    dfp_set_threads(model, &rollup, THREADS);
    say_thinned(thinned, THREADS, dfp_get_integer(model, "thread_count"), "threads are listed");
    dfp_set_modules(model, profile, MODULES);
    say_thinned(thinned, MODULES, dfp_get_integer(model, "module_count"), "binaries are listed");
    dfp_json_set(model, "functions", dfp_hot_functions_json(profile, FUNCTIONS));
    dfp_json_set(model, "lines", lines_json(profile, options->read_source, thinned));
    dfp_json_set(model, "thinned", thinned);
    dfp_rollup_deinit(&rollup);
    return model;
}
