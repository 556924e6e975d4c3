#include "collector/write/encoder.h"

#include "artifact/writer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include "collector/write/stack_names.h"
#include "collector/write/task_rows.h"
#include "sampler/sockets.h"

#include <inttypes.h>
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

/* Past these, stacks are started afresh and new tag values are not remembered, so that memory stays flat.
 */
enum { STACK_NODE_LIMIT = 80000, REMEMBERED_VALUE_BYTES = 256 * 1024, REMEMBERED_VALUE_COST = 64 };

/* One job may read a great deal of debug data. Its CPU time counts as progress, up to a limit, and in steps
 * too large for a library that only polls. */
#define CPU_STEP_NS (20 * DFP_MS)
#define JOB_CPU_LIMIT_NS (120 * DFP_SECOND)
#define QUIT_PATIENCE_NS (2 * DFP_SECOND)

struct output {
    struct dfp_spool *spool;
    struct dfp_writer *writer;
    __typeof__(((struct dfp_profile *)0)->meta) meta;
    uint64_t piece; /* from 1; 0 with no rotation */
};

struct dfp_encoder {
    pthread_t thread;
    struct dfp_jobs *jobs;
    struct dfp_profile tables;
    struct dfp_stack_names names;
    struct dfp_task_rows tasks;
    struct lone_frame {
        uint32_t leaf, stack;
    } lone;                      /* the last stack that was only a label, as that of most short waits is */
    dfp_u32_array texts, labels; /* the tables' ids, by the main thread's */
    DFP_ARRAY(struct dfp_notice) standing_notices;
    size_t remembered_value_bytes;
    struct dfp_buffer repaired;
    dfp_outputs open;
    struct output outputs[DFP_OUTPUT_LIMIT];
    struct dfp_buffer chunk;
    _Atomic uint64_t jobs_done;

    uint64_t jobs_seen, cpu_seen_ns; /* the main thread's */
};

#define each_writer(writer, s, job)                                                                          \
    dfp_each_output (slot, (job)->outputs & (s)->open)                                                       \
        for (struct dfp_writer *writer = (s)->outputs[slot].writer; writer; writer = NULL)

static uint32_t text(const struct dfp_encoder *s, uint32_t id)
{
    return s->texts.items[id];
}

static uint32_t thread_row(const struct dfp_encoder *s, uint32_t id)
{
    return dfp_row_number(&s->tasks.threads, id);
}

/* ---- Rows ---- */

static void do_series(struct dfp_encoder *s, const struct dfp_series *series)
{
    dfp_profile_add_series(&s->tables, dfp_text(&s->tables, text(s, series->name)),
                           dfp_text(&s->tables, text(s, series->unit)), series->period_ns, series->flags);
}

static void do_label(struct dfp_encoder *s, const struct dfp_label *label)
{
    dfp_push(&s->labels,
             dfp_profile_label(&s->tables, (struct dfp_label){label->number, s->labels.items[label->parent],
                                                              text(s, label->key), text(s, label->text), 0}));
}

static void do_data_name(struct dfp_encoder *s, const struct dfp_data_name_job *job)
{
    s->texts.items[job->text] = dfp_namer_variable(s->names.namer, job->variable);
}

static void do_socket_name(struct dfp_encoder *s, const struct dfp_socket_name_job *job)
{
    struct dfp_buffer name = {0};

    dfp_describe_socket(&name, job->tid, job->inode, job->protocol);
    s->texts.items[job->text] = dfp_profile_text(&s->tables, dfp_buffer_text(&name));
    dfp_buffer_free(&name);
}

static void do_process(struct dfp_encoder *s, const struct dfp_process_job *job)
{
    dfp_set_process_row(&s->tasks, job, text(s, job->row.name));
}

static void do_thread(struct dfp_encoder *s, const struct dfp_job *job)
{
    const struct dfp_thread_job *thread = (const void *)job->payload;
    uint32_t row = dfp_set_thread_row(&s->tasks, thread, text(s, thread->row.name));

    each_writer (writer, s, job)
        dfp_writer_thread(writer, row);
}

static void write_scope(struct dfp_encoder *s, const struct dfp_job *job, struct dfp_scope *row)
{
    row->thread = thread_row(s, row->thread);
    row->name = text(s, row->name);
    row->result = text(s, row->result);
    row->site = dfp_location_frame(&s->names, row->site);
    each_writer (writer, s, job)
        dfp_writer_scope(writer, job->payload[0], job->payload[1], row);
}

static void do_scope(struct dfp_encoder *s, const struct dfp_job *job)
{
    const struct dfp_scope_job *scope = (const void *)job->payload;
    struct dfp_scope row = {.start_ns = scope->start_ns,
                            .end_ns = scope->end_ns,
                            .self_active_ns = scope->self_active_ns,
                            .thread = scope->thread,
                            .name = scope->name,
                            .result = scope->result,
                            .site = scope->site,
                            .flags = scope->flags};

    write_scope(s, job, &row);
}

static void do_visit(struct dfp_encoder *s, struct dfp_job *job)
{
    struct dfp_visit_job *visit = (void *)job->payload;

    visit->row.thread = thread_row(s, visit->row.thread);
    each_writer (writer, s, job)
        dfp_writer_visit(writer, visit->scope, &visit->row);
}

static void do_tag(struct dfp_encoder *s, const struct dfp_job *job)
{
    const struct dfp_tag_job *tag = (const void *)job->payload;
    size_t len = strlen(tag->value);
    struct dfp_tag row = {.key = text(s, tag->key),
                          .value = dfp_intern_find(&s->tables.strings, tag->value, len)};

    if (!row.value && s->remembered_value_bytes < REMEMBERED_VALUE_BYTES) {
        row.value = dfp_profile_text_n(&s->tables, tag->value, len);
        s->remembered_value_bytes += len + REMEMBERED_VALUE_COST;
    }
    s->repaired.len = 0;
    if (!row.value)
        dfp_text_repair(&s->repaired, tag->value, len);
    each_writer (writer, s, job) {
        if (s->repaired.len)
            dfp_writer_tag_text(writer, tag->scope, row.key, dfp_buffer_text(&s->repaired));
        else
            dfp_writer_tag(writer, tag->scope, &row);
    }
}

static uint32_t synthetic(struct dfp_encoder *s, uint32_t stack, uint32_t name)
{
    if (!name)
        return stack;
    return dfp_profile_stack(&s->tables, stack,
                             dfp_profile_synthetic_frame(&s->tables, dfp_text(&s->tables, text(s, name))));
}

static uint32_t stack_of(struct dfp_encoder *s, const struct dfp_sample_job *sample)
{
    if (sample->depth || sample->root)
        return synthetic(s,
                         dfp_locations_stack(&s->names, synthetic(s, 0, sample->root), sample->locations,
                                             sample->depth, sample->time_ns),
                         sample->leaf);
    if (sample->leaf != s->lone.leaf)
        s->lone = (struct lone_frame){sample->leaf, synthetic(s, 0, sample->leaf)};
    return s->lone.stack;
}

static struct dfp_sample named_sample(struct dfp_encoder *s, const struct dfp_sample_job *sample)
{
    struct dfp_sample row = {sample->time_ns, sample->weight, thread_row(s, sample->thread),
                             .flags = (uint8_t)sample->flags};

    row.stack = stack_of(s, sample);
    row.labels = s->labels.items[sample->labels];
    return row;
}

static void do_sample(struct dfp_encoder *s, const struct dfp_job *job)
{
    const struct dfp_sample_job *sample = (const void *)job->payload;
    struct dfp_sample row = named_sample(s, sample);

    each_writer (writer, s, job)
        dfp_writer_sample(writer, sample->series, sample->scope, &row);
}

static void do_block(struct dfp_encoder *s, const struct dfp_job *job)
{
    const struct dfp_block_job *block = (const void *)job->payload;
    const struct dfp_sample_job *sample = (const void *)block->sample;
    struct dfp_block row = {named_sample(s, sample), block->serial, block->size, .carried = block->carried};

    for (uint32_t i = 0; i < block->path_depth; i++)
        row.sample.labels = dfp_profile_label(
            &s->tables, (struct dfp_label){.parent = row.sample.labels,
                                           .key = dfp_profile_text(&s->tables, DFP_SCOPE_LABEL),
                                           .text = text(s, sample->locations[sample->depth + i])});
    each_writer (writer, s, job)
        dfp_writer_block(writer, block->scope, &row);
}

static void do_resident(struct dfp_encoder *s, struct dfp_job *job)
{
    struct dfp_resident *row = (void *)job->payload;

    row->process = dfp_row_number(&s->tasks.processes, row->process);
    each_writer (writer, s, job)
        dfp_writer_resident(writer, row);
}

static void do_notice(struct dfp_encoder *s, struct dfp_job *job)
{
    struct dfp_notice *notice = (void *)job->payload;

    notice->text = text(s, notice->text);
    if (!job->outputs) {
        dfp_push(&s->standing_notices, *notice);
        job->outputs = s->open;
    }
    each_writer (writer, s, job)
        dfp_writer_notice(writer, notice);
}

/* ---- Outputs ---- */

/* The tables are shared, so an output's own metadata is put there while it is needed. */
static void swap_meta(struct dfp_encoder *s, struct output *output)
{
    __typeof__(output->meta) other = s->tables.meta;

    s->tables.meta = output->meta;
    output->meta = other;
}

static void set_meta(struct dfp_encoder *s, struct output *output, const char *key, const char *value,
                     bool custom)
{
    swap_meta(s, output);
    dfp_profile_set_meta(&s->tables, key, value, custom);
    swap_meta(s, output);
}

static void do_meta(struct dfp_encoder *s, const struct dfp_job *job)
{
    const struct dfp_meta *meta = (const void *)job->payload;

    dfp_each_output (slot, job->outputs & s->open)
        set_meta(s, &s->outputs[slot], dfp_text(&s->tables, text(s, meta->key)),
                 dfp_text(&s->tables, text(s, meta->value)), meta->custom);
}

static void open_writer(struct dfp_encoder *s, struct output *output)
{
    char piece[24];

    output->writer = dfp_writer_open_memory(&s->chunk, &s->tables);
    dfp_each (notice, &s->standing_notices)
        dfp_writer_notice(output->writer, notice);
    snprintf(piece, sizeof piece, "%" PRIu64, output->piece);
    if (output->piece)
        set_meta(s, output, "piece", piece, false);
}

static void do_open(struct dfp_encoder *s, const struct dfp_job *job)
{
    struct output *output = &s->outputs[__builtin_ctzll(job->outputs)];
    const struct dfp_open_job *open = (const void *)job->payload;

    output->spool = open->spool;
    output->piece = open->rotates;
    output->meta.len = 0;
    open_writer(s, output);
    s->open |= job->outputs;
}

static int encode_chunk(struct dfp_encoder *s, struct output *output, const struct dfp_flush_job *flush,
                        struct dfp_error *err)
{
    dfp_namer_catch_up(s->names.namer);
    s->tables.capture = flush->capture;
    for (uint32_t i = 0; i < s->tables.series.len; i++)
        s->tables.series.items[i].total = flush->series_totals[i];
    swap_meta(s, output);
    int rc = (flush->kind == DFP_FLUSH_CHUNK ? dfp_writer_flush : dfp_writer_finish)(output->writer, err);
    swap_meta(s, output);
    return rc;
}

/* No writer may still hold a row that names a stack. */
static void forget_stacks(struct dfp_encoder *s)
{
    dfp_each_output (slot, s->open)
        dfp_writer_forget_stacks(s->outputs[slot].writer);
    dfp_stack_names_forget(&s->names);
    s->lone = (struct lone_frame){0};
}

static bool has_pending_rows(const struct dfp_encoder *s)
{
    dfp_each_output (slot, s->open)
        if (dfp_writer_pending(s->outputs[slot].writer))
            return true;
    return false;
}

/* The only writer is new, and would have to state every stack again anyway. */
static void do_kept_threads(struct dfp_encoder *s, const struct dfp_kept_threads_job *job)
{
    dfp_keep_task_rows(&s->tasks, job);
    forget_stacks(s);
    malloc_trim(0);
}

static void do_flush(struct dfp_encoder *s, const struct dfp_job *job)
{
    const struct dfp_flush_job *flush = (const void *)job->payload;
    struct output *output = &s->outputs[__builtin_ctzll(job->outputs)];
    struct dfp_error err;
    int rc = flush->kind == DFP_FLUSH_ABANDON ? 0 : encode_chunk(s, output, flush, &err);

    dfp_spool_put(output->spool, flush->kind, &s->chunk, rc < 0 ? &err : NULL);
    if (flush->kind != DFP_FLUSH_CHUNK)
        dfp_writer_close(output->writer);
    if (flush->kind == DFP_FLUSH_PIECE) {
        output->piece++;
        open_writer(s, output);
    } else if (flush->kind != DFP_FLUSH_CHUNK) {
        dfp_spool_release(output->spool);
        s->open &= ~job->outputs;
    }
    if (s->tables.stacks.len > STACK_NODE_LIMIT && !has_pending_rows(s))
        forget_stacks(s);
}

/* ---- The thread ---- */

static void do_job(struct dfp_encoder *s, struct dfp_job *job)
{
    void *payload = job->payload;

    switch ((enum dfp_job_type)job->type) {
    case DFP_JOB_TEXT:
        dfp_push(&s->texts, dfp_profile_text(&s->tables, payload));
        break;
    case DFP_JOB_LOCATION:
        dfp_push(&s->names.locations,
                 (struct dfp_named_location){.location = *(struct dfp_location *)payload});
        break;
    case DFP_JOB_LABEL:
        do_label(s, payload);
        break;
    case DFP_JOB_DATA_NAME:
        do_data_name(s, payload);
        break;
    case DFP_JOB_SOCKET_NAME:
        do_socket_name(s, payload);
        break;
    case DFP_JOB_SERIES:
        do_series(s, payload);
        break;
    case DFP_JOB_PROCESS:
        do_process(s, payload);
        break;
    case DFP_JOB_THREAD:
        do_thread(s, job);
        break;
    case DFP_JOB_KEPT_THREADS:
        do_kept_threads(s, payload);
        break;
    case DFP_JOB_SCOPE:
        do_scope(s, job);
        break;
    case DFP_JOB_SUMMARY:
        write_scope(s, job, &((struct dfp_summary_job *)payload)->row);
        break;
    case DFP_JOB_TAG:
        do_tag(s, job);
        break;
    case DFP_JOB_COUNTER: {
        struct dfp_counter_job *counter = payload;
        counter->row.name = text(s, counter->row.name);
        each_writer (writer, s, job)
            dfp_writer_counter(writer, counter->scope, &counter->row);
        break;
    }
    case DFP_JOB_VISIT:
        do_visit(s, job);
        break;
    case DFP_JOB_BUCKET:
        each_writer (writer, s, job)
            dfp_writer_bucket(writer, job->payload[0], &((struct dfp_bucket_job *)payload)->row);
        break;
    case DFP_JOB_SAMPLE:
        do_sample(s, job);
        break;
    case DFP_JOB_BLOCK:
        do_block(s, job);
        break;
    case DFP_JOB_BLOCK_END:
        each_writer (writer, s, job)
            dfp_writer_block_end(writer, payload);
        break;
    case DFP_JOB_RESIDENT:
        do_resident(s, job);
        break;
    case DFP_JOB_NOTICE:
        do_notice(s, job);
        break;
    case DFP_JOB_META:
        do_meta(s, job);
        break;
    case DFP_JOB_OPEN:
        do_open(s, job);
        break;
    case DFP_JOB_FLUSH:
        do_flush(s, job);
        break;

    case DFP_JOB_QUIT:
        break;
    }
}

static void *run(void *encoder)
{
    struct dfp_encoder *s = encoder;
    struct dfp_buffer batch = {0};
    uint64_t done = 0;

    /* So that its waking never takes the CPU from the host, or from the thread that reads the rings. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    for (bool quit = false; !quit;) {
        dfp_jobs_receive(s->jobs, &batch);
        dfp_each_job (job, &batch) {
            do_job(s, job);
            quit = job->type == DFP_JOB_QUIT;
            atomic_store_explicit(&s->jobs_done, ++done, memory_order_relaxed);
        }
    }
    dfp_buffer_free(&batch);
    return NULL;
}

static void free_encoder(struct dfp_encoder *s)
{
    for (struct output *output = s->outputs; output < s->outputs + DFP_OUTPUT_LIMIT; output++)
        dfp_array_free(&output->meta);
    dfp_buffer_free(&s->chunk);
    dfp_stack_names_deinit(&s->names);
    dfp_task_rows_deinit(&s->tasks);
    dfp_profile_deinit(&s->tables);
    dfp_array_free(&s->texts);
    dfp_array_free(&s->labels);
    dfp_array_free(&s->standing_notices);
    dfp_buffer_free(&s->repaired);
    free(s);
}

struct dfp_encoder *dfp_encoder_start(struct dfp_jobs *jobs, struct dfp_binaries *binaries)
{
    struct dfp_encoder *s = dfp_alloc(1, sizeof *s);

    s->jobs = jobs;
    dfp_profile_init(&s->tables);
    s->names = (struct dfp_stack_names){.tables = &s->tables, .namer = dfp_namer_open(binaries, &s->tables)};
    s->tasks.tables = &s->tables;
    dfp_push(&s->texts, 0);
    dfp_push(&s->labels, 0);
    if (pthread_create(&s->thread, NULL, run, s) == 0)
        return s;
    free_encoder(s);
    return NULL;
}

uint64_t dfp_encoder_progress(struct dfp_encoder *s)
{
    clockid_t clock;
    uint64_t done = atomic_load_explicit(&s->jobs_done, memory_order_relaxed);
    uint64_t cpu_ns = pthread_getcpuclockid(s->thread, &clock) == 0 ? dfp_clock_ns(clock) : 0;

    if (done != s->jobs_seen) {
        s->jobs_seen = done;
        s->cpu_seen_ns = cpu_ns;
    }
    return done << 16 | DFP_MIN(cpu_ns - s->cpu_seen_ns, JOB_CPU_LIMIT_NS) / CPU_STEP_NS;
}

bool dfp_encoder_join(struct dfp_encoder *s)
{
    struct timespec until = dfp_timespec(dfp_clock_ns(CLOCK_REALTIME) + QUIT_PATIENCE_NS);

    if (pthread_timedjoin_np(s->thread, NULL, &until) != 0)
        return false;
    free_encoder(s);
    return true;
}
