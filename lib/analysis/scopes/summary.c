#include "analysis/scopes/summary.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/inventory.h"
#include "analysis/calls/top.h"
#include "analysis/findings/findings.h"
#include "analysis/ranks/balance.h"
#include "analysis/scopes/overview.h"
#include "analysis/values.h"

#include "base/memory.h"

#include <string.h>

/* From the root, the heaviest callee each time, until a function's own weight is larger. */
static json_t *chain_json(const struct dfp_rollup *s)
{
    struct dfp_calls calls;
    json_t *chain = json_array();

    dfp_calls_init(&calls, s->profile, true);
    dfp_tree tree = dfp_series_tree(&calls, s->weight);
    uint32_t *heaviest = dfp_alloc(tree.len, sizeof *heaviest);
    for (uint32_t i = 1; i < tree.len; i++) {
        uint32_t *best = &heaviest[tree.items[i].parent];
        if (tree.items[i].inclusive >
            (*best ? tree.items[*best].inclusive : tree.items[tree.items[i].parent].self))
            *best = i;
    }
    for (uint32_t node = heaviest[0]; node; node = heaviest[node]) {
        json_t *row = dfp_function_json(s->profile, calls.rows.items[tree.items[node].call].function, false);
        dfp_set_weights(row, tree.items[node].self, tree.items[node].inclusive, s->rows.items[0].inclusive);
        json_array_append_new(chain, row);
    }
    free(heaviest);
    dfp_array_free(&tree);
    dfp_calls_deinit(&calls);
    return chain;
}

static void say_hotspot(json_t *finding, const struct dfp_rollup *s, const json_t *hotspot)
{
    uint32_t id = (uint32_t)dfp_get_integer(hotspot, "scope");
    const json_t *wait = json_object_get(hotspot, "wait");
    const json_t *function = json_array_get(json_object_get(hotspot, "functions"), 0);

    if (id)
        dfp_say_scope(finding, s, id);
    dfp_say(finding, "%s takes %s, %s of the time.",
            !id                            ? "Work outside any scope"
            : s->rows.items[id].has_phases ? ", outside its phases,"
                                           : "",
            dfp_duration_text(dfp_get_number(hotspot, "time_ns")).text,
            dfp_percent_text(dfp_get_number(hotspot, "share")).text);
    if (json_is_object(wait)) {
        dfp_say(finding, " For %s of that it is %s", dfp_percent_text(dfp_get_number(wait, "share")).text,
                dfp_has(wait, "name") ? "blocked" : "waiting for a CPU");
        if (dfp_has(wait, "name"))
            dfp_say_wait_place(finding, wait);
        dfp_say(finding, ".");
    } else if (dfp_has(function, "function")) {
        dfp_say_function(finding, " Its heaviest function is ", function, "function", "name");
        dfp_say(finding, " (%s).", dfp_percent_text(dfp_get_number(function, "share")).text);
    }
}

static json_t *first_of(const json_t *answer, const char *key)
{
    return json_array_get(json_object_get(answer, key), 0);
}

static json_t *bottleneck_json(const json_t *answer, const struct dfp_rollup *s)
{
    const json_t *hotspot = first_of(answer, "hotspots"), *function = first_of(answer, "functions");
    json_t *list = json_array(), *finding = json_incref(dfp_add_note(list, "bottleneck", NULL));

    json_decref(list);
    if (hotspot && (dfp_has_markers(s) || s->blocked)) {
        say_hotspot(finding, s, hotspot);
    } else if (dfp_has(function, "function")) {
        dfp_say_function(finding, "The heaviest function is ", function, "function", "name");
        dfp_say(finding, ": %s of %s is in its own code, and %s with its callees.",
                dfp_percent_text(dfp_get_number(function, "self_share")).text,
                s->weight == s->cpu ? "the CPU time sampled" : "the weight",
                dfp_percent_text(dfp_get_number(function, "total_share")).text);
    } else {
        json_decref(finding);
        return json_null();
    }
    return finding;
}

static const json_t *finding_of_kind(const json_t *answer, const char *kind)
{
    dfp_json_each (finding, json_object_get(answer, "findings"))
        if (!strcmp(dfp_get_text(finding, "kind"), kind))
            return finding;
    return NULL;
}

static int64_t first_scope_named(const json_t *finding)
{
    dfp_json_each (part, json_object_get(finding, "parts"))
        if (dfp_has(part, "scope"))
            return dfp_get_integer(part, "scope");
    return 0;
}

/* Commands name only ids, so that no name from the profile can reach a shell. */
static json_t *next_json(const json_t *answer, const struct dfp_rollup *s)
{
    const json_t *function = first_of(answer, "functions");
    int64_t hotspot = dfp_get_integer(first_of(answer, "hotspots"), "scope");
    int64_t slow = first_scope_named(finding_of_kind(answer, "slow_calls"));
    bool native = s->profile->capture.sampler != DFP_SAMPLER_IMPORTED;
    json_t *next = json_array();

    if (finding_of_kind(answer, "unoptimised"))
        dfp_say(dfp_add_note(next, "optimise", NULL), "Record an optimised build (-O2 -g).");
    if (finding_of_kind(answer, "few_samples"))
        dfp_say(dfp_add_note(next, "more_samples", NULL), "Record more work, or at a higher --rate.");
    if (finding_of_kind(answer, "unexplained"))
        dfp_say(dfp_add_note(next, "waits", NULL), "Record with --waits, to see the time off the CPU.");
    if (finding_of_kind(answer, "blocked"))
        dfp_say(dfp_add_note(next, "blocked", NULL),
                "See who waits: dfprof tree FILE --weight blocked --invert");
    if (hotspot && dfp_has_markers(s))
        dfp_say(dfp_add_note(next, "hotspot", NULL),
                "Open the largest hotspot: dfprof inspect FILE --semantic %ld", hotspot);
    if (slow)
        dfp_say(dfp_add_note(next, "slowest", NULL),
                "Open the slowest call: dfprof inspect FILE --slowest %ld:1", slow);
    if (dfp_has(function, "file"))
        dfp_say(dfp_add_note(next, "annotate", NULL),
                "Read the heaviest function line by line: dfprof annotate FILE");
    if (native && !dfp_has_markers(s))
        dfp_say(dfp_add_note(next, "markers", NULL),
                "Mark operations and phases (DF_OPERATION, DF_PHASE), to get their exact times.");
    dfp_say(dfp_add_note(next, "diff", NULL),
            "After a change, record again and compare: dfprof diff OLD --vs NEW");
    return next;
}

void dfp_set_summary(json_t *answer, const struct dfp_rollup *s, uint64_t limit)
{
    dfp_set_overview(answer, s);
    dfp_set_balance(answer, s, false);
    dfp_set_modules(answer, s->profile, limit);
    dfp_json_set(answer, "functions", dfp_hot_functions_json(s->profile, limit));
    dfp_json_set(answer, "hottest_chain", chain_json(s));
    dfp_json_set(answer, "bottleneck", bottleneck_json(answer, s));
    dfp_json_set(answer, "next", next_json(answer, s));
}
