#include "formats/read/spans.h"

/* From start_ns until the next stretch, `scope` is the innermost on the thread. */
struct stretch {
    uint64_t start_ns;
    uint32_t thread, scope;
};

struct open_span {
    uint32_t scope, stack;
};

struct sweep {
    struct dfp_reader *in;
    const struct dfp_spans *spans;
    DFP_ARRAY(struct open_span) open;
    DFP_ARRAY(struct stretch) stretches; /* by thread and time */
    uint64_t now_ns;
    size_t overlaps, unclosed;
};

static int by_track_and_time(const void *a, const void *b)
{
    const struct dfp_span_edge *x = a, *y = b;
    return x->span.track != y->span.track         ? DFP_ORDER(x->span.track, y->span.track)
           : x->span.start_ns != y->span.start_ns ? DFP_ORDER(x->span.start_ns, y->span.start_ns)
                                                  : DFP_ORDER(x->order, y->order);
}

void dfp_spans_pair(struct dfp_reader *in, dfp_span_edges *edges, struct dfp_spans *spans)
{
    dfp_u32_array open = {0};
    size_t strays = 0;

    for (uint32_t i = 0; i < edges->len; i++)
        edges->items[i].order = i;
    dfp_sort(edges, by_track_and_time);
    dfp_each (edge, edges) {
        if (edge > edges->items && edge[-1].span.track != edge->span.track)
            open.len = 0;
        dfp_reader_cover(in, edge->span.thread, edge->span.start_ns);
        if (!edge->ends) {
            edge->span.flags |= DFP_SCOPE_OPEN;
            dfp_push(&open, dfp_push(&spans->spans, edge->span));
        } else if (open.len) {
            struct dfp_span *span = &spans->spans.items[open.items[--open.len]];
            span->end_ns = edge->span.start_ns;
            span->flags &= ~(uint32_t)DFP_SCOPE_OPEN;
            span->tags[1] = edge->span.tags[0];
        } else {
            strays++;
        }
    }
    if (strays)
        dfp_reader_notice(in, "ends of spans that have no beginning in the file were skipped: %zu", strays);
    dfp_array_free(&open);
    dfp_array_free(edges);
}

/* Parents come before their children. */
static int by_nesting(const void *a, const void *b, void *spans)
{
    uint32_t i = *(const uint32_t *)a, j = *(const uint32_t *)b;
    const struct dfp_span *x = (const struct dfp_span *)spans + i, *y = (const struct dfp_span *)spans + j;

    return x->track != y->track         ? DFP_ORDER(x->track, y->track)
           : x->start_ns != y->start_ns ? DFP_ORDER(x->start_ns, y->start_ns)
           : x->end_ns != y->end_ns     ? DFP_ORDER(y->end_ns, x->end_ns)
                                        : DFP_ORDER(i, j);
}

static struct dfp_scope *innermost(const struct sweep *s)
{
    return &s->in->profile->scopes.items[s->open.len ? dfp_last(&s->open)->scope : 0];
}

/* The time until then belongs to the innermost open span. */
static void advance(struct sweep *s, uint64_t time_ns)
{
    if (s->open.len && !(innermost(s)->flags & DFP_SCOPE_DETACHED))
        innermost(s)->self_active_ns += time_ns - s->now_ns;
    s->now_ns = time_ns;
}

static void begin_stretch(struct sweep *s, const struct dfp_scope *changed)
{
    if (!(changed->flags & DFP_SCOPE_DETACHED))
        dfp_push(&s->stretches,
                 (struct stretch){s->now_ns, changed->thread, s->open.len ? dfp_last(&s->open)->scope : 0});
}

static void close_span(struct sweep *s, uint64_t latest_ns)
{
    struct dfp_scope *scope = innermost(s);
    struct open_span span = *dfp_last(&s->open);

    advance(s, DFP_MIN(scope->end_ns, latest_ns));
    s->open.len--;
    begin_stretch(s, scope);
    if (span.stack && scope->self_active_ns && !(scope->flags & DFP_SCOPE_OPEN))
        dfp_reader_sample(
            s->in, dfp_reader_series(s->in, s->spans->series, s->spans->unit, 0),
            (struct dfp_sample){.thread = scope->thread, .stack = span.stack, .scope = span.scope},
            (long double)scope->self_active_ns / dfp_unit_ns(s->spans->unit));
}

struct dfp_span_tags dfp_spans_add_tags(struct dfp_reader *in, struct dfp_spans *spans,
                                        const struct dfp_json *object)
{
    uint32_t first = spans->tags.len;

    for (struct dfp_json_walk members = dfp_json_walk(object, DFP_JSON_OBJECT); members.left;) {
        const struct dfp_json *key = dfp_json_next(&members), *value = dfp_json_next(&members);
        if (dfp_json_is_scalar(value))
            dfp_push(&spans->tags, (struct dfp_tag){0, dfp_reader_text(in, dfp_json_slice(key)),
                                                    dfp_reader_text(in, dfp_json_slice(value))});
    }
    return (struct dfp_span_tags){first, spans->tags.len};
}

static void open_span(struct sweep *s, const struct dfp_span *span)
{
    bool detached = span->flags & DFP_SCOPE_DETACHED;

    while (s->open.len && (innermost(s)->end_ns <= span->start_ns || innermost(s)->end_ns < span->end_ns)) {
        s->overlaps += innermost(s)->end_ns > span->start_ns && !detached;
        close_span(s, span->start_ns);
    }
    advance(s, span->start_ns);

    struct open_span parent = s->open.len ? *dfp_last(&s->open) : (struct open_span){0}, opened = {0};
    opened.scope = dfp_reader_scope(s->in, (struct dfp_scope){.start_ns = span->start_ns,
                                                              .end_ns = span->end_ns,
                                                              .parent = parent.scope,
                                                              .thread = span->thread,
                                                              .name = span->name,
                                                              .flags = span->flags});
    if (s->spans->unit && !detached)
        opened.stack = dfp_reader_stack(
            s->in, parent.stack, span->frame ? span->frame : dfp_reader_named_frame(s->in, span->name));
    dfp_push(&s->open, opened);
    begin_stretch(s, innermost(s));
    for (size_t i = 0; i < DFP_COUNT(span->tags); i++)
        for (uint32_t tag = span->tags[i].first; tag < span->tags[i].end; tag++)
            dfp_push(&s->in->profile->tags, (struct dfp_tag){opened.scope, s->spans->tags.items[tag].key,
                                                             s->spans->tags.items[tag].value});
}

static uint32_t scope_at(const struct sweep *s, uint32_t thread, uint64_t time_ns)
{
    uint32_t low = 0, high = s->stretches.len;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        const struct stretch *stretch = &s->stretches.items[middle];
        if (stretch->thread < thread || (stretch->thread == thread && stretch->start_ns <= time_ns))
            low = middle + 1;
        else
            high = middle;
    }
    return low && s->stretches.items[low - 1].thread == thread ? s->stretches.items[low - 1].scope : 0;
}

static void end_open_spans(struct sweep *s, struct dfp_spans *spans)
{
    dfp_each (span, &spans->spans)
        dfp_reader_cover(s->in, span->thread, DFP_MAX(span->start_ns, span->end_ns));
    dfp_each (span, &spans->spans) {
        if (span->flags & DFP_SCOPE_OPEN) {
            span->end_ns = s->in->profile->capture.to_ns;
            s->unclosed++;
        }
    }
}

void dfp_spans_finish(struct dfp_reader *in, struct dfp_spans *spans)
{
    struct sweep s = {.in = in, .spans = spans};
    uint32_t count = spans->spans.len, *order = dfp_alloc(count, sizeof *order);

    end_open_spans(&s, spans);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, by_nesting, spans->spans.items);
    for (uint32_t i = 0; i < count && !in->failed; i++) {
        const struct dfp_span *span = &spans->spans.items[order[i]];
        open_span(&s, span);
        while (s.open.len && (i + 1 == count || spans->spans.items[order[i + 1]].track != span->track))
            close_span(&s, UINT64_MAX);
    }
    dfp_each (series, &in->profile->series)
        if (series->flags & DFP_SERIES_TIMED && s.stretches.len)
            dfp_each (sample, &series->samples)
                sample->scope = scope_at(&s, sample->thread, sample->time_ns);
    if (s.overlaps)
        dfp_reader_notice(
            in,
            "spans that overlap on one thread without nesting: %zu; the shared time counts for the later one",
            s.overlaps);
    if (s.unclosed)
        dfp_reader_notice(
            in, "spans that do not end in the file: %zu; they are marked unclosed, and have no self time",
            s.unclosed);
    free(order);
    dfp_array_free(&s.open);
    dfp_array_free(&s.stretches);
    dfp_array_free(&spans->spans);
    dfp_array_free(&spans->tags);
}
