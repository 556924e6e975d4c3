/* Imbalances, in sentences. */
#include "analysis/ranks/spreads.h"

#include "analysis/figures.h"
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
static bool is_explained(const struct dfp_spreads *b, const struct dfp_spread_row *row)
{
    const struct dfp_spread *whole = dfp_judged_spread(row);

    dfp_each (phase, &b->rows) {
        const struct dfp_spread *part = dfp_judged_spread(phase);
        if (dfp_spread_saving_ns(part) < EXPLAINED * dfp_spread_saving_ns(whole))
            break;
        if (phase->imbalanced && part->slowest == whole->slowest &&
            is_under(b->rollup->profile, phase->path, row->path))
            return true;
    }
    return false;
}

static void add_finding(struct dfp_findings *list, const struct dfp_spreads *b,
                        const struct dfp_spread_row *row)
{
    const struct dfp_spread *spread = dfp_judged_spread(row);
    double saving_ns = dfp_spread_saving_ns(spread);
    char *slowest = dfp_member_name(b, spread->slowest);
    const char *measure = row->by_work ? b->of_ranks ? "computes outside MPI for" : "computes for"
                          : row->basis == DFP_BY_SAMPLES ? "computes for"
                                                         : "takes";
    struct dfp_finding *finding =
        dfp_add_warning(list, "imbalance", "Share its work out more evenly, or in smaller pieces.");

    if (row->path)
        dfp_say_link(finding, DFP_LINK_SCOPE, row->path, dfp_spread_row_name(list->arena, b, row));
    dfp_say(finding, "%s is ", row->path ? "" : "The work");
    dfp_say_section(finding, "balance", "imbalanced");
    dfp_say(finding, " by %s: %s %s %s, against a mean of %s over %s. Balancing it would save about %s.",
            dfp_percent_text(saving_ns / spread->mean_ns).text, slowest, measure,
            dfp_duration_text(spread->max_ns).text, dfp_duration_text(spread->mean_ns).text,
            dfp_counted(row->members, b->of_ranks ? "rank" : "thread").text,
            dfp_duration_text(saving_ns).text);
    free(slowest);
}

void dfp_add_imbalances(struct dfp_findings *list, const struct dfp_spreads *b)
{
    uint32_t limit = list->len + MAX_FINDINGS;

    dfp_each (row, &b->rows)
        if (row->imbalanced && list->len < limit && !is_explained(b, row))
            add_finding(list, b, row);
}
