#include "analysis/scopes/ledger.h"

#include "analysis/scopes/site.h"
#include "base/memory.h"

#include <string.h>

enum {
    FEWEST_PEERS = 3,
    LINES_LISTED = 8,
    PHASES_LISTED = 5,
    TAGS_LISTED = 5,
    LOCKS_LISTED = 3,
    FEWEST_SAMPLES = 3
};

static const double LEAST_LINE = 0.02, LEAST_PHASE = 0.05, LEAST_TAG_GAP = 0.5, CHANCE = 0.02,
                    CLEARLY_SLOWER = 1.2;

/* ---- The typical calls ---- */

/* Summarised calls cannot be told apart, so a summary that reaches the middle half counts whole. */
void dfp_baseline_init(struct dfp_baseline *baseline, const struct dfp_rollup *s, uint32_t row)
{
    const struct dfp_durations *durations = dfp_row_durations(s, row);
    uint64_t seen = 0, quarter = (durations->calls + 1) / 4;
    double slow_ns = (double)dfp_percentile_ns(durations, 50) * DFP_SLOW_RATIO;
    struct dfp_map summaries = {0};

    *baseline = (struct dfp_baseline){.rollup = s};
    for (uint32_t i = 0; durations->calls >= FEWEST_PEERS && seen < durations->calls - quarter; i++) {
        const struct dfp_bucket *bucket = &durations->buckets.items[i];
        bool summary = s->profile->scopes.items[bucket->scope].flags & DFP_SCOPE_SUMMARY;
        if (!summary && (double)bucket->min_ns > slow_ns)
            break;
        seen += bucket->count;
        if (seen > quarter && !(summary && (*dfp_map_slot(&summaries, bucket->scope, 0))++))
            dfp_account_add(&baseline->account, s, bucket->scope);
    }
    baseline->summarised = summaries.len;
    dfp_account_close(&baseline->account, s);
    dfp_map_free(&summaries);
}

void dfp_baseline_deinit(struct dfp_baseline *baseline)
{
    dfp_account_free(&baseline->account);
}

double dfp_excess_ns(const struct dfp_baseline *baseline, const struct dfp_tally *typical,
                     const struct dfp_account *slow, const struct dfp_sum *sum)
{
    return dfp_share(sum->amount, slow->calls) -
           dfp_share(dfp_tally_get(typical, sum->a, sum->b), baseline->account.calls);
}

/* ---- One ledger ---- */

struct maker {
    struct dfp_arena *arena;
    const struct dfp_baseline *baseline;
    struct dfp_account slow;
    struct dfp_ledger ledger;
};

static struct dfp_gap gap_between(const struct maker *m, int64_t slow_ns, int64_t typical_ns)
{
    int64_t gap_ns = slow_ns - typical_ns;
    return (struct dfp_gap){slow_ns, typical_ns, gap_ns,
                            dfp_ratio((double)gap_ns, (double)m->ledger.whole.gap_ns)};
}

static struct dfp_gap gap_of_sums(const struct maker *m, int64_t slow_sum, int64_t typical_sum)
{
    return gap_between(m, slow_sum / DFP_MAX(m->slow.calls, 1),
                       typical_sum / DFP_MAX(m->baseline->account.calls, 1));
}

/* Rounding each mean down loses a few nanoseconds, which go to the largest state. */
static void mean_states(int64_t mean_ns[DFP_STATE_COUNT], const int64_t sums[DFP_STATE_COUNT],
                        const struct dfp_account *account)
{
    int64_t calls = DFP_MAX(account->calls, 1), lost_ns = account->duration_ns / calls;
    int largest = 0;

    for (int state = 0; state < DFP_STATE_COUNT; state++) {
        mean_ns[state] = sums[state] / calls;
        lost_ns -= mean_ns[state];
        largest = sums[state] > sums[largest] ? state : largest;
    }
    mean_ns[largest] += lost_ns;
}

static void split_states(struct maker *m)
{
    int64_t slow_ns[DFP_STATE_COUNT], typical_ns[DFP_STATE_COUNT];

    mean_states(slow_ns, m->slow.state_ns, &m->slow);
    mean_states(typical_ns, m->baseline->account.state_ns, &m->baseline->account);
    for (int state = 0; state < DFP_STATE_COUNT; state++)
        m->ledger.states[state] = gap_between(m, slow_ns[state], typical_ns[state]);
}

/* A tally's sums whose excess is at least `least_ns`, the largest first. Each has that in `amount`, and the
 * slow calls' sum in `other`. */
static struct dfp_tally rank_excesses(const struct maker *m, const struct dfp_tally *slow,
                                      const struct dfp_tally *typical, double least_ns)
{
    struct dfp_tally ranked = {0};

    dfp_each (sum, &slow->sums) {
        double excess_ns = dfp_excess_ns(m->baseline, typical, &m->slow, sum);
        if (excess_ns >= least_ns && excess_ns > 0)
            dfp_push(&ranked.sums, (struct dfp_sum){sum->a, sum->b, dfp_whole(excess_ns), sum->amount});
    }
    dfp_tally_rank(&ranked);
    return ranked;
}

static const char *label_of(const struct maker *m, const struct dfp_ledger_line *line)
{
    static const char *const rests[DFP_STATE_COUNT] = {"other functions", DFP_RUNNABLE_LABEL, "other waits",
                                                       DFP_QUEUED_LABEL, DFP_NOT_MEASURED_LABEL};
    const struct dfp_cause *cause = &line->cause;
    const struct dfp_profile *p = m->baseline->rollup->profile;

    if (line->rest || (cause->state != DFP_RUNNING && cause->state != DFP_BLOCKED))
        return rests[cause->state];
    if (cause->state == DFP_BLOCKED)
        return dfp_wait_label(m->arena, p, cause->function, cause->from);
    return cause->function ? dfp_site_label(m->arena, p, (struct dfp_site){cause->function, cause->from})
                           : "code that got no samples";
}

/* A sample or two may be chance. */
static bool deserves_a_line(const struct maker *m, struct dfp_cause cause, int64_t slow_sum)
{
    const struct dfp_series *cpu = m->baseline->rollup->cpu;

    if (cause.state == DFP_RUNNING)
        return !cause.function || slow_sum >= (int64_t)((FEWEST_SAMPLES - 0.5) * (double)cpu->period_ns);
    return cause.state == DFP_BLOCKED;
}

static int by_gap(const void *a, const void *b)
{
    const struct dfp_ledger_line *x = a, *y = b;
    return x->gap.gap_ns != y->gap.gap_ns ? DFP_ORDER(y->gap.gap_ns, x->gap.gap_ns)
                                          : strcmp(x->label, y->label);
}

/* The largest causes get lines of their own, and what is left of each state gets one. */
static void list_lines(struct maker *m)
{
    const struct dfp_tally *typical = &m->baseline->account.times;
    struct dfp_tally ranked =
        rank_excesses(m, &m->slow.times, typical, (double)m->ledger.whole.gap_ns * LEAST_LINE);
    struct dfp_gap left[DFP_STATE_COUNT];

    memcpy(left, m->ledger.states, sizeof left);
    dfp_each (sum, &ranked.sums) {
        struct dfp_cause cause = dfp_cause_of_sum(sum);
        if (m->ledger.lines.len == LINES_LISTED || !deserves_a_line(m, cause, sum->other))
            continue;
        struct dfp_gap gap = gap_of_sums(m, sum->other, dfp_tally_get(typical, sum->a, sum->b));
        dfp_add(m->arena, &m->ledger.lines, (struct dfp_ledger_line){.cause = cause, .gap = gap});
        left[cause.state].slow_ns -= gap.slow_ns;
        left[cause.state].typical_ns -= gap.typical_ns;
    }
    for (enum dfp_time_state state = 0; state < DFP_STATE_COUNT; state++)
        if (left[state].slow_ns || left[state].typical_ns)
            dfp_add(
                m->arena, &m->ledger.lines,
                (struct dfp_ledger_line){.cause.state = state,
                                         .rest = state == DFP_RUNNING || state == DFP_BLOCKED,
                                         .gap = gap_between(m, left[state].slow_ns, left[state].typical_ns)});
    dfp_each (line, &m->ledger.lines)
        line->label = label_of(m, line);
    dfp_sort(&m->ledger.lines, by_gap);
    dfp_tally_free(&ranked);
}

static void list_phases(struct maker *m)
{
    const struct dfp_rollup *s = m->baseline->rollup;
    const struct dfp_tally *typical = &m->baseline->account.phases;
    struct dfp_tally ranked =
        rank_excesses(m, &m->slow.phases, typical, (double)m->ledger.whole.gap_ns * LEAST_PHASE);

    for (uint32_t i = 0; i < DFP_MIN(ranked.sums.len, PHASES_LISTED); i++) {
        const struct dfp_sum *sum = &ranked.sums.items[i];
        uint32_t row = (uint32_t)sum->a;
        dfp_add(m->arena, &m->ledger.phases,
                (struct dfp_ledger_phase){row, dfp_row_path(m->arena, s, row), s->rows.items[row].has_phases,
                                          gap_of_sums(m, sum->other, dfp_tally_get(typical, row, 0))});
    }
    dfp_tally_free(&ranked);
}

/* Whether so many slow calls would rarely have a tag, were they picked at random (Chernoff's bound). */
static bool is_pattern(const struct maker *m, int64_t slow_calls, int64_t typical_calls)
{
    double slow = dfp_share(slow_calls, m->slow.calls);
    double all = dfp_share(slow_calls + typical_calls, m->slow.calls + m->baseline->account.calls);
    double divergence = slow * log(slow / all) + (slow < 1 ? (1 - slow) * log((1 - slow) / (1 - all)) : 0);

    return slow_calls > 1 && exp(-divergence * (double)m->slow.calls) < CHANCE;
}

static int by_tag_gap(const void *a, const void *b)
{
    const struct dfp_ledger_tag *x = a, *y = b;
    int order = DFP_ORDER(y->slow_share - y->typical_share, x->slow_share - x->typical_share);
    return order ? order : x->key != y->key ? strcmp(x->key, y->key) : strcmp(x->value, y->value);
}

/* Summaries keep no tags, so with them nothing can be said. */
static void list_tags(struct maker *m)
{
    const struct dfp_account *typical = &m->baseline->account;
    const struct dfp_profile *p = m->baseline->rollup->profile;

    if (m->baseline->summarised || !typical->calls)
        return;
    dfp_each (sum, &m->slow.tags.sums) {
        int64_t typical_calls = dfp_tally_get(&typical->tags, sum->a, sum->b);
        struct dfp_ledger_tag tag = {dfp_text(p, (uint32_t)sum->a), dfp_text(p, (uint32_t)sum->b),
                                     dfp_ratio((double)sum->amount, (double)m->slow.calls),
                                     dfp_ratio((double)typical_calls, (double)typical->calls)};
        if (tag.slow_share - tag.typical_share >= LEAST_TAG_GAP && is_pattern(m, sum->amount, typical_calls))
            dfp_add(m->arena, &m->ledger.tags, tag);
    }
    dfp_sort(&m->ledger.tags, by_tag_gap);
    m->ledger.tags.len = DFP_MIN(m->ledger.tags.len, TAGS_LISTED);
}

static bool blames_a_lock(const struct maker *m)
{
    dfp_each (line, &m->ledger.lines)
        if (line->gap.share >= LEAST_PHASE &&
            !strcmp(dfp_text(m->baseline->rollup->profile, line->cause.kind), "lock"))
            return true;
    return false;
}

const struct dfp_ledger *dfp_ledger_of(struct dfp_arena *arena, const struct dfp_baseline *baseline,
                                       const uint32_t *scopes, uint32_t count)
{
    struct maker m = {.arena = arena, .baseline = baseline};

    for (uint32_t i = 0; i < count; i++)
        dfp_account_add(&m.slow, baseline->rollup, scopes[i]);
    dfp_account_close(&m.slow, baseline->rollup);
    m.ledger = (struct dfp_ledger){.calls = m.slow.calls,
                                   .typical_calls = baseline->account.calls,
                                   .typical_is_mean = baseline->summarised};
    m.ledger.whole = gap_of_sums(&m, m.slow.duration_ns, baseline->account.duration_ns);
    m.ledger.whole.share = 1;
    split_states(&m);
    list_lines(&m);
    list_phases(&m);
    list_tags(&m);
    if (blames_a_lock(&m))
        m.ledger.locks = dfp_calls_contention(arena, baseline->rollup, scopes, count, LOCKS_LISTED);
    dfp_account_free(&m.slow);
    return dfp_keep(arena, m.ledger);
}

const struct dfp_ledger *dfp_call_ledger(struct dfp_arena *arena, const struct dfp_baseline *baseline,
                                         uint32_t scope)
{
    const struct dfp_baseline nothing = {.rollup = baseline->rollup};
    double typical_ns = dfp_share(baseline->account.duration_ns, baseline->account.calls);
    bool slow =
        (double)baseline->rollup->profile->scopes.items[scope].duration_ns >= typical_ns * CLEARLY_SLOWER;

    return dfp_ledger_of(arena, slow ? baseline : &nothing, &scope, 1);
}
