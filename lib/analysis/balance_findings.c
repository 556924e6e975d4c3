/* Imbalances, in sentences. */
#include "analysis/balance.h"

#include "analysis/findings.h"
#include "analysis/values.h"
#include "base/memory.h"

enum { MAX_FINDINGS = 3 };

#define EXPLAINED 0.7 /* of a scope's saving, by one phase under it */

/* By path: the largest saving among the imbalanced scopes below it. For the caller to free. */
static double *savings_below_ns(const struct dfp_balance *b)
{
    const struct dfp_profile *p = b->study->profile;
    double *below_ns = dfp_alloc(p->paths.len, sizeof *below_ns);

    /* Rows come largest first, so an ancestor that has a figure keeps it, as do its own ancestors. */
    dfp_each (row, &b->rows)
        for (uint32_t at = p->paths.items[row->path].parent; row->imbalanced && at && below_ns[at] == 0;
             at = p->paths.items[at].parent)
            below_ns[at] = dfp_spread_saving_ns(dfp_balance_judged(row));
    return below_ns;
}

static void add_finding(json_t *list, const struct dfp_balance *b, const struct dfp_balance_row *row)
{
    const struct dfp_spread *spread = dfp_balance_judged(row);
    double saving_ns = dfp_spread_saving_ns(spread);
    char *slowest = dfp_balance_member_name(b, spread->slowest);
    const char *measure = row->by_work ? b->of_ranks ? "computes outside MPI for" : "computes for"
                          : row->basis == DFP_BY_SAMPLES ? "computes for"
                                                         : "takes";
    json_t *finding =
        dfp_add_warning(list, "imbalance", "Share its work out more evenly, or in smaller pieces.");

    if (row->path)
        dfp_say_link(finding, "scope", json_integer(row->path), dfp_row_path(b->study, row->path));
    dfp_say(finding, "%s is ", row->path ? "" : "The work");
    dfp_say_link(finding, "section", json_string("balance"), json_string("imbalanced"));
    dfp_say(finding, " by %s: %s %s %s, against a mean of %s over %s. Balancing it would save about %s.",
            dfp_percent_text(saving_ns / spread->mean_ns).text, slowest, measure,
            dfp_duration_text(spread->max_ns).text, dfp_duration_text(spread->mean_ns).text,
            dfp_counted(row->members, b->of_ranks ? "rank" : "thread").text,
            dfp_duration_text(saving_ns).text);
    free(slowest);
}

json_t *dfp_imbalances_json(const struct dfp_balance *b)
{
    double *below_ns = savings_below_ns(b);
    json_t *list = json_array();

    dfp_each (row, &b->rows)
        if (row->imbalanced && json_array_size(list) < MAX_FINDINGS &&
            below_ns[row->path] < EXPLAINED * dfp_spread_saving_ns(dfp_balance_judged(row)))
            add_finding(list, b, row);
    free(below_ns);
    return list;
}
