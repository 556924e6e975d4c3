/* Keeps the samples of a real program, then feeds them to the same collector again as fast as it takes them.
 *
 *     replay FILE SAMPLES COMMAND...
 *
 * Each is unwound, attributed, named, compressed and written. Prints the CPU seconds of all its threads. */
#include "collector/events.h"
#include "collector/start.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* More stacks than the caches hold, as in the kernel's rings. */
enum { KEPT = 2000, SAMPLES_A_FLUSH = 64000 };

struct kept {
    struct dfp_event event;
    struct dfp_snapshot user;
};

static DFP_ARRAY(struct kept) kept;

static void *copy(const void *data, size_t size)
{
    return size ? memcpy(dfp_alloc(size, 1), data, size) : NULL;
}

static void keep_and_take(void *collector, const struct dfp_event *event)
{
    if (event->type == DFP_EVENT_SAMPLE && event->sample.user) {
        struct kept sample = {*event, *event->sample.user};
        sample.user.stack = copy(sample.user.stack, sample.user.stack_bytes);
        sample.user.chain = copy(sample.user.chain, sample.user.chain_len * sizeof(uint64_t));
        sample.event.sample.kernel_chain =
            copy(event->sample.kernel_chain, event->sample.kernel_chain_len * sizeof(uint64_t));
        dfp_push(&kept, sample);
    }
    dfp_take_event(collector, event);
}

static int attach(struct dfp_collector *c, pid_t pid, const char *path, struct dfp_error *err)
{
    static struct dfp_request request = {.origin = DFP_FROM_ATTACH, .program = "replay"};
    const struct ucred self = {getpid(), geteuid(), getegid()};

    request.pid = pid;
    snprintf(request.artifact_path, sizeof request.artifact_path, "%s", path);
    dfp_collector_init(c);
    c->hosts.consumers.sink.take = keep_and_take;
    if (dfp_collector_start(c, &request, self.pid, err) < 0 ||
        dfp_collector_open_first(c, &request, &self, err) < 0)
        return err->code;

    return 0;
}

/* Their times run on from the last real one, a period apart on each of 64 threads. */
static void replay(struct dfp_collector *c, long count)
{
    unsigned seed = 1;

    for (long i = 1; i <= count; i++) {
        struct kept *sample = &kept.items[(uint32_t)rand_r(&seed) % kept.len];
        c->capture.now_ns += DFP_SECOND / SAMPLES_A_FLUSH;
        sample->event.time_ns = c->capture.origin_ns + c->capture.now_ns - (uint64_t)rand_r(&seed) % 1000;
        sample->event.sample.user = &sample->user;
        dfp_take_event(c, &sample->event);
        if (i % SAMPLES_A_FLUSH == 0)
            dfp_outputs_flush(&c->outputs, c->capture.open, DFP_FLUSH_CHUNK);
    }
}

int main(int argc, char **argv)
{
    static struct dfp_collector c;
    struct dfp_error err = {.cause = "the command ended too soon"};
    pid_t child;

    if (argc < 4 || posix_spawnp(&child, argv[3], NULL, NULL, argv + 3, environ) != 0)
        return 2;
    if (attach(&c, child, argv[1], &err) == 0) {
        while (kept.len < KEPT && c.tasks.processes.len) {
            usleep(10000);
            dfp_round(&c);
        }
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (kept.len < KEPT) {
        fprintf(stderr, "replay: %s\n", err.cause);
        return 1;
    }

    uint64_t start_ns = dfp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    replay(&c, strtol(argv[2], NULL, 10));
    dfp_outputs_flush(&c.outputs, c.capture.open, DFP_FLUSH_LAST);
    dfp_collector_deinit(&c);
    printf("%f\n", (double)(dfp_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / 1e9);
    return 0;
}
