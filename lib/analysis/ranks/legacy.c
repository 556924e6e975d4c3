/* To be removed with their last users. */
#include "analysis/values.h"
#include "render/json/balance.h"
#include "render/json/findings.h"

void dfp_set_balance(json_t *answer, const struct dfp_rollup *rollup, bool whole)
{
    struct dfp_arena arena = {0};
    struct dfp_findings list = {.arena = &arena};
    const struct dfp_balance *balance = dfp_balance_of(&list, rollup, whole);
    json_t *findings = dfp_json_findings(&list);

    json_array_extend(findings, json_object_get(answer, "findings"));
    dfp_json_set(answer, "findings", findings);
    dfp_json_set(answer, "balance", dfp_json_balance(balance));
    dfp_arena_free(&arena);
}

json_t *dfp_scope_balance_json(const struct dfp_rollup *rollup, uint32_t path)
{
    struct dfp_arena arena = {0};
    json_t *json = dfp_json_balance(dfp_scope_balance_of(&arena, rollup, path));

    dfp_arena_free(&arena);
    return json;
}

void dfp_set_lines_by_rank(json_t *listing, const struct dfp_profile *profile)
{
    struct dfp_arena arena = {0};
    struct dfp_tally totals = {0};

    dfp_json_each (line, json_object_get(listing, "lines"))
        dfp_tally_at(&totals, (uint64_t)dfp_get_integer(line, "line"), 0)->amount =
            dfp_get_integer(line, "total");
    dfp_json_set(listing, "by_rank",
                 dfp_json_lines_by_rank(dfp_lines_by_rank_of(&arena, profile,
                                                             (uint32_t)dfp_get_integer(listing, "function"),
                                                             dfp_get_text(listing, "file"), &totals)));
    dfp_tally_free(&totals);
    dfp_arena_free(&arena);
}
