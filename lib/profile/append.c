#include "profile/append.h"

#include "base/memory.h"

#include <string.h>

/* The target's id for each of the source's. */
struct copy {
    struct dfp_profile *to;
    const struct dfp_profile *from;
    struct dfp_held *held;
    const uint64_t *serials;
    uint32_t *text, *module, *function, *frame, *stack, *label, *process, *thread, *scope;
};

static uint32_t *new_ids(uint32_t count)
{
    return dfp_alloc(count, sizeof(uint32_t));
}

static void copy_text(struct copy *c)
{
    c->text = new_ids(c->from->strings.entries.len + 1);
    for (uint32_t i = 1; i <= c->from->strings.entries.len; i++) {
        struct dfp_interned text = dfp_interned(&c->from->strings, i);
        c->text[i] = dfp_intern(&c->to->strings, text.text, text.len);
    }
}

static void copy_code(struct copy *c)
{
    const struct dfp_profile *from = c->from;
    const uint32_t *text = c->text;

    c->module = new_ids(from->modules.len);
    for (uint32_t i = 1; i < from->modules.len; i++) {
        struct dfp_module m = from->modules.items[i];
        c->module[i] = dfp_profile_module(
            c->to, (struct dfp_module){text[m.path], text[m.build_id], m.symbols, text[m.note]});
    }
    c->function = new_ids(from->functions.len);
    for (uint32_t i = 1; i < from->functions.len; i++) {
        struct dfp_function f = from->functions.items[i];
        c->function[i] = dfp_profile_function(c->to, (struct dfp_function){text[f.name], text[f.symbol],
                                                                           c->module[f.module], text[f.file],
                                                                           f.line, f.flags, text[f.aliases]});
    }
    c->frame = new_ids(from->frames.len);
    for (uint32_t i = 1; i < from->frames.len; i++) {
        struct dfp_frame f = from->frames.items[i];
        c->frame[i] = dfp_profile_frame(
            c->to, (struct dfp_frame){f.address, c->function[f.function], text[f.file], f.line, f.flags});
    }
    c->stack = new_ids(from->stacks.len);
    for (uint32_t i = 1; i < from->stacks.len; i++) {
        struct dfp_stack s = from->stacks.items[i];
        c->stack[i] = dfp_profile_stack(c->to, c->stack[s.parent], c->frame[s.frame]);
    }
    c->label = new_ids(from->labels.len);
    for (uint32_t i = 1; i < from->labels.len; i++) {
        struct dfp_label l = from->labels.items[i];
        c->label[i] = dfp_profile_label(
            c->to, (struct dfp_label){l.number, c->label[l.parent], text[l.key], text[l.text], text[l.unit]});
    }
}

static bool is_new(struct dfp_map *seen, uint64_t a, uint64_t b)
{
    return !(*dfp_map_slot(seen, a, b))++;
}

static void copy_remarks(struct copy *c)
{
    dfp_each (source, &c->from->sources)
        if (is_new(&c->held->sources, c->text[source->file], 0))
            dfp_push(&c->to->sources,
                     (struct dfp_source){c->text[source->file], source->crc32, source->size});
    dfp_each (notice, &c->from->notices)
        if (notice->start_ns != notice->end_ns || is_new(&c->held->notices, c->text[notice->text], 0))
            dfp_push(&c->to->notices,
                     (struct dfp_notice){notice->start_ns, notice->end_ns, c->text[notice->text]});
}

/* The held row with this key, or `next`, the place of a new one. */
static uint32_t place_of(const struct copy *c, struct dfp_map *held, uint64_t a, uint64_t b, uint32_t next)
{
    if (!c->serials)
        return next;
    uint32_t *place = dfp_map_slot(held, a, b);
    return *place = *place ? *place : next;
}

/* A row that is replaced keeps its parent, which is known to come before it. */
static void copy_processes(struct copy *c)
{
    c->process = new_ids(c->from->processes.len);
    for (uint32_t i = 1; i < c->from->processes.len; i++) {
        struct dfp_process row = c->from->processes.items[i];
        uint32_t at = place_of(c, &c->held->processes, row.pid, row.start_ns, c->to->processes.len);
        if (at == c->to->processes.len)
            dfp_push(&c->to->processes, (struct dfp_process){.parent = c->process[row.parent]});
        row.parent = c->to->processes.items[at].parent;
        row.name = c->text[row.name];
        row.command = c->text[row.command];
        c->to->processes.items[c->process[i] = at] = row;
    }
}

static void copy_threads(struct copy *c)
{
    c->thread = new_ids(c->from->threads.len);
    for (uint32_t i = 1; i < c->from->threads.len; i++) {
        struct dfp_thread row = c->from->threads.items[i];
        row.process = c->process[row.process];
        row.name = c->text[row.name];
        uint32_t at = place_of(c, &c->held->threads, (uint64_t)row.process << 32 ^ row.tid, row.start_ns,
                               c->to->threads.len);
        if (at == c->to->threads.len)
            dfp_push(&c->to->threads, row);
        c->to->threads.items[c->thread[i] = at] = row;
    }
}

static void copy_scopes(struct copy *c)
{
    c->scope = new_ids(c->from->scopes.len);
    for (uint32_t i = 1; i < c->from->scopes.len; i++) {
        struct dfp_scope row = c->from->scopes.items[i];
        uint32_t at = place_of(c, &c->held->scopes, c->serials ? c->serials[i] : 0, 0, c->to->scopes.len);
        if (at == c->to->scopes.len)
            dfp_push(&c->to->scopes, (struct dfp_scope){.parent = c->scope[row.parent]});
        row.parent = c->to->scopes.items[at].parent;
        row.thread = c->thread[row.thread];
        row.name = c->text[row.name];
        row.result = c->text[row.result];
        row.site = c->frame[row.site];
        c->to->scopes.items[c->scope[i] = at] = row;
    }
    dfp_each (tag, &c->from->tags)
        dfp_push(&c->to->tags,
                 (struct dfp_tag){c->scope[tag->scope], c->text[tag->key], c->text[tag->value]});
    dfp_each (counter, &c->from->counters)
        dfp_push(&c->to->counters,
                 (struct dfp_counter){counter->amount, c->scope[counter->scope], c->text[counter->name]});
    dfp_each (v, &c->from->visits)
        dfp_push(&c->to->visits,
                 (struct dfp_visit){v->start_ns, v->end_ns, c->scope[v->scope], c->thread[v->thread]});
    dfp_each (b, &c->from->buckets)
        dfp_push(&c->to->buckets, (struct dfp_bucket){b->min_ns, b->max_ns, b->count, c->scope[b->scope]});
}

static struct dfp_sample copy_sample(const struct copy *c, const struct dfp_sample *s)
{
    return (struct dfp_sample){
        s->time_ns,          s->weight, c->thread[s->thread], c->stack[s->stack], c->scope[s->scope],
        c->label[s->labels], s->flags};
}

static void copy_samples(struct copy *c, const struct dfp_series *from, struct dfp_series *to)
{
    dfp_each (s, &from->samples)
        dfp_push(&to->samples, copy_sample(c, s));
}

/* A live block that the next piece does not carry may have been freed in a piece that is missing. */
static void copy_heap(struct copy *c)
{
    struct dfp_map earlier = c->held->live_blocks;

    c->held->live_blocks = (struct dfp_map){0};
    for (size_t i = 0; i < earlier.cap; i++)
        if (earlier.entries[i].used)
            c->to->blocks.items[earlier.entries[i].value - 1].fate = DFP_FATE_UNKNOWN;
    dfp_each (block, &c->from->blocks) {
        uint32_t row = dfp_map_get(&earlier, block->serial, 0);
        if (!row) {
            row = dfp_push(&c->to->blocks, *block) + 1;
            dfp_last(&c->to->blocks)->sample = copy_sample(c, &block->sample);
        }
        struct dfp_block *joined = &c->to->blocks.items[row - 1];
        joined->fate = block->fate;
        joined->end_ns = DFP_MAX(joined->end_ns, block->end_ns);
        if (c->serials && block->fate == DFP_FATE_LIVE)
            *dfp_map_slot(&c->held->live_blocks, block->serial, 0) = row;
    }
    dfp_map_free(&earlier);
    dfp_each (row, &c->from->resident)
        dfp_push(&c->to->resident,
                 (struct dfp_resident){row->time_ns, row->bytes, row->file_bytes, c->process[row->process]});
}

static struct dfp_go_transition copy_transition(const struct copy *c, struct dfp_go_transition row)
{
    row.origin.stack = c->stack[row.origin.stack];
    row.stack = c->stack[row.stack];
    row.from = c->text[row.from];
    row.to = c->text[row.to];
    row.reason = c->text[row.reason];
    return row;
}

static void copy_go_tables(struct copy *c)
{
    dfp_each (transition, &c->from->goroutine_transitions)
        dfp_push(&c->to->goroutine_transitions, copy_transition(c, *transition));
    dfp_each (transition, &c->from->processor_transitions)
        dfp_push(&c->to->processor_transitions, copy_transition(c, *transition));
    dfp_each (metric, &c->from->go_metrics) {
        struct dfp_go_metric row = *metric;
        row.origin.stack = c->stack[row.origin.stack];
        row.name = c->text[row.name];
        dfp_push(&c->to->go_metrics, row);
    }
}

void dfp_profile_append(struct dfp_profile *target, struct dfp_held *held, const struct dfp_profile *source,
                        const uint32_t *series, const uint64_t *serials)
{
    struct copy c = {.to = target, .from = source, .held = held, .serials = serials};

    copy_text(&c);
    copy_code(&c);
    copy_remarks(&c);
    copy_processes(&c);
    copy_threads(&c);
    copy_scopes(&c);
    for (uint32_t i = 0; i < source->series.len; i++)
        copy_samples(&c, &source->series.items[i], &target->series.items[series[i]]);
    copy_heap(&c);
    copy_go_tables(&c);

    uint32_t *ids[] = {c.text, c.module, c.function, c.frame, c.stack, c.label, c.process, c.thread, c.scope};
    for (size_t i = 0; i < DFP_COUNT(ids); i++)
        free(ids[i]);
}

void dfp_held_free(struct dfp_held *held)
{
    dfp_map_free(&held->sources);
    dfp_map_free(&held->notices);
    dfp_map_free(&held->processes);
    dfp_map_free(&held->threads);
    dfp_map_free(&held->scopes);
    dfp_map_free(&held->live_blocks);
}

#define SHIFT_SPANS(each, table)                                                                             \
    each(row, table)                                                                                         \
    {                                                                                                        \
        row->start_ns += by_ns;                                                                              \
        row->end_ns += by_ns;                                                                                \
    }

void dfp_profile_shift(struct dfp_profile *p, uint64_t by_ns)
{
    if (!by_ns)
        return;
    p->capture.from_ns += by_ns;
    p->capture.to_ns += by_ns;
    SHIFT_SPANS(dfp_each, &p->notices)
    SHIFT_SPANS(dfp_each_row, &p->processes)
    SHIFT_SPANS(dfp_each_row, &p->threads)
    SHIFT_SPANS(dfp_each_row, &p->scopes)
    SHIFT_SPANS(dfp_each, &p->visits)
    dfp_each (series, &p->series)
        dfp_each (sample, &series->samples)
            sample->time_ns += by_ns;
    dfp_each (block, &p->blocks) {
        block->sample.time_ns += by_ns;
        block->end_ns += by_ns;
    }
    dfp_each (row, &p->resident)
        row->time_ns += by_ns;
    dfp_each (transition, &p->goroutine_transitions)
        transition->end_ns += by_ns;
    dfp_each (transition, &p->processor_transitions)
        transition->end_ns += by_ns;
    dfp_each (metric, &p->go_metrics)
        metric->time_ns += by_ns;
}

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW_SAMPLES = 24 };

static void insertion_sort(struct dfp_sample *samples, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        struct dfp_sample sample = samples[i];
        uint32_t at = i;
        for (; at && samples[at - 1].time_ns > sample.time_ns; at--)
            samples[at] = samples[at - 1];
        samples[at] = sample;
    }
}

/* An American flag sort: the samples' times differ only in their low `bits`. It works in place, where
 * dfp_sort_keyed would nearly double the memory of a large profile. */
static void radix_sort(struct dfp_sample *samples, uint32_t count, int bits)
{
    if (count <= FEW_SAMPLES || !bits) {
        insertion_sort(samples, count);
        return;
    }
    int shift = DFP_MAX(bits - DIGIT_BITS, 0);
    uint32_t next[DIGITS], end[DIGITS] = {0};
    for (uint32_t i = 0; i < count; i++)
        end[samples[i].time_ns >> shift & (DIGITS - 1)]++;
    for (uint32_t digit = 0, at = 0; digit < DIGITS; digit++) {
        next[digit] = at;
        end[digit] = at += end[digit];
    }
    for (uint32_t digit = 0, start = 0; digit < DIGITS; start = end[digit++]) {
        /* Sweeping, instead of following each cycle, lets the cache misses overlap. */
        while (next[digit] < end[digit]) {
            for (uint32_t i = next[digit]; i < end[digit]; i++) {
                struct dfp_sample sample = samples[i];
                uint32_t home = next[sample.time_ns >> shift & (DIGITS - 1)]++;
                samples[i] = samples[home];
                samples[home] = sample;
            }
        }
        radix_sort(samples + start, end[digit] - start, shift);
    }
}

void dfp_series_sort(struct dfp_series *series)
{
    uint64_t varying = 0;
    bool sorted = true;

    for (uint32_t i = 1; i < series->samples.len; i++) {
        varying |= series->samples.items[i].time_ns ^ series->samples.items[0].time_ns;
        sorted = sorted && series->samples.items[i - 1].time_ns <= series->samples.items[i].time_ns;
    }
    if (!sorted)
        radix_sort(series->samples.items, series->samples.len, 64 - __builtin_clzll(varying));
}
