/* The page's single calls: their times, their notes and their ledgers. */
#include "render/page/parts.h"

#include "analysis/calls/names.h"
#include "base/memory.h"
#include "base/text.h"
#include "render/json/slow.h"
#include "render/page/packed.h"

/* As in tools/report/single/profile.js. */
enum {
    CALL_VISIT = 1,
    CALL_PINNED = 2,
    CALL_UNCLOSED = 4,
    CALL_DETACHED = 8,
    CALL_PARTIAL = 16,
    CALL_UNNOTED = 32,
    CALL_COMPARED = 64,
    CALL_WITH_MEAN = 128,
};
enum { NOTE_RESULT, NOTE_FAILURE, NOTE_TAG, NOTE_COUNTER };

static int flags_of(const struct dfp_scope *scope, const struct dfp_page_call *call,
                    const struct dfp_call_facts *facts)
{
    return (call->pinned ? CALL_PINNED : 0) | (scope->flags & DFP_SCOPE_UNCLOSED ? CALL_UNCLOSED : 0) |
           (scope->flags & DFP_SCOPE_DETACHED ? CALL_DETACHED : 0) |
           (facts->split && facts->split->running_ns == DFP_UNMEASURED ? CALL_PARTIAL : 0) |
           (facts->notes_left_out ? CALL_UNNOTED : 0) |
           (facts->ledger && facts->ledger->typical_calls ? CALL_COMPARED : 0) |
           (facts->ledger && facts->ledger->typical_is_mean ? CALL_WITH_MEAN : 0);
}

/* Own and active time are mostly the whole duration, so what they lack of it is stored. */
static void add_call(struct dfp_packed *table, const struct dfp_profile *profile,
                     const struct dfp_page_call *call, const struct dfp_call_facts *facts)
{
    uint32_t up = call->parent ? table->rows - call->parent : 0;

    if (call->visit) {
        const struct dfp_visit *visit = &profile->visits.items[call->index];
        dfp_packed_row(table, 0, up, profile->scopes.items[visit->scope].path, visit->thread,
                       (int64_t)visit->start_ns, (int64_t)(visit->end_ns - visit->start_ns), CALL_VISIT);
        return;
    }
    const struct dfp_scope *scope = &profile->scopes.items[call->index];
    struct dfp_time_split split = facts->split ? *facts->split : (struct dfp_time_split){0};
    dfp_packed_row(table, call->index, up, scope->path, scope->thread, (int64_t)scope->start_ns,
                   (int64_t)scope->duration_ns, flags_of(scope, call, facts),
                   (int64_t)(scope->duration_ns - DFP_MIN(scope->own_ns, scope->duration_ns)),
                   (int64_t)(scope->duration_ns - scope->active_ns), DFP_MAX(split.runnable_ns, 0),
                   split.blocked_ns);
}

/* A list whose items get their places as they are first used. */
struct dictionary {
    json_t *list;
    struct dfp_map places; /* plus one */
};

/* Evaluates the item only when the key is new. */
#define place_in(dictionary, a, b, ...)                                                                      \
    __extension__({                                                                                          \
        uint32_t *place_ = dfp_map_slot(&(dictionary)->places, a, b);                                        \
        if (!*place_ && !json_array_append_new((dictionary)->list, (__VA_ARGS__)))                           \
            *place_ = (uint32_t)json_array_size((dictionary)->list);                                         \
        *place_ - 1;                                                                                         \
    })

static uint32_t text_place(struct dictionary *texts, const struct dfp_profile *profile, uint32_t text)
{
    return place_in(texts, text, 0, json_string(dfp_text(profile, text)));
}

static void add_notes(struct dfp_packed *table, struct dictionary *texts, const struct dfp_rollup *rollup,
                      uint32_t call, uint32_t scope)
{
    const struct dfp_profile *profile = rollup->profile;
    uint32_t result = profile->scopes.items[scope].result;

    if (result)
        dfp_packed_row(table, call, dfp_is_failure(dfp_text(profile, result)) ? NOTE_FAILURE : NOTE_RESULT,
                       text_place(texts, profile, result));
    dfp_each_member (i, &rollup->tags, scope) {
        uint32_t key = text_place(texts, profile, profile->tags.items[*i].key);
        dfp_packed_row(table, call, NOTE_TAG, key, text_place(texts, profile, profile->tags.items[*i].value));
    }
    dfp_each_member (i, &rollup->counters, scope)
        dfp_packed_row(table, call, NOTE_COUNTER,
                       text_place(texts, profile, profile->counters.items[*i].name),
                       profile->counters.items[*i].amount);
}

static void add_ledger(struct dfp_packed *table, struct dictionary *parts, const struct dfp_profile *profile,
                       uint32_t call, const struct dfp_ledger *ledger)
{
    dfp_each (line, &ledger->lines) {
        const struct dfp_cause *cause = &line->cause;
        uint32_t part = place_in(parts, (uint64_t)cause->from << 32 | cause->function,
                                 cause->state << 1 | line->rest, dfp_json_ledger_cause(profile, line));
        dfp_packed_row(table, call, part, line->gap.slow_ns, line->gap.typical_ns);
    }
    dfp_each (phase, &ledger->phases) {
        uint32_t part = place_in(parts, phase->scope, UINT64_MAX, dfp_json_ledger_phase(phase));
        dfp_packed_row(table, call, part, phase->gap.slow_ns, phase->gap.typical_ns);
    }
}

static void say_left_out(json_t *thinned, const char *key, uint64_t count, const char *before,
                         const char *after)
{
    if (count)
        json_object_set_new(thinned, key,
                            json_sprintf("%s %s %s", before, dfp_count_text((int64_t)count).text, after));
}

static void say_all_left_out(json_t *thinned, const struct dfp_page_detail *detail)
{
    say_left_out(thinned, "calls", detail->timeline.calls_left_out,
                 "The timeline has the longest calls and leaves out",
                 "others. The ranking counts them all, but cannot time a range.");
    say_left_out(thinned, "visits", detail->timeline.visits_left_out, "The timeline leaves out",
                 "short visits of threads to scopes begun elsewhere.");
    say_left_out(thinned, "notes", detail->facts.without_notes,
                 "The page has the results, tags and counters of the slowest calls, but not of", "others.");
    say_left_out(thinned, "ledgers", detail->facts.without_ledger,
                 "The page explains the calls that are furthest above their median, but not",
                 "others. A report of a shorter time (--from and --to) has room for more.");
}

void dfp_page_set_calls(json_t *json, json_t *thinned, const struct dfp_model *model,
                        const struct dfp_page_detail *detail)
{
    const struct dfp_profile *profile = model->rollup.profile;
    struct dfp_packed calls = {.names = {"+instance", "up", "scope", "thread", "+start_ns", "duration_ns",
                                         "flags", "phases_ns", "inactive_ns", "runnable_ns", "blocked_ns"}};
    struct dfp_packed notes = {.names = {"+call", "kind", "key", "value"}};
    struct dfp_packed ledgers = {.names = {"+call", "part", "slow_ns", "typical_ns"}};
    struct dictionary texts = {.list = json_array()}, parts = {.list = json_array()};

    dfp_packed_row(&calls, 0);
    for (uint32_t i = 1; i < detail->timeline.calls.len; i++) {
        const struct dfp_page_call *call = &detail->timeline.calls.items[i];
        const struct dfp_call_facts *facts = &detail->facts.calls[i];
        add_call(&calls, profile, call, facts);
        if (!call->visit && !facts->notes_left_out)
            add_notes(&notes, &texts, &model->rollup, i, call->index);
        if (facts->ledger)
            add_ledger(&ledgers, &parts, profile, i, facts->ledger);
    }
    json_object_set_new(json, "calls", dfp_packed_finish(&calls));
    json_object_set_new(json, "notes", dfp_packed_finish(&notes));
    json_object_set_new(json, "texts", texts.list);
    json_object_set_new(json, "ledgers", dfp_packed_finish(&ledgers));
    json_object_set_new(json, "ledger_parts", parts.list);
    say_all_left_out(thinned, detail);
    dfp_map_free(&texts.places);
    dfp_map_free(&parts.places);
}
