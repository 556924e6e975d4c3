#include "analysis/findings/summary.h"

#include "analysis/calls/calls.h"
#include "analysis/findings/phrases.h"
#include "base/memory.h"

/* It ends where a function's own weight is larger than any callee's. */
static dfp_function_rows hottest_chain(struct dfp_arena *arena, const struct dfp_rollup *s)
{
    struct dfp_calls calls;
    dfp_function_rows chain = {0};

    dfp_calls_init(&calls, s->profile, true);
    dfp_tree tree = dfp_series_tree(&calls, s->weight);
    uint32_t *heaviest = dfp_alloc(tree.len, sizeof *heaviest);
    for (uint32_t i = 1; i < tree.len; i++) {
        uint32_t *best = &heaviest[tree.items[i].parent];
        if (tree.items[i].total > (*best ? tree.items[*best].total : tree.items[tree.items[i].parent].self))
            *best = i;
    }
    for (uint32_t node = heaviest[0]; node; node = heaviest[node])
        dfp_add(arena, &chain,
                (struct dfp_function_row){calls.tree.calls.items[tree.items[node].key].key,
                                          dfp_self_and_total(tree.items[node].self, tree.items[node].total,
                                                             s->rows.items[0].inclusive)});
    free(heaviest);
    dfp_array_free(&tree);
    dfp_calls_deinit(&calls);
    return chain;
}

static void say_hotspot(struct dfp_finding *finding, const struct dfp_rollup *s,
                        const struct dfp_hotspot *hotspot)
{
    const struct dfp_wait_place *wait = hotspot->wait;
    const struct dfp_leaf *function = hotspot->functions.items;

    if (hotspot->scope)
        dfp_say_scope(finding, s, hotspot->scope);
    dfp_say(finding, "%s takes %s, %s of the time.",
            !hotspot->scope ? "Work outside any scope"
            : hotspot->own  ? ", outside its phases,"
                            : "",
            dfp_duration_text((double)hotspot->time_ns).text, dfp_percent_text(hotspot->share).text);
    if (wait) {
        dfp_say(finding, " For %s of that it is %s", dfp_percent_text(wait->share).text,
                wait->runnable ? "waiting for a CPU" : "blocked");
        if (!wait->runnable)
            dfp_say_wait_place(finding, s->profile, wait);
        dfp_say(finding, ".");
    } else if (function && function->function) {
        dfp_say_function(finding, " Its heaviest function is ", s->profile, function->function);
        dfp_say(finding, " (%s).", dfp_percent_text(function->share).text);
    }
}

static const struct dfp_finding *find_bottleneck(struct dfp_arena *arena, const struct dfp_summary *summary,
                                                 const struct dfp_rollup *s)
{
    const struct dfp_hotspot *hotspot = summary->overview.hotspots.items;
    const struct dfp_function_row *heaviest = summary->functions.items;
    struct dfp_finding *finding = dfp_add_note(&(struct dfp_findings){.arena = arena}, "bottleneck", NULL);

    if (hotspot && (dfp_has_markers(s) || s->blocked)) {
        say_hotspot(finding, s, hotspot);
    } else if (heaviest && heaviest->function) {
        dfp_say_function(finding, "The heaviest function is ", s->profile, heaviest->function);
        dfp_say(finding, ": %s of %s is in its own code, and %s with its callees.",
                dfp_percent_text(heaviest->weight.self_share).text,
                s->weight == s->cpu ? "the CPU time sampled" : "the weight",
                dfp_percent_text(heaviest->weight.total_share).text);
    }
    return finding->parts.len ? finding : NULL;
}

/* The finding may be NULL. */
static uint32_t first_scope_named(const struct dfp_finding *finding)
{
    for (uint32_t i = 0; finding && i < finding->parts.len; i++)
        if (finding->parts.items[i].link == DFP_LINK_SCOPE)
            return finding->parts.items[i].id;
    return 0;
}

/* Commands name only ids, so that no name from the profile can reach a shell. */
static void list_next_steps(struct dfp_summary *summary, const struct dfp_rollup *s)
{
    const struct dfp_overview *overview = &summary->overview;
    const struct dfp_findings *found = &overview->findings;
    struct dfp_findings *next = &summary->next;
    uint32_t hotspot = overview->hotspots.len ? overview->hotspots.items[0].scope : 0;
    uint32_t slow = first_scope_named(dfp_finding_of_kind(found, "slow_calls"));

    if (dfp_finding_of_kind(found, "unoptimised"))
        dfp_say(dfp_add_note(next, "optimise", NULL), "Record an optimised build (-O2 -g).");
    if (dfp_finding_of_kind(found, "few_samples"))
        dfp_say(dfp_add_note(next, "more_samples", NULL), "%s",
                dfp_finding_of_kind(found, "few_samples")->remedy);
    if (dfp_finding_of_kind(found, "unexplained"))
        dfp_say(dfp_add_note(next, "waits", NULL), "Record with --waits, to see the time off the CPU.");
    if (dfp_finding_of_kind(found, "blocked"))
        dfp_say(dfp_add_note(next, "blocked", NULL),
                "See who waits: dfprof tree FILE --weight blocked --invert");
    if (hotspot && overview->marked)
        dfp_say(dfp_add_note(next, "hotspot", NULL),
                "Open the largest hotspot: dfprof inspect FILE --semantic %u", hotspot);
    if (slow)
        dfp_say(dfp_add_note(next, "slowest", NULL),
                "Open the slowest call: dfprof inspect FILE --slowest %u:1", slow);
    if (summary->functions.len && s->profile->functions.items[summary->functions.items[0].function].file)
        dfp_say(dfp_add_note(next, "annotate", NULL),
                "Read the heaviest function line by line: dfprof annotate FILE");
    if (s->profile->capture.sampler != DFP_SAMPLER_IMPORTED && !overview->marked)
        dfp_say(dfp_add_note(next, "markers", NULL),
                "Mark operations and phases (DF_OPERATION, DF_PHASE), to get their exact times.");
    dfp_say(dfp_add_note(next, "diff", NULL),
            "After a change, record again and compare: dfprof diff OLD --vs NEW");
}

const struct dfp_summary *dfp_summary_of(struct dfp_arena *arena, const struct dfp_header *header,
                                         uint64_t limit)
{
    struct dfp_rollup rollup;

    dfp_rollup_init(&rollup, header->profile);
    struct dfp_summary summary = {.overview = dfp_overview_of(arena, header, &rollup, DFP_BALANCE_BRIEF),
                                  .modules = dfp_modules_of(arena, header->profile, limit),
                                  .functions = dfp_hot_functions(arena, header->profile, limit),
                                  .hottest_chain = hottest_chain(arena, &rollup),
                                  .next.arena = arena};
    summary.bottleneck = find_bottleneck(arena, &summary, &rollup);
    list_next_steps(&summary, &rollup);
    dfp_rollup_deinit(&rollup);
    return dfp_keep(arena, summary);
}
