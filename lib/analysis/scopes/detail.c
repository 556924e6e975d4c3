#include "analysis/scopes/detail.h"

#include "analysis/calls/names.h"
#include "analysis/findings/slow_calls.h"
#include "base/clock.h"
#include "base/memory.h"
#include "profile/wall_clock.h"

/* The most that a row lists of each. */
enum { TAG_KEYS = 16, TAG_VALUES = 5, RESULTS = 8, SLOWEST = 5, SLOWEST_PHASES = 8, WAIT_PLACES = 8 };

/* ---- One call ---- */

static void list_phases(struct dfp_call_figures *call, struct dfp_arena *arena, const struct dfp_rollup *s)
{
    struct dfp_tally times = {0};

    dfp_each_member (id, &s->children, call->instance) {
        const struct dfp_scope *child = &s->profile->scopes.items[*id];
        struct dfp_sum *sum = dfp_tally_at(&times, child->path, 0);
        sum->amount += (int64_t)child->duration_ns;
        sum->other += (int64_t)child->calls;
    }
    dfp_tally_rank(&times);
    for (uint32_t i = 0; i < DFP_MIN(times.sums.len, SLOWEST_PHASES); i++) {
        const struct dfp_sum *sum = &times.sums.items[i];
        dfp_add(arena, &call->phases,
                (struct dfp_call_phase){(uint32_t)sum->a, dfp_row_name(s, (uint32_t)sum->a), sum->other,
                                        sum->amount});
    }
    dfp_tally_free(&times);
}

static int64_t call_weight(const struct dfp_rollup *s, uint32_t scope)
{
    dfp_u32_array scopes = {0};
    dfp_sample_list samples = {0};
    int64_t weight = 0;

    if (!s->weight)
        return DFP_NO_AMOUNT;
    dfp_push(&scopes, scope);
    dfp_add_descendants(s, &scopes);
    dfp_each (id, &scopes)
        dfp_scope_samples(s, s->weight, *id, &samples);
    dfp_each (sample, &samples)
        weight += (*sample)->weight;
    dfp_array_free(&scopes);
    dfp_array_free(&samples);
    return weight;
}

struct dfp_call_figures dfp_call_figures(struct dfp_arena *arena, const struct dfp_baseline *baseline,
                                         uint32_t id, uint32_t place)
{
    const struct dfp_rollup *s = baseline->rollup;
    const struct dfp_profile *p = s->profile;
    const struct dfp_scope *scope = &p->scopes.items[id];
    struct dfp_call_figures call = {.row = scope->path,
                                    .place = place,
                                    .instance = id,
                                    .thread = scope->thread,
                                    .start_ns = (int64_t)scope->start_ns,
                                    .start_unix_ns = dfp_unix_ns_at(p, scope->start_ns),
                                    .duration_ns = (int64_t)scope->duration_ns,
                                    .weight = call_weight(s, id),
                                    .ledger = dfp_call_ledger(arena, baseline, id),
                                    .result = dfp_text_or_null(p, scope->result)};

    dfp_each_member (i, &s->tags, id)
        if (call.tags.len < TAG_KEYS)
            dfp_add(arena, &call.tags,
                    (struct dfp_call_tag){dfp_text(p, p->tags.items[*i].key),
                                          dfp_text(p, p->tags.items[*i].value)});
    list_phases(&call, arena, s);
    return call;
}

/* ---- All the calls of a row ---- */

struct dfp_tally dfp_row_results(const struct dfp_rollup *s, uint32_t row)
{
    struct dfp_tally calls = {0};

    dfp_each_member (id, &s->instances, row) {
        const struct dfp_scope *scope = &s->profile->scopes.items[*id];
        if (scope->result)
            dfp_tally_at(&calls, scope->result, 0)->amount += (int64_t)scope->calls;
    }
    dfp_tally_rank(&calls);
    return calls;
}

static void list_results(struct dfp_scope_detail *detail, struct dfp_arena *arena, const struct dfp_rollup *s,
                         uint32_t row)
{
    struct dfp_tally calls = dfp_row_results(s, row);

    for (uint32_t i = 0; i < DFP_MIN(calls.sums.len, RESULTS); i++) {
        const char *result = dfp_text(s->profile, (uint32_t)calls.sums.items[i].a);
        dfp_add(arena, &detail->results,
                (struct dfp_result_count){result, calls.sums.items[i].amount, dfp_is_failure(result)});
    }
    dfp_tally_free(&calls);
}

/* NULL when the key is new and there is no room for it. Keys are interned, so their addresses compare. */
static struct dfp_tag_summary *tag_of_key(struct dfp_scope_detail *detail, struct dfp_arena *arena,
                                          const char *key)
{
    dfp_each (tag, &detail->tags)
        if (tag->key == key)
            return tag;
    return detail->tags.len < TAG_KEYS ? dfp_add(arena, &detail->tags, (struct dfp_tag_summary){.key = key})
                                       : NULL;
}

static void list_tags(struct dfp_scope_detail *detail, struct dfp_arena *arena, const struct dfp_rollup *s,
                      uint32_t row)
{
    const struct dfp_profile *p = s->profile;
    struct dfp_tally calls = {0};

    dfp_each_member (scope, &s->instances, row)
        dfp_each_member (i, &s->tags, *scope)
            dfp_tally_at(&calls, p->tags.items[*i].key, p->tags.items[*i].value)->amount +=
                (int64_t)p->scopes.items[*scope].calls;
    dfp_tally_rank(&calls);
    dfp_each (sum, &calls.sums) {
        struct dfp_tag_summary *tag = tag_of_key(detail, arena, dfp_text(p, (uint32_t)sum->a));
        if (tag && ++tag->distinct <= TAG_VALUES)
            dfp_add(arena, &tag->values,
                    (struct dfp_named_amount){dfp_text(p, (uint32_t)sum->b), sum->amount});
    }
    dfp_tally_free(&calls);
}

static void find_site(struct dfp_scope_detail *detail, const struct dfp_rollup *s, uint32_t row)
{
    const struct dfp_profile *p = s->profile;
    struct dfp_tally calls = {0};

    dfp_each_member (id, &s->instances, row)
        if (p->scopes.items[*id].site)
            dfp_tally_at(&calls, p->scopes.items[*id].site, 0)->amount += (int64_t)p->scopes.items[*id].calls;
    dfp_tally_rank(&calls);
    if (calls.sums.len) {
        const struct dfp_frame *frame = &p->frames.items[calls.sums.items[0].a];
        detail->site.function = dfp_function_label(p, frame->function);
        detail->site.file = dfp_text_or_null(p, frame->file);
        detail->site.line = frame->line;
    }
    dfp_tally_free(&calls);
}

static void explain_slow_calls(struct dfp_scope_detail *detail, struct dfp_arena *arena,
                               const struct dfp_rollup *s, uint32_t row)
{
    dfp_u32_array scopes =
        dfp_slowest_calls(s, dfp_row_durations(s, row), s->rows.items[row].calls > 1 ? SLOWEST : 0);
    struct dfp_baseline baseline;

    dfp_baseline_init(&baseline, s, row);
    for (uint32_t i = 0; i < scopes.len; i++)
        dfp_add(arena, &detail->slowest, dfp_call_figures(arena, &baseline, scopes.items[i], i + 1));
    struct dfp_slow_calls slow = {.slowest = dfp_slowest_share_ledger(arena, &baseline, row),
                                  .groups = dfp_slow_groups_of(arena, &baseline, row),
                                  .summaries.arena = arena};
    dfp_each (group, &slow.groups)
        dfp_add_slow_finding(&slow.summaries, s, group);
    detail->slow = slow.slowest ? dfp_keep(arena, slow) : NULL;
    dfp_baseline_deinit(&baseline);
    dfp_array_free(&scopes);
}

const struct dfp_scope_detail *dfp_scope_detail(struct dfp_arena *arena, const struct dfp_rollup *s,
                                                uint32_t row, const dfp_named_amounts *counters)
{
    const struct dfp_durations *durations = dfp_row_durations(s, row);
    dfp_sample_array stacks = dfp_row_stacks(s, row);
    struct dfp_scope_detail detail = {.histogram = dfp_histogram_of(arena, durations),
                                      .trend = dfp_trend_of(arena, s, durations),
                                      .verdict = dfp_verdict_of(arena, s, row, &stacks),
                                      .blocking = dfp_row_wait_places(arena, s, row, false, WAIT_PLACES),
                                      .locks = dfp_row_contention(arena, s, row, false, WAIT_PLACES)};
    double seconds = (double)s->rows.items[row].total_ns / DFP_SECOND;

    dfp_each (counter, counters)
        dfp_add(arena, &detail.rates,
                (struct dfp_counter_rate){counter->name, dfp_ratio((double)counter->amount, seconds)});
    find_site(&detail, s, row);
    list_tags(&detail, arena, s, row);
    list_results(&detail, arena, s, row);
    explain_slow_calls(&detail, arena, s, row);
    dfp_array_free(&stacks);
    return dfp_keep(arena, detail);
}
