#include "collector/scopes/summaries.h"

#include "wire/sums.h"

struct member {
    uint64_t serial, summary;
    const struct dfp_job *job; /* of a scope, or of a summary that a host made */
};

struct dfp_summaries {
    const struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    uint64_t *last_serial;

    DFP_ARRAY(struct dfp_summary_job) rows;
    DFP_ARRAY(struct dfp_bucket_job) buckets;
    DFP_ARRAY(struct dfp_counter_job) counters;
    struct dfp_map row_index, bucket_index, counter_index; /* places, plus one */
    DFP_ARRAY(struct member) members;                      /* of the operation in hand */
};

struct dfp_summaries *dfp_summaries_open(const struct dfp_live_capture *capture, struct dfp_emitter *emitter,
                                         uint64_t *last_serial)
{
    struct dfp_summaries *s = dfp_alloc(1, sizeof *s);

    s->capture = capture;
    s->emitter = emitter;
    s->last_serial = last_serial;
    return s;
}

static void empty(struct dfp_summaries *s)
{
    dfp_array_free(&s->rows);
    dfp_array_free(&s->buckets);
    dfp_array_free(&s->counters);
    dfp_array_free(&s->members);
    dfp_map_free(&s->row_index);
    dfp_map_free(&s->bucket_index);
    dfp_map_free(&s->counter_index);
}

void dfp_summaries_close(struct dfp_summaries *summaries)
{
    if (summaries)
        empty(summaries);
    free(summaries);
}

void dfp_hold_job(struct dfp_summaries *s, struct dfp_live_scope *operation, struct dfp_job *job)
{
    if (!(job->outputs & s->capture->first))
        return;
    dfp_outputs others = job->outputs & ~s->capture->first;
    job->outputs = s->capture->first;
    dfp_buffer_append(&operation->held, job, job->size);
    job->outputs = others;
    if (!others) /* it is the last one in the batch */
        s->emitter->jobs.filling.len -= job->size;
}

void dfp_release_held(struct dfp_summaries *s, struct dfp_live_scope *operation)
{
    if (operation->held.len)
        dfp_buffer_append(&s->emitter->jobs.filling, operation->held.data, operation->held.len);
    dfp_buffer_free(&operation->held);
    operation->holding = false;
}

static int by_serial(const void *a, const void *b)
{
    return DFP_ORDER(((const struct member *)a)->serial, ((const struct member *)b)->serial);
}

static uint64_t summary_of(const struct dfp_summaries *s, uint64_t serial)
{
    const struct member *member = bsearch(&(struct member){.serial = serial}, s->members.items,
                                          s->members.len, sizeof *member, by_serial);
    return member ? member->summary : 0;
}

static void add_bucket(struct dfp_summaries *s, uint64_t summary, struct dfp_bucket more)
{
    uint32_t *place = dfp_map_slot(&s->bucket_index, summary,
                                   dfp_duration_bucket(more.min_ns) << 16 | dfp_duration_bucket(more.max_ns));

    if (!*place)
        *place = dfp_push(&s->buckets, (struct dfp_bucket_job){summary, {.min_ns = more.min_ns}}) + 1;
    struct dfp_bucket *bucket = &s->buckets.items[*place - 1].row;
    bucket->min_ns = DFP_MIN(bucket->min_ns, more.min_ns);
    bucket->max_ns = DFP_MAX(bucket->max_ns, more.max_ns);
    bucket->count += more.count;
}

static uint64_t add_calls(struct dfp_summaries *s, uint64_t parent_serial, const struct dfp_scope *more)
{
    uint64_t parent = summary_of(s, parent_serial);
    uint32_t *place =
        dfp_map_slot(&s->row_index, parent << 10 | more->flags, (uint64_t)more->name << 32 | more->result);

    if (!*place) {
        *place = dfp_push(&s->rows, (struct dfp_summary_job){++*s->last_serial, parent, *more}) + 1;
        return *s->last_serial;
    }
    struct dfp_summary_job *summary = &s->rows.items[*place - 1];
    summary->row.start_ns = DFP_MIN(summary->row.start_ns, more->start_ns);
    summary->row.end_ns = DFP_MAX(summary->row.end_ns, more->end_ns);
    summary->row.thread = summary->row.thread == more->thread ? more->thread : 0;
    summary->row.calls += more->calls;
    summary->row.duration_ns += more->duration_ns;
    summary->row.own_ns += more->own_ns;
    summary->row.self_active_ns += more->self_active_ns;
    return summary->serial;
}

static uint64_t add_scope(struct dfp_summaries *s, const struct dfp_job *job)
{
    if (job->type == DFP_JOB_SUMMARY)
        return add_calls(s, job->payload[1], &((const struct dfp_summary_job *)job->payload)->row);

    const struct dfp_scope_job *scope = (const void *)job->payload;
    uint64_t ns = scope->end_ns - scope->start_ns;
    uint64_t summary = add_calls(s, scope->parent,
                                 &(struct dfp_scope){.start_ns = scope->start_ns,
                                                     .end_ns = scope->end_ns,
                                                     .self_active_ns = scope->self_active_ns,
                                                     .calls = 1,
                                                     .duration_ns = ns,
                                                     .own_ns = scope->own_ns,
                                                     .thread = scope->thread,
                                                     .name = scope->name,
                                                     .result = scope->result,
                                                     .site = scope->site,
                                                     .flags = scope->flags | DFP_SCOPE_SUMMARY});
    add_bucket(s, summary, (struct dfp_bucket){ns, ns, .count = 1});
    return summary;
}

static void add_counter(struct dfp_summaries *s, const struct dfp_counter_job *counter)
{
    uint64_t summary = summary_of(s, counter->scope);
    uint32_t *place = dfp_map_slot(&s->counter_index, summary, counter->row.name);

    if (!*place)
        *place = dfp_push(&s->counters, (struct dfp_counter_job){summary, {.name = counter->row.name}}) + 1;
    struct dfp_counter *sum = &s->counters.items[*place - 1].row;
    sum->amount = dfp_add_saturating(sum->amount, counter->row.amount);
}

static void summarise(struct dfp_summaries *s, const struct dfp_buffer *held)
{
    s->members.len = 0;
    dfp_each_job (job, held)
        if (job->type == DFP_JOB_SCOPE || job->type == DFP_JOB_SUMMARY)
            dfp_push(&s->members, (struct member){.serial = job->payload[0], .job = job});
    dfp_sort(&s->members, by_serial);
    dfp_each (member, &s->members)
        member->summary = add_scope(s, member->job);

    dfp_each_job (job, held) {
        if (job->type == DFP_JOB_COUNTER) {
            add_counter(s, (const void *)job->payload);
        } else if (job->type == DFP_JOB_BUCKET) {
            add_bucket(s, summary_of(s, job->payload[0]), ((struct dfp_bucket_job *)job->payload)->row);
        } else if (job->type == DFP_JOB_BLOCK_END) {
            dfp_buffer_append(&s->emitter->jobs.filling, job, job->size);
        } else if (job->type == DFP_JOB_SAMPLE || job->type == DFP_JOB_BLOCK) {
            job->payload[0] = summary_of(s, job->payload[0]);
            dfp_buffer_append(&s->emitter->jobs.filling, job, job->size);
        }
    }
}

/* Readers need the instances of crossed operations to tell which samples are ambiguous. */
void dfp_judge_held(struct dfp_summaries *s, struct dfp_live_scope *operation)
{
    bool is_one_call = operation->handle || !(operation->flags & DFP_SCOPE_SUMMARY);

    if ((is_one_call &&
         operation->end_ns - operation->start_ns >= s->capture->settings.keep_slower_than_ns) ||
        operation->flags & (DFP_SCOPE_CROSSED | DFP_SCOPE_UNCLOSED)) {
        dfp_release_held(s, operation);
        return;
    }
    summarise(s, &operation->held);
    operation->held.len = 0;
    operation->holding = false;
}

void dfp_summaries_flush(struct dfp_summaries *s)
{
    dfp_each (row, &s->rows)
        dfp_emit_value(s->emitter, DFP_JOB_SUMMARY, s->capture->first, *row);
    dfp_each (bucket, &s->buckets)
        dfp_emit_value(s->emitter, DFP_JOB_BUCKET, s->capture->first, *bucket);
    dfp_each (counter, &s->counters)
        dfp_emit_value(s->emitter, DFP_JOB_COUNTER, s->capture->first, *counter);
    empty(s);
}
