#include "analysis/report/model.h"

#include "analysis/calls/calls.h"
#include "analysis/heap/rows.h"
#include "base/memory.h"
#include "profile/redact.h"

/* Lists a row with its ancestors, when there is room for them all. */
static void list_row(const struct dfp_rollup *rollup, uint32_t row, bool *listed, uint32_t *room)
{
    uint32_t needed = 0;

    for (uint32_t at = row; at && !listed[at] && needed <= *room; at = rollup->rows.items[at].parent)
        needed++;
    if (needed > *room)
        return;
    for (*room -= needed; needed; needed--, row = rollup->rows.items[row].parent)
        listed[row] = true;
}

static void merge_unlisted_paths(struct dfp_model *model, const bool *listed)
{
    const struct dfp_profile *profile = model->rollup.profile;
    uint32_t first_merged = model->rollup.rows.len;

    model->row_of_path = dfp_alloc(profile->paths.len, sizeof *model->row_of_path);
    for (uint32_t path = 1; path < profile->paths.len; path++) {
        uint32_t above = model->row_of_path[profile->paths.items[path].parent];
        model->row_of_path[path] = listed[path] ? path : above < first_merged ? first_merged + above : above;
    }
}

/* Reorders rows that are in their rank, breadth first. */
static void put_parents_first(struct dfp_model *model)
{
    __typeof__(model->scopes) ranked = model->scopes;
    struct dfp_groups siblings = dfp_group_by(&ranked, parent, model->rollup.rows.len);

    model->scopes = (__typeof__(ranked)){0};
    for (uint32_t i = 0; i <= model->scopes.len; i++) {
        uint32_t parent = i ? model->scopes.items[i - 1].row : 0;
        dfp_each_member (member, &siblings, parent)
            dfp_push(&model->scopes, ranked.items[*member]);
    }
    dfp_groups_free(&siblings);
    dfp_array_free(&ranked);
}

static void choose_scopes(struct dfp_model *model)
{
    const struct dfp_rollup *rollup = &model->rollup;
    dfp_u32_array ranked = dfp_rows_by_time(rollup);
    bool *listed = dfp_alloc(rollup->rows.len, sizeof *listed);
    uint32_t room = DFP_MODEL_SCOPES;

    for (uint32_t row = rollup->ambiguous; row <= rollup->unattributed; row++)
        if (rollup->rows.items[row].present)
            list_row(rollup, row, listed, &room);
    dfp_each (row, &ranked)
        list_row(rollup, *row, listed, &room);
    dfp_each (row, &ranked)
        if (listed[*row])
            dfp_push(&model->scopes,
                     (struct dfp_listed_row){*row, rollup->rows.items[*row].parent,
                                             .detailed = model->scopes.len < DFP_MODEL_DETAILED_SCOPES});
    model->scope_count = ranked.len;
    put_parents_first(model);
    merge_unlisted_paths(model, listed);
    struct dfp_heap_rows heap = dfp_heap_rows_of(&model->arena, rollup, NULL);
    dfp_each (scope, &model->scopes) {
        scope->figures = dfp_scope_figures(&model->arena, rollup, scope->row, scope->detailed);
        dfp_set_row_heap(&scope->figures, &heap, scope->row, 0);
    }
    dfp_heap_rows_deinit(&heap);
    dfp_array_free(&ranked);
    free(listed);
}

/* Callers matter for lines as much as leaves do, so half go by total weight. */
static void make_listings(struct dfp_model *model, const struct dfp_profile *profile,
                          dfp_source_reader *read_source)
{
    dfp_u32_array chosen = {0};
    int64_t *weights = dfp_stack_weights(profile, dfp_weight_series(profile));
    bool *wanted = dfp_functions_with_lines(profile);
    dfp_ranking ranking = dfp_rank_functions(profile, weights);

    dfp_each (rank, &ranking)
        model->listable_count += wanted[rank->key];
    for (uint32_t half = 1; half <= 2; half++) {
        dfp_each (rank, &ranking) {
            if (wanted[rank->key] && chosen.len < half * DFP_MODEL_FUNCTIONS / 2) {
                dfp_push(&chosen, rank->key);
                wanted[rank->key] = false;
            }
        }
        dfp_sort(&ranking, dfp_by_total);
    }
    model->listings = dfp_listings_of(&model->arena, profile, &chosen, read_source);
    dfp_array_free(&chosen);
    dfp_array_free(&ranking);
    free(wanted);
    free(weights);
}

/* The model's arena may be in use already. */
static void analyse(struct dfp_model *model, const struct dfp_profile *profile,
                    dfp_source_reader *read_source)
{
    struct dfp_arena *arena = &model->arena;

    dfp_rollup_init(&model->rollup, profile);
    model->header = dfp_header_of(arena, profile);
    model->overview = dfp_overview_of(arena, model->header, &model->rollup, DFP_BALANCE_WHOLE);
    model->threads = dfp_threads_of(arena, &model->rollup, DFP_MODEL_THREADS);
    model->modules = dfp_modules_of(arena, profile, DFP_MODEL_MODULES);
    model->functions = dfp_hot_functions(arena, profile, DFP_MODEL_FUNCTIONS);
    choose_scopes(model);
    make_listings(model, profile, read_source);
}

void dfp_model_init(struct dfp_model *model, const struct dfp_profile *profile,
                    dfp_source_reader *read_source)
{
    *model = (struct dfp_model){0};
    analyse(model, profile, read_source);
}

/* Source files cannot be found once their folders are redacted, so they are read first. */
void dfp_model_init_redacted(struct dfp_model *model, struct dfp_profile *profile,
                             dfp_source_reader *read_source)
{
    *model = (struct dfp_model){0};
    if (read_source)
        make_listings(model, profile, read_source);
    dfp_listings with_text = model->listings;

    model->listable_count = 0;
    dfp_profile_redact(profile);
    analyse(model, profile, NULL);
    dfp_each (listing, &model->listings) {
        dfp_each (earlier, &with_text) {
            if (earlier->row.function != listing->row.function)
                continue;
            listing->source = earlier->source;
            listing->lines = earlier->lines;
        }
    }
}

void dfp_model_deinit(struct dfp_model *model)
{
    dfp_rollup_deinit(&model->rollup);
    dfp_array_free(&model->scopes);
    dfp_arena_free(&model->arena);
    free(model->row_of_path);
}
