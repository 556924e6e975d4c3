#include "collector/loop.h"

#include "base/linux.h"
#include "collector/events.h"
#include "collector/requests.h"
#include "collector/start.h"
#include "sampler/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* What an epoll event is about. */
enum source { A_RING, THE_MAILBOX, THE_SOCKET, A_SIGNAL, THE_ROOT, THE_LAUNCHER };

enum { EVENTS_AT_ONCE = 16 };

static void watch(const struct dfp_collector *c, int fd, enum source source, uint32_t events)
{
    epoll_ctl(c->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {.u64 = source}});
}

static void watch_everything(struct dfp_collector *c)
{
    sigset_t endings;

    watch(c, c->hosts.answerer.eventfd, THE_MAILBOX, EPOLLIN | EPOLLET);
    watch(c, c->socket.epoll, THE_SOCKET, EPOLLIN);

    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    watch(c, signalfd(-1, &endings, SFD_CLOEXEC), A_SIGNAL, EPOLLIN);
    if (c->capture.root_pid != c->capture.launcher)
        watch(c, (int)syscall(DFP_SYS_PIDFD_OPEN, c->capture.root_pid, 0), THE_ROOT, EPOLLIN | EPOLLONESHOT);
    if (c->capture.launcher)
        watch(c, (int)syscall(DFP_SYS_PIDFD_OPEN, c->capture.launcher, 0), THE_LAUNCHER,
              EPOLLIN | EPOLLONESHOT);
}

/* False when there was no request. */
static bool serve(struct dfp_collector *c, struct dfp_exchange *exchange)
{
    if (exchange)
        dfp_serve(c, exchange);
    return exchange;
}

static void handle(struct dfp_collector *c, enum source source)
{
    switch (source) {
    case THE_SOCKET:
        serve(c, dfp_socket_next(&c->socket));
        break;
    case THE_MAILBOX:
        while (c->capture.open && serve(c, dfp_hosts_next_exchange(&c->hosts)))
            continue;
        break;
    case A_SIGNAL:
        dfp_sweep(c);
        dfp_outputs_flush(&c->outputs, c->capture.open, DFP_FLUSH_LAST);
        break;
    case THE_ROOT:
    case THE_LAUNCHER:
        c->sweeper.next_sweep_ns = 0;
        break;
    case A_RING:
        break;
    }
}

/* Gives the outputs that end with it: an attached capture has no other end. */
static dfp_outputs notice_launcher_gone(struct dfp_collector *c)
{
    if (!c->capture.launcher || dfp_proc_is_running(c->capture.launcher))
        return 0;
    c->capture.launcher = 0;
    return c->capture.attached ? c->capture.first : 0;
}

static void do_what_is_due(struct dfp_collector *c)
{
    bool sweeps = dfp_capture_ns(&c->capture, dfp_now_ns()) >= c->sweeper.next_sweep_ns;

    dfp_hosts_silence_doorbell(&c->hosts);
    if (c->probes)
        dfp_probes_before_round(c->probes);
    if (sweeps)
        dfp_sweep(c);
    else
        dfp_round(c);
    dfp_newcomers_after_round(&c->newcomers, sweeps);
    if (c->probes)
        dfp_probes_after_round(c->probes);
    if (c->capture.sampler == DFP_SAMPLER_TIMER && c->capture.now_ns >= c->sweeper.next_scan_ns)
        dfp_scan_for_threads(&c->sweeper);
    if (c->waits)
        dfp_waits_poll(c->waits);
    dfp_heap_poll(&c->heap);
    dfp_outputs_do_what_is_due(&c->outputs, sweeps ? notice_launcher_gone(c) : 0);
    if (sweeps) /* so that naming keeps up, and little is left for the end */
        dfp_send_jobs(&c->emitter);
}

/* While the encoder is stuck the rings are left to fill, and what does not fit is counted as lost. Only the
 * end of the root or the launcher, which makes a sweep due at once, is still looked into. */
static void take_turn(struct dfp_collector *c)
{
    if (c->emitter.jobs.jammed && c->sweeper.next_sweep_ns)
        dfp_files_pause(&c->files);
    else
        do_what_is_due(c);
    dfp_serve_waiting(c);
}

static int time_to_wait_ms(const struct dfp_collector *c)
{
    uint64_t due_ns = c->sweeper.next_sweep_ns, now_ns = dfp_capture_ns(&c->capture, dfp_now_ns());

    if (c->capture.sampler == DFP_SAMPLER_TIMER)
        due_ns = DFP_MIN(due_ns, c->sweeper.next_scan_ns);
    if (c->probes)
        due_ns = DFP_MIN(due_ns, dfp_probes_due_ns(c->probes));
    due_ns = DFP_MIN(due_ns, dfp_outputs_due_ns(&c->outputs));
    due_ns = DFP_MIN(due_ns, dfp_python_due_ns(&c->python));
    due_ns = DFP_MIN(due_ns, dfp_heap_due_ns(&c->heap));
    return due_ns <= now_ns || dfp_hosts_doorbell_rings(&c->hosts)
               ? 0
               : (int)((due_ns - now_ns + DFP_MS - 1) / DFP_MS);
}

void dfp_collect(int first_request_fd)
{
    struct dfp_collector *c = dfp_alloc(1, sizeof *c);

    fcntl(first_request_fd, F_SETFD, FD_CLOEXEC);
    dfp_collector_init(c);
    serve(c, dfp_socket_add(&c->socket, first_request_fd));
    if (c->capture.open)
        watch_everything(c);
    while (c->capture.open) {
        struct epoll_event events[EVENTS_AT_ONCE];
        uint64_t pause_ns = dfp_newcomers_pause_ns(&c->newcomers);
        if (pause_ns)
            dfp_pause(pause_ns);
        int count = epoll_wait(c->epoll, events, EVENTS_AT_ONCE, pause_ns ? 0 : time_to_wait_ms(c));
        for (int i = 0; i < count && c->capture.open; i++)
            handle(c, (enum source)events[i].data.u64);
        if (c->capture.open)
            take_turn(c);
    }
    dfp_serve_to_the_end(c);
    dfp_collector_deinit(c);
    free(c);
}
