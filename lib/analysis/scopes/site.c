#include "analysis/scopes/site.h"

#include "profile/code.h"

struct dfp_site dfp_site_of(const struct dfp_rollup *s, uint32_t stack)
{
    uint32_t function = s->site_functions[stack], own = s->own_callers[stack];
    return (struct dfp_site){function, own == function ? 0 : own};
}

const char *dfp_site_label(struct dfp_arena *arena, const struct dfp_profile *p, struct dfp_site site)
{
    const char *name = dfp_function_label(p, site.function);
    return site.from ? dfp_arena_format(arena, "%s, in %s", dfp_function_label(p, site.from), name) : name;
}

dfp_site_weights dfp_rank_sites(struct dfp_arena *arena, const struct dfp_rollup *s,
                                const dfp_sample_array *stacks)
{
    struct dfp_tally weights = {0};
    dfp_site_weights sites = {0};

    dfp_each (sample, stacks) {
        struct dfp_site site = dfp_site_of(s, sample->stack);
        dfp_tally_at(&weights, site.function, site.from)->amount += sample->weight;
    }
    dfp_tally_keep_largest(&weights, DFP_SITES_RANKED);
    dfp_each (sum, &weights.sums)
        dfp_add(arena, &sites, (struct dfp_site_weight){{(uint32_t)sum->a, (uint32_t)sum->b}, sum->amount});
    dfp_tally_free(&weights);
    return sites;
}
