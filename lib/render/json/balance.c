#include "render/json/balance.h"

static json_t *ns_json(double ns)
{
    return json_integer(dfp_whole(ns));
}

static json_t *spread_json(const struct dfp_spread *spread)
{
    return json_pack("{so so so si so so}", "min_ns", ns_json(spread->min_ns), "mean_ns",
                     ns_json(spread->mean_ns), "max_ns", ns_json(spread->max_ns), "slowest", spread->slowest,
                     "imbalance", dfp_json_number(dfp_spread_imbalance(spread)), "saving_ns",
                     ns_json(dfp_spread_saving_ns(spread)));
}

static json_t *values_json(const struct dfp_members *members, const int64_t *values)
{
    return dfp_json_list(member, members, dfp_json_amount(values[member - members->items]));
}

static json_t *counters_json(const struct dfp_members *members, const dfp_member_figures *counters)
{
    return dfp_json_list(
        counter, counters,
        json_pack("{ss so}", "name", counter->name, "values", values_json(members, counter->values)));
}

static json_t *line_json(const struct dfp_members *members, const struct dfp_member_figure *line)
{
    return json_pack("{si ss ss? so so}", "function", line->function, "name", line->name, "file", line->file,
                     "line", dfp_json_id(line->line), "values", values_json(members, line->values));
}

static json_t *row_json(const struct dfp_balance *balance, const struct dfp_balance_row *row)
{
    static const char *const bases[] = {"durations", "visits", "samples"};
    const struct dfp_members *members = &balance->members;
    const struct dfp_spread_row *spreads = &row->spreads;
    json_t *cells = json_pack("{so so so so}", "time_ns", values_json(members, row->time_ns), "calls",
                              values_json(members, row->calls), "work_ns", values_json(members, row->work_ns),
                              "waiting_ns", values_json(members, row->waiting_ns));
    json_t *json =
        json_pack("{si ss ss so so so ss sb so}", "scope", spreads->path, "name", row->name, "basis",
                  bases[spreads->basis], "time", spread_json(&spreads->time), "waiting_share",
                  dfp_json_number(row->waiting_share), "work",
                  spreads->samples > 0 ? spread_json(&spreads->work) : json_null(), "judged_by",
                  spreads->by_work ? "work" : "time", "imbalanced", spreads->imbalanced, "cells", cells);

    if (balance->broken_down) {
        dfp_json_set(json, "counters", counters_json(members, &row->counters));
        dfp_json_set(json, "events", counters_json(members, &row->events));
        dfp_json_set(json, "lines", dfp_json_list(line, &row->lines, line_json(members, line)));
    }
    return json;
}

json_t *dfp_json_balance(const struct dfp_balance *balance)
{
    if (!balance)
        return json_null();
    json_t *members = dfp_json_list(member, &balance->members,
                                    json_pack("{sI ss so}", "id", (json_int_t)member->id, "name",
                                              member->name, "thread", dfp_json_id(member->thread)));
    return json_pack("{ss so si so ss?}", "across", balance->members.of_ranks ? "ranks" : "threads",
                     "members", members, "scope_count", balance->scope_count, "scopes",
                     dfp_json_list(row, &balance->rows, row_json(balance, row)), "caveat", balance->caveat);
}

json_t *dfp_json_lines_by_rank(const struct dfp_lines_by_rank *by_rank)
{
    if (!by_rank)
        return json_null();
    json_t *members =
        dfp_json_list(member, &by_rank->members, json_pack("{sI}", "id", (json_int_t)member->id));
    json_t *lines = dfp_json_list(line, &by_rank->lines,
                                  json_pack("{so so}", "line", dfp_json_id(line->line), "values",
                                            values_json(&by_rank->members, line->values)));
    return json_pack("{ss so so}", "across", "ranks", "members", members, "lines", lines);
}
