#include "collector/collector.h"

#include "sampler/proc.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { DETACHING_MS = 50 };

/* A request, and what is to be said of it. */
struct exchange {
    struct dfp_request request;
    struct ucred peer;
    struct dfp_reply *reply;
    dfp_outputs about; /* the reply waits until the scribe has done what was asked of these */
    struct dfp_error err;
};

int dfp_listen(struct dfp_collector *c, struct dfp_error *err)
{
    struct sockaddr_un name;
    socklen_t len = dfp_socket_address(&name, c->pool.address.token);

    c->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (c->epoll < 0 || c->listener < 0 || bind(c->listener, (struct sockaddr *)&name, len) < 0 ||
        listen(c->listener, SOMAXCONN) < 0)
        return dfp_fail(err, -errno, "check 'ulimit -n'", "the collector cannot listen on a socket: %s",
                        strerror(errno));
    return 0;
}

static void tell_progress(struct dfp_collector *c, struct exchange *x, dfp_outputs outputs)
{
    const struct dfp_live_output *output = &c->outputs[outputs ? __builtin_ctzll(outputs) : 0];

    x->reply->progress = (struct dfp_progress){
        .elapsed_ns = c->now_ns,
        .samples = c->figures.samples - output->at_open.samples,
        .lost_samples = dfp_count_since(&c->figures, &output->at_open, DFP_STAT_LOST_SAMPLES),
        .scopes = c->figures.scopes - output->at_open.scopes,
        .dropped_scopes = dfp_count_since(&c->figures, &output->at_open, DFP_STAT_DROPPED_SCOPES),
        .processes = dfp_outputs_users(c, outputs),
        .processes_seen = c->processes_seen};
}

static int open_output(struct dfp_collector *c, struct exchange *x)
{
    bool first = !c->last_output_id;

    if (first && dfp_collector_start(c, &x->request, x->peer.pid, &x->err) < 0)
        return x->err.code;
    if (!first && x->request.origin > DFP_FROM_PROFILE)
        return dfp_fail(&x->err, -EINVAL, NULL, "the capture is running already");
    x->request.pid = first ? x->request.pid : 0;
    int slot = dfp_output_start(c, &x->request, &x->peer, &x->err);
    if (slot < 0)
        return slot;
    if (first)
        dfp_collector_go(c);
    x->reply->output = c->outputs[slot].id;
    return 0;
}

static int close_output(struct dfp_collector *c, struct exchange *x)
{
    dfp_outputs bit = dfp_output_bit(c, x->request.output);

    if (!bit || c->outputs[__builtin_ctzll(bit)].owner != x->peer.pid)
        return dfp_fail(&x->err, -EINVAL, NULL, "that profile has ended, or is another process's");
    x->about = bit;
    dfp_outputs_flush(c, bit, DFP_FLUSH_LAST);
    c->launcher = x->peer.pid == c->launcher ? 0 : c->launcher;
    return 0;
}

/* A process that has ended stays attached to the pool while anyone is still reading its memory, as ps does.
 */
static void await_detaching(const struct dfp_collector *c)
{
    for (int ms = 0; ms < DETACHING_MS && !c->processes.len && dfp_outputs_users(c, c->first); ms++)
        usleep(1000);
}

/* PID 1 takes its namespace with it, the collector included. */
static void leave(struct dfp_collector *c, struct exchange *x)
{
    struct dfp_live_process *process = dfp_find_process(c, x->peer.pid);
    dfp_outputs ending = 0;

    if (process)
        process->leaving = true;
    if (x->peer.pid == c->launcher)
        c->launcher = 0;
    await_detaching(c);
    dfp_each_output (slot, c->open) {
        dfp_outputs bit = (dfp_outputs)1 << slot;
        if (c->outputs[slot].owner != x->peer.pid && x->peer.pid != 1)
            continue;
        x->about |= bit;
        ending |= x->peer.pid == 1 || !dfp_outputs_users(c, bit) ? bit : 0;
    }
    dfp_outputs_flush(c, x->about & ~ending, DFP_FLUSH_CHUNK);
    dfp_outputs_flush(c, ending, DFP_FLUSH_LAST);
}

static void begin_run(struct dfp_collector *c, const struct dfp_request *request)
{
    dfp_process_launched(c, request->pid, request->program, request->command);
    if (request->run_is_operation)
        dfp_run_begin(c, dfp_find_thread(c, request->pid),
                      c->settings.name ? c->settings.name : request->program);
}

static void end_run(struct dfp_collector *c, const struct dfp_request *request)
{
    if (c->run)
        dfp_run_end(c, request->exit_status);
    dfp_add_usage(&c->usage_departed, request->usage);
    dfp_emit_meta(c, c->first, "exit_status", "%d", request->exit_status);
    c->begun = true;
}

static int serve_launcher(struct dfp_collector *c, struct exchange *x)
{
    if (x->peer.pid != c->launcher && !(x->request.type == DFP_REQUEST_ABANDON && x->peer.pid == c->root_pid))
        return dfp_fail(&x->err, -EPERM, NULL, "only the process that started the capture may ask that");
    if (x->request.type == DFP_REQUEST_RUN_BEGIN && !c->run && !dfp_find_thread(c, x->request.pid))
        begin_run(c, &x->request);
    else if (x->request.type == DFP_REQUEST_RUN_END)
        end_run(c, &x->request);
    else if (x->request.type == DFP_REQUEST_ABANDON)
        dfp_outputs_flush(c, x->about = c->open, DFP_FLUSH_ABANDON);
    return 0;
}

/* The socket's name is no secret. */
static bool may_ask(const struct dfp_collector *c, const struct ucred *peer)
{
    return !c->last_output_id || peer->uid == geteuid() || peer->uid == 0 || dfp_find_process(c, peer->pid) ||
           dfp_proc_descends_from(peer->pid, c->root_pid);
}

static int act(struct dfp_collector *c, struct exchange *x)
{
    enum dfp_request_type type = x->request.type;

    if (x->request.version != DFP_WIRE_VERSION)
        return dfp_fail(&x->err, -EPROTO, "install both from one release",
                        "the library and the collector do not match");
    if (!c->last_output_id)
        return type == DFP_REQUEST_OPEN ? open_output(c, x)
                                        : dfp_fail(&x->err, -EINVAL, NULL, "no capture is running");

    if (type == DFP_REQUEST_CLOSE || type == DFP_REQUEST_LEAVE || type == DFP_REQUEST_RUN_END)
        dfp_sweep(c);
    else
        dfp_round(c);
    if (!may_ask(c, &x->peer))
        return dfp_fail(&x->err, -EPERM, NULL, "the process is not in this capture");
    if (dfp_find_process(c, x->peer.pid))
        dfp_note_usage(dfp_find_process(c, x->peer.pid), x->request.usage);

    if (type == DFP_REQUEST_OPEN)
        return open_output(c, x);
    if (type == DFP_REQUEST_CLOSE)
        return close_output(c, x);
    if (type == DFP_REQUEST_ADMIT && dfp_pool_admit(&c->pool, x->peer.uid) < 0)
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

static void answer(struct dfp_collector *c, struct exchange *x, int fd, int rc)
{
    struct dfp_reply *reply = x->reply;
    const char *remedy = x->err.remedy;
    bool hears_warnings = x->peer.pid == c->root_pid || c->outputs[0].owner == x->peer.pid;

    if (rc < 0) {
        dfp_reply_fail(reply, rc, "%s%s%s", x->err.cause, remedy ? "; " : "", remedy ? remedy : "");
    } else {
        snprintf(reply->message, sizeof reply->message, "%s",
                 hears_warnings ? dfp_buffer_text(&c->warnings) : "");
        c->warnings.len = hears_warnings ? 0 : c->warnings.len;
        reply->address = c->pool.address;
        reply->collector_pid = getpid();
        reply->ring_bytes = c->perf ? (uint32_t)dfp_perf_ring_bytes(c->perf, DFP_CHANNEL_SAMPLES) : 0;
        reply->by_timer = c->sampler == DFP_SAMPLER_TIMER;
        reply->reads_stacks = c->waits;
        tell_progress(c, x, x->about ? x->about : c->first);
    }
    reply->capture_ended = !c->open;
    if (!c->open)
        dfp_collector_stop(c);
    if (x->about) {
        dfp_emit_value(c, DFP_JOB_REPLY, x->about, (struct dfp_reply_job){fd, reply});
        dfp_send_jobs(c);
        return;
    }
    send(fd, reply, sizeof *reply, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(fd);
    free(reply);
}

bool dfp_serve(struct dfp_collector *c, int fd)
{
    struct exchange x = {0};
    ssize_t len = recv(fd, &x.request, sizeof x.request, 0);

    if (len < 0 && errno == EAGAIN)
        return false;
    if (len <= 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &x.peer, &(socklen_t){sizeof x.peer}) < 0) {
        close(fd);
        return true;
    }
    x.reply = dfp_alloc(1, sizeof *x.reply);
    end_texts(&x.request);
    answer(c, &x, fd, act(c, &x));
    return true;
}
