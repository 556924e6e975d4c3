/* One capture feeds up to 64 outputs. An output takes a process with its later children, or one operation. */
#include "collector/collector.h"

#include "collector/output_file.h"
#include "dfprof.h"
#include "sampler/proc.h"

#include <errno.h>
#include <inttypes.h>

#define DEFAULT_OUTPUT "dfprof-%e-%p.dfprofile"
#define FLUSH_EVERY_NS DFP_SECOND

dfp_outputs dfp_output_bit(const struct dfp_collector *c, uint32_t id)
{
    dfp_each_output (slot, c->open)
        if (c->outputs[slot].id == id)
            return (dfp_outputs)1 << slot;
    return 0;
}

/* ---- Starting ---- */

static const char *either(const char *given, const char *otherwise)
{
    return given && *given ? given : otherwise;
}

static int open_file(const struct dfp_collector *c, const struct dfp_request *request,
                     const struct ucred *peer, struct dfp_output_file **file, struct dfp_error *err)
{
    bool by_settings = request->origin >= DFP_FROM_VARIABLES;
    const char *report = either(request->report_path, by_settings ? c->settings.report : NULL);
    struct dfp_output_plan plan = {
        .artifact = either(request->artifact_path,
                           by_settings ? either(c->settings.output, report ? NULL : DEFAULT_OUTPUT) : NULL),
        .report = report,
        .directory = request->directory,
        .program = request->program,
        .pid = request->pid ? request->pid : peer->pid,
        .rank = by_settings ? c->pool.address.rank : request->rank,
        .displaces_launcher = request->new_rank && c->pool.address.rank == 0,
        .rotates = by_settings && c->settings.rotate_ns,
        .keep_pieces = c->settings.keep_pieces,
        .user = peer->uid,
        .group = peer->gid};

    if (!plan.artifact && !plan.report)
        return dfp_fail(err, -EINVAL, NULL, "the request names no file");
    return dfp_output_file_open(&plan, file, err);
}

static void describe(struct dfp_collector *c, dfp_outputs bit, const struct dfp_request *request, pid_t pid)
{
    char *command = *request->command ? NULL : dfp_proc_command(pid);

    dfp_emit_meta(c, bit, "name", "%s", either(bit == c->first ? c->settings.name : NULL, request->program));
    dfp_emit_meta(c, bit, "command", "%s", either(command, request->command));
    dfp_emit_meta(c, bit, "cwd", "%s", request->directory);
    if (bit == c->first && c->settings.rotate_ns)
        dfp_emit_meta(c, bit, "capture_id", "%016" PRIx64, dfp_hash_pair(c->pool.address.token, 0));
    if (bit == c->first && c->summaries)
        dfp_emit_meta(c, bit, "keep_slower_than_ns", "%" PRIu64, c->settings.keep_slower_than_ns);
    dfp_describe_capture(c, bit);
    free(command);
}

static void tell_what_is_missing(struct dfp_collector *c, dfp_outputs bit, uint32_t flags)
{
    const char *missing = c->sampler == DFP_SAMPLER_NONE && !(flags & DF_MARKERS_ONLY) ? "samples"
                          : flags & DF_WAITS && !c->waits                              ? "waits"
                                                                                       : NULL;
    char *text =
        missing
            ? dfp_format("this profile has no %s, as it was begun inside a capture that has none", missing)
            : NULL;

    if (text)
        dfp_emit_value(c, DFP_JOB_NOTICE, bit, (struct dfp_notice){.text = dfp_emit_text(c, text)});
    free(text);
}

/* Time up to now belongs to the files that were open then. */
static void settle_threads(struct dfp_collector *c, bool cuts_waits)
{
    dfp_each (thread, &c->threads)
        if (cuts_waits || !(*thread)->waiter || !dfp_waiter_holds_clock(*thread))
            dfp_thread_settle(c, *thread, c->now_ns);
}

static void take_process(struct dfp_collector *c, struct dfp_live_process *process, dfp_outputs bit)
{
    process->outputs |= bit;
    dfp_each (scope, &c->scopes)
        if ((*scope)->open && (*scope)->process == process)
            dfp_scope_include(c, *scope, bit);
    dfp_each (thread, &process->threads)
        dfp_each (stay, &(*thread)->stays)
            dfp_scope_include(c, stay->scope, bit);
}

int dfp_output_start(struct dfp_collector *c, const struct dfp_request *request, const struct ucred *peer,
                     struct dfp_error *err)
{
    struct dfp_output_file *file = NULL;
    bool first = !c->last_output_id;

    if (!~c->open)
        return dfp_fail(err, -EMFILE, "end one first", "%d profiles are open already", DFP_OUTPUT_LIMIT);
    if (open_file(c, request, peer, &file, err) < 0)
        return err->code;

    int slot = __builtin_ctzll(~c->open);
    dfp_outputs bit = (dfp_outputs)1 << slot;
    struct dfp_live_output *output = &c->outputs[slot];
    *output =
        (struct dfp_live_output){.origin = request->origin, .id = ++c->last_output_id, .owner = peer->pid};
    if (!first) {
        settle_threads(c, true);
        dfp_figures_read(c);
        output->at_open = output->at_piece = c->figures;
        output->from_ns = c->now_ns;
    }
    c->open |= bit;
    c->first |= first ? bit : 0;
    c->of_operations |= request->origin == DFP_FROM_PROFILE ? bit : 0;
    c->next_flush_ns = 0;
    dfp_emit_value(c, DFP_JOB_OPEN, bit, file);

    pid_t pid = request->pid ? request->pid : peer->pid;
    describe(c, bit, request, pid);
    if (!first)
        tell_what_is_missing(c, bit, request->flags);
    if (request->origin != DFP_FROM_PROFILE && dfp_find_process(c, pid))
        take_process(c, dfp_find_process(c, pid), bit);
    return slot;
}

/* ---- Flushing and ending ---- */

static void release_slow_operations(struct dfp_collector *c, bool all)
{
    dfp_each (scope, &c->scopes)
        if ((*scope)->holding &&
            (all || ((*scope)->open && c->now_ns - (*scope)->start_ns >= c->settings.keep_slower_than_ns)))
            dfp_release_held(c, *scope);
}

static void emit_flushes(struct dfp_collector *c, dfp_outputs outputs, enum dfp_flush kind)
{
    if (c->summaries && outputs & c->first) {
        release_slow_operations(c, kind == DFP_FLUSH_LAST);
        dfp_summaries_state(c);
    }
    dfp_scopes_state(c, outputs);
    dfp_each_output (slot, outputs) {
        struct dfp_flush_job flush = {.kind = kind};
        dfp_figures_of(c, &c->outputs[slot], &flush);
        dfp_emit_value(c, DFP_JOB_FLUSH, (dfp_outputs)1 << slot, flush);
    }
    dfp_send_jobs(c);
    c->unflushed_bytes = outputs == c->open ? 0 : c->unflushed_bytes;
}

void dfp_outputs_relieve(struct dfp_collector *c)
{
    emit_flushes(c, c->open, DFP_FLUSH_CHUNK);
}

/* A visit that goes on is cut here, so that each file has its part. */
static void cut_visits(struct dfp_collector *c, dfp_outputs outputs)
{
    dfp_each (thread, &c->threads) {
        dfp_each (stay, &(*thread)->stays) {
            if (stay->entered && stay->scope && stay->scope->outputs & outputs) {
                dfp_emit_visit(c, *thread, stay, (*thread)->clock_ns);
                stay->since_ns = (*thread)->clock_ns;
            }
        }
    }
}

static void start_pieces(struct dfp_collector *c, dfp_outputs outputs)
{
    dfp_each_output (slot, outputs) {
        c->outputs[slot].at_piece = c->figures;
        c->outputs[slot].from_ns = c->now_ns;
        c->outputs[slot].samples = 0;
    }
    dfp_each (scope, &c->scopes)
        (*scope)->stated &= ~outputs;
    /* A scope that has ended is in a piece only if something there refers to it. */
    dfp_each (scope, &c->scopes)
        if ((*scope)->references && !(*scope)->open && !(*scope)->operation->holding)
            (*scope)->outputs &= ~outputs;
    dfp_each (scope, &c->scopes)
        if ((*scope)->open)
            dfp_scope_include(c, (*scope)->parent, (*scope)->outputs);
    c->notice_count = 0;
    c->next_flush_ns = 0;
}

static void forget(struct dfp_collector *c, dfp_outputs outputs)
{
    dfp_each (scope, &c->scopes) {
        (*scope)->outputs &= ~outputs;
        (*scope)->stated &= ~outputs;
    }
    dfp_each (thread, &c->threads)
        (*thread)->outputs &= ~outputs;
    dfp_each (process, &c->processes)
        (*process)->outputs &= ~outputs;
    c->open &= ~outputs;
    c->first &= ~outputs;
    c->of_operations &= ~outputs;
}

void dfp_outputs_flush(struct dfp_collector *c, dfp_outputs outputs, enum dfp_flush kind)
{
    if (!outputs)
        return;
    settle_threads(c, kind != DFP_FLUSH_CHUNK);
    if (kind != DFP_FLUSH_CHUNK)
        cut_visits(c, outputs);
    dfp_figures_read(c);
    dfp_tasks_state(c);
    emit_flushes(c, outputs, kind);
    if (kind == DFP_FLUSH_PIECE)
        start_pieces(c, outputs);
    else if (kind != DFP_FLUSH_CHUNK)
        forget(c, outputs);
    else if (outputs == c->open)
        c->next_flush_ns = c->now_ns + FLUSH_EVERY_NS;
}

/* Without perf events, a child that has not yet greeted us shows only in the count of the memory's users. */
uint32_t dfp_outputs_users(const struct dfp_collector *c, dfp_outputs outputs)
{
    uint32_t users = 0, joined = c->kept_program != 0;

    dfp_each (process, &c->processes) {
        users += (*process)->outputs & outputs && !(*process)->leaving;
        joined += (*process)->image && (*process)->id != c->kept_program;
    }
    if (!c->perf && outputs & c->first & ~c->of_operations) {
        uint32_t attached = dfp_pool_users(&c->pool);
        users += attached > joined ? attached - joined : 0;
    }
    return users;
}
