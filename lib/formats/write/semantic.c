/* The semantic export: exact times and sample counts for each scope path, as JSON. */
#include "analysis/heap/usage.h"
#include "analysis/tally.h"
#include "base/memory.h"
#include "formats/write/export.h"
#include "profile/totals.h"
#include "profile/waits.h"

#include <jansson.h>
#include <string.h>

struct path_sums {
    int64_t calls, unclosed, total_ns, own_ns, active_ns;
    int64_t self_samples, inclusive_samples, blocked_ns, runnable_ns;
    uint32_t flags;           /* of any of its scopes; DFP_SCOPE_PARTIAL also from descendants */
    bool present;             /* it or a descendant has scopes */
    struct dfp_heap_use heap; /* with its descendants' */
    int64_t blocked_by[DFP_CATEGORIES];
    json_t *counters, *tags, *results, *waited_for;
};

struct semantic {
    const struct dfp_profile *profile;
    const struct dfp_series *counted, *blocked, *runnable;
    struct path_sums *sums;
};

static struct path_sums *sums_of(const struct semantic *s, uint32_t scope)
{
    return &s->sums[s->profile->scopes.items[scope].path];
}

static void add_to_member(json_t **object, const char *key, int64_t amount)
{
    *object = *object ? *object : json_object();
    json_t *sum = json_object_get(*object, key);
    if (sum)
        json_integer_set(sum, dfp_add_saturating(json_integer_value(sum), amount));
    else
        json_object_set_new(*object, key, json_integer(amount));
}

static void sum_scopes(struct semantic *s)
{
    const struct dfp_profile *p = s->profile;

    dfp_each_row (scope, &p->scopes) {
        struct path_sums *sums = &s->sums[scope->path];
        sums->present = true;
        sums->flags |= scope->flags;
        sums->calls += (int64_t)scope->calls;
        sums->unclosed += scope->flags & DFP_SCOPE_UNCLOSED ? (int64_t)scope->calls : 0;
        sums->total_ns += (int64_t)scope->duration_ns;
        sums->own_ns += (int64_t)scope->own_ns;
        sums->active_ns += (int64_t)scope->active_ns;
        if (scope->result)
            add_to_member(&sums->results, dfp_text(p, scope->result), (int64_t)scope->calls);
    }
    dfp_each (counter, &p->counters)
        add_to_member(&sums_of(s, counter->scope)->counters, dfp_text(p, counter->name), counter->amount);
    dfp_each (tag, &p->tags) {
        json_t **tags = &sums_of(s, tag->scope)->tags;
        *tags = *tags ? *tags : json_object();
        json_t *values = json_object_get(*tags, dfp_text(p, tag->key));
        if (!values)
            json_object_set_new(*tags, dfp_text(p, tag->key), values = json_object());
        add_to_member(&values, dfp_text(p, tag->value), (int64_t)p->scopes.items[tag->scope].calls);
    }
}

/* A thread that only inherited its scope is outside the scope's active time, and so are its waits. */
static int64_t active_weight(const struct dfp_sample *sample)
{
    return sample->flags & DFP_SAMPLE_INHERITED ? 0 : sample->weight;
}

static void sum_samples(struct semantic *s)
{
    if (s->counted)
        dfp_each (sample, &s->counted->samples)
            sums_of(s, sample->scope)->self_samples += sample->weight;
    for (uint32_t i = 0; s->blocked && i < s->blocked->samples.len; i++) {
        const struct dfp_sample *wait = &s->blocked->samples.items[i];
        sums_of(s, wait->scope)->blocked_ns += active_weight(wait);
        sums_of(s, wait->scope)->blocked_by[dfp_category_of(wait)] += active_weight(wait);
    }
    if (s->runnable)
        dfp_each (sample, &s->runnable->samples)
            sums_of(s, sample->scope)->runnable_ns += active_weight(sample);
    dfp_each (block, &s->profile->blocks)
        dfp_heap_use_add(&sums_of(s, block->sample.scope)->heap, s->profile, block);
    for (uint32_t path = s->profile->paths.len - 1; path > 0; path--) {
        struct path_sums *sums = &s->sums[path], *parent = &s->sums[s->profile->paths.items[path].parent];
        sums->inclusive_samples += sums->self_samples;
        parent->inclusive_samples += sums->inclusive_samples;
        parent->blocked_ns += sums->blocked_ns;
        for (int category = 0; category < DFP_CATEGORIES; category++)
            parent->blocked_by[category] += sums->blocked_by[category];
        parent->runnable_ns += sums->runnable_ns;
        parent->flags |= sums->flags & DFP_SCOPE_PARTIAL;
        dfp_heap_use_merge(&parent->heap, &sums->heap);
        parent->present |= sums->present;
    }
}

static json_t *path_json(const struct dfp_profile *p, uint32_t path, dfp_u32_array *names)
{
    json_t *list = json_array();

    dfp_path_names(p, path, names);
    dfp_each (name, names)
        json_array_append_new(list, json_string(dfp_text(p, *name)));
    return list;
}

/* The empty path is an unknown holder's, so a known thread that was in no scope has one of its own. */
static void sum_holders(struct semantic *s, dfp_u32_array *names)
{
    const struct dfp_profile *p = s->profile;
    const uint32_t no_scope = p->paths.len;
    struct dfp_tally times = {0}; /* by the waiter's path and the holder's */

    dfp_each (wait, &p->lock_waits) {
        uint32_t holder = p->holders.items[wait->holder].path;
        if (wait->scope && !(wait->flags & DFP_LOCK_INHERITED))
            dfp_tally_at(&times, wait->path, wait->holder && !holder ? no_scope : holder)->amount +=
                wait->duration_ns;
    }
    dfp_each (sum, &times.sums)
        sum->other = sum->amount;
    for (uint32_t i = 0, direct = times.sums.len; i < direct; i++) {
        struct dfp_sum own = times.sums.items[i];
        for (uint32_t path = p->paths.items[own.a].parent; path; path = p->paths.items[path].parent)
            dfp_tally_at(&times, path, own.b)->amount += own.other;
    }
    dfp_tally_rank(&times);
    dfp_each (sum, &times.sums) {
        json_t **list = &s->sums[sum->a].waited_for;
        json_t *path =
            sum->b == no_scope ? json_pack("[s]", "(unattributed)") : path_json(p, (uint32_t)sum->b, names);
        *list = *list ? *list : json_array();
        json_array_append_new(*list, json_pack("{so sI}", "path", path, "ns", (json_int_t)sum->amount));
    }
    dfp_tally_free(&times);
}

static json_t *figure(bool known, int64_t value)
{
    return known ? json_integer(value) : json_null();
}

static json_t *take_object(json_t *object)
{
    return object ? object : json_object();
}

/* Waits are timed by the kernel and scopes by the host, so the waits may overshoot by a hair. */
static void add_waits(json_t *entry, const struct path_sums *sums)
{
    bool whole = sums->calls && !(sums->flags & (DFP_SCOPE_PARTIAL | DFP_SCOPE_UNTIMED));
    int64_t room_ns = whole ? sums->active_ns : INT64_MAX;
    int64_t blocked_ns = DFP_MIN(sums->blocked_ns, room_ns);
    int64_t runnable_ns = DFP_MIN(sums->runnable_ns, room_ns - blocked_ns);

    json_object_set_new(entry, "running_ns", figure(whole, room_ns - blocked_ns - runnable_ns));
    json_object_set_new(entry, "runnable_ns", json_integer(runnable_ns));
    json_object_set_new(entry, "blocked_ns", json_integer(blocked_ns));

    json_t *categories = json_object();
    int64_t ns[DFP_CATEGORIES];
    dfp_fit_categories(memcpy(ns, sums->blocked_by, sizeof ns), blocked_ns);
    for (int i = 0; i < DFP_CATEGORIES; i++)
        json_object_set_new(categories, dfp_category_names[dfp_category_order[i]],
                            json_integer(ns[dfp_category_order[i]]));
    json_object_set_new(entry, "blocked_by", categories);
    json_object_set_new(entry, "waited_for", sums->waited_for ? sums->waited_for : json_array());
}

static void add_heap(json_t *entry, const struct dfp_heap_use *use, bool sampled)
{
    json_object_set_new(entry, "allocated_bytes", figure(sampled, use->allocated.bytes));
    json_object_set_new(entry, "live_bytes", figure(sampled, use->live.bytes));
    if (!sampled)
        return;
    json_object_set_new(entry, "peak_bytes", json_integer(use->peak.bytes));
    json_object_set_new(entry, "margin_bytes",
                        json_pack("{sI sI sI}", "allocated", dfp_margin_of(use->allocated), "live",
                                  dfp_margin_of(use->live), "peak", dfp_margin_of(use->peak)));
}

static json_t *path_entry(const struct semantic *s, uint32_t path, dfp_u32_array *names)
{
    const struct path_sums *sums = &s->sums[path];
    bool timed = sums->calls && !(sums->flags & DFP_SCOPE_UNTIMED);
    bool has_active = timed && (s->profile->capture.sampler != DFP_SAMPLER_IMPORTED || sums->active_ns);
    json_t *list = path_json(s->profile, path, names);
    json_t *entry =
        json_pack("{so sI sI so so so so so so so so}", "path", list, "calls", (json_int_t)sums->calls,
                  "unclosed", (json_int_t)sums->unclosed, "total_ns", figure(timed, sums->total_ns), "own_ns",
                  figure(timed, sums->own_ns), "active_ns", figure(has_active, sums->active_ns),
                  "self_samples", figure(s->counted, sums->self_samples), "inclusive_samples",
                  figure(s->counted, sums->inclusive_samples), "counters", take_object(sums->counters),
                  "tags", take_object(sums->tags), "results", take_object(sums->results));
    if (s->blocked)
        add_waits(entry, sums);
    add_heap(entry, &sums->heap, dfp_has_heap(s->profile));
    return entry;
}

int dfp_semantic_write(FILE *out, const struct dfp_profile *profile, const struct dfp_export_options *options,
                       struct dfp_error *err)
{
    struct semantic s = {profile, dfp_counted_series(profile), dfp_series_of(profile, DFP_WEIGHT_BLOCKED),
                         dfp_series_of(profile, DFP_WEIGHT_RUNNABLE),
                         dfp_alloc(profile->paths.len, sizeof *s.sums)};
    dfp_u32_array names = {0};
    const char *separator = "";

    (void)options;
    (void)err;
    sum_scopes(&s);
    sum_samples(&s);
    sum_holders(&s, &names);
    fputs("{\"version\": 1, \"scopes\": [", out);
    for (uint32_t path = 1; path < profile->paths.len; path++) {
        if (!s.sums[path].present)
            continue;
        json_t *entry = path_entry(&s, path, &names);
        fprintf(out, "%s\n  ", separator);
        json_dumpf(entry, out, JSON_ENSURE_ASCII);
        json_decref(entry);
        separator = ",";
    }
    fputs("\n]}\n", out);
    dfp_array_free(&names);
    free(s.sums);
    return 0;
}
