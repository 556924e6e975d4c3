#include "render/json/overview.h"

#include "render/json/balance.h"
#include "render/json/calls.h"
#include "render/json/findings.h"
#include "render/json/locks.h"
#include "render/json/slow.h"
#include "render/json/waits.h"

static json_t *figure_json(const struct dfp_headline_figure *figure)
{
    return json_pack("{ss sI ss}", "label", figure->label, "value", figure->value, "unit", figure->unit);
}

static json_t *hotspot_json(const struct dfp_profile *p, const struct dfp_hotspot *hotspot)
{
    return json_pack(
        "{so ss ss sI so so so so so so so}", "scope", dfp_json_id(hotspot->scope), "kind",
        !hotspot->scope ? "outside"
        : hotspot->own  ? "own"
                        : "leaf",
        "name", hotspot->name, "time_ns", hotspot->time_ns, "share", dfp_json_number(hotspot->share), "calls",
        dfp_json_measured(hotspot->calls), "per_call_ns", dfp_json_measured(hotspot->per_call_ns), "weight",
        dfp_json_amount(hotspot->weight), "functions", dfp_json_leaves(p, &hotspot->functions), "wait",
        dfp_json_wait_place(p, hotspot->wait), "verdict", dfp_json_verdict(hotspot->verdict));
}

void dfp_json_set_overview(json_t *answer, const struct dfp_profile *p, const struct dfp_overview *overview)
{
    dfp_json_set(answer, "headline", dfp_json_list(figure, &overview->headline, figure_json(figure)));
    dfp_json_set(answer, "hotspots", dfp_json_list(hotspot, &overview->hotspots, hotspot_json(p, hotspot)));
    dfp_json_set(answer, "findings", dfp_json_findings(&overview->findings));
    dfp_json_set(answer, "locks", dfp_json_contention(p, overview->locks));
    dfp_json_set(answer, "deadlocks", dfp_json_deadlocks(p, &overview->deadlocks));
    dfp_json_set(answer, "balance", dfp_json_balance(overview->balance));
}

void dfp_json_set_first_view(json_t *answer, const struct dfp_profile *p, const struct dfp_first_view *view)
{
    dfp_json_set_overview(answer, p, &view->overview);
    if (view->functions)
        dfp_json_set(answer, "functions", dfp_json_function_rows(p, view->functions));
    if (view->blocking)
        dfp_json_set(answer, "blocking", dfp_json_wait_places(p, view->blocking));
}

void dfp_json_set_summary(json_t *answer, const struct dfp_profile *p, const struct dfp_summary *summary)
{
    dfp_json_set_overview(answer, p, &summary->overview);
    dfp_json_set_modules(answer, p, summary->modules);
    dfp_json_set(answer, "functions", dfp_json_function_rows(p, &summary->functions));
    dfp_json_set(answer, "hottest_chain", dfp_json_function_rows(p, &summary->hottest_chain));
    dfp_json_set(answer, "bottleneck", dfp_json_finding(summary->bottleneck));
    dfp_json_set(answer, "next", dfp_json_findings(&summary->next));
}
