#include "collector/requests.h"

#include "collector/events.h"
#include "collector/start.h"
#include "sampler/proc.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { DETACHING_MS = 50 };

/* A request in hand. */
struct dfp_call {
    struct dfp_exchange *exchange;
    struct dfp_request *request;
    struct ucred peer;
    struct dfp_reply *reply;
    dfp_outputs about;            /* the reply waits until these have done what was asked of them */
    struct dfp_file_wait opening; /* or until this is over, if it has a file */
    DFP_ARRAY(struct dfp_file_wait) waits;
    struct dfp_error err;
};

static void tell_progress(struct dfp_collector *c, struct dfp_call *x, dfp_outputs outputs)
{
    const struct dfp_live_output *output = &c->outputs.slots[outputs ? __builtin_ctzll(outputs) : 0];

    x->reply->progress = (struct dfp_progress){
        .elapsed_ns = c->capture.now_ns,
        .samples = c->capture.figures.samples - output->at_open.samples,
        .lost_samples = dfp_count_since(&c->capture.figures, &output->at_open, DFP_STAT_LOST_SAMPLES),
        .scopes = c->capture.figures.scopes - output->at_open.scopes,
        .dropped_scopes = dfp_count_since(&c->capture.figures, &output->at_open, DFP_STAT_DROPPED_SCOPES),
        .processes = dfp_outputs_users(&c->outputs, outputs),
        .processes_seen = c->tasks.processes_seen};
}

static int open_output(struct dfp_collector *c, struct dfp_call *x)
{
    if (!c->outputs.last_id) {
        if (dfp_collector_start(c, x->request, x->peer.pid, &x->err) < 0 ||
            dfp_collector_open_first(c, x->request, &x->peer, &x->err) < 0)
            return x->err.code;
        x->reply->output = c->outputs.last_id;
        return 0;
    }
    if (x->request->origin > DFP_FROM_PROFILE)
        return dfp_fail(&x->err, -EINVAL, NULL, "the capture is running already");
    x->request->pid = 0;
    return dfp_file_open(&c->files, x->request, &x->peer, &x->opening, &x->err);
}

/* The capture has gone on while the file was opened, and may have ended: the host then starts its own. */
static int start_output(struct dfp_collector *c, struct dfp_call *x)
{
    struct dfp_spool_result result;

    if (dfp_file_wait_end(&x->opening, &result) < 0) {
        x->err = result.failure;
    } else if (!c->capture.open) {
        dfp_fail(&x->err, -EPIPE, NULL, "the capture has ended");
    } else {
        dfp_round(c);
        if (dfp_output_start(&c->outputs, x->request, &x->peer, x->opening.file, &x->err) >= 0) {
            x->reply->output = c->outputs.last_id;
            return 0;
        }
    }
    dfp_file_give_up(x->opening.file);
    return x->err.code;
}

static int close_output(struct dfp_collector *c, struct dfp_call *x)
{
    dfp_outputs bit = dfp_output_bit(&c->capture, x->request->output);

    if (!bit || c->outputs.slots[__builtin_ctzll(bit)].owner != x->peer.pid)
        return dfp_fail(&x->err, -EINVAL, NULL, "that profile has ended, or is another process's");
    x->about = bit;
    dfp_outputs_flush(&c->outputs, bit, DFP_FLUSH_LAST);
    c->capture.launcher = x->peer.pid == c->capture.launcher ? 0 : c->capture.launcher;
    return 0;
}

/* A process that has ended stays attached to the pool while anyone is still reading its memory, as ps does.
 */
static void await_detaching(const struct dfp_collector *c)
{
    for (int ms = 0;
         ms < DETACHING_MS && !c->tasks.processes.len && dfp_outputs_users(&c->outputs, c->capture.first);
         ms++)
        usleep(1000);
}

/* PID 1 takes its namespace with it, the collector included. */
static void leave(struct dfp_collector *c, struct dfp_call *x)
{
    struct dfp_live_process *process = dfp_find_process(&c->tasks, x->peer.pid);
    dfp_outputs ending = 0;

    if (process)
        process->leaving = true;
    if (x->peer.pid == c->capture.launcher)
        c->capture.launcher = 0;
    await_detaching(c);
    dfp_each_output (slot, c->capture.open) {
        dfp_outputs bit = (dfp_outputs)1 << slot;
        if (c->outputs.slots[slot].owner != x->peer.pid && x->peer.pid != 1)
            continue;
        x->about |= bit;
        ending |= x->peer.pid == 1 || !dfp_outputs_users(&c->outputs, bit) ? bit : 0;
    }
    dfp_outputs_flush(&c->outputs, x->about & ~ending, DFP_FLUSH_CHUNK);
    dfp_outputs_flush(&c->outputs, ending, DFP_FLUSH_LAST);
}

static void begin_run(struct dfp_collector *c, const struct dfp_request *request)
{
    dfp_process_launched(&c->lifecycle, request->pid, request->program, request->command);
    if (request->run_is_operation)
        dfp_run_begin(&c->markers, dfp_find_thread(&c->tasks, request->pid),
                      c->capture.settings.name ? c->capture.settings.name : request->program);
}

static void end_run(struct dfp_collector *c, const struct dfp_request *request)
{
    if (c->markers.run)
        dfp_run_end(&c->markers, request->exit_status);
    dfp_add_usage(&c->tasks.usage_departed, request->usage);
    dfp_emit_meta(&c->emitter, c->capture.first, "exit_status", "%d", request->exit_status);
    c->capture.begun = true;
}

static int serve_launcher(struct dfp_collector *c, struct dfp_call *x)
{
    if (x->peer.pid != c->capture.launcher &&
        !(x->request->type == DFP_REQUEST_ABANDON && x->peer.pid == c->capture.root_pid))
        return dfp_fail(&x->err, -EPERM, NULL, "only the process that started the capture may ask that");
    if (x->request->type == DFP_REQUEST_RUN_BEGIN && !c->markers.run &&
        !dfp_find_thread(&c->tasks, x->request->pid))
        begin_run(c, x->request);
    else if (x->request->type == DFP_REQUEST_RUN_END)
        end_run(c, x->request);
    else if (x->request->type == DFP_REQUEST_ABANDON)
        dfp_outputs_flush(&c->outputs, x->about = c->capture.open, DFP_FLUSH_ABANDON);
    return 0;
}

/* The socket's name is no secret. */
static bool may_ask(const struct dfp_collector *c, const struct ucred *peer)
{
    return !c->outputs.last_id || peer->uid == geteuid() || peer->uid == 0 ||
           dfp_find_process(&c->tasks, peer->pid) || dfp_proc_descends_from(peer->pid, c->capture.root_pid);
}

static int act(struct dfp_collector *c, struct dfp_call *x)
{
    enum dfp_request_type type = x->request->type;

    if (!dfp_hosts_speak(x->request->version))
        return dfp_fail(&x->err, -EPROTO, "upgrade dfprof",
                        "the library is of a later release than the collector");
    if (!c->outputs.last_id)
        return type == DFP_REQUEST_OPEN ? open_output(c, x)
                                        : dfp_fail(&x->err, -EINVAL, NULL, "no capture is running");

    if (type != DFP_REQUEST_STATUS || !c->emitter.jobs.jammed)
        dfp_round(c);
    if (!may_ask(c, &x->peer))
        return dfp_fail(&x->err, -EPERM, NULL, "the process is not in this capture");
    if (type == DFP_REQUEST_CLOSE || type == DFP_REQUEST_LEAVE || type == DFP_REQUEST_RUN_END)
        dfp_sweep(c);
    if (dfp_find_process(&c->tasks, x->peer.pid))
        dfp_note_usage(dfp_find_process(&c->tasks, x->peer.pid), x->request->usage);

    if (type == DFP_REQUEST_OPEN)
        return open_output(c, x);
    if (type == DFP_REQUEST_CLOSE)
        return close_output(c, x);
    if (type == DFP_REQUEST_ADMIT && dfp_hosts_admit(&c->hosts, x->peer.uid, x->request->version) < 0)
        return dfp_fail(&x->err, -EPERM, NULL, "the collector cannot share its memory with that user");
    if (type == DFP_REQUEST_LEAVE)
        leave(c, x);
    return type == DFP_REQUEST_LEAVE || type == DFP_REQUEST_ADMIT || type == DFP_REQUEST_STATUS
               ? 0
               : serve_launcher(c, x);
}

static void end_texts(struct dfp_request *request)
{
#define END(field) (request->field[sizeof request->field - 1] = '\0')
    END(program);
    END(command);
    END(artifact_path);
    END(report_path);
    END(directory);
#undef END
}

static void tell_failure(struct dfp_reply *reply, const struct dfp_error *err)
{
    dfp_reply_fail(reply, err->code, "%s%s%s", err->cause, err->remedy ? "; " : "",
                   err->remedy ? err->remedy : "");
}

static void fill_reply(struct dfp_collector *c, struct dfp_call *x, int rc)
{
    struct dfp_reply *reply = x->reply;

    reply->collector_pid = getpid();
    if (rc < 0) {
        tell_failure(reply, &x->err);
    } else {

        reply->address = dfp_hosts_address(&c->hosts, x->request->version);
        reply->ring_bytes =
            c->capture.perf ? (uint32_t)dfp_perf_ring_bytes(c->capture.perf, DFP_CHANNEL_SAMPLES) : 0;
        reply->by_timer = c->capture.sampler == DFP_SAMPLER_TIMER;
        reply->reads_stacks = c->capture.with_waits;
        tell_progress(c, x, x->about ? x->about : c->capture.first);
    }
    reply->capture_ended = !c->capture.open;
    if (!c->capture.open)
        dfp_collector_stop(c);
}

/* ---- Answering, now or later ---- */

/* The reply names the last file, and the first failure. */
static void add_results(struct dfp_call *x)
{
    struct dfp_reply *reply = x->reply;
    struct dfp_spool_result result;

    dfp_each (wait, &x->waits) {
        if (dfp_file_wait_end(wait, &result) < 0 && !reply->code)
            tell_failure(reply, &result.failure);
        memcpy(reply->artifact_path, result.artifact_path, sizeof reply->artifact_path);
        memcpy(reply->report_path, result.report_path, sizeof reply->report_path);
    }
}

/* Warnings follow a failure, as no later reply may come. */
static void add_warnings(struct dfp_collector *c, struct dfp_call *x)
{
    char *message = x->reply->message;
    size_t len = strlen(message), room = sizeof x->reply->message;

    if (x->peer.pid != c->capture.root_pid && x->peer.pid != c->outputs.slots[0].owner)
        return;
    if (!x->reply->code) {
        dfp_take_warnings(&c->emitter, message, room);
    } else if (x->request->origin >= DFP_FROM_LAUNCHER && x->waits.len && len < room / 2) {
        message[len] = '\n';
        dfp_take_warnings(&c->emitter, message + len + 1, room - len - 1);
    }
}

static void answer(struct dfp_collector *c, struct dfp_call *x)
{
    if (x->opening.file)
        fill_reply(c, x, start_output(c, x));
    add_results(x);
    add_warnings(c, x);
    x->exchange->finish(x->exchange);
    dfp_array_free(&x->waits);
    free(x);
}

static bool is_ready(const struct dfp_call *x)
{
    dfp_each (wait, &x->waits)
        if (!dfp_file_wait_is_over(wait))
            return false;
    return !x->opening.file || dfp_file_wait_is_over(&x->opening);
}

void dfp_serve(struct dfp_collector *c, struct dfp_exchange *exchange)
{
    struct dfp_call *x = dfp_alloc(1, sizeof *x);

    *x = (struct dfp_call){.exchange = exchange,
                           .request = &exchange->request,
                           .peer = exchange->peer,
                           .reply = &exchange->reply};
    end_texts(x->request);
    fill_reply(c, x, act(c, x));
    dfp_each_output (slot, x->about)
        dfp_push(&x->waits, dfp_file_wait_begin(c->outputs.slots[slot].file));
    if (is_ready(x))
        answer(c, x);
    else
        dfp_push(&c->calls, x);
}

void dfp_serve_waiting(struct dfp_collector *c)
{
    bool moved = dfp_files_look(&c->files);

    for (uint32_t i = c->calls.len; i--;) {
        struct dfp_call *x = c->calls.items[i];
        if (is_ready(x)) {
            c->calls.items[i] = c->calls.items[--c->calls.len];
            answer(c, x);
        }
    }
    if (moved || !c->calls.len)
        ++*dfp_hosts_heartbeat(&c->hosts);
}

void dfp_serve_to_the_end(struct dfp_collector *c)
{
    dfp_collector_stop(c);
    dfp_perf_close(c->capture.perf); /* first, as the host may start again as soon as it has its answer */
    c->capture.perf = NULL;
    while (c->calls.len) {
        dfp_files_pause(&c->files);
        dfp_serve_waiting(c);
    }
    dfp_array_free(&c->calls);
}
