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

static void say_verdict(struct dfp_finding *finding, const struct dfp_rollup *s, uint32_t row,
                        const struct dfp_verdict *verdict)
{
    const struct dfp_site_weight *site = verdict->sites.items;

    if (verdict->wait) {
        dfp_say(finding, " For %s of that it is %s", dfp_percent_text(verdict->wait->share).text,
                verdict->wait->runnable ? DFP_RUNNABLE_LABEL : "blocked");
        if (!verdict->wait->runnable)
            dfp_say_wait_place(finding, s->profile, verdict->wait);
        dfp_say(finding, ".");
    } else if (verdict->state == DFP_QUEUED) {
        dfp_say(finding, " For %s of that it is " DFP_QUEUED_LABEL ".",
                dfp_percent_text(verdict->share).text);
    } else if (verdict->state == DFP_NOT_MEASURED) {
        dfp_say(finding, " No samples account for %s of that, so it may be waiting.",
                dfp_percent_text(verdict->share).text);
    } else if (site->site.function) {
        dfp_say_site(finding, " Its heaviest function is ", s->profile, site->site);
        dfp_say(finding, " (%s).",
                dfp_percent_text(dfp_ratio((double)site->weight, (double)s->rows.items[row].self)).text);
    }
}

static void say_hotspot(struct dfp_finding *finding, const struct dfp_rollup *s,
                        const struct dfp_hotspot *hotspot)
{
    if (hotspot->scope)
        dfp_say_scope(finding, s, hotspot->scope);
    dfp_say(finding, "%s takes %s, %s of the time.",
            !hotspot->scope ? "What lies outside any scope, idle or not,"
            : hotspot->own  ? ", outside its phases,"
                            : "",
            dfp_time_text(hotspot->time_ns).text, dfp_percent_text(hotspot->share).text);
    if (hotspot->verdict)
        say_verdict(finding, s, hotspot->scope, hotspot->verdict);
}

static struct dfp_site_weight heaviest_site(struct dfp_arena *arena, const struct dfp_rollup *s)
{
    dfp_sample_list samples = {0};

    dfp_each (sample, &s->weight->samples)
        dfp_push(&samples, sample);
    dfp_sample_array stacks = dfp_merge_stacks(s, &samples);
    dfp_site_weights sites = dfp_rank_sites(arena, s, &stacks);
    dfp_array_free(&stacks);
    dfp_array_free(&samples);
    return sites.items[0];
}

/* A library's insides are named only after the function of the program's that they work for. */
static void say_heaviest_function(struct dfp_finding *finding, const struct dfp_rollup *s,
                                  const struct dfp_function_row *leaf)
{
    const struct dfp_profile *p = s->profile;
    const char *whole = s->weight == s->cpu ? "the CPU time sampled" : "the weight";
    struct dfp_site_weight heaviest = heaviest_site(finding->arena, s);

    if (!heaviest.site.from) {
        dfp_say_function(finding, "The heaviest function is ", p, leaf->function);
        dfp_say(finding, ": %s of %s is in its own code, and %s with its callees.",
                dfp_percent_text(leaf->weight.self_share).text, whole,
                dfp_percent_text(leaf->weight.total_share).text);
        return;
    }
    dfp_say_site(finding, "The heaviest function is ", p, heaviest.site);
    dfp_say(finding, ": %s of %s is in that call.",
            dfp_percent_text(dfp_share(heaviest.weight, s->rows.items[0].inclusive)).text, whole);
    if (leaf->function != heaviest.site.function) {
        dfp_say_function(finding, " Going by each function's own code, the heaviest is ", p, leaf->function);
        dfp_say(finding, " (%s).", dfp_percent_text(leaf->weight.self_share).text);
    }
}

static const struct dfp_finding *find_bottleneck(struct dfp_arena *arena, const struct dfp_summary *summary,
                                                 const struct dfp_rollup *s)
{
    const struct dfp_hotspot *hotspot = summary->overview.hotspots.items;
    const struct dfp_function_row *leaf = summary->functions.items;
    struct dfp_finding *finding = dfp_add_note(&(struct dfp_findings){.arena = arena}, "bottleneck", NULL);

    if (hotspot && (dfp_has_markers(s) || s->blocked))
        say_hotspot(finding, s, hotspot);
    else if (leaf && leaf->function)
        say_heaviest_function(finding, s, leaf);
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
    if (dfp_finding_of_kind(found, "heap_growth"))
        dfp_say(dfp_add_note(next, "live", NULL),
                "See who holds memory at the end: dfprof tree FILE --weight live");
    if (dfp_finding_of_kind(found, "heap_peak"))
        dfp_say(dfp_add_note(next, "peak", NULL),
                "See who holds memory at the peak: dfprof tree FILE --weight peak");
    if (dfp_finding_of_kind(found, "allocator") || dfp_finding_of_kind(found, "heap_churn"))
        dfp_say(dfp_add_note(next, "allocated", NULL),
                "See who allocates: %sdfprof top FILE --weight allocated",
                dfp_has_heap(s->profile) ? "" : "record with --heap, then ");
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
