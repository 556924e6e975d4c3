/* A random profile that uses every table and field, and a description of a profile that does not depend on
 * its ids. Both are written without the artifact's schema, so they can check it. */
#pragma once

#include "base/memory.h"
#include "profile/profile.h"

#include <inttypes.h>
#include <stdio.h>

static uint64_t random_state;

static inline uint64_t any(void)
{
    return dfp_hash_pair(++random_state, 1);
}

static inline uint32_t below(uint64_t limit)
{
    return (uint32_t)(any() % limit);
}

/* Of any magnitude up to `bits`. */
static inline uint64_t sized(unsigned bits)
{
    return any() >> (64 - bits) >> below(bits);
}

static inline uint32_t any_text(struct dfp_profile *p)
{
    static const char *const words[] = {"main", "é;\"\\", "</script>", "a b\nc", "\xff", "日本"};
    char text[32];

    snprintf(text, sizeof text, "%s%u", words[below(DFP_COUNT(words))], below(20));
    return below(8) ? dfp_profile_text(p, text) : 0;
}

#define ANY_ROW(table) below(p->table.len)
#define SOME_ROW(table) (1 + below(p->table.len - 1))
#define TIMES(most) for (uint32_t left = 1 + below(most); left; left--)

static inline void random_code(struct dfp_profile *p)
{
    TIMES (4)
        dfp_profile_module(p, (struct dfp_module){any_text(p), any_text(p), below(6), any_text(p)});
    TIMES (20)
        dfp_profile_function(p, (struct dfp_function){any_text(p), any_text(p), ANY_ROW(modules), any_text(p),
                                                      sized(32), below(16), any_text(p)});
    TIMES (40)
        dfp_profile_frame(
            p, (struct dfp_frame){sized(64), SOME_ROW(functions), any_text(p), sized(32), below(8)});
    TIMES (80)
        dfp_profile_stack(p, ANY_ROW(stacks), SOME_ROW(frames));
    TIMES (10)
        dfp_profile_label(p,
                          (struct dfp_label){any(), ANY_ROW(labels), any_text(p), any_text(p), any_text(p)});
}

static inline void random_scopes(struct dfp_profile *p)
{
    TIMES (3)
        dfp_push(&p->processes,
                 (struct dfp_process){sized(30), (1 << 30) + sized(38), sized(32), ANY_ROW(processes),
                                      any_text(p), any_text(p), below(2), (int)below(4) - 1});
    TIMES (5)
        dfp_push(&p->threads, (struct dfp_thread){sized(30), (1 << 30) + sized(38), sized(64),
                                                  SOME_ROW(processes), any_text(p)});
    TIMES (60) {
        struct dfp_scope scope = {.start_ns = sized(38),
                                  .self_active_ns = sized(40),
                                  .calls = 1 + sized(20),
                                  .own_ns = sized(40),
                                  .parent = ANY_ROW(scopes),
                                  .thread = ANY_ROW(threads),
                                  .name = any_text(p),
                                  .result = any_text(p),
                                  .site = ANY_ROW(frames),
                                  .flags = below(1024) & below(1024)};
        scope.end_ns = scope.start_ns + sized(38);
        scope.duration_ns = scope.own_ns + sized(40);
        dfp_push(&p->scopes, scope);
    }
    TIMES (20) {
        uint64_t start = sized(38), end = start + sized(38);
        dfp_push(&p->tags, (struct dfp_tag){SOME_ROW(scopes), any_text(p), any_text(p)});
        dfp_push(&p->counters, (struct dfp_counter){any(), SOME_ROW(scopes), any_text(p)});
        dfp_push(&p->visits, (struct dfp_visit){start, end, SOME_ROW(scopes), ANY_ROW(threads)});
        dfp_push(&p->buckets, (struct dfp_bucket){start, end, sized(30), SOME_ROW(scopes)});
        dfp_push(&p->notices, (struct dfp_notice){start, end + 1, any_text(p)});
    }
}

static inline struct dfp_go_origin random_origin(struct dfp_profile *p)
{
    return (struct dfp_go_origin){any(), (int)below(3) - 1, sized(60), ANY_ROW(stacks)};
}

static inline struct dfp_go_transition random_transition(struct dfp_profile *p)
{
    return (struct dfp_go_transition){sized(38),   sized(38),   any(),       random_origin(p),
                                      any_text(p), any_text(p), any_text(p), ANY_ROW(stacks)};
}

static inline void random_events(struct dfp_profile *p)
{
    static const char *const names[] = {"cpu", "blocked", "page-faults"};

    for (size_t i = 0; i < DFP_COUNT(names); i++) {
        dfp_profile_add_series(p, names[i], i ? "count" : "samples", sized(20), below(32));
        struct dfp_series *series = dfp_last(&p->series);
        series->total = (int64_t)sized(62) - 1;
        TIMES (100)
            dfp_push(&series->samples,
                     (struct dfp_sample){
                         sized(38), (int64_t)sized(30) - (series->flags & DFP_SERIES_INTERVAL ? 0 : 3),
                         ANY_ROW(threads), ANY_ROW(stacks), ANY_ROW(scopes), ANY_ROW(labels), below(8)});
    }
    TIMES (5) {
        dfp_push(&p->goroutine_transitions, random_transition(p));
        dfp_push(&p->processor_transitions, random_transition(p));
        dfp_push(&p->go_metrics, (struct dfp_go_metric){sized(38), any(), random_origin(p), any_text(p)});
    }
}

/* Finished. */
static inline void random_profile(struct dfp_profile *p, uint64_t seed)
{
    random_state = seed << 32;
    dfp_profile_init(p);
    p->capture = (struct dfp_capture){
        below(2), below(4), sized(32), (int64_t)sized(62) - 1, sized(30), (UINT64_C(1) << 39) + sized(30),
        0,        {0}};
    p->default_series = below(3);
    p->narrowed = below(16);
    TIMES (5)
        dfp_profile_set_meta(p, dfp_text(p, any_text(p)), dfp_text(p, any_text(p)), below(2));
    random_code(p);
    random_scopes(p);
    random_events(p);
    dfp_push(&p->sources, (struct dfp_source){dfp_profile_text(p, "used.c"), sized(32), sized(64)});
    p->scopes.items[1].site =
        dfp_profile_frame(p, (struct dfp_frame){.function = 1, .file = p->sources.items[0].file});
    /* Last, so that a new statistic changes nothing else in a seed's profile. */
    for (int stat = 0; stat < DFP_STAT_COUNT; stat++)
        p->capture.stats[stat] = (int64_t)sized(60) - 1;
    dfp_profile_finish(p);
}

/* ---- Describing ---- */

static inline void say_numbers(FILE *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fprintf(out, " %" PRId64, numbers[i]);
}

static inline void say_texts(FILE *out, const struct dfp_profile *p, const uint32_t *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fprintf(out, " '%s'", dfp_text(p, texts[i]));
}

#define NUMBERS(...) say_numbers(out, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)
#define TEXTS(...) say_texts(out, p, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / 4)
#define EACH(table)                                                                                          \
    dfp_each (r, &p->table)                                                                                  \
        if (fprintf(out, "\n%s", #table))

static inline void say_frame(FILE *out, const struct dfp_profile *p, uint32_t id)
{
    const struct dfp_frame *frame = &p->frames.items[id];
    const struct dfp_function *function = &p->functions.items[frame->function];

    NUMBERS(frame->address, frame->line, frame->flags, function->module, function->line, function->flags);
    TEXTS(frame->file, function->name, function->symbol, function->file, function->aliases);
}

static inline void say_stack(FILE *out, const struct dfp_profile *p, uint32_t stack)
{
    for (fputs(" |", out); stack; stack = p->stacks.items[stack].parent)
        say_frame(out, p, p->stacks.items[stack].frame);
}

static inline void say_origin(FILE *out, const struct dfp_profile *p, const struct dfp_go_origin *origin)
{
    NUMBERS(origin->goroutine, origin->processor, origin->machine);
    say_stack(out, p, origin->stack);
}

static inline void say_transition(FILE *out, const struct dfp_profile *p, const struct dfp_go_transition *r)
{
    NUMBERS(r->end_ns, r->duration_ns, r->id), TEXTS(r->from, r->to, r->reason);
    say_stack(out, p, r->stack);
    say_origin(out, p, &r->origin);
}

static inline void say_samples(FILE *out, const struct dfp_profile *p, const struct dfp_series *series)
{
    dfp_each (s, &series->samples) {
        fputs("\nsample", out);
        NUMBERS(s->time_ns, s->weight, s->thread, s->scope, s->flags);
        say_stack(out, p, s->stack);
        for (const struct dfp_label *l = &p->labels.items[s->labels]; l > p->labels.items;
             l = &p->labels.items[l->parent])
            NUMBERS(l->number), TEXTS(l->key, l->text, l->unit);
    }
}

/* The caller frees it. */
static inline char *describe_profile(const struct dfp_profile *p)
{
    const struct dfp_capture *c = &p->capture;
    char *text;
    size_t len;
    FILE *out = open_memstream(&text, &len);

    NUMBERS(c->complete, c->sampler, c->sample_hz, c->start_unix_ns, c->from_ns, c->to_ns, p->default_series,
            p->narrowed);
    say_numbers(out, (const uint64_t *)c->stats, DFP_STAT_COUNT);
    /* clang-format off */
    EACH(meta) TEXTS(r->key, r->value), NUMBERS(r->custom);
    EACH(notices) TEXTS(r->text), NUMBERS(r->start_ns, r->end_ns);
    EACH(modules) TEXTS(r->path, r->build_id, r->note), NUMBERS(r->symbols);
    EACH(sources) TEXTS(r->file), NUMBERS(r->crc32, r->size);
    EACH(processes) TEXTS(r->name, r->command), NUMBERS(r->start_ns, r->end_ns, r->pid, r->parent, r->flags, r->rank);
    EACH(threads) TEXTS(r->name), NUMBERS(r->start_ns, r->end_ns, r->tid, r->process);
    EACH(scopes) TEXTS(r->name, r->result), say_frame(out, p, r->site),
        NUMBERS(r->start_ns, r->end_ns, r->self_active_ns, r->calls, r->duration_ns, r->own_ns, r->active_ns,
                r->parent, r->thread, r->flags, r->path, r->operation);
    EACH(tags) TEXTS(r->key, r->value), NUMBERS(r->scope);
    EACH(counters) TEXTS(r->name), NUMBERS(r->scope, r->amount);
    EACH(visits) NUMBERS(r->start_ns, r->end_ns, r->scope, r->thread);
    EACH(buckets) NUMBERS(r->min_ns, r->max_ns, r->count, r->scope);
    EACH(series) TEXTS(r->name, r->unit), NUMBERS(r->flags, r->period_ns, r->total), say_samples(out, p, r);
    EACH(goroutine_transitions) say_transition(out, p, r);
    EACH(processor_transitions) say_transition(out, p, r);
    EACH(go_metrics) TEXTS(r->name), NUMBERS(r->time_ns, r->value), say_origin(out, p, &r->origin);
    /* clang-format on */
    fclose(out);
    return text;
}
