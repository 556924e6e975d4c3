#include "collector/collector.h"

#include "sampler/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What an epoll event is about. A connection has its descriptor in the upper half. */
enum source { A_RING, THE_DOORBELL, THE_LISTENER, A_SIGNAL, THE_ROOT, THE_LAUNCHER, A_CONNECTION };

enum { EVENTS_AT_ONCE = 16 };

/* Outlives dfp_collect, like the thread that uses it. */
static struct doorbell {
    _Atomic uint32_t *word;
    int eventfd;
} doorbell;

static void watch(const struct dfp_collector *c, int fd, enum source source, uint32_t events)
{
    epoll_ctl(c->epoll, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){events, {.u64 = (uint64_t)fd << 32 | source}});
}

/* Hosts hold no descriptor, so they ring on a futex, which epoll cannot wait for. */
static void *relay_doorbell(void *unused)
{
    for (;;) {
        uint32_t seen = *doorbell.word;
        if (seen)
            eventfd_write(doorbell.eventfd, 1);
        dfp_futex_wait(doorbell.word, seen, 3600 * DFP_SECOND);
    }
    return unused;
}

static void watch_everything(struct dfp_collector *c)
{
    pthread_t relay;
    sigset_t endings;

    doorbell = (struct doorbell){&dfp_control(c)->doorbell, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (pthread_create(&relay, NULL, relay_doorbell, NULL) == 0)
        pthread_detach(relay);
    watch(c, doorbell.eventfd, THE_DOORBELL, EPOLLIN | EPOLLET);
    watch(c, c->listener, THE_LISTENER, EPOLLIN);

    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    watch(c, signalfd(-1, &endings, SFD_CLOEXEC), A_SIGNAL, EPOLLIN);
    if (c->root_pid != c->launcher)
        watch(c, (int)syscall(SYS_pidfd_open, c->root_pid, 0), THE_ROOT, EPOLLIN | EPOLLONESHOT);
    if (c->launcher)
        watch(c, (int)syscall(SYS_pidfd_open, c->launcher, 0), THE_LAUNCHER, EPOLLIN | EPOLLONESHOT);
}

static void serve_or_watch(struct dfp_collector *c, int fd)
{
    if (fd >= 0 && !dfp_serve(c, fd))
        watch(c, fd, A_CONNECTION, EPOLLIN | EPOLLONESHOT);
}

static void handle(struct dfp_collector *c, uint64_t about)
{
    int fd = (int)(about >> 32);

    switch ((enum source)(uint32_t)about) {
    case THE_LISTENER:
        serve_or_watch(c, accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
        break;
    case A_CONNECTION:
        epoll_ctl(c->epoll, EPOLL_CTL_DEL, fd, NULL);
        serve_or_watch(c, fd);
        break;
    case A_SIGNAL:
        dfp_sweep(c);
        dfp_outputs_flush(c, c->open, DFP_FLUSH_LAST);
        break;
    case THE_ROOT:
    case THE_LAUNCHER:
        c->next_sweep_ns = 0;
        break;
    case A_RING:
    case THE_DOORBELL:
        break;
    }
}

/* Ends the outputs that nothing is left to feed or to end. */
static void end_deserted_outputs(struct dfp_collector *c, bool swept)
{
    dfp_outputs ending = 0;

    if (swept && c->launcher && !dfp_proc_is_running(c->launcher)) {
        c->launcher = 0;
        ending = c->attached ? c->first : 0;
    }
    dfp_each_output (slot, c->open & ~(c->launcher ? c->first : 0)) {
        dfp_outputs bit = (dfp_outputs)1 << slot;
        if (bit & c->of_operations ? !dfp_find_process(c, c->outputs[slot].owner)
                                   : !dfp_outputs_users(c, bit))
            ending |= bit;
    }
    dfp_outputs_flush(c, ending, c->begun ? DFP_FLUSH_LAST : DFP_FLUSH_ABANDON);
}

static void do_what_is_due(struct dfp_collector *c)
{
    bool sweeps = dfp_capture_ns(c, dfp_now_ns()) >= c->next_sweep_ns;

    /* Set again while the rings are being read, it brings the next round at once. */
    dfp_control(c)->doorbell = 0;
    if (sweeps)
        dfp_sweep(c);
    else
        dfp_round(c);
    if (c->sampler == DFP_SAMPLER_TIMER && c->now_ns >= c->next_glance_ns)
        dfp_glance(c);
    if (c->waiting)
        dfp_waits_poll(c);
    end_deserted_outputs(c, sweeps);
    if (c->begun && c->now_ns >= c->next_piece_ns) {
        dfp_outputs_flush(c, c->first, DFP_FLUSH_PIECE);
        c->next_piece_ns += (c->now_ns - c->next_piece_ns) / c->settings.rotate_ns * c->settings.rotate_ns +
                            c->settings.rotate_ns;
    }
    if (c->begun && c->now_ns >= c->next_flush_ns)
        dfp_outputs_flush(c, c->open, DFP_FLUSH_CHUNK);
    if (sweeps) /* so that naming keeps up, and little is left for the end */
        dfp_send_jobs(c);
}

static int time_to_wait_ms(const struct dfp_collector *c)
{
    uint64_t due_ns = c->next_sweep_ns, now_ns = dfp_capture_ns(c, dfp_now_ns());

    if (c->sampler == DFP_SAMPLER_TIMER)
        due_ns = DFP_MIN(due_ns, c->next_glance_ns);
    if (c->begun)
        due_ns = DFP_MIN(due_ns, DFP_MIN(c->next_flush_ns, c->next_piece_ns));
    return due_ns <= now_ns || dfp_control(c)->doorbell ? 0 : (int)((due_ns - now_ns + DFP_MS - 1) / DFP_MS);
}

void dfp_collect(int first_request_fd)
{
    struct dfp_collector *c = dfp_alloc(1, sizeof *c);

    fcntl(first_request_fd, F_SETFD, FD_CLOEXEC);
    dfp_collector_init(c);
    dfp_serve(c, first_request_fd);
    if (c->open)
        watch_everything(c);
    while (c->open) {
        struct epoll_event events[EVENTS_AT_ONCE];
        int count = epoll_wait(c->epoll, events, EVENTS_AT_ONCE, time_to_wait_ms(c));
        for (int i = 0; i < count && c->open; i++)
            handle(c, events[i].data.u64);
        if (c->open)
            do_what_is_due(c);
    }
    dfp_collector_deinit(c);
    free(c);
}
