#include "analysis/findings/phrases.h"

#include "profile/code.h"
#include "profile/series.h"

void dfp_say_scope(struct dfp_finding *finding, const struct dfp_rollup *s, uint32_t row)
{
    dfp_say_link(finding, DFP_LINK_SCOPE, row, dfp_row_path(finding->arena, s, row));
}

void dfp_say_function(struct dfp_finding *finding, const char *lead, const struct dfp_profile *p,
                      uint32_t function)
{
    if (!function)
        return;
    if (*lead)
        dfp_say(finding, "%s", lead);
    dfp_say_link(finding, DFP_LINK_FUNCTION, function, dfp_function_label(p, function));
}

void dfp_say_waiting_function(struct dfp_finding *finding, const char *lead, const struct dfp_profile *p,
                              uint32_t function)
{
    dfp_say_function(finding, lead, p, function);
    if (function)
        dfp_last(&finding->parts)->weight = dfp_weights[DFP_WEIGHT_BLOCKED].name;
}

void dfp_say_site(struct dfp_finding *finding, const char *lead, const struct dfp_profile *p,
                  struct dfp_site site)
{
    if (!site.function)
        dfp_say(finding, "%s%s", lead, dfp_function_label(p, 0));
    dfp_say_function(finding, lead, p, site.from);
    dfp_say_function(finding, site.from ? ", in " : lead, p, site.function);
}

void dfp_say_wait_place(struct dfp_finding *finding, const struct dfp_profile *p,
                        const struct dfp_wait_place *place)
{
    if (place->syscall)
        dfp_say(finding, " in %s", place->syscall);
    else if (place->caught)
        dfp_say_waiting_function(finding, " in ", p, place->function);
    else
        dfp_say(finding, " in " DFP_UNCAUGHT_LABEL);
    dfp_say_waiting_function(finding, ", from ", p, place->from);
    if (place->target && place->category != DFP_BY_LOCK)
        dfp_say(finding, ", %son %s", place->targets > 1 ? "most of all " : "", place->target);
    if (place->other)
        dfp_say(finding, ", woken by %s", place->other);
}
