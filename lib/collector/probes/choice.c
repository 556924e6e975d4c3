#include "collector/probes/choice.h"

#include "base/memory.h"

static bool is_needed(const struct dfp_probe_site *site, dfp_spec_set specs, dfp_spec_set by_returns)
{
    return (site->begins | site->ends) & specs || site->returns & by_returns;
}

/* A function that is not ended by its return instructions needs at least one return site. */
static uint32_t count_needed(const dfp_placed_sites *mapped, dfp_spec_set functions, dfp_spec_set specs,
                             dfp_spec_set by_returns)
{
    uint32_t count = (uint32_t)__builtin_popcount(specs & functions & ~by_returns);

    dfp_each (placed, mapped)
        count += is_needed(placed->site, specs, by_returns);
    return count;
}

static int busiest_first(const void *left, const void *right)
{
    const struct dfp_placed_site *a = left, *b = right;
    int order = DFP_ORDER(b->site->calls / DFP_FEW_CALLS, a->site->calls / DFP_FEW_CALLS);

    order = order ? order : DFP_ORDER(b->site->last_call_ns, a->site->last_call_ns);
    return order ? order : DFP_ORDER(a->runtime_addr, b->runtime_addr);
}

static int beginnings_last(const void *left, const void *right)
{
    const struct dfp_placed_site *a = left, *b = right;

    return DFP_ORDER(a->site->begins != 0, b->site->begins != 0);
}

struct dfp_site_choice dfp_choose_sites(dfp_placed_sites *mapped, dfp_spec_set wanted, dfp_spec_set functions,
                                        uint32_t triggers)
{
    struct dfp_site_choice choice = {0};
    dfp_spec_set begun = 0, ended = functions, hidden_exits = 0;

    dfp_each (placed, mapped) {
        begun |= placed->site->begins;
        ended |= placed->site->ends;
        hidden_exits |= placed->site->file->hidden_exits;
    }
    dfp_each_spec(spec, wanted & begun & ended)
    {
        bool fits = count_needed(mapped, functions, choice.specs | 1u << spec, 0) <= triggers;
        *(fits ? &choice.specs : &choice.left_out) |= 1u << spec;
    }
    dfp_each_spec(spec, choice.specs & functions &
                            ~hidden_exits) if (count_needed(mapped, functions, choice.specs,
                                                            choice.by_returns | 1u << spec) <= triggers)
        choice.by_returns |= 1u << spec;

    dfp_spec_set by_return_sites = choice.specs & functions & ~choice.by_returns;
    uint32_t spare = triggers - count_needed(mapped, 0, choice.specs, choice.by_returns);
    dfp_sort(mapped, busiest_first);
    dfp_each (placed, mapped) {
        bool needed = is_needed(placed->site, choice.specs, choice.by_returns);
        bool takes_spare = !needed && spare && placed->site->returned_to & by_return_sites;
        spare -= takes_spare;
        if (needed || takes_spare)
            dfp_push(&choice.chosen, *placed);
    }
    dfp_sort(&choice.chosen, beginnings_last);
    return choice;
}
