/* The semantic export: exact times and sample counts for each scope path, as JSON. */
#include "analysis/heap/usage.h"
#include "base/memory.h"
#include "formats/write/export.h"
#include "profile/totals.h"

#include <jansson.h>

struct path_sums {
    int64_t calls, unclosed, total_ns, own_ns, active_ns;
    int64_t self_samples, inclusive_samples, blocked_ns, runnable_ns;
    uint32_t flags;           /* of any of its scopes; DFP_SCOPE_PARTIAL also from descendants */
    bool present;             /* it or a descendant has scopes */
    struct dfp_heap_use heap; /* with its descendants' */
    json_t *counters, *tags, *results;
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
    if (s->blocked)
        dfp_each (sample, &s->blocked->samples)
            sums_of(s, sample->scope)->blocked_ns += active_weight(sample);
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
        parent->runnable_ns += sums->runnable_ns;
        parent->flags |= sums->flags & DFP_SCOPE_PARTIAL;
        dfp_heap_use_merge(&parent->heap, &sums->heap);
        parent->present |= sums->present;
    }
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
    json_t *list = json_array();

    dfp_path_names(s->profile, path, names);
    dfp_each (name, names)
        json_array_append_new(list, json_string(dfp_text(s->profile, *name)));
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
