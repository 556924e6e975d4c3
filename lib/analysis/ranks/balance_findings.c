/* Imbalances, in sentences. */
#include "analysis/ranks/balance.h"

#include "analysis/findings/findings.h"
#include "analysis/values.h"
#include "base/memory.h"

enum { MAX_FINDINGS = 3 };

#define EXPLAINED 0.7 /* of a scope's saving */

static bool is_under(const struct dfp_profile *p, uint32_t path, uint32_t ancestor)
{
    while (path > ancestor)
        if ((path = p->paths.items[path].parent) == ancestor)
            return true;
    return false;
}

/* Whether a phase under it has most of its imbalance, on the same member. Rows come largest first. */
static bool is_explained(const struct dfp_balance *b, const struct dfp_balance_row *row)
{
    const struct dfp_spread *whole = dfp_balance_judged(row);

    dfp_each (phase, &b->rows) {
        const struct dfp_spread *part = dfp_balance_judged(phase);
        if (dfp_spread_saving_ns(part) < EXPLAINED * dfp_spread_saving_ns(whole))
            break;
        if (phase->imbalanced && part->slowest == whole->slowest &&
            is_under(b->rollup->profile, phase->path, row->path))
            return true;
    }
    return false;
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
        dfp_say_link(finding, "scope", json_integer(row->path), dfp_row_path(b->rollup, row->path));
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
    json_t *list = json_array();

    dfp_each (row, &b->rows)
        if (row->imbalanced && json_array_size(list) < MAX_FINDINGS && !is_explained(b, row))
            add_finding(list, b, row);
    return list;
}
