#include "collector/outputs/outputs.h"

#include "collector/outputs/machine.h"
#include "dfprof.h"

#include <errno.h>
#include <inttypes.h>

#define FLUSH_EVERY_NS DFP_SECOND

/* ---- Starting ---- */

static const char *either(const char *given, const char *otherwise)
{
    return given && *given ? given : otherwise;
}

static void describe(struct dfp_output_table *t, dfp_outputs bit, const struct dfp_request *request,
                     pid_t pid)
{
    char *command = *request->command ? NULL : dfp_proc_command(pid);

    dfp_emit_meta(t->emitter, bit, "name", "%s",
                  either(bit == t->capture->first ? t->capture->settings.name : NULL, request->program));
    dfp_emit_meta(t->emitter, bit, "command", "%s", either(command, request->command));
    dfp_emit_meta(t->emitter, bit, "cwd", "%s", request->directory);
    if (bit == t->capture->first && t->capture->settings.rotate_ns)
        dfp_emit_meta(t->emitter, bit, "capture_id", "%016" PRIx64,
                      dfp_hash_pair(dfp_hosts_address(t->hosts, DFP_WIRE_VERSION).token, 0));
    if (bit == t->capture->first && t->scopes->summaries)
        dfp_emit_meta(t->emitter, bit, "keep_slower_than_ns", "%" PRIu64,
                      t->capture->settings.keep_slower_than_ns);
    dfp_describe_capture(t->capture, t->emitter, bit);
    if (t->waits)
        dfp_waits_describe(t->waits, bit);
    if (t->probes)
        dfp_probes_describe(t->probes, bit);
    dfp_emit_meta(t->emitter, bit, "probe_pair", "%s", either(t->capture->settings.probes.pair, ""));
    free(command);
}

static void tell_what_is_missing(struct dfp_output_table *t, dfp_outputs bit, uint32_t flags)
{
    const char *missing = t->capture->sampler == DFP_SAMPLER_NONE && !(flags & DF_MARKERS_ONLY) ? "samples"
                          : flags & DF_WAITS && !t->capture->with_waits                         ? "waits"
                                                                                                : NULL;
    char *text =
        missing
            ? dfp_format("this profile has no %s, as it was begun inside a capture that has none", missing)
            : NULL;

    if (text)
        dfp_emit_value(t->emitter, DFP_JOB_NOTICE, bit,
                       (struct dfp_notice){.text = dfp_emit_text(t->emitter, text)});
    free(text);
}

/* Time up to now belongs to the files that were open then. */
static void settle_threads(struct dfp_output_table *t, bool cuts_waits)
{
    dfp_each (thread, &t->tasks->threads)
        if (cuts_waits || !(*thread)->waiter || !dfp_waiter_holds_clock(*thread))
            dfp_thread_settle(t->waits, *thread, t->capture->now_ns);
}

static void take_process(struct dfp_output_table *t, struct dfp_live_process *process, dfp_outputs bit)
{
    process->outputs |= bit;
    dfp_each (scope, &t->scopes->all)
        if ((*scope)->open && (*scope)->process == process)
            dfp_scope_include(t->scopes, *scope, bit);
    dfp_each (thread, &process->threads)
        dfp_each (entry, &(*thread)->entries)
            dfp_scope_include(t->scopes, entry->scope, bit);
    dfp_heap_carry(t->heap, bit);
}

int dfp_output_start(struct dfp_output_table *t, const struct dfp_request *request, const struct ucred *peer,
                     struct dfp_live_file *file, struct dfp_error *err)
{
    bool first = !t->last_id;

    if (!~t->capture->open)
        return dfp_fail(err, -EMFILE, "end one first", "%d profiles are open already", DFP_OUTPUT_LIMIT);

    int slot = __builtin_ctzll(~t->capture->open);
    dfp_outputs bit = (dfp_outputs)1 << slot;
    struct dfp_live_output *output = &t->slots[slot];
    *output = (struct dfp_live_output){.file = file, .owner = peer->pid};
    t->capture->output_ids[slot] = ++t->last_id;
    t->samples->by_output[slot] = 0;
    if (!first) {
        settle_threads(t, true);
        dfp_figures_read(t->meter);
        output->at_open = output->at_piece = t->capture->figures;
        output->from_ns = t->capture->now_ns;
    }
    t->capture->open |= bit;
    t->capture->first |= first ? bit : 0;
    t->capture->of_operations |= request->origin == DFP_FROM_PROFILE ? bit : 0;
    t->next_flush_ns = 0;
    dfp_emit_value(
        t->emitter, DFP_JOB_OPEN, bit,
        (struct dfp_open_job){dfp_spool_share(file->spool), first && t->capture->settings.rotate_ns});

    pid_t pid = request->pid ? request->pid : peer->pid;
    describe(t, bit, request, pid);
    if (!first)
        tell_what_is_missing(t, bit, request->flags);
    if (request->origin != DFP_FROM_PROFILE && dfp_find_process(t->tasks, pid))
        take_process(t, dfp_find_process(t->tasks, pid), bit);
    return slot;
}

/* ---- Flushing and ending ---- */

static void emit_flushes(struct dfp_output_table *t, dfp_outputs outputs, enum dfp_flush kind)
{
    dfp_scopes_flush(t->scopes, outputs, kind);
    dfp_each_output (slot, outputs) {
        struct dfp_flush_job flush = {.kind = kind};
        dfp_figures_of(t->meter, slot, &t->slots[slot].at_piece, &flush);
        flush.capture.from_ns = t->slots[slot].from_ns;
        flush.capture.heap_sample_bytes = t->capture->heap_sample_bytes;
        if (t->capture->settings.heap_distance)
            flush.capture.stats[DFP_STAT_LOST_HEAP_SAMPLES] = (int64_t)dfp_count_since(
                &t->capture->figures, &t->slots[slot].at_piece, DFP_STAT_LOST_HEAP_SAMPLES);
        dfp_emit_value(t->emitter, DFP_JOB_FLUSH, (dfp_outputs)1 << slot, flush);
        t->slots[slot].file->steps_asked++;
        t->slots[slot].file->closing = kind >= DFP_FLUSH_LAST;
    }
    dfp_send_jobs(t->emitter);
    t->emitter->unflushed_bytes = outputs == t->capture->open ? 0 : t->emitter->unflushed_bytes;
}

void dfp_outputs_relieve(struct dfp_output_table *t)
{
    emit_flushes(t, t->capture->open, DFP_FLUSH_CHUNK);
}

static void tell_kept_threads(struct dfp_output_table *t, dfp_outputs outputs)
{
    dfp_u32_array ids = {0};

    dfp_each (thread, &t->tasks->threads)
        dfp_push(&ids, (*thread)->id);
    dfp_each (process, &t->tasks->processes)
        if ((*process)->heap)
            dfp_list_block_threads((*process)->heap, &ids);
    dfp_scopes_list_threads(t->scopes, &ids);
    struct dfp_kept_threads_job *job =
        (void *)dfp_emit(t->emitter, DFP_JOB_KEPT_THREADS, outputs, sizeof *job + ids.len * sizeof *ids.items)
            ->payload;
    for (job->count = 0; job->count < ids.len; job->count++)
        job->ids[job->count] = ids.items[job->count];
    dfp_array_free(&ids);
}

static void start_pieces(struct dfp_output_table *t, dfp_outputs outputs)
{
    if (outputs == t->capture->open) /* another file would still need the rows' numbers */
        tell_kept_threads(t, outputs);
    dfp_each_output (slot, outputs) {
        t->slots[slot].at_piece = t->capture->figures;
        t->slots[slot].from_ns = t->capture->now_ns;
        t->samples->by_output[slot] = 0;
    }
    dfp_scopes_start_piece(t->scopes, outputs);
    dfp_heap_carry(t->heap, outputs);
    t->emitter->notice_count = 0;
    t->next_flush_ns = 0;
}

static void forget(struct dfp_output_table *t, dfp_outputs outputs)
{
    dfp_scopes_forget(t->scopes, outputs);
    dfp_each (thread, &t->tasks->threads)
        (*thread)->outputs &= ~outputs;
    dfp_each (process, &t->tasks->processes)
        (*process)->outputs &= ~outputs;
    t->capture->open &= ~outputs;
    t->capture->first &= ~outputs;
    t->capture->of_operations &= ~outputs;
}

void dfp_outputs_flush(struct dfp_output_table *t, dfp_outputs outputs, enum dfp_flush kind)
{
    if (!outputs)
        return;
    if (t->probes)
        dfp_probes_flush(t->probes, kind == DFP_FLUSH_LAST && outputs & t->capture->first);
    settle_threads(t, kind != DFP_FLUSH_CHUNK);
    if (kind != DFP_FLUSH_CHUNK)
        dfp_cut_visits(t->markers, outputs);
    dfp_heap_flush(t->heap, kind);
    dfp_figures_read(t->meter);
    dfp_tasks_flush(t->tasks);
    emit_flushes(t, outputs, kind);
    if (kind == DFP_FLUSH_PIECE)
        start_pieces(t, outputs);
    else if (kind != DFP_FLUSH_CHUNK)
        forget(t, outputs);
    else if (outputs == t->capture->open)
        t->next_flush_ns = t->capture->now_ns + FLUSH_EVERY_NS;
}

/* Without perf events, a child that has not yet introduced itself shows only in the count of the memory's
 * users. */
uint32_t dfp_outputs_users(const struct dfp_output_table *t, dfp_outputs outputs)
{
    uint32_t users = 0, joined = t->tasks->kept_program != 0;

    dfp_each (process, &t->tasks->processes) {
        users += (*process)->outputs & outputs && !(*process)->leaving;
        joined += (*process)->image && (*process)->id != t->tasks->kept_program;
    }
    if (!t->capture->perf && outputs & t->capture->first & ~t->capture->of_operations) {
        uint32_t attached = dfp_hosts_attached(t->hosts);
        users += attached > joined ? attached - joined : 0;
    }
    return users;
}

void dfp_outputs_do_what_is_due(struct dfp_output_table *t, dfp_outputs ending)
{
    dfp_watch_clock(&t->clock, t->capture, t->emitter);
    dfp_each_output (slot, t->capture->open & ~(t->capture->launcher ? t->capture->first : 0)) {
        dfp_outputs bit = (dfp_outputs)1 << slot;
        if (bit & t->capture->of_operations ? !dfp_find_process(t->tasks, t->slots[slot].owner)
                                            : !dfp_outputs_users(t, bit))
            ending |= bit;
    }
    dfp_outputs_flush(t, ending, t->capture->begun ? DFP_FLUSH_LAST : DFP_FLUSH_ABANDON);
    if (t->capture->begun && t->capture->now_ns >= t->next_piece_ns) {
        dfp_outputs_flush(t, t->capture->first, DFP_FLUSH_PIECE);
        t->next_piece_ns += (t->capture->now_ns - t->next_piece_ns) / t->capture->settings.rotate_ns *
                                t->capture->settings.rotate_ns +
                            t->capture->settings.rotate_ns;
    }
    if (t->capture->begun && t->capture->now_ns >= t->next_flush_ns)
        dfp_outputs_flush(t, t->capture->open, DFP_FLUSH_CHUNK);
}

uint64_t dfp_outputs_due_ns(const struct dfp_output_table *t)
{
    return t->capture->begun ? DFP_MIN(t->next_flush_ns, t->next_piece_ns) : DFP_NEVER;
}
