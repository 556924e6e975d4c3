#include "collector/requests.h"

#include "collector/events.h"
#include "collector/start.h"
#include "sampler/proc.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { DETACHING_MS = 50 };

/* A request in hand. */
struct call {
    struct dfp_request *request;
    struct ucred peer;
    struct dfp_reply *reply;
    dfp_outputs about; /* the reply waits until the encoder has done what was asked of these */
    struct dfp_error err;
};

static void tell_progress(struct dfp_collector *c, struct call *x, dfp_outputs outputs)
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

static int open_output(struct dfp_collector *c, struct call *x)
{
    bool first = !c->outputs.last_id;

    if (first && dfp_collector_start(c, x->request, x->peer.pid, &x->err) < 0)
        return x->err.code;
    if (!first && x->request->origin > DFP_FROM_PROFILE)
        return dfp_fail(&x->err, -EINVAL, NULL, "the capture is running already");
    x->request->pid = first ? x->request->pid : 0;
    int slot = dfp_output_start(&c->outputs, x->request, &x->peer, &x->err);
    if (slot < 0)
        return slot;
    if (first)
        dfp_collector_go(c);
    x->reply->output = c->capture.output_ids[slot];
    return 0;
}

static int close_output(struct dfp_collector *c, struct call *x)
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
static void leave(struct dfp_collector *c, struct call *x)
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

static int serve_launcher(struct dfp_collector *c, struct call *x)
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

static int act(struct dfp_collector *c, struct call *x)
{
    enum dfp_request_type type = x->request->type;

    if (!dfp_hosts_speak(x->request->version))
        return dfp_fail(&x->err, -EPROTO, "upgrade dfprof",
                        "the library is of a later release than the collector");
    if (!c->outputs.last_id)
        return type == DFP_REQUEST_OPEN ? open_output(c, x)
                                        : dfp_fail(&x->err, -EINVAL, NULL, "no capture is running");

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

static void fill_reply(struct dfp_collector *c, struct call *x, int rc)
{
    struct dfp_reply *reply = x->reply;
    const char *remedy = x->err.remedy;
    bool hears_warnings = x->peer.pid == c->capture.root_pid || c->outputs.slots[0].owner == x->peer.pid;

    reply->collector_pid = getpid();
    if (rc < 0) {
        dfp_reply_fail(reply, rc, "%s%s%s", x->err.cause, remedy ? "; " : "", remedy ? remedy : "");
    } else {
        snprintf(reply->message, sizeof reply->message, "%s",
                 hears_warnings ? dfp_buffer_text(&c->emitter.warnings) : "");
        c->emitter.warnings.len = hears_warnings ? 0 : c->emitter.warnings.len;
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

static void finish(void *exchange)
{
    ((struct dfp_exchange *)exchange)->finish(exchange);
}

void dfp_serve(struct dfp_collector *c, struct dfp_exchange *exchange)
{
    struct call x = {.request = &exchange->request, .peer = exchange->peer, .reply = &exchange->reply};

    end_texts(x.request);
    fill_reply(c, &x, act(c, &x));
    if (x.about) {
        dfp_emit_value(&c->emitter, DFP_JOB_REPLY, x.about,
                       (struct dfp_reply_job){x.reply, finish, exchange});
        dfp_send_jobs(&c->emitter);
    } else {
        finish(exchange);
    }
}
