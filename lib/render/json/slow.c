#include "render/json/slow.h"

#include "profile/code.h"
#include "profile/series.h"
#include "render/json/findings.h"
#include "render/json/locks.h"

enum { FUNCTIONS_LISTED = 5 };

static json_t *with_gap(json_t *object, const struct dfp_gap *gap)
{
    dfp_json_set(object, "slow_ns", json_integer(gap->slow_ns));
    dfp_json_set(object, "typical_ns", json_integer(gap->typical_ns));
    dfp_json_set(object, "gap_ns", json_integer(gap->gap_ns));
    dfp_json_set(object, "share", dfp_json_number(gap->share));
    return object;
}

static json_t *functions_json(const struct dfp_profile *p, const struct dfp_cause *cause)
{
    return json_pack("{so ss? so ss?}", "function", dfp_json_id(cause->function), "name",
                     cause->function ? dfp_function_label(p, cause->function) : NULL, "from_function",
                     dfp_json_id(cause->from), "from",
                     cause->from ? dfp_function_label(p, cause->from) : NULL);
}

json_t *dfp_json_ledger_cause(const struct dfp_profile *p, const struct dfp_ledger_line *line)
{
    const char *const weights[DFP_STATE_COUNT] = {dfp_weights[DFP_WEIGHT_CPU].name,
                                                  dfp_weights[DFP_WEIGHT_RUNNABLE].name,
                                                  dfp_weights[DFP_WEIGHT_BLOCKED].name};
    const struct dfp_cause *cause = &line->cause;
    json_t *json = json_pack("{ss ss sb ss? so so}", "state", dfp_state_names[cause->state], "label",
                             line->label, "rest", line->rest, "weight", weights[cause->state], "kind",
                             dfp_json_text(p, cause->kind), "syscall", dfp_json_text(p, cause->syscall));

    json_object_update_new(json, functions_json(p, cause));
    return json;
}

json_t *dfp_json_ledger_phase(const struct dfp_ledger_phase *phase)
{
    return json_pack("{sI ss sb}", "scope", (json_int_t)phase->scope, "name", phase->name, "own", phase->own);
}

static json_t *phases_json(const struct dfp_ledger *ledger)
{
    return dfp_json_list(phase, &ledger->phases, with_gap(dfp_json_ledger_phase(phase), &phase->gap));
}

static json_t *tags_json(const struct dfp_ledger *ledger)
{
    return dfp_json_list(tag, &ledger->tags,
                         json_pack("{ss ss so so}", "key", tag->key, "value", tag->value, "slow_share",
                                   dfp_json_number(tag->slow_share), "typical_share",
                                   dfp_json_number(tag->typical_share)));
}

json_t *dfp_json_ledger(const struct dfp_profile *p, const struct dfp_ledger *ledger)
{
    if (!ledger)
        return json_null();
    json_t *states = json_object();
    for (int state = 0; state < DFP_STATE_COUNT; state++)
        dfp_json_set(states, dfp_state_names[state], with_gap(json_object(), &ledger->states[state]));
    return json_pack(
        "{sI sI sb sI sI sI so so so so so}", "calls", ledger->calls, "typical_calls", ledger->typical_calls,
        "typical_is_mean", ledger->typical_is_mean, "slow_ns", ledger->whole.slow_ns, "typical_ns",
        ledger->whole.typical_ns, "gap_ns", ledger->whole.gap_ns, "states", states, "lines",
        dfp_json_list(line, &ledger->lines, with_gap(dfp_json_ledger_cause(p, line), &line->gap)), "phases",
        phases_json(ledger), "tags", tags_json(ledger), "locks", dfp_json_contention(p, ledger->locks));
}

/* The member "functions" is older than ledgers. It has the lines that name a function or a wait for a CPU. */
static json_t *named_lines_json(const struct dfp_profile *p, const struct dfp_ledger *ledger)
{
    json_t *list = json_array();

    dfp_each (line, &ledger->lines) {
        bool runnable = line->cause.state == DFP_RUNNABLE;
        if (!(line->cause.function || runnable) || line->gap.share < 0.05 ||
            json_array_size(list) == FUNCTIONS_LISTED)
            continue;
        json_t *json = functions_json(p, &line->cause);
        if (runnable)
            dfp_json_set(json, "name", json_string(line->label));
        dfp_json_set(json, "blocked", json_boolean(line->cause.state == DFP_BLOCKED));
        dfp_json_set(json, "runnable", json_boolean(runnable));
        json_array_append_new(list, with_gap(json, &line->gap));
    }
    return list;
}

static json_t *group_json(const struct dfp_profile *p, const struct dfp_slow_group *group,
                          const struct dfp_finding *summary)
{
    return json_pack("{sI sI sI ss sI so so}", "calls", group->ledger->calls, "min_ns", group->min_ns,
                     "max_ns", group->max_ns, "slowest", dfp_call_id(group->row, group->place).text,
                     "instance", (json_int_t)group->instance, "summary", dfp_json_finding(summary), "ledger",
                     dfp_json_ledger(p, group->ledger));
}

json_t *dfp_json_slow_calls(const struct dfp_profile *p, const struct dfp_slow_calls *slow)
{
    if (!slow)
        return json_null();
    const struct dfp_ledger *ledger = slow->slowest;
    return json_pack("{sI sI sI sI so so so so so}", "slow_calls", ledger->calls, "typical_calls",
                     ledger->typical_calls, "slow_ns", ledger->whole.slow_ns, "typical_ns",
                     ledger->whole.typical_ns, "phases", phases_json(ledger), "functions",
                     named_lines_json(p, ledger), "tags", tags_json(ledger), "ledger",
                     dfp_json_ledger(p, ledger), "groups",
                     dfp_json_list(group, &slow->groups,
                                   group_json(p, group, &slow->summaries.items[group - slow->groups.items])));
}

json_t *dfp_json_verdict(const struct dfp_verdict *verdict)
{
    if (!verdict)
        return json_null();
    return json_pack("{ss so}", "state", dfp_state_names[verdict->state], "parts",
                     dfp_json_parts(&verdict->words));
}
