#include "analysis/scopes/slow.h"

#include "base/clock.h"
#include "base/memory.h"

enum {
    SLOWEST_SHARE = 20, /* one call in this many */
    GROUPS_LISTED = 5,
    TELLING_SAMPLES = 5,  /* in a call's gap, before its samples can give its cause */
    TINY_CALL_NS = 10000, /* a slow call shorter than this is not worth a finding */
    STEP_RATIO = 2,       /* a group ends where the next call is this much shorter than the last ... */
    SPAN_RATIO = 4,       /* ... or than its first */
    OUTLIER_RATIO = 10,   /* the slowest call is worth a finding at this many times a typical one */
};

/* Groups matter when they add this much to the row's time. */
static const double NOTABLE_EXCESS = 0.025, NOTABLE_PART = 0.1;

/* What makes two slow calls alike. It is compared as bytes, and has no padding. */
struct main_cause {
    uint32_t phase, state, function, from;
};

struct slow_call {
    uint32_t scope, place, cause; /* the cause by its interned id */
    int64_t duration_ns;
};

/* A run of slow calls, in their order by cause and duration. */
struct run {
    uint32_t first, len;
    double excess_ns;
};

typedef DFP_ARRAY(struct slow_call) slow_calls;
typedef DFP_ARRAY(struct run) runs;

/* ---- One call's main cause ---- */

static double state_excess_ns(const struct dfp_baseline *baseline, const struct dfp_account *call,
                              enum dfp_time_state state)
{
    return (double)call->state_ns[state] -
           dfp_share(baseline->account.state_ns[state], baseline->account.calls);
}

static uint32_t main_phase(const struct dfp_baseline *baseline, const struct dfp_account *call)
{
    uint32_t phase = 0;
    double most_ns = 0;

    dfp_each (sum, &call->phases.sums) {
        double excess_ns = dfp_excess_ns(baseline, &baseline->account.phases, call, sum);
        phase = excess_ns > most_ns ? (uint32_t)sum->a : phase;
        most_ns = fmax(most_ns, excess_ns);
    }
    return phase;
}

/* Whether a short call got a sample is chance. Going by that would put the sampled calls in one group, whose
 * ledger would then show far too much running time. So all such calls count as running, in no function. */
static bool samples_tell(const struct dfp_baseline *baseline, const struct dfp_account *call)
{
    const struct dfp_series *cpu = baseline->rollup->cpu;
    double excess_ns =
        state_excess_ns(baseline, call, DFP_RUNNING) + state_excess_ns(baseline, call, DFP_NOT_MEASURED);

    return cpu && excess_ns >= TELLING_SAMPLES * (double)cpu->period_ns;
}

static enum dfp_time_state main_state(const struct dfp_baseline *baseline, const struct dfp_account *call)
{
    enum dfp_time_state most = DFP_RUNNING;
    double excess_ns[DFP_STATE_COUNT];

    for (enum dfp_time_state state = 0; state < DFP_STATE_COUNT; state++)
        excess_ns[state] = state_excess_ns(baseline, call, state);
    if (!samples_tell(baseline, call)) {
        excess_ns[DFP_RUNNING] += excess_ns[DFP_NOT_MEASURED];
        excess_ns[DFP_NOT_MEASURED] = -INFINITY;
    }
    for (enum dfp_time_state state = 0; state < DFP_STATE_COUNT; state++)
        most = excess_ns[state] > excess_ns[most] ? state : most;
    return most;
}

/* The state that adds most to the call, with the place that has over half of that, if one has. Running time
 * goes by the program's own function, whichever library it is in. */
static struct main_cause main_cause_of(const struct dfp_baseline *baseline, uint32_t scope)
{
    struct dfp_account call = {0};
    struct dfp_tally places = {0};

    dfp_account_add(&call, baseline->rollup, scope);
    dfp_account_close(&call, baseline->rollup);
    struct main_cause most = {.phase = main_phase(baseline, &call), .state = main_state(baseline, &call)};
    bool by_place = most.state == DFP_BLOCKED || (most.state == DFP_RUNNING && samples_tell(baseline, &call));
    for (uint32_t i = 0; by_place && i < call.times.sums.len; i++) {
        const struct dfp_sum *sum = &call.times.sums.items[i];
        struct dfp_cause cause = dfp_cause_of_sum(sum);
        if (cause.state == DFP_RUNNING && cause.from)
            cause = (struct dfp_cause){.state = DFP_RUNNING, .function = cause.from};
        if (cause.state == most.state)
            dfp_tally_at(&places, cause.function, cause.from)->amount +=
                dfp_whole(dfp_excess_ns(baseline, &baseline->account.times, &call, sum));
    }
    dfp_tally_keep_largest(&places, 1);
    if (places.sums.len &&
        (double)places.sums.items[0].amount > state_excess_ns(baseline, &call, most.state) / 2) {
        most.function = (uint32_t)places.sums.items[0].a;
        most.from = (uint32_t)places.sums.items[0].b;
    }
    dfp_tally_free(&places);
    dfp_account_free(&call);
    return most;
}

/* ---- Groups ---- */

/* The calls that were kept one by one among the slowest `count` of all, the slowest first. */
static dfp_u32_array kept_among_slowest(const struct dfp_rollup *s, const struct dfp_durations *durations,
                                        uint64_t count)
{
    dfp_u32_array scopes = {0};
    uint64_t seen = 0;

    for (uint32_t i = durations->buckets.len; i > 0 && seen < count; i--) {
        const struct dfp_bucket *bucket = &durations->buckets.items[i - 1];
        if (!(s->profile->scopes.items[bucket->scope].flags & DFP_SCOPE_SUMMARY))
            dfp_push(&scopes, bucket->scope);
        seen += bucket->count;
    }
    return scopes;
}

static int by_cause_and_place(const void *a, const void *b)
{
    const struct slow_call *x = a, *y = b;
    return x->cause != y->cause ? DFP_ORDER(x->cause, y->cause) : DFP_ORDER(x->place, y->place);
}

/* Slow calls are in the slower half, so that a slow path that a third of the calls take is counted whole. */
static slow_calls find_slow_calls(const struct dfp_baseline *baseline, const struct dfp_durations *durations)
{
    const struct dfp_rollup *s = baseline->rollup;
    double least_ns = dfp_share(baseline->account.duration_ns, baseline->account.calls) * DFP_SLOW_RATIO;
    dfp_u32_array scopes = kept_among_slowest(s, durations, durations->calls / 2);
    struct dfp_interner causes = {0};
    slow_calls calls = {0};

    for (uint32_t i = 0; i < scopes.len; i++) {
        int64_t duration_ns = (int64_t)s->profile->scopes.items[scopes.items[i]].duration_ns;
        if (!duration_ns || (double)duration_ns < least_ns)
            break;
        struct main_cause cause = main_cause_of(baseline, scopes.items[i]);
        dfp_push(&calls, (struct slow_call){scopes.items[i], i + 1, dfp_intern(&causes, &cause, sizeof cause),
                                            duration_ns});
    }
    dfp_sort(&calls, by_cause_and_place);
    dfp_interner_free(&causes);
    dfp_array_free(&scopes);
    return calls;
}

static int by_excess(const void *a, const void *b)
{
    const struct run *x = a, *y = b;
    return x->excess_ns != y->excess_ns ? DFP_ORDER(y->excess_ns, x->excess_ns)
                                        : DFP_ORDER(x->first, y->first);
}

static runs cut_into_runs(const slow_calls *calls, double typical_ns)
{
    runs list = {0};

    for (uint32_t i = 0; i < calls->len; i++) {
        const struct slow_call *call = &calls->items[i],
                               *first = i ? &calls->items[dfp_last(&list)->first] : NULL;
        if (!first || call->cause != first->cause || call->duration_ns < call[-1].duration_ns / STEP_RATIO ||
            call->duration_ns < first->duration_ns / SPAN_RATIO)
            dfp_push(&list, (struct run){.first = i});
        dfp_last(&list)->len++;
        dfp_last(&list)->excess_ns += (double)call->duration_ns - typical_ns;
    }
    dfp_sort(&list, by_excess);
    return list;
}

static struct dfp_slow_group make_group(struct dfp_arena *arena, const struct dfp_baseline *baseline,
                                        const struct slow_call *calls, uint32_t count)
{
    uint32_t *scopes = dfp_arena_alloc(arena, count, sizeof *scopes);
    uint32_t row = baseline->rollup->profile->scopes.items[calls->scope].path;

    for (uint32_t i = 0; i < count; i++)
        scopes[i] = calls[i].scope;
    struct dfp_slow_group group = {.row = row,
                                   .instance = calls->scope,
                                   .place = calls->place,
                                   .scopes = scopes,
                                   .min_ns = calls[count - 1].duration_ns,
                                   .max_ns = calls->duration_ns,
                                   .of_calls = (int64_t)dfp_row_durations(baseline->rollup, row)->calls,
                                   .ledger = dfp_ledger_of(arena, baseline, scopes, count)};
    return group;
}

/* `part` is the group's share of the time that all the row's slow calls add, and `all` that time's of the
 * row. */
static bool is_notable(const struct dfp_slow_group *group, bool costliest, double part, double all)
{
    const struct dfp_gap *whole = &group->ledger->whole;

    if (whole->slow_ns < TINY_CALL_NS)
        return false;
    if (group->place == 1 && whole->slow_ns / OUTLIER_RATIO >= whole->typical_ns &&
        whole->gap_ns >= (int64_t)DFP_MS)
        return true;
    return costliest ? all >= NOTABLE_EXCESS : part >= NOTABLE_PART && part * all >= NOTABLE_EXCESS;
}

bool dfp_may_have_slow_calls(const struct dfp_rollup *s, uint32_t row)
{
    const struct dfp_durations *durations = dfp_row_durations(s, row);

    return durations->calls >= DFP_FEWEST_COMPARED_CALLS &&
           (double)dfp_percentile_ns(durations, 100) >=
               (double)dfp_percentile_ns(durations, 25) * DFP_SLOW_RATIO;
}

dfp_slow_groups dfp_slow_groups_of(struct dfp_arena *arena, const struct dfp_baseline *baseline, uint32_t row)
{
    const struct dfp_rollup *s = baseline->rollup;
    dfp_slow_groups groups = {0};
    double excess_ns = 0;

    if (!dfp_may_have_slow_calls(s, row))
        return groups;
    slow_calls calls = find_slow_calls(baseline, dfp_row_durations(s, row));
    runs list = cut_into_runs(&calls, dfp_share(baseline->account.duration_ns, baseline->account.calls));
    dfp_each (run, &list)
        excess_ns += run->excess_ns;
    dfp_each (run, &list) {
        if (groups.len >= GROUPS_LISTED && calls.items[run->first].place != 1)
            continue;
        struct dfp_slow_group *group =
            dfp_add(arena, &groups, make_group(arena, baseline, &calls.items[run->first], run->len));
        group->notable = is_notable(group, run == list.items, run->excess_ns / excess_ns,
                                    excess_ns / (double)s->rows.items[row].total_ns);
    }
    dfp_array_free(&list);
    dfp_array_free(&calls);
    return groups;
}

const struct dfp_ledger *dfp_slowest_share_ledger(struct dfp_arena *arena,
                                                  const struct dfp_baseline *baseline, uint32_t row)
{
    const struct dfp_durations *durations = dfp_row_durations(baseline->rollup, row);
    dfp_u32_array scopes = kept_among_slowest(
        baseline->rollup, durations,
        durations->calls < DFP_FEWEST_COMPARED_CALLS ? 0 : DFP_MAX(durations->calls / SLOWEST_SHARE, 1));
    const struct dfp_ledger *ledger =
        scopes.len ? dfp_ledger_of(arena, baseline, scopes.items, scopes.len) : NULL;

    dfp_array_free(&scopes);
    return ledger && ledger->whole.gap_ns > 0 ? ledger : NULL;
}
