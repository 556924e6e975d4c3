#include "analysis/report/call_facts.h"

#include "base/memory.h"

#include <string.h>

enum {
    MAX_NOTES = 300000,
    MAX_NOTE_TEXT_BYTES = 1 << 20,
    MAX_LEDGER_ENTRIES = 80000, /* lines and phases */
    MAX_LABEL_BYTES = 1 << 19,
    /* A ledger reads all that is inside its call, so nested calls read the same rows again. */
    MAX_LEDGER_PASSES = 8,
};

struct maker {
    struct dfp_arena *arena;
    const struct dfp_rollup *rollup;
    const struct dfp_page_timeline *timeline;
    struct dfp_page_facts facts;
};

/* ---- Running and waiting ---- */

static void split_calls(struct maker *m)
{
    const struct dfp_rollup *rollup = m->rollup;
    const struct dfp_profile *profile = rollup->profile;
    struct dfp_waits *waits = dfp_alloc(profile->scopes.len, sizeof *waits);

    /* What a scope only inherited is outside its active time. */
    dfp_each (wait, &rollup->blocked->samples)
        waits[wait->scope].blocked_ns += wait->flags & DFP_SAMPLE_INHERITED ? 0 : wait->weight;
    if (rollup->runnable)
        dfp_each (wait, &rollup->runnable->samples)
            waits[wait->scope].runnable_ns += wait->flags & DFP_SAMPLE_INHERITED ? 0 : wait->weight;
    for (uint32_t id = profile->scopes.len - 1; id; id--) {
        const struct dfp_scope *scope = &profile->scopes.items[id];
        waits[id].active_ns = (int64_t)scope->active_ns;
        waits[id].partial |= (scope->flags & DFP_SCOPE_PARTIAL) != 0;
        if (!scope->parent)
            continue;
        waits[scope->parent].blocked_ns += waits[id].blocked_ns;
        waits[scope->parent].runnable_ns += waits[id].runnable_ns;
        waits[scope->parent].partial |= waits[id].partial;
    }
    dfp_each_row (call, &m->timeline->calls)
        if (!call->visit)
            m->facts.calls[call - m->timeline->calls.items].split =
                dfp_split_time(m->arena, rollup, &waits[call->index]);
    free(waits);
}

/* ---- Who gets the room ---- */

/* Each sum is a call, in `a`, and its scope, in `b`. First come the calls that the page links to and those
 * that are alone in their row; then the others, by how far they exceed their row's median. */
static struct dfp_tally rank_calls(const struct maker *m)
{
    const struct dfp_rollup *rollup = m->rollup;
    int64_t *median_ns = dfp_alloc(rollup->rows.len, sizeof *median_ns);
    struct dfp_tally ranked = {0};

    for (uint32_t i = 1; i < m->timeline->calls.len; i++) {
        const struct dfp_page_call *call = &m->timeline->calls.items[i];
        if (call->visit)
            continue;
        const struct dfp_scope *scope = &rollup->profile->scopes.items[call->index];
        if (!median_ns[scope->path])
            median_ns[scope->path] =
                DFP_MAX(dfp_percentile_ns(dfp_row_durations(rollup, scope->path), 50), 1);
        bool first = call->listed || rollup->rows.items[scope->path].calls == 1;
        int64_t excess_ns = (int64_t)scope->duration_ns - median_ns[scope->path];
        dfp_push(&ranked.sums, (struct dfp_sum){i, call->index, .amount = first ? INT64_MAX : excess_ns});
    }
    dfp_tally_rank(&ranked);
    free(median_ns);
    return ranked;
}

/* ---- Notes ---- */

struct note_room {
    const struct dfp_profile *profile;
    bool *counted; /* by text: the page holds each once */
    size_t notes, bytes;
};

static void count_text(struct note_room *room, uint32_t text)
{
    room->bytes += room->counted[text] ? 0 : dfp_interned(&room->profile->strings, text).len + sizeof "\"\"";
    room->counted[text] = true;
}

static void choose_noted(struct maker *m, const struct dfp_tally *ranked)
{
    const struct dfp_rollup *rollup = m->rollup;
    const struct dfp_profile *profile = rollup->profile;
    struct note_room room = {profile,
                             .counted = dfp_alloc((size_t)profile->strings.entries.len + 1, sizeof(bool))};

    dfp_each (call, &ranked->sums) {
        size_t before = room.notes;
        room.notes += profile->scopes.items[call->b].result != 0;
        count_text(&room, profile->scopes.items[call->b].result);
        dfp_each_member (tag, &rollup->tags, call->b) {
            room.notes++;
            count_text(&room, profile->tags.items[*tag].key);
            count_text(&room, profile->tags.items[*tag].value);
        }
        dfp_each_member (counter, &rollup->counters, call->b) {
            room.notes++;
            count_text(&room, profile->counters.items[*counter].name);
        }
        bool left_out = room.notes > before && (room.notes > MAX_NOTES || room.bytes > MAX_NOTE_TEXT_BYTES);
        m->facts.calls[call->a].notes_left_out = left_out;
        m->facts.without_notes += left_out;
    }
    free(room.counted);
}

/* ---- Ledgers ---- */

struct ledger_room {
    struct dfp_interner labels;
    uint64_t entries, label_bytes, rows_read;
};

static void count_label(struct ledger_room *room, const char *label)
{
    uint32_t known = room->labels.entries.len;

    dfp_intern(&room->labels, label, strlen(label));
    room->label_bytes +=
        room->labels.entries.len > known ? strlen(label) + sizeof(struct dfp_ledger_line) : 0;
    room->entries++;
}

static void make_ledgers(struct maker *m, const struct dfp_tally *ranked)
{
    const struct dfp_rollup *rollup = m->rollup;
    const uint64_t *rows_inside = m->timeline->rows_inside;
    uint64_t most_read = DFP_MAX(MAX_LEDGER_PASSES * rows_inside[0], UINT64_C(1) << 22);
    struct dfp_baseline *baselines = dfp_alloc(rollup->rows.len, sizeof *baselines);
    struct ledger_room room = {0};

    dfp_each (call, &ranked->sums) {
        if (room.entries > MAX_LEDGER_ENTRIES || room.label_bytes > MAX_LABEL_BYTES ||
            room.rows_read > most_read) {
            m->facts.without_ledger++;
            continue;
        }
        uint32_t row = rollup->profile->scopes.items[call->b].path;
        if (!baselines[row].rollup) {
            dfp_baseline_init(&baselines[row], rollup, row);
            dfp_each_member (scope, &rollup->instances, row)
                room.rows_read += rows_inside[*scope] / 2;
        }
        const struct dfp_ledger *ledger = dfp_call_ledger(m->arena, &baselines[row], (uint32_t)call->b);
        m->facts.calls[call->a].ledger = ledger;
        room.rows_read += rows_inside[call->b];
        dfp_each (line, &ledger->lines)
            count_label(&room, line->label);
        dfp_each (phase, &ledger->phases)
            count_label(&room, phase->name);
    }
    for (uint32_t row = 0; row < rollup->rows.len; row++)
        if (baselines[row].rollup)
            dfp_baseline_deinit(&baselines[row]);
    dfp_interner_free(&room.labels);
    free(baselines);
}

struct dfp_page_facts dfp_page_facts_of(struct dfp_arena *arena, const struct dfp_model *model,
                                        const struct dfp_page_timeline *timeline)
{
    struct maker m = {arena,
                      &model->rollup,
                      timeline,
                      {.calls = dfp_arena_alloc(arena, timeline->calls.len, sizeof *m.facts.calls)}};
    struct dfp_tally ranked = rank_calls(&m);

    if (model->rollup.blocked)
        split_calls(&m);
    choose_noted(&m, &ranked);
    make_ledgers(&m, &ranked);
    dfp_tally_free(&ranked);
    return m.facts;
}
