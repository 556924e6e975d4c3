#include "sampler/relay.h"

#include "base/clock.h"
#include "base/memory.h"
#include "wire/waiting.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 64 << 10 };
enum state { AWAKE, TOLD_TO_SLEEP, ASLEEP, STOPPING };

struct dfp_relay {
    pthread_t thread;
    pid_t collector;
    uint64_t pause_ns;
    _Atomic uint32_t state; /* a futex */
    size_t count;
    struct dfp_spill *spills[];
};

static int run_process(void *context)
{
    struct dfp_relay *relay = context;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "dfprof-relay");
    if (getppid() != relay->collector)
        return 0;
    setsid(); /* where it is refused, or gives no group, each thread has a share of its own anyway */
    for (uint32_t state; (state = relay->state) != STOPPING;) {
        if (state == TOLD_TO_SLEEP) {
            atomic_compare_exchange_strong(&relay->state, &state, ASLEEP);
            continue;
        }
        for (size_t i = 0; i < relay->count && state == AWAKE; i++)
            dfp_spill_fill(relay->spills[i], relay->spills[i]->ring_bytes / 2);
        dfp_futex_wait(&relay->state, state, state == AWAKE ? relay->pause_ns : 60 * DFP_SECOND);
    }
    return 0;
}

/* Only a process can have a session. This thread lends it a stack and thread-local storage, and waits. */
static void *run_thread(void *relay)
{
    _Alignas(16) char stack[STACK_BYTES];
    pid_t pid = clone(run_process, stack + sizeof stack, CLONE_VM | CLONE_FILES | CLONE_FS, relay);

    /* Every signal is blocked, so this ends only with the process. */
    if (pid > 0)
        waitpid(pid, NULL, (int)__WCLONE);
    return NULL;
}

struct dfp_relay *dfp_relay_start(struct dfp_spill *const *spills, size_t count, uint64_t pause_ns)
{
    struct dfp_relay *relay = dfp_alloc(1, sizeof *relay + count * sizeof(struct dfp_spill *));

    *relay = (struct dfp_relay){.collector = getpid(), .pause_ns = pause_ns, .count = count};
    memcpy(relay->spills, spills, count * sizeof(struct dfp_spill *));
    if (pthread_create(&relay->thread, NULL, run_thread, relay) == 0)
        return relay;
    free(relay);
    return NULL;
}

static void set_state(struct dfp_relay *relay, enum state state)
{
    if (atomic_exchange(&relay->state, state) != state)
        dfp_futex_wake(&relay->state);
}

void dfp_relay_set_awake(struct dfp_relay *relay, bool awake)
{
    bool is_asleep = !awake && relay->state == ASLEEP;

    for (size_t i = 0; i < relay->count; i++)
        dfp_spill_share(relay->spills[i], !is_asleep);
    if (awake || relay->state == AWAKE)
        set_state(relay, awake ? AWAKE : TOLD_TO_SLEEP);
}

void dfp_relay_stop(struct dfp_relay *relay)
{
    if (!relay)
        return;
    set_state(relay, STOPPING);
    pthread_join(relay->thread, NULL);
    free(relay);
}
